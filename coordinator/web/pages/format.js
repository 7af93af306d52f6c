export const number = (n) => (n ?? 0).toLocaleString("en-US");

export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const percent = (share) => `${Math.floor(share * 100)}%`;

export function bytes(n = 0) {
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

// A time in the browser's zone.
export function moment(text) {
  const t = new Date(text);
  return `${t.getFullYear()}-${two(t.getMonth() + 1)}-${two(t.getDate())} ${two(t.getHours())}:${two(t.getMinutes())}:${two(t.getSeconds())}`;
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
