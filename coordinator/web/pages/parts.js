// Pieces that several pages share.
import { fill, h, harmless } from "./dom.js";
import { number, percent } from "./format.js";
import { ask, parse } from "./live.js";

export const ended = (job) => job.state !== "queued" && job.state !== "running";

// A job's state, in a word that tells one that waits from one that runs, and one that died from one that was killed.
export const condition = (job) => (job.died ? "died" : job.waiting_for ? "waiting" : job.state);

export const badge = (state) => state && h(`span.badge.${state}`, state);

export const empty = (...text) => h("p.empty", text);

// Shows an error from the API, with its advice.
export const errorNote = (error) => h("p.note.failed", { role: "alert" }, error.message, error.next && h("span.advice", "Next: ", error.next));

// Catches the error for something that does not exist, and says so on the page.
export const orNotFound = (parent, title, back) => (error) => {
  if (error.status !== 404) throw error;
  setTitle(title);
  fill(parent, h("section.card", { "data-key": "missing" }, h("h1", title), h("p", error.message), back));
};

export const signInLink = (text) => h("a", { href: `/signin?${new URLSearchParams({ next: location.pathname + location.search })}` }, text);

// Reads and changes the part of a page's state that its address keeps, so that Back and Reload restore it.
export const readAddress = () => Object.fromEntries(new URLSearchParams(location.search));

export function writeAddress(changes) {
  const query = Object.entries({ ...readAddress(), ...changes }).filter(([, value]) => value !== undefined);
  history.replaceState(null, "", `${location.pathname}${query.length ? "?" : ""}${new URLSearchParams(query)}`);
}

export function setTitle(...parts) {
  document.title = harmless([...parts, "Sluice"].join(" · "));
}

export function meter(share, kind) {
  return h(`div.meter.${kind}`, { role: "progressbar", "aria-label": kind, "aria-valuenow": Math.floor(share * 100) }, h("i", { style: { width: `${share * 100}%` } }));
}

export const progress = (share, kind) => h("div.progress", meter(share, kind), h("span", percent(share)));

// Each column is [heading, cell(row), classes]. On a narrow screen each row becomes a block, whose cells show their headings.
export function table(columns, rows, keyOf) {
  const classed = (tag, classes) => (classes ? `${tag}.${classes}` : tag);
  return h("div.scroll", h("table.rows",
    h("thead", h("tr", columns.map(([heading, , classes]) => h(classed("th", classes), heading)))),
    h("tbody", rows.map((row) => h("tr", { "data-key": keyOf?.(row) },
      columns.map(([heading, cell, classes]) => h(classed("td", classes), { "data-label": heading }, cell(row))))))));
}

export const card = (title, ...content) => h("section.card", h("h2", title), content);

const pageSize = 50;

// A table that the server filters and pages. The choices are kept in the address.
// Each filter is [name, label, options]; one without options takes text.
export function pagedTable({ path, filters, columns, keyOf, nothing, onchange }) {
  const body = h("div"), pager = h("div.pager");
  function choose(changes) {
    writeAddress({ offset: undefined, ...changes });
    onchange();
  }
  const controls = filters.map(([name, label, options]) => {
    const attributes = { name, "aria-label": label, oninput: (event) => choose({ [name]: event.target.value || undefined }) };
    const control = options
      ? h("select", attributes, h("option", { value: "" }, label), options.map((option) => h("option", { value: option }, option)))
      : h("input", { ...attributes, type: "search", placeholder: label });
    control.value = readAddress()[name] ?? "";
    return control;
  });
  async function refresh() {
    const query = readAddress(), offset = Number(query.offset) || 0;
    const response = await ask(path, { ...query, limit: pageSize });
    const rows = parse(response.text), total = Number(response.headers.get("X-Total-Count"));
    if (offset && !rows.length) return choose({});
    const turn = (label, to, id) => h("button", { id, disabled: to < 0 || to >= total, onclick: () => choose({ offset: to }) }, label);
    const filtered = filters.some(([name]) => query[name]);
    fill(body, rows.length ? table(columns, rows, keyOf) : empty(filtered ? "Nothing matches." : nothing));
    fill(pager, total > 0 && h("span.muted", `${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`),
      total > pageSize && [turn("Previous", offset ? Math.max(0, offset - pageSize) : -1, "previous"), turn("Next", offset + pageSize, "next")]);
  }
  return { element: h("section.card", h("div.toolbar", controls, pager), body), refresh };
}
