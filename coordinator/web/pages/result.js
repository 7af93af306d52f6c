// The first rows of a job's output.
import { fill, h } from "./dom.js";
import { bytes, counted, number } from "./format.js";
import { get, url } from "./live.js";
import { card, condition, empty, readAddress, signInLink, writeAddress } from "./parts.js";

const overviewRows = 5, readTimeout = 60_000;
const isNumber = (cell) => /^-?\d[\d.]*(e[+-]?\d+)?$/i.test(cell);

function rowsTable({ columns, rows, binary }) {
  if (binary) return empty("This is not text, so it cannot be shown here.");
  if (!rows.length && !columns.length) return empty("There are no rows.");
  const width = Math.max(columns.length, ...rows.map((row) => row.length));
  const kinds = Array.from({ length: width }, (_, i) => (rows.some((row) => row[i]) && rows.every((row) => !row[i] || isNumber(row[i])) ? ".number" : ""));
  const cells = (tag, values) => h("tr", kinds.map((kind, i) => h(tag + kind, values[i])));
  return h("div.scroll.result", { tabindex: 0, role: "region", "aria-label": "Rows of the result" },
    h("table", columns.length > 0 && h("thead", cells("th", columns)), h("tbody", rows.map((row) => cells("td", row)))));
}

const extent = ({ rows, more, abridged }) => rows &&
  `${more ? "the first" : rows.length > 1 ? "all" : ""} ${counted(rows.length, "row")}${abridged ? ", with long values or wide rows cut short" : ""}`;

// Fills the overview's card. It does not hold up the rest of the page, since the store may be slow.
export async function firstRows(parent, job) {
  fill(parent, card("Result", empty("Reading the output…")));
  const all = h("a", { href: `/jobs/${job.id}/result` }, "More rows and files");
  fill(parent, await get(`/jobs/${job.id}/result`, { limit: overviewRows }, readTimeout).then(
    (result) => card(["Result", h("small", result.section && `${result.section}: `, extent(result)), all], rowsTable(result)),
    (error) => card("Result", empty(error.message))));
}

export function resultPage(job, refreshNow, { operator }) {
  const element = h("div"), path = `/jobs/${job.id}/result`;
  const choose = (changes) => {
    writeAddress(changes);
    refreshNow();
  };
  const chooser = (result) => result.sections.length > 1 && h("div.toolbar",
    result.sections.map(({ name }) => h("button", { "aria-pressed": String(name === result.section), onclick: () => choose({ section: name, limit: undefined }) }, name || "Result")),
    result.more_sections && h("span.muted", `and ${number(result.more_sections)} more`));
  const files = (result) => result.files.length > 0 && card(
    ["Files", h("small", bytes(result.sections.find(({ name }) => name === result.section)?.bytes)), !operator && signInLink("Sign in with the token to download")],
    h("div.files",
      result.files.map((name) => (operator ? h("a", { href: url(`${path}/file`, { name }) }, h("code", name)) : h("code", name))),
      result.more_files && h("span.muted", `and ${number(result.more_files)} more`)));
  let shown;
  return {
    element,
    async refresh(job) {
      if (job.state !== "succeeded") return fill(element, card("Result", empty(`This job has published nothing: its state is ${condition(job)}.`)));
      const { section, limit } = readAddress(), wanted = (shown = {});
      if (!element.firstChild) fill(element, card("Result", empty("Reading the output…")));
      get(path, { section, limit }, readTimeout).then((result) => [
        chooser(result),
        card([result.section || "Result", h("small", extent(result)),
          result.more && !limit && h("button", { onclick: () => choose({ limit: 1000 }) }, "Show up to 1,000")], rowsTable(result)),
        files(result),
      ], (error) => card("Result", empty(error.message))).then((content) => wanted === shown && fill(element, content));
    },
  };
}
