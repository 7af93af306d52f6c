import { h } from "./dom.js";
import { duration, moment, number } from "./format.js";
import { keepFresh } from "./live.js";
import { badge, pagedTable, progress, setTitle } from "./parts.js";

const sum = (job, count) => job.steps.reduce((total, step) => total + count(step), 0);

export function jobsPage(main) {
  setTitle("Jobs");
  const list = pagedTable({
    path: "/jobs",
    filters: [["q", "Name or ID"], ["state", "Any state", ["running", "queued", "succeeded", "failed", "killed", "skipped"]]],
    columns: [
      ["Job", (job) => [
        h("a.name", { href: `/jobs/${job.id}`, title: job.name }, job.name),
        job.state === "failed" && h("div.aside", { title: job.error?.message }, job.error?.message),
      ], "clip"],
      ["ID", (job) => h("code.muted", job.id.slice(0, 8))],
      ["State", (job) => badge(job.state)],
      ["Progress", (job) => progress(job.progress, job.state)],
      ["Tasks", (job) => number(sum(job, (step) => step.map.total + step.reduce.total)), "number"],
      ["Retries", (job) => number(sum(job, (step) => step.retries)), "number"],
      ["Submitted", (job) => moment(job.submitted), "number"],
      ["Took", (job) => duration(job.seconds), "number"],
    ],
    nothing: ["No jobs yet. Start one with ", h("code", "sluice run job.toml"), ", and it will appear here."],
    onchange: keepFresh(() => list.refresh()),
  });
  main.append(h("h1", "Jobs"), list.element);
}
