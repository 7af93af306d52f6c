// Pieces that several pages share.
import { fill, h, harmless } from "./dom.js";
import { number, percent } from "./format.js";
import { ask } from "./live.js";

export const ended = (job) => job.state !== "queued" && job.state !== "running";

export const badge = (state) => state && h(`span.badge.${state}`, state);

export const empty = (...text) => h("p.empty", text);

export function setTitle(...parts) {
  document.title = harmless([...parts, "Sluice"].join(" · "));
}

export function meter(share, kind) {
  return h(`div.meter.${kind}`, { role: "progressbar", "aria-valuenow": Math.floor(share * 100) }, h("i", { style: { width: `${share * 100}%` } }));
}

export const progress = (share, kind) => h("div.progress", meter(share, kind), h("span", percent(share)));

// Each column is [heading, cell(row), classes].
export function table(columns, rows) {
  const classed = (tag, classes) => (classes ? `${tag}.${classes}` : tag);
  return h("div.scroll", h("table",
    h("thead", h("tr", columns.map(([heading, , classes]) => h(classed("th", classes), heading)))),
    h("tbody", rows.map((row) => h("tr", columns.map(([, cell, classes]) => h(classed("td", classes), cell(row))))))));
}

export const card = (title, ...content) => h("section.card", h("h2", title), content);

const pageSize = 50;

// A table that the server filters and pages. The choices are kept in the address.
// Each filter is [name, label, options]; one without options takes text.
export function pagedTable({ path, filters, columns, nothing, onchange }) {
  const query = Object.fromEntries(new URLSearchParams(location.search));
  const body = h("div"), pager = h("div.pager");
  function choose(changes) {
    Object.assign(query, { offset: "" }, changes);
    history.replaceState(null, "", `?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`);
    onchange();
  }
  const controls = filters.map(([name, label, options]) => {
    const attributes = { name, "aria-label": label, oninput: (event) => choose({ [name]: event.target.value }) };
    const control = options
      ? h("select", attributes, h("option", { value: "" }, label), options.map((option) => h("option", { value: option }, option)))
      : h("input", { ...attributes, type: "search", placeholder: label });
    control.value = query[name] ?? "";
    return control;
  });
  async function refresh() {
    const offset = Number(query.offset) || 0;
    const response = await ask(path, { ...query, limit: pageSize });
    const rows = await response.json(), total = Number(response.headers.get("X-Total-Count"));
    if (offset && !rows.length) return choose({});
    const turn = (label, to, id) => h("button", { id, disabled: to < 0 || to >= total, onclick: () => choose({ offset: to }) }, label);
    const filtered = filters.some(([name]) => query[name]);
    fill(body, rows.length ? table(columns, rows) : empty(filtered ? "Nothing matches." : nothing));
    fill(pager, total > 0 && h("span.muted", `${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`),
      total > pageSize && [turn("Previous", offset ? Math.max(0, offset - pageSize) : -1, "previous"), turn("Next", offset + pageSize, "next")]);
  }
  return { element: h("section.card", h("div.toolbar", controls, pager), body), refresh };
}
