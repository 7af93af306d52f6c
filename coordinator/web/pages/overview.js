// A job at a glance.
import { fill, h } from "./dom.js";
import { bytes, counted, number, percent } from "./format.js";
import { get } from "./live.js";
import { partitions } from "./partitions.js";
import { badge, card, meter, table } from "./parts.js";
import { timeline } from "./timeline.js";

export function overview(job, refreshNow) {
  const above = h("div"), below = h("div"), chart = timeline(job.id, refreshNow);
  return {
    element: h("div", above, chart.element, below),
    async refresh(job) {
      const [details] = await Promise.all([get(`/jobs/${job.id}/steps`), chart.refresh()]);
      fill(above,
        job.state === "failed" && job.error && failure(job),
        job.waiting_for && h("p.note", `Waiting for ${job.waiting_for}`),
        job.warnings.map((warning) => h("p.note.warning", warning)),
        figures(job),
        job.steps.length > 0 && card("Steps", job.steps.map((s, i) => step(s, details[i]))));
      fill(below,
        details.filter((d) => d.partitions.finished > 0 && d.partitions.bars.length > 1).map((d) => partitions(job, d)),
        Object.keys(job.counters).length > 0 && counters(job.counters));
    },
  };
}

function failure({ id, error, steps }) {
  return h("section.note.failed",
    h("strong", error.message),
    h("dl", ["command", "cause", "input", "stderr", "next"].map((field) => error[field] && [h("dt", field), h("dd", error[field])])),
    steps.some((s) => s.retries > 0) && h("a", { id: "failures", href: `/jobs/${id}/attempts?state=failed` }, "Failed attempts and their logs"));
}

function figures({ counters: c, progress, state, steps }) {
  const figure = (label, value, aside) => h("div.card.figure", h("span.muted", label), h("strong", value), h("span.muted", aside));
  const sum = (count) => steps.reduce((total, s) => total + count(s), 0);
  const retries = sum((s) => s.retries);
  return h("div.figures",
    figure("Progress", percent(progress), meter(progress, state)),
    figure("Tasks done", number(sum((s) => s.map.done + s.reduce.done)),
      `of ${number(sum((s) => s.map.total + s.reduce.total))}, with ${number(retries)} ${retries === 1 ? "retry" : "retries"}`),
    figure("Lines in", number(c["input.lines"]), `${bytes(c["input.bytes"])} in ${counted(c["input.files"] ?? 0, "file")}`),
    figure("Shuffled", bytes(c["shuffle.bytes"]), counted(c["reduce.input_lines"] ?? 0, "line")),
    figure("Lines out", number(c["output.lines"]), bytes(c["output.bytes"])));
}

function step(s, detail) {
  const phases = s.reduce.total ? { map: s.map, copy: s.copy, sort: detail.sort, reduce: s.reduce } : { map: s.map };
  const statuses = detail.statuses.length ? detail.statuses : s.message ? [{ task: "last status", status: s.message }] : [];
  return h("div.step",
    h("div.about",
      h("span.name", s.name), " ", badge(s.state),
      s.round && h("div.muted", `round ${s.round} of at most ${s.max_rounds}`),
      s.cached ? h("div.muted", "reused whole") : s.reused > 0 && h("div.muted", `${counted(s.reused, "map")} reused`),
      s.ran_again && h("div.muted", `ran again: ${s.ran_again}`),
      s.retries > 0 && h("div.muted", counted(s.retries, "failed attempt"))),
    h("div.phases", Object.entries(phases).map(([name, phase]) => h("div.phase",
      h("div", h("span", name), h("span.muted", phase.running > 0 && `${number(phase.running)} running · `, `${number(phase.done)} / ${number(phase.total)}`)),
      meter(phase.progress, name)))),
    statuses.length > 0 && h("div.statuses", statuses.map(({ task, status }) => h("div", h("code.muted", task), " ", status))));
}

function counters(all) {
  const rows = Object.entries(all), third = Math.ceil(rows.length / 3);
  const columns = [["Name", ([name]) => name, "wrap"], ["Value", ([, value]) => number(value), "number"]];
  return card("Counters", h("div.counters", [0, 1, 2].map((i) => table(columns, rows.slice(i * third, (i + 1) * third)))));
}
