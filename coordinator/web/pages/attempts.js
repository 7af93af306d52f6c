// A job's attempts, the list of their logs, and one log.
import { fill, h } from "./dom.js";
import { bytes, clock, counted, duration, logTitle, number, percent, resources } from "./format.js";
import { ask, get } from "./live.js";
import { badge, empty, pagedTable } from "./parts.js";

const states = ["state", "Any state", ["running", "succeeded", "failed", "lost", "preempted", "stopped"]];
const search = ["q", "Task, executor or error"];

function remark(a) {
  if (a.error || !a.phase) return a.error;
  const phase = a.phase === "waiting" ? "waiting for a slot" : `${a.phase}, ${percent(a.progress ?? 0)}`;
  return [phase, a.grant && `, holding ${resources(a.grant)}`, a.status && `: ${a.status}`];
}

const about = (a) => (a.estimated ? "about " : "");

function columns(job) {
  const loops = job.steps.filter((step) => step.round).map((step) => step.name);
  return [
    ["Task", (a) => [h("a.name", { href: `/jobs/${job.id}/logs/${a.log}` }, a.task), a.sample && h("span.muted", " sample")]],
    ["Attempt", (a) => a.number, "number"],
    ["Step", (a) => [a.step, loops.includes(a.step) && h("span.muted", ` round\u00a0${a.round}`)], "text"],
    ["Executor", (a) => a.executor, "text"],
    ["State", (a) => badge(a.state) || h("span.muted", "not kept")],
    ["Started", (a) => a.started && clock(a.started), "number"],
    ["Took", (a) => a.started && duration(a.seconds), "number"],
    ["Lines in", (a) => a.lines && about(a) + number(a.lines), "number"],
    ["Remark", remark, "wrap"],
  ];
}

const keyOf = (a) => `${a.id} ${a.log}`;

export function attemptsPage(job, onchange) {
  return pagedTable({
    path: `/jobs/${job.id}/attempts`,
    filters: [
      search, states, ["kind", "Any kind", ["map", "reduce", "list"]],
      ["step", "Any step", job.steps.map((step) => step.name)], ["sort", "In task order", ["slowest"]],
    ],
    columns: columns(job),
    keyOf,
    nothing: "No attempt has started.",
    onchange,
  });
}

export function logsPage(job, onchange) {
  return pagedTable({ path: `/jobs/${job.id}/logs`, filters: [search, states], columns: columns(job), keyOf, nothing: "No command has written to stderr.", onchange });
}

export function logPage(job, name) {
  const heading = h("div"), text = h("pre.log", { tabindex: 0, "aria-label": "The log" }), path = `/jobs/${job.id}/logs/${name}`;
  let log = "";
  return {
    element: h("section.card", heading, text),
    async refresh() {
      const [answer, [a]] = await Promise.all([
        ask(path).catch((error) => (error.status === 404 ? undefined : Promise.reject(error))), get(`/jobs/${job.id}/attempts`, { log: name }),
      ]);
      // Without its executor, a log is only the copy of its end that the history has. This page may have seen more.
      const silent = answer?.headers.has("X-Executor-Silent"), cut = silent || a?.state === "lost";
      if (!cut || answer?.text.length > log.length) log = answer?.text ?? "";
      fill(heading,
        h("h2", logTitle(name), a?.sample && h("small", "sample"), badge(a?.state), log && h("a", { href: `/api/v1${path}` }, "Plain text")),
        a && h("p.facts",
          h("span", `step ${a.step}`), h("span", `on ${a.executor}`), a.started && h("span", duration(a.seconds)),
          a.lines && h("span", `${about(a)}${counted(a.lines, "line")} in`, a.bytes && `, ${bytes(a.bytes)}`), !a.error && a.phase && h("span", remark(a)),
          h("a", { href: `/jobs/${job.id}/attempts?${new URLSearchParams({ step: a.step, q: a.task })}` }, "all attempts at this task")),
        a?.error && h(`p.note.${a.state}`, a.error, a.state === "lost" && log && h("span.advice", "The log may lack its last second.")),
        silent && h("p.note.warning", `The executor ${a?.executor ?? ""} does not answer, so the log stops here for now.`),
        !log && !silent && empty("This attempt has written nothing to stderr, or its log has expired."));
      const following = text.scrollTop + text.clientHeight >= text.scrollHeight - 4;
      text.hidden = !log;
      fill(text, log);
      if (following) text.scrollTop = text.scrollHeight;
    },
  };
}
