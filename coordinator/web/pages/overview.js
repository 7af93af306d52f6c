// A job at a glance.
import { fill, h } from "./dom.js";
import { bytes, counted, number, percent, setbacks } from "./format.js";
import { graph } from "./graph.js";
import { get } from "./live.js";
import { partitions } from "./partitions.js";
import { badge, card, ended, meter } from "./parts.js";
import { firstRows } from "./result.js";
import { timeline } from "./timeline.js";

// A keyed part keeps its element, and any focus in it, when other parts appear above it.
const keyed = (key, content) => content && h("div", { "data-key": key }, content);

export function overview(job, refreshNow) {
  const above = h("div"), result = h("div"), middle = h("div"), below = h("div"), chart = timeline(job.id, refreshNow);
  addEventListener("resize", refreshNow);
  return {
    element: h("div", above, result, middle, chart.element, below),
    async refresh(job) {
      if (job.state === "succeeded" && !result.firstChild) firstRows(result, job);
      const [details] = await Promise.all([get(`/jobs/${job.id}/steps`), chart.refresh()]);
      // The details may be newer than the job, and so have steps that it does not.
      const steps = job.steps.map((step, i) => [step, details[i]]).filter(([, detail]) => detail);
      const stateOf = (step) => stepState(job, step), cardPadding = 38;
      fill(above, notes(job), keyed("figures", figures(job)));
      fill(middle, steps.length > 0 && card("Steps",
        (steps.length > 1 || job.steps[0].round) && graph(job.steps, middle.clientWidth - cardPadding, stateOf),
        steps.map(([s, detail], i) => step(job, s, detail, i))));
      fill(below,
        steps.map(([s, detail]) => keyed(`step ${s.name}`, detail.partitions.measured > 0 && partitions(job, s, detail.partitions))),
        keyed("counters", Object.keys(job.counters).length > 0 && counters(job)));
    },
  };
}

function stepState(job, step) {
  if (step.cached) return "reused";
  if (step.state === "killed" && job.died) return "died";
  if (step.state === "queued" && ended(job)) return "unstarted";
  return step.waiting_for && step.map.running + step.reduce.running === 0 ? "waiting" : step.state;
}

function notes(job) {
  return [
    keyed("error", job.error && (job.state === "failed" || job.died) && failure(job)),
    keyed("waiting", job.waiting_for && h("p.note.waiting", `Waiting for ${job.waiting_for}`)),
    keyed("skipped", job.state === "skipped" && h("p.note.skipped", "Nothing ran, because a finished output was there already.")),
    keyed("warnings", job.warnings.map((warning) => h("p.note.warning", warning))),
  ];
}

function failure({ id, error, steps, died }) {
  return h("section.note.failed",
    h("strong", died ? `The run died: ${error.message}` : error.message),
    h("dl", ["command", "cause", "input", "stderr", "next"].map((field) => error[field] && [h("dt", field), h("dd", error[field])])),
    steps.some((s) => s.retries > (s.lost ?? 0)) && h("a", { id: "failures", href: `/jobs/${id}/attempts?state=failed` }, "Failed attempts and their logs"));
}

function figures(job) {
  const { counters: c, progress, state, steps } = job;
  const figure = (label, value, aside) => h("div.card.figure", h("span.muted", label), h("strong", value), h("span.muted", aside));
  const sum = (count) => steps.reduce((total, s) => total + count(s), 0);
  const tasks = sum((s) => s.map.total + s.reduce.total), reused = steps.filter((s) => s.cached).length;
  const asides = [
    tasks > 0 && `of ${number(tasks)}${steps.some((s) => s.round) ? " in the latest round" : ""}`,
    reused > 0 && `${counted(reused, "step")} reused`, ...setbacks(steps).map(([, phrase]) => phrase),
  ];
  // Counters cover only the tasks that have finished, except input.files, which counts all the files that were listed.
  const whole = state === "succeeded", partial = whole ? "" : ", in finished tasks";
  return h("div.figures",
    figure("Progress", percent(progress), meter(progress, state)),
    figure("Tasks done", tasks ? number(sum((s) => s.map.done + s.reduce.done)) : reused ? "All reused" : "None", asides.filter(Boolean).join(", ")),
    figure("Lines in", number(c["input.lines"]), bytes(c["input.bytes"]) + (whole ? ` in ${counted(c["input.files"] ?? 0, "file")}` : partial)),
    figure("Shuffled", bytes(c["shuffle.bytes"]), counted(c["reduce.input_lines"] ?? 0, "line") + partial),
    figure("Lines out", number(c["output.lines"]), bytes(c["output.bytes"]) + partial));
}

function step(job, s, detail, index) {
  const phases = s.reduce.total ? { map: s.map, copy: s.copy, sort: detail.sort, reduce: s.reduce } : s.map.total ? { map: s.map } : {};
  const statuses = detail.statuses.length ? detail.statuses : s.message ? [{ task: "last status", status: s.message }] : [];
  const attempts = (state) => `/jobs/${job.id}/attempts?${new URLSearchParams({ step: s.name, state })}`;
  const facts = [
    s.round && s.state !== "queued" && `Round ${s.round} of at most ${s.max_rounds}.`,
    s.cached ? "Its whole result was reused, so no task ran." : s.reused > 0 && `${counted(s.reused, "map")} of ${number(s.map.total)} reused.`,
    s.ran_again && `Ran again: ${s.ran_again}.`,
    s.waiting_for && `Waiting for ${s.waiting_for}.`,
  ].filter(Boolean);
  return h("div.step", { id: `step-${index}` },
    h("div.about",
      h("span.name", s.name), " ", badge(stepState(job, s)),
      s.reads && h("div.muted", `reads ${s.reads.join(", ")}`),
      setbacks([s]).map(([state, phrase]) => h("div", h("a.aside", { href: attempts(state) }, phrase)))),
    h("div.work",
      h("div.phases", Object.entries(phases).map(([name, phase]) => h("div.phase",
        h("div", h("span", name), h("span.muted", phase.running > 0 && `${number(phase.running)} running · `, `${number(phase.done)} / ${number(phase.total)}`)),
        meter(phase.progress, name)))),
      h("div.muted", facts.join(" ")),
      h("div.statuses", statuses.map(({ task, status }) => h("div", h("code.muted", task), " ", status)))));
}

function counters(job) {
  return card(["Counters", job.state !== "succeeded" && h("small", "of the tasks that have finished")],
    h("dl.counters", { tabindex: 0 }, Object.entries(job.counters).map(([name, value]) => h("div", h("dt", name), h("dd", number(value))))));
}
