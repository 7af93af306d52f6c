export const number = (n) => (n ?? 0).toLocaleString("en-US");

export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const plural = (n, noun) => (n > 0 ? counted(n, noun) : undefined);

export const percent = (share) => `${Math.floor(share * 100)}%`;

export function bytes(size = 0) {
  const n = Number(size);
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${(n / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds), minutes = Math.floor(whole / 60), hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${Math.floor(hours / 24)} d ${hours % 24} h`;
  return hours ? `${hours} h ${minutes % 60} min` : `${minutes} min ${whole % 60} s`;
}

const two = (n) => String(n).padStart(2, "0");

// The time of day in the browser's zone.
export function clock(time) {
  const t = new Date(time);
  return `${two(t.getHours())}:${two(t.getMinutes())}:${two(t.getSeconds())}`;
}

// A date and time in the browser's zone.
export function moment(time) {
  const t = new Date(time);
  return `${t.getFullYear()}-${two(t.getMonth() + 1)}-${two(t.getDate())} ${clock(t)}`;
}

export const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

// A schedule's time, which the API gives in the schedule's own zone.
export const scheduled = (text) => text.slice(0, 19).replace("T", " ").replace(/:00$/, "");

// The same with its offset from UTC, for a page that does not name the schedule's zone.
export const scheduledWithOffset = (text) => `${scheduled(text)} ${text.slice(19).replace("Z", "+00:00")}`;

// Lists the processors, memory and GPUs that are not zero.
export const resources = ({ cpus, memory, gpus }) =>
  [plural(cpus, "processor"), memory > 0 && bytes(memory), plural(Array.isArray(gpus) ? gpus.length : gpus, "GPU")].filter(Boolean).join(", ");

// Counts the attempts of some steps that failed, were lost or were preempted, as pairs of a state and a phrase.
export function setbacks(steps) {
  const sum = (count) => steps.reduce((total, step) => total + (count(step) ?? 0), 0);
  const counts = { failed: sum((s) => s.retries - (s.lost ?? 0)), lost: sum((s) => s.lost), preempted: sum((s) => s.preempted) };
  return Object.entries(counts).filter(([, n]) => n > 0).map(([state, n]) => [state, counted(n, `${state} attempt`)]);
}

// Formats a label for a time axis whose ticks are step seconds apart.
export function tick(seconds, step) {
  const digits = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
  const rounded = Number(seconds.toFixed(digits)), minutes = Math.floor(rounded / 60);
  if (step < 15 && !minutes) return `${rounded.toFixed(digits)} s`;
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${two(minutes % 60)}:${rest}`;
}

export const reducer = (index) => `reduce-${String(index).padStart(5, "0")}`;

// Parses a log's file name into its attempt's fields.
export function logTitle(name) {
  const [, round, task, attempt] = name.match(/^\d+\.(?:round-(\d+)\.)?(.+)\.(\d+)\.log$/) ?? [];
  return task ? `${task}, attempt ${attempt}${round ? `, round ${round}` : ""}` : name;
}
