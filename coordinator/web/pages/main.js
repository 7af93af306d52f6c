// Chooses the page to show from the URL.
import { attemptsPage, logPage, logsPage } from "./attempts.js";
import { executorsPage, schedulesPage } from "./cluster.js";
import { fill } from "./dom.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { get, showTrouble } from "./live.js";
import { overview } from "./overview.js";

const main = document.querySelector("main");
const [section, id, tab = "", log] = location.pathname.split("/").filter(Boolean);

document.querySelector(`nav a[href="/${section === "jobs" ? "" : section ?? ""}"]`).ariaCurrent = "page";
get("/info").then(
  ({ cluster }) => fill(document.getElementById("where"), cluster ? "Cluster" : "Local runs"),
  (error) => showTrouble(error.message),
);

if (section === "executors") executorsPage(main);
else if (section === "schedules") schedulesPage(main);
else if (!id) jobsPage(main);
else if (tab === "attempts") jobPage(main, id, tab, attemptsPage);
else if (tab === "logs") jobPage(main, id, tab, log ? (job) => logPage(job, log) : logsPage);
else jobPage(main, id, "", overview);
