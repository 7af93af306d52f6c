// Chooses the page to show from the URL.
import { attemptsPage, logPage, logsPage } from "./attempts.js";
import { fill } from "./dom.js";
import { executorsPage } from "./executors.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { get, persist } from "./live.js";
import { overview } from "./overview.js";
import { resultPage } from "./result.js";
import { schedulePage, schedulesPage } from "./schedules.js";
import { workspacePage } from "./workspace.js";

const main = document.querySelector("main");
const [section = "jobs", id, tab = "", log] = location.pathname.split("/").filter(Boolean);
const link = (name) => document.querySelector(`header nav a[href="/${name === "jobs" ? "" : name}"]`);

function show(info) {
  fill(document.getElementById("where"), info.cluster ? "Cluster" : "Local runs");
  link("workspace").hidden = !info.workspace;
  link("executors").hidden = link("schedules").hidden = !info.cluster;
  Object.assign(link(section), { ariaCurrent: "page", hidden: false });

  if (section === "executors") executorsPage(main, info);
  else if (section === "schedules") id ? schedulePage(main, id, info) : schedulesPage(main, info);
  else if (section === "workspace") workspacePage(main, info);
  else if (!id) jobsPage(main, info);
  else if (tab === "attempts") jobPage(main, id, tab, attemptsPage);
  else if (tab === "logs") jobPage(main, id, tab, log ? (job) => logPage(job, log) : logsPage);
  else if (tab === "result") jobPage(main, id, tab, (job, refreshNow) => resultPage(job, refreshNow, info));
  else jobPage(main, id, "", overview);
}

show(await persist(() => get("/info")));
