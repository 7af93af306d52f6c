// The list of schedules, and one schedule with its runs. All times are in the schedule's own zone, as on the command line.
import { fill, h } from "./dom.js";
import { counted, duration, number, scheduled } from "./format.js";
import { change, get, keepFresh } from "./live.js";
import { badge, card, empty, errorNote, orNotFound, setTitle, signInLink, table } from "./parts.js";

const chartedRuns = 120, listedRuns = 25, dayMilliseconds = 86_400_000;

const pageOf = (schedule) => `/schedules/${encodeURIComponent(schedule.name)}`;
const rule = (s) => [s.cron && h("code", s.cron), s.on_input && (s.cron ? " and on input" : "on input")];
const next = (s) => (s.paused ? badge("paused") : s.next ? `${scheduled(s.next)} ${s.timezone}` : "when the input changes");

const remarks = (s) => [
  s.trouble && `Cannot start: ${s.trouble}`, s.waiting_for && `Waiting: ${s.waiting_for}`, s.retry_at && `Retry at ${scheduled(s.retry_at)}`,
  s.queued > 0 && `${number(s.queued)} queued`, s.skipped > 0 && `${number(s.skipped)} skipped for overlap`,
].filter(Boolean);

export function schedulesPage(main, { cluster }) {
  setTitle("Schedules");
  const none = cluster
    ? ["No schedules. Add one with ", h("code", "sluice schedule add job.toml"), "."]
    : "Local runs have no schedules. A cluster's are on its coordinator's pages.";
  const columns = [
    ["Schedule", (s) => [h("a.name", { href: pageOf(s) }, s.name), [...remarks(s), s.last?.error].filter(Boolean).map((text) => h("div.aside.brief", text))], "wrap"],
    ["Last run", (s) => s.last && [badge(s.last.state), " ", scheduled(s.last.at)]],
    ["Under way", (s) => s.running && h("a", { href: `/jobs/${s.running.id}` }, scheduled(s.running.at))],
    ["Next", next, "text"],
    ["When", (s) => [rule(s), h("div.aside", s.timezone)], "text"],
  ];
  keepFresh(async () => {
    const schedules = await get("/schedules");
    fill(main,
      h("h1", "Schedules", schedules.length > 0 && h("small", "times are in each schedule's own zone")),
      h("section.card", schedules.length ? table(columns, schedules, (s) => s.name) : empty(none)));
    return !cluster;
  });
}

export function schedulePage(main, escapedName, { operator }) {
  const path = `/schedules/${escapedName}`;
  let failure, busy = false, showAll = false;
  const act = (action) => async () => {
    if (busy) return;
    busy = true;
    failure = await change(`${path}/${action}`).then(() => undefined, (error) => error);
    if (failure?.unsent) failure.message = `Nothing was changed: ${failure.message}`;
    busy = false;
    refreshNow();
  };
  const refreshNow = keepFresh(async () => {
    const answer = await get(`${path}/runs`).catch(orNotFound(main, "No such schedule", h("a", { href: "/schedules" }, "See all schedules")));
    if (!answer) return false;
    const { schedule: s, runs } = answer;
    const isQueued = (run) => s.resuming?.some((at) => Date.parse(at) === Date.parse(run.at));
    const resume = (run) => operator && hasFailed(run) && !run.superseded &&
      (isQueued(run) ? badge("queued") : h("button.resume", { onclick: act(`runs/${run.id}/resume`), "aria-label": `Resume the run of ${scheduled(run.at)}` }, "Resume run"));
    const listed = runs.filter((run, i) => showAll || i < listedRuns || hasFailed(run));
    setTitle(s.name);
    fill(main,
      h("div.heading", h("h1", s.name), badge(s.paused ? "paused" : "active"), operator
        ? h("button", { id: "toggle", onclick: act(s.paused ? "resume" : "pause") }, s.paused ? "Resume schedule" : "Pause schedule")
        : signInLink("Sign in with the token to pause or resume")),
      h("p.facts.spaced", h("span", rule(s)), h("span", `times are in ${s.timezone}`), !s.paused && h("span", "next: ", next(s)), remarks(s).map((text) => h("span", text))),
      h("div", failure && errorNote(failure)),
      runs.length === 0 ? h("section.card", empty("The history has no run of this schedule.")) : [
        h("div.pair", card("Runs by date", calendar(runs)), card(["Durations", runs.length > chartedRuns && h("small", `of the latest ${chartedRuns} runs`)], durations(runs))),
        card(["Runs", h("small", listed.length < runs.length && `the latest ${listedRuns}, and all that failed`),
          listed.length < runs.length && h("button", { onclick: () => { showAll = true; refreshNow(); } }, `Show all ${number(runs.length)}`)],
        table([
          ["Time", (run) => runLink("a.name", run, {}, scheduled(run.at))],
          ["State", (run) => badge(run.state)],
          ["Took", (run) => !run.expired && duration(run.seconds), "number"],
          ["Remark", runRemark, "wrap"],
          ["", resume, "number"],
        ], listed, (run) => run.at)),
      ]);
  });
}

