// The list of jobs.
import { h } from "./dom.js";
import { browserZone, duration, moment, scheduledWithOffset } from "./format.js";
import { keepFresh } from "./live.js";
import { badge, condition, pagedTable, progress, setTitle } from "./parts.js";

function remark({ waiting_for, state, died, error }) {
  if (waiting_for) return `waiting for ${waiting_for}`;
  return (state === "failed" || died) && [error?.message, error?.reason].filter(Boolean).join(": ");
}

export function jobsPage(main, { workspace }) {
  setTitle("Jobs");
  const list = pagedTable({
    path: "/jobs",
    filters: [["q", "Name, ID, owner or pool"], ["state", "Any state", ["running", "waiting", "queued", "succeeded", "failed", "killed", "died", "skipped"]]],
    columns: [
      ["Job", (job) => [
        h("a.name", { href: `/jobs/${job.id}` }, job.name), job.scheduled && h("span.aside", ` for ${scheduledWithOffset(job.scheduled)}`),
        remark(job) && h("div.aside.brief", remark(job)),
      ], "wrap"],
      ["State", (job) => badge(condition(job))],
      ["Progress", (job) => progress(job.progress, condition(job))],
      ["Owner", (job) => job.owner, "text"],
      ["Pool", (job) => job.pool, "text"],
      ["ID", (job) => h("code.muted", job.id.slice(0, 8))],
      ["Submitted", (job) => moment(job.submitted), "number"],
      ["Time", (job) => duration(job.seconds), "number"],
    ],
    keyOf: (job) => job.id,
    nothing: ["No jobs yet. Start one ", workspace ? h("a", { href: "/workspace" }, "in the workspace") : ["with ", h("code", "sluice run job.toml")], ", and it will appear here."],
    onchange: keepFresh(() => list.refresh()),
  });
  main.append(h("h1", "Jobs", h("small", `times are in ${browserZone}`)), list.element);
}
