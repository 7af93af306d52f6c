// How evenly a step's lines are spread over its reducers.
import { h } from "./dom.js";
import { bytes, counted, number, reducer } from "./format.js";
import { card, empty, table } from "./parts.js";

const about = (partition) => (partition.estimated ? "about " : "");

export function partitions(job, step, p) {
  const largest = p.bars.reduce((a, b) => (b.lines > a.lines ? b : a)), total = step.reduce.total;
  if (total === 1 && p.heaviest.length === 0) return undefined;
  const attempts = (index) => `/jobs/${job.id}/attempts?${new URLSearchParams({ step: step.name, q: reducer(index) })}`;
  const title = (bar) => (bar.measured
    ? `${about(bar)}${counted(bar.lines, "line")}${bar.bytes ? `, ${bytes(bar.bytes)}` : ""}${bar.heaviest ? `\nheaviest key: ${bar.heaviest.key}` : ""}`
    : "not measured");
  const column = (bar) => h(bar.measured ? (bar.lines > 2 * p.median_lines ? "a.heavy" : "a") : "a.unmeasured",
    { href: attempts(bar.index), tabindex: -1, title: `${reducer(bar.index)}: ${title(bar)}` },
    h(bar.estimated ? "i.estimated" : "i", { style: { height: bar.measured ? `${(100 * bar.lines) / Math.max(largest.lines, 1)}%` : "100%" } }));
  // The step's total is unknown only while maps are being run again.
  const allLines = Math.max(step.reduce_lines ?? p.lines, 1);
  return card(["Partitions", h("small", [job.steps.length > 1 && step.name, step.round && `round ${step.round}`].filter(Boolean).join(", "))],
    h("div.partitions",
      h("div",
        total > 1 && h("div.columns", p.bars.map(column)),
        h("p.muted",
          p.measured < total && `Partial: ${number(p.measured)} of ${counted(total, "partition")} measured. `,
          total > 1
            ? `Largest: ${about(largest)}${counted(largest.lines, "line")}; median: ${p.estimated ? "about " : ""}${number(p.median_lines)}.`
            : `One partition, of ${about(largest)}${counted(largest.lines, "line")}.`,
          job.counters["combine.input_lines"] > 0 && " Lines are counted after any combiner.",
          total > 1 && p.estimated > 0 && " Pale columns are estimates, for reducers that have not read all their input.",
          p.per_bar > 1 && ` A column is the largest of ${p.per_bar}.`)),
      p.heaviest.length === 0 ? empty("No key stands out, or the reducers' lines are not grouped by key.") : table([
        ["Heaviest key of a partition", ({ heaviest }) => h("code", heaviest.key || h("span.muted", "(empty)")), "wrap"],
        ["Lines", (one) => about(one) + number(one.heaviest.records), "number"],
        ["Share", (one) => `${about(one)}${Math.min(100, (100 * one.heaviest.records) / allLines).toFixed(1)}%`, "number"],
        ["Reducer", ({ index }) => h("a", { href: attempts(index) }, reducer(index))],
      ], p.heaviest, (one) => one.index)));
}
