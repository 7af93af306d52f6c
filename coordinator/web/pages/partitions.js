// How evenly a step's lines are spread over its reducers.
import { h } from "./dom.js";
import { bytes, counted, number, reducer } from "./format.js";
import { card, empty, table } from "./parts.js";

export function partitions(job, { name, partitions: p }) {
  const most = Math.max(1, ...p.bars.map((bar) => bar.lines));
  const attempts = (index) => `/jobs/${job.id}/attempts?${new URLSearchParams({ step: name, q: reducer(index) })}`;
  const column = (bar) => h(bar.lines > 2 * p.median_lines ? "a.heavy" : "a", {
    href: attempts(bar.index),
    tabindex: -1,
    title: `${reducer(bar.index)}: ${counted(bar.lines, "line")}, ${bytes(bar.bytes)}${bar.heaviest ? `\nheaviest key: ${bar.heaviest.key}` : ""}`,
  }, h("i", { style: { height: `${(100 * bar.lines) / most}%` } }));
  return card(["Partitions", job.steps.length > 1 && h("small", name)], h("div.partitions",
    h("div",
      h("div.columns", p.bars.map(column)),
      h("p.muted", `${counted(p.finished, "reducer")} finished. Largest: ${counted(Math.max(0, ...p.bars.map((bar) => bar.lines)), "line")}; median: ${number(p.median_lines)}.`,
        p.per_bar > 1 && ` A column is the largest of ${p.per_bar}.`)),
    p.heaviest.length === 0 ? empty("Keys are weighed only where the reducers get lines that are grouped by key.") : table([
      ["Heaviest keys", ({ heaviest }) => h("code", { title: heaviest.key }, heaviest.key || h("span.muted", "(empty)")), "clip"],
      ["Lines", ({ heaviest }) => number(heaviest.records), "number"],
      ["Share", ({ heaviest }) => `${((100 * heaviest.records) / Math.max(p.lines, 1)).toFixed(1)}%`, "number"],
      ["Reducer", ({ index }) => h("a", { href: attempts(index) }, reducer(index))],
    ], p.heaviest)));
}
