// The workspace: its job files, and the recipes from which to make another.
import { fill, h } from "./dom.js";
import { jobForm } from "./form.js";
import { get, keepFresh, post } from "./live.js";
import { card, empty, errorNote, readAddress, setTitle, signInLink, table } from "./parts.js";

const pageOf = (job) => `/workspace?${new URLSearchParams({ job })}`;

export function workspacePage(main, { workspace, operator }) {
  setTitle("Workspace");
  if (!workspace || !operator) {
    return fill(main, h("h1", "Workspace"), h("section.card", workspace
      ? empty(signInLink("Sign in with the token"), " to create and run jobs. The printed link starts nothing.")
      : empty("There is no workspace. Start the pages with ", h("code", "sluice ui --workspace DIR"), ".")));
  }
  const { job } = readAddress();
  if (job) return jobForm(main, job);
  const dialog = h("dialog"), page = h("div");
  main.append(page, dialog);
  keepFresh(async () => {
    const { folder, jobs, recipes, inputs } = await get("/workspace");
    const isTaken = (name) => inputs.includes(`${name}/`) || inputs.includes(name);
    fill(page,
      h("h1", "Workspace", h("small", folder)),
      jobs.length > 0 && card("Job files", table([
        ["File", ({ name }) => h("a.name", { href: pageOf(name) }, name), "wrap"],
        ["What it does", ({ summary }) => summary, "text"],
      ], jobs, ({ name }) => name)),
      card(["Start from a recipe", h("small", "each runs as it is on a sample, and takes your data")], h("div.recipes", recipes.map((recipe) =>
        h("button.recipe", { id: `recipe-${recipe.name}`, onclick: () => askForName(dialog, recipe, isTaken) }, h("span.name", recipe.name), h("span.muted", recipe.summary))))));
    return true;
  });
}

function askForName(dialog, recipe, isTaken) {
  let suggestion = recipe.name;
  for (let n = 2; isTaken(suggestion); n++) suggestion = `${recipe.name}-${n}`;
  const name = h("input", { id: "name", value: suggestion, required: "", autofocus: "" }), refusal = h("div");
  async function create(event) {
    event.preventDefault();
    await post("/workspace/create", { recipe: recipe.name, name: name.value.trim() }).then(
      ({ job }) => { dialog.close(); location.href = pageOf(job); },
      (error) => fill(refusal, errorNote(error)));
  }
  dialog.replaceChildren(h("form", { onsubmit: create },
    h("h2", "New job from ", recipe.name),
    h("p", recipe.summary),
    h("div.field", h("label", { for: "name" }, "Name"), name, h("span.aside", "The recipe is copied into a new folder of this name.")),
    refusal,
    h("div.toolbar", h("button", { type: "button", onclick: () => dialog.close() }, "Close"), h("button.primary", { id: "create" }, "Create"))));
  dialog.showModal();
  name.select();
}