const hasFailed = (run) => run.state === "failed" || run.state === "killed";

// A run whose job has expired has no page to link to.
const runLink = (selector, run, attributes, ...content) => h(selector, { ...attributes, href: !run.expired && `/jobs/${run.id}` }, content);

const describe = (run) => `${scheduled(run.at)}: ${run.state}${run.expired ? "" : `, ${duration(run.seconds)}`}`;

const runRemark = (run) => [
  run.error,
  run.expired && h("div.aside", "The history no longer has this job."),
  hasFailed(run) && run.superseded && h("div.aside", "A later run writes the same output, so this one cannot be resumed."),
  run.earlier && h("div.aside", "Resumed from ", run.earlier.map((id, i) => [i > 0 && ", ", h("a", { href: `/jobs/${id}` }, id.slice(0, 8))])),
];

// A week in each row, and a mark for each run in its day. The table of runs gives the keyboard the same links.
function calendar(runs) {
  const dayOf = (run) => Date.parse(run.at.slice(0, 10)) / dayMilliseconds, byDay = Map.groupBy(runs.toReversed(), dayOf);
  const mondays = new Set([...byDay.keys()].map((day) => day - ((day + 3) % 7)));
  const label = (day) => new Date(day * dayMilliseconds).toLocaleDateString("en-US", { month: "short", day: "numeric", timeZone: "UTC" });
  const mark = (run) => runLink(`a.mark.${run.state}`, run, { tabindex: -1, title: describe(run), "aria-label": describe(run) }, hasFailed(run) && "×");
  const cell = (day) => {
    const ofDay = byDay.get(day) ?? [];
    return h(ofDay.length > 24 ? "div.day.crowded" : "div.day", h("span.muted", label(day)), h("div", ofDay.map(mark)));
  };
  return h("div.calendar",
    ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"].map((name) => h("span.muted", name)),
    [...mondays].map((monday) => [0, 1, 2, 3, 4, 5, 6].map((offset) => cell(monday + offset))));
}

function durations(all) {
  const runs = all.slice(0, chartedRuns).filter((run) => !run.expired).toReversed();
  if (!runs.length) return empty("The history no longer has these runs.");
  const longest = Math.max(...runs.map((run) => run.seconds), 0.001), times = runs.filter((run) => run.state === "succeeded").map((run) => run.seconds).sort((a, b) => a - b);
  const median = (times[(times.length - 1) >> 1] + times[times.length >> 1]) / 2;
  return h("div.durations",
    h("div.columns", runs.map((run) => runLink(`a.${run.state}`, run, { tabindex: -1, title: describe(run) }, h("i", { style: { height: `${(100 * run.seconds) / longest}%` } })))),
    h("div.axis.muted", h("span", scheduled(runs[0].at)), runs.length > 1 && h("span", scheduled(runs.at(-1).at))),
    h("p.muted", `Longest: ${duration(longest)}.`, times.length > 0 && ` Median of ${counted(times.length, "successful run")}: ${duration(median)}.`));
}
