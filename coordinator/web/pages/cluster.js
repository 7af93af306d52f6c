// The pages of executors and schedules.
import { fill, h } from "./dom.js";
import { counted, duration, moment, number } from "./format.js";
import { get, keepFresh } from "./live.js";
import { badge, empty, meter, setTitle, table } from "./parts.js";

function listPage(main, title, path, columns, summary, nothing) {
  setTitle(title);
  keepFresh(async () => {
    const [rows, { cluster }] = await Promise.all([get(path), get("/info")]);
    const none = cluster ? nothing : `Local runs have no ${title.toLowerCase()}. A cluster's are on its coordinator's pages.`;
    fill(main, h("h1", title, rows.length > 0 && h("small", summary(rows))), h("section.card", rows.length ? table(columns, rows) : empty(none)));
    return !cluster;
  });
}

export function executorsPage(main) {
  const slots = (nodes, field) => nodes.reduce((total, node) => total + (node.state === "lost" ? 0 : node[field]), 0);
  listPage(main, "Executors", "/nodes", [
    ["Executor", (node) => [h("span.name", node.name), node.reason && h("div.aside.reason", { title: node.reason }, node.reason)]],
    ["State", (node) => badge(node.state)],
    ["Slots in use", (node) => h("div.progress", meter(Math.min(1, node.running / node.slots), "running"), h("span", `${node.running} / ${node.slots}`))],
    ["Rack", (node) => node.rack],
    ["Address", (node) => h("code", node.address)],
    ["Isolation", (node) => h("span.muted", { title: node.isolation }, node.isolation), "clip"],
    ["Last heard", (node) => (node.silent_seconds < 2 ? "now" : `${duration(node.silent_seconds)} ago`), "number"],
  ], (nodes) => `${number(slots(nodes, "running"))} of ${counted(slots(nodes, "slots"), "slot")} in use`,
  ["No executor has joined. Start one with ", h("code", "sluice executor --cluster URL"), "."]);
}

const run = (run) => run && [badge(run.state), " ", h("a", { href: `/jobs/${run.id}`, title: run.error }, moment(run.at))];

export function schedulesPage(main) {
  listPage(main, "Schedules", "/schedules", [
    ["Schedule", (s) => [
      h("a.name", { href: `/?${new URLSearchParams({ q: s.name })}` }, s.name),
      s.trouble && h("div.aside", { title: s.trouble }, s.trouble),
    ], "clip"],
    ["When", (s) => [h("code", s.cron), " ", h("span.muted", s.timezone)]],
    ["Next", (s) => (s.paused ? badge("paused") : s.next && moment(s.next))],
    ["Under way", (s) => run(s.running)],
    ["Last", (s) => run(s.last)],
    ["Queued", (s) => number(s.queued), "number"],
    ["Skipped", (s) => number(s.skipped), "number"],
  ], () => `times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`,
  ["No schedules. Add one with ", h("code", "sluice schedule add job.toml"), "."]);
}
