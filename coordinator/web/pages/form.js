// One of the workspace's job files as a form: its input and parameters, its text, and buttons that save, check and run it.
import { fill, h } from "./dom.js";
import { get, keepFresh, post } from "./live.js";
import { card, empty, errorNote, setTitle } from "./parts.js";

const jobInput = "job:input";

// A list's value is one row of CSV.
const splitList = (row) => [...row.matchAll(/\s*"((?:[^"]|"")*)"|[^,]+/g)].map(([plain, quoted]) => (quoted?.replaceAll('""', '"') ?? plain).trim()).filter(Boolean);
const joinList = (items) => items.map((item) => (/[",]/.test(item) ? `"${item.replaceAll('"', '""')}"` : item)).join(",");
const sameName = (a, b) => a.trim().toLowerCase() === b.trim().toLowerCase();

function pathChooser(field, inputs, isParam) {
  const special = isParam ? [["", "(none)"], [jobInput, "(the job's input)"]] : [];
  const options = [...special, ...inputs.map((path) => [path, path])];
  if (!options.some(([value]) => value === field.value)) options.unshift([field.value, `${field.value} (as in the job file)`]);
  // An option's value is set as a property, since h escapes control characters in attributes.
  return h("select", options.map(([value, label]) => Object.assign(h("option", label), { value })));
}

// Returns a field's element, its control, and a function that offers the names of an input's columns.
function makeField(field, id, inputs, isParam) {
  const control = field.path ? pathChooser(field, inputs, isParam) : h("input", { autocomplete: "off", spellcheck: "false" });
  Object.assign(control, { id, value: field.value, disabled: Boolean(field.locked) });
  control.setAttribute("aria-describedby", `${id}-help`);
  const offered = h("div.offered", { role: "group", "aria-label": `Columns for ${field.name}` });
  let columns = [], problem;

  const chosen = () => (field.list ? splitList(control.value) : [control.value].filter(Boolean));
  function toggle(name) {
    const others = chosen().filter((item) => !sameName(item, name)), wasChosen = others.length < chosen().length;
    control.value = field.list ? joinList(wasChosen ? others : [...others, name]) : wasChosen ? "" : name;
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
  function showColumns() {
    const unknown = columns.length ? chosen().filter((item) => !columns.some((name) => sameName(item, name))) : [];
    const chip = (selector, name) => h(selector, { type: "button", "aria-pressed": String(chosen().some((item) => sameName(item, name))), onclick: () => toggle(name) }, name);
    fill(offered, columns.map((name) => chip("button.chip", name)), unknown.map((name) => chip("button.chip.unknown", name)),
      unknown.length > 0 && h("span.aside", "Names in red were not found in the input."), problem && h("span.aside", problem));
  }
  control.addEventListener("input", showColumns);
  const help = [field.description, field.list && !field.is_column && "Put commas between the items.", field.locked && `It can be changed only in the job file: ${field.locked}.`];
  return {
    ...field, control,
    element: h("div.field", h("label", { for: id }, field.name), control, h("span.aside", { id: `${id}-help` }, help.filter(Boolean).join(" ")), offered),
    offer(names, error) {
      [columns, problem] = [names, error];
      showColumns();
    },
  };
}

export async function jobForm(main, path) {
  setTitle(path);
  const heading = h("h1", h("a", { href: "/workspace" }, "Workspace"), " / ", path);
  let job, inputs, partial;
  try {
    [job, { inputs, partial }] = await Promise.all([get("/workspace/job", { job: path }), get("/workspace")]);
  } catch (error) {
    return fill(main, heading, errorNote(error));
  }
  const description = `A file or folder in the workspace.${partial ? " The workspace has more files than are listed here." : ""}`;
  const input = job.input && makeField({ ...job.input, description }, "input", inputs, false);
  const params = job.params.map((param) => makeField(param, `param-${param.name}`, inputs, true));
  const fields = [input, ...params].filter(Boolean), isChanged = (field) => field.control.value !== field.value;
  const buttons = h("div.toolbar"), outcome = h("div", { id: "outcome", "aria-live": "polite" }), text = h("div");
  let busy;

  function offerColumns() {
    const valueOf = (name) => params.find((param) => param.name === name)?.control.value, asked = new Map();
    for (const param of params.filter(({ is_column }) => is_column)) {
      const own = valueOf(param.columns_of), file = own && own !== jobInput ? own : input?.control.value;
      const answer = inputs.includes(file) ? asked.get(file) ?? get("/workspace/columns", { path: file, encoding: valueOf("encoding") }) : Promise.resolve([]);
      asked.set(file, (param.latest = answer));
      answer.then((names) => param.latest === answer && param.offer(names), (error) => param.latest === answer && param.offer([], error.message));
    }
  }

  async function save() {
    const changed = new Map(fields.filter(isChanged).map((field) => [field, field.control.value]));
    const values = Object.fromEntries(params.filter((param) => changed.has(param)).map((param) => [param.name, changed.get(param)]));
    job = await post("/workspace/save", { job: path, input: changed.get(input), values });
    for (const [field, value] of changed) field.value = value;
  }
  async function check() {
    const { ok, findings, sample } = await post("/workspace/check", { job: path });
    return [
      h(ok ? "div.note.succeeded" : "div.note.failed", !ok && h("strong", "The check found a problem."), h("pre", findings.replace(/^sluice: /gm, ""))),
      sample && card("What the check saw", h("pre.log", { tabindex: 0 }, sample)),
    ];
  }
  async function run(agreedToReplace) {
    if (job.replaces && !agreedToReplace) return h("p.note.warning", `${job.output} exists already. Run again to replace it.`);
    location.href = `/jobs/${(await post("/workspace/run", { job: path, replace: job.replaces })).id}`;
  }
  // Every action saves first, so that the text on the page is what is checked or run.
  const action = (label, then) => async (event) => {
    event.preventDefault();
    if (busy) return;
    const replacing = job.replaces && job.output;
    busy = label;
    show();
    const result = await save().then(() => then(replacing === job.output)).catch(errorNote);
    busy = undefined;
    show();
    fill(outcome, result);
    outcome.scrollIntoView({ block: "nearest" });
  };
  const saveOnly = action("Saving…", () => (job.problem ? errorNote({ message: job.problem }) : h("p.note.succeeded", "Saved.")));
  function show() {
    const button = (selector, id, label, onclick) => h(selector, { id, type: id === "save" ? "submit" : "button", "aria-disabled": Boolean(busy) && "true", onclick }, label);
    fill(buttons,
      button("button", "save", "Save", saveOnly), button("button", "check", "Check", action("Checking…", check)),
      button("button.primary", "run", job.replaces ? "Run and replace the result" : "Run", action("Starting…", run)),
      h("span.muted", { role: "status" }, busy));
    fill(text, card(["Job file", h("small", fields.some(isChanged) ? "your changes appear here once they are saved" : job.output && `writes ${job.output}`)],
      h("pre.source", { tabindex: 0 }, job.text)));
  }

  const form = h("form.card", { oninput: show, onchange: offerColumns },
    h("h2", "Input and parameters"), fields.length ? fields.map((field) => field.element) : empty("This job has nothing to fill in."), buttons);
  main.replaceChildren(heading, h("p.facts.spaced", job.summary), h("div.pair", h("div", form, outcome), text));
  fill(outcome, job.problem && errorNote({ message: job.problem }));
  show();
  offerColumns();
  // A check may take long, so only other requests can tell that Sluice has stopped answering.
  keepFresh(() => get("/info").then(() => false));
}
