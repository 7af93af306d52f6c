// A cluster's executors, with what each offers and has in use, and the pools that use it.
import { fill, h } from "./dom.js";
import { bytes, counted, duration, number, resources } from "./format.js";
import { get, keepFresh } from "./live.js";
import { badge, card, empty, meter, setTitle, table } from "./parts.js";

const usage = (used, offered, format) =>
  offered > 0 && h("div.usage", h("span", `${format(used)} / ${format(offered)}`), meter(Math.min(1, used / offered), "running"));

const columns = [
  ["Executor", (node) => [h("span.name", node.name), node.reason && h("div.aside", node.reason)], "text"],
  ["State", (node) => badge(node.state === "benched" ? "excluded" : node.state)],
  ["Processors", (node) => usage(node.running, node.slots, number)],
  ["Memory", (node) => usage(node.in_use.memory, node.memory, bytes)],
  ["GPUs", (node) => usage(node.in_use.gpus, node.gpus?.length, number)],
  ["Labels", (node) => [...(node.labels ?? []), node.rack && `rack ${node.rack}`].filter(Boolean).join(", "), "text"],
  ["Address", (node) => [h("code", node.address), h("div.aside", node.isolation)], "wrap"],
  ["Last heard", (node) => (node.silent_seconds < 2 ? "now" : `${duration(node.silent_seconds)} ago`), "number"],
];

const poolColumns = [
  ["Pool", (pool) => h("a.name", { href: `/?${new URLSearchParams({ q: pool.name })}` }, pool.name), "wrap"],
  ["In use", (pool) => resources(pool.reserved) || "nothing", "text"],
  ["Jobs", (pool) => number(pool.jobs), "number"],
  ["Waiting", (pool) => number(pool.waiting), "number"],
];

export function executorsPage(main, { cluster }) {
  setTitle("Executors");
  const none = cluster
    ? ["No executor has joined. Start one with ", h("code", "sluice executor --cluster URL"), "."]
    : "Local runs have no executors. A cluster's are on its coordinator's pages.";
  keepFresh(async () => {
    const [nodes, pools] = await Promise.all([get("/nodes"), get("/pools")]);
    const sum = (field) => nodes.reduce((total, node) => total + (node.state === "lost" ? 0 : node[field]), 0);
    fill(main,
      h("h1", "Executors", nodes.length > 0 && h("small", `${number(sum("running"))} of ${counted(sum("slots"), "processor")} in use`)),
      h("section.card", nodes.length ? table(columns, nodes, (node) => node.name) : empty(none)),
      pools.length > 0 && card(["Pools", h("small", "that have live jobs")], table(poolColumns, pools, (pool) => pool.name)));
    return !cluster;
  });
}
