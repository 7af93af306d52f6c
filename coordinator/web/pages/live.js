// Polls the API for as long as a page may change.
import { fill } from "./dom.js";

const interval = 1000;

export async function ask(path, query = {}, method = "GET") {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value !== undefined);
  const response = await fetch(`/api/v1${path}?${new URLSearchParams(given)}`, { method }).catch(() => {
    throw new Error("Sluice does not answer. This page shows what it last said, and keeps trying.");
  });
  if (response.status === 401) location.reload();
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: `${response.status} ${response.statusText}` }));
  throw Object.assign(new Error(body.error), { status: response.status });
}

export const get = async (path, query) => (await ask(path, query)).json();

export function showTrouble(message) {
  fill(document.getElementById("trouble"), message);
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
    const began = performance.now();
    let settled = false;
    try {
      settled = await refresh();
      showTrouble("");
    } catch (error) {
      showTrouble(error.message);
    }
    busy = false;
    if (again) run();
    else if (!settled && !document.hidden) timer = setTimeout(run, Math.max(interval, 2 * (performance.now() - began)));
  }
  document.addEventListener("visibilitychange", () => document.hidden || run());
  queueMicrotask(run);
  return run;
}
