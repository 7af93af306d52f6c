// A job's attempts, the list of their logs, and one log.
import { fill, h } from "./dom.js";
import { bytes, counted, duration, logTitle, moment, number, percent } from "./format.js";
import { ask, get } from "./live.js";
import { badge, empty, pagedTable } from "./parts.js";

const states = ["state", "Any state", ["running", "succeeded", "failed", "lost", "stopped"]];
const search = ["q", "Task or executor"];

const remark = (a) => a.error ?? (a.phase && [a.phase === "waiting" ? "waiting for a slot" : `${a.phase}, ${percent(a.progress ?? 0)}`, a.status].filter(Boolean).join(": "));

function columns(job) {
  return [
    ["Task", (a) => h("a.name", { href: `/jobs/${job.id}/logs/${a.log}` }, a.task)],
    ["Attempt", (a) => a.number, "number"],
    ["Step", (a) => [a.step, a.round > 1 && h("span.muted", ` round ${a.round}`)]],
    ["Executor", (a) => a.executor],
    ["State", (a) => badge(a.state)],
    ["Started", (a) => a.started && moment(a.started).slice(11), "number"],
    ["Took", (a) => a.started && duration(a.seconds), "number"],
    ["Lines in", (a) => a.lines && number(a.lines), "number"],
    ["Remark", (a) => h("span", { title: remark(a) }, remark(a)), "clip"],
  ];
}

export function attemptsPage(job, onchange) {
  return pagedTable({
    path: `/jobs/${job.id}/attempts`,
    filters: [
      search, states, ["kind", "Any kind", ["map", "reduce", "list"]],
      ["step", "Any step", job.steps.map((step) => step.name)], ["sort", "In task order", ["slowest"]],
    ],
    columns: columns(job),
    nothing: "No attempt has started.",
    onchange,
  });
}

export function logsPage(job, onchange) {
  return pagedTable({ path: `/jobs/${job.id}/logs`, filters: [search, states], columns: columns(job), nothing: "No command has written to stderr.", onchange });
}

export function logPage(job, name) {
  const about = h("div"), text = h("pre.log", { tabindex: 0 }), path = `/jobs/${job.id}/logs/${name}`;
  const read = () => ask(path).then((response) => response.text(), (error) => (error.status === 404 ? "" : Promise.reject(error)));
  return {
    element: h("section.card", about, text),
    async refresh() {
      const [log, [a]] = await Promise.all([read(), get(`/jobs/${job.id}/attempts`, { log: name })]);
      fill(about,
        h("h2", logTitle(name), badge(a?.state), log && h("a", { href: `/api/v1${path}` }, "Plain text")),
        a && h("p.facts",
          h("span", `step ${a.step}`), h("span", `on ${a.executor}`), a.started && h("span", duration(a.seconds)),
          a.lines && h("span", `${counted(a.lines, "line")} in`, a.bytes && `, ${bytes(a.bytes)}`), !a.error && a.phase && h("span", remark(a)),
          h("a", { href: `/jobs/${job.id}/attempts?${new URLSearchParams({ step: a.step, q: a.task })}` }, "all attempts at this task")),
        a?.error && h("p.note.failed", a.error),
        !log && empty("This attempt has written nothing to stderr, or its log has expired."));
      const following = text.scrollTop + text.clientHeight >= text.scrollHeight - 4;
      text.hidden = !log;
      fill(text, log);
      if (following) text.scrollTop = text.scrollHeight;
    },
  };
}
