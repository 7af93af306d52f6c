// The heading, tabs and kill button that all of a job's pages share.
import { fill, h } from "./dom.js";
import { browserZone, duration, moment, percent, resources, scheduledWithOffset } from "./format.js";
import { change, get, keepFresh } from "./live.js";
import { badge, condition, ended, orNotFound, setTitle } from "./parts.js";

const tabs = [["", "Overview"], ["result", "Result"], ["attempts", "Attempts"], ["logs", "Logs"]];

// makeView(job, refreshNow) returns the tab's element and a refresh(job) function that updates it.
export function jobPage(main, id, tab, makeView) {
  const heading = h("div"), dialog = h("dialog");
  let view;
  main.append(heading, dialog);
  const refreshNow = keepFresh(async () => {
    const job = await get(`/jobs/${id}`).catch(orNotFound(heading, "No such job",
      h("p", "The history keeps a job only for a while. ", h("a", { href: "/" }, "See the jobs that it has."))));
    if (!job) return false;
    id = job.id; // Pin the ID, since "last" changes when another job starts.
    setTitle(condition(job) === "running" ? percent(job.progress) : condition(job), job.name);
    fill(heading,
      h("div.heading",
        h("h1", job.name), badge(condition(job)),
        !ended(job) && h("button.danger", { id: "kill", onclick: () => confirmKill(dialog, job, refreshNow) }, "Kill")),
      h("p.facts",
        h("code", job.id), h("span", `submitted ${moment(job.submitted)} ${browserZone}`, job.owner && ` by ${job.owner}`), job.pool && h("span", `pool ${job.pool}`),
        job.scheduled && h("a", { href: `/schedules/${encodeURIComponent(job.name)}` }, `scheduled for ${scheduledWithOffset(job.scheduled)}`),
        job.reserved && !ended(job) && h("span", `using ${resources(job.reserved)}`), h("span", duration(job.seconds)), h("span", "to ", h("code", job.output))),
      h("nav.tabs", { "aria-label": "This job" },
        tabs.map(([path, label]) => h("a", { href: `/jobs/${id}/${path}`, "aria-current": path === tab && "page" }, label))));
    if (!view) main.append((view = makeView(job, refreshNow)).element);
    await view.refresh(job);
    return ended(job);
  });
}

function explainFailedKill(error) {
  if (error.unsent) return "Not killed: Sluice does not answer, so the job may still run and publish. Try again when it is back.";
  if (error.status === 409) return `Not killed: ${error.message}.`;
  return "The kill was not confirmed: Sluice stopped answering. The job may still run and publish, so look at its state when Sluice is back.";
}

function confirmKill(dialog, job, refreshNow) {
  const show = (busy, refusal) => fill(dialog,
    h("h2", "Kill ", job.name, "?"),
    h(refusal ? "p.note.failed" : "p", { role: "status" }, refusal ?? "Its commands are stopped, and nothing is published."),
    h("div.toolbar",
      h("button", { onclick: () => dialog.close() }, "Close"),
      h("button.danger", { id: "confirm", "aria-disabled": busy && "true", onclick: busy ? null : kill }, busy ? "Stopping…" : "Kill the job")));
  async function kill() {
    show(true);
    await change(`/jobs/${job.id}/kill`).then(() => dialog.close(), (error) => show(false, explainFailedKill(error)));
    refreshNow();
  }
  show(false);
  dialog.showModal();
}
