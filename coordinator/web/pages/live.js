// Talks to the API, and polls it for as long as a page may change.
import { fill } from "./dom.js";
import { clock } from "./format.js";

// A page polls every interval, or less often if answers are slow. It says that it is stale once an answer is late, and after
// patience it asks again on a new connection.
const interval = 1000, longestInterval = 4000, late = 3000, patience = 8000;

export const url = (path, query = {}) =>
  `/api/v1${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined))}`;

async function send(address, options) {
  const silence = () => Promise.reject(new Error("Sluice does not answer."));
  const response = await fetch(address, options).catch(silence), text = await response.text().catch(silence);
  if (response.status === 401) location.reload();
  if (response.ok) return { headers: response.headers, text };
  const { error, next } = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : { error: `${response.status} ${response.statusText}` };
  throw Object.assign(new Error(error), { status: response.status, next });
}

// Reads a whole number that is too large for a double as a BigInt, so that it keeps its digits.
export const parse = (text) => JSON.parse(text, (_, value, context) =>
  (typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? BigInt(context.source) : value));

export const ask = (path, query, timeout = patience) => send(url(path, query), { signal: AbortSignal.timeout(timeout) });

export const get = async (path, query, timeout) => parse((await ask(path, query, timeout)).text);

export const post = async (path, body = {}, timeout) =>
  parse((await send(url(path), { method: "POST", body: JSON.stringify(body), signal: timeout && AbortSignal.timeout(timeout) })).text);

// Posts a change. A request to a server that hangs might take effect at any later time, so it is sent only once the
// coordinator has answered another. The error's field unsent says whether that is why it failed.
export async function change(path) {
  await ask("/nodes", {}, late).catch((error) => Promise.reject(Object.assign(error, { unsent: true })));
  return post(path, {}, 4 * patience);
}

let answered;

function showTrouble(message) {
  document.body.classList.toggle("stale", Boolean(message));
  fill(document.getElementById("trouble"), message && [message.replace(/\.?$/, "."), answered ? ` This page shows what it said at ${clock(answered)}, and keeps trying.` : " This page keeps trying."]);
}

// Repeats a request until it succeeds, and returns its result.
export async function persist(request) {
  for (;;) {
    const overdue = setTimeout(showTrouble, late, "Sluice does not answer.");
    try {
      const result = await request();
      showTrouble("");
      return result;
    } catch (error) {
      showTrouble(error.message);
    } finally {
      clearTimeout(overdue);
    }
    await new Promise((resolve) => setTimeout(resolve, interval));
  }
}

// Calls refresh periodically until it returns true, skipping while the tab is hidden or a call is in progress.
// Returns a function that triggers a call at once.
export function keepFresh(refresh) {
  let timer, busy = false, again = false;
  async function run() {
    clearTimeout(timer);
    again = busy;
    if (busy) return;
    busy = true;
    const began = performance.now(), overdue = setTimeout(showTrouble, late, "Sluice does not answer.");
    let settled = false, pause = interval;
    try {
      settled = await refresh();
      answered = new Date();
      pause = Math.min(Math.max(interval, 2 * (performance.now() - began)), longestInterval);
      showTrouble("");
    } catch (error) {
      showTrouble(error.message);
    }
    clearTimeout(overdue);
    busy = false;
    if (again) run();
    else if (!settled && !document.hidden) timer = setTimeout(run, pause);
  }
  document.addEventListener("visibilitychange", () => document.hidden || run());
  addEventListener("pageshow", (event) => event.persisted && run());
  queueMicrotask(run);
  return run;
}
