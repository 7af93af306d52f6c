// The heading, tabs and kill button that all of a job's pages share.
import { fill, h } from "./dom.js";
import { duration, moment, percent } from "./format.js";
import { ask, get, keepFresh } from "./live.js";
import { badge, ended, setTitle } from "./parts.js";

const tabs = [["", "Overview"], ["attempts", "Attempts"], ["logs", "Logs"]];

// makeView(job, refreshNow) returns the tab's element and a refresh(job) function that updates it.
export function jobPage(main, id, tab, makeView) {
  const heading = h("div"), dialog = h("dialog");
  let view;
  main.append(heading, dialog);
  const refreshNow = keepFresh(async () => {
    const job = await get(`/jobs/${id}`);
    id = job.id; // Pin the ID, since "last" changes when another job starts.
    setTitle(ended(job) ? job.state : percent(job.progress), job.name);
    fill(heading,
      h("div.heading",
        h("h1", job.name), badge(job.state),
        !ended(job) && h("button.danger", { id: "kill", onclick: () => confirmKill(dialog, job, refreshNow) }, "Kill")),
      h("p.facts", h("code", job.id), h("span", `submitted ${moment(job.submitted)}`), h("span", duration(job.seconds)), h("span", "to ", h("code", job.output))),
      h("nav.tabs", tabs.map(([path, label]) => h("a", { href: `/jobs/${id}/${path}`, "aria-current": path === tab && "page" }, label))));
    if (!view) main.append((view = makeView(job, refreshNow)).element);
    await view.refresh(job);
    return ended(job);
  });
}

function confirmKill(dialog, job, refreshNow) {
  const show = (busy, refusal) => fill(dialog,
    h("h2", "Kill ", job.name, "?"),
    refusal ? h("p.note.failed", refusal) : h("p", "Its commands are stopped, and nothing is published."),
    h("div.toolbar",
      h("button", { onclick: () => dialog.close() }, "Close"),
      h("button.danger", { id: "confirm", disabled: busy, onclick: kill }, busy ? "Stopping…" : "Kill the job")));
  async function kill() {
    show(true);
    await ask(`/jobs/${job.id}/kill`, {}, "POST").then(() => dialog.close(), (error) => show(false, error.message));
    refreshNow();
  }
  show(false);
  dialog.showModal();
}
