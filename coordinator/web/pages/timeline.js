// Draws attempts by executor over time on a canvas. The server merges bars that are too small to see, so zooming
// in makes a new request.
import { fill, h, harmless } from "./dom.js";
import { counted, duration, logTitle, tick } from "./format.js";
import { get } from "./live.js";
import { readAddress, writeAddress } from "./parts.js";

// In drawing order, so that failures are drawn on top.
const classes = {
  copy: "copy", list: "listing", sample: "sample", map: "map", reduce: "reduce", stopped: "stopped", preempted: "preempted",
  retry: "retry or speculative", slow: "straggler", lost: "lost", failed: "failed",
};
const order = Object.keys(classes), axis = 22, laneGap = 7, leastLane = 13, leastDrag = 5;
const steps = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];

export function timeline(id, refreshNow) {
  const canvas = h("canvas", {
    role: "img", tabindex: 0, "aria-label": "Attempts by executor over time. Plus and minus zoom, and the arrows move. The Attempts tab lists the same.",
  });
  const tip = h("div.tip", { hidden: "" }), selection = h("div.selection", { hidden: "" }), plot = h("div.plot", canvas, selection, tip);
  const legend = Object.fromEntries(order.map((name) => [name, h("span", h(`i.${name}`), classes[name])]));
  const reset = h("button", { hidden: "", onclick: () => zoom({}) }, "Show all");
  const element = h("section.card", h("h2", "Timeline", h("small", "drag or press + to zoom, click for a log"), reset), plot, h("div.legend", Object.values(legend)));
  let data, view, dragged;

  function zoom({ from, to }) {
    writeAddress({ from: from?.toFixed(3), to: to?.toFixed(3) });
    if (to === undefined) canvas.focus({ preventScroll: true }); // The button is about to be hidden.
    refreshNow();
  }
  function redraw() {
    if (!data) return;
    element.hidden = !data.lanes.length;
    const present = new Set(data.lanes.flatMap((lane) => lane.bars.map((bar) => bar.class)));
    for (const name of order) legend[name].hidden = !present.has(name);
    view = draw(canvas, data, Object.fromEntries(order.map((name) => [name, getComputedStyle(legend[name].firstChild).backgroundColor])));
  }
  const barAt = ({ offsetX: x, offsetY: y }) => view?.boxes.findLast((b) => x >= b.x - 1 && x <= b.x + b.w + 1 && y >= b.y && y <= b.y + b.h + 1);

  canvas.onpointerdown = (event) => {
    if (event.button !== 0 || !view) return;
    dragged = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    selection.hidden = dragged === undefined;
    if (!selection.hidden) Object.assign(selection.style, { left: `${Math.min(dragged, event.offsetX)}px`, width: `${Math.abs(event.offsetX - dragged)}px` });
    const box = selection.hidden && barAt(event);
    canvas.style.cursor = box ? "pointer" : "crosshair";
    tip.hidden = !box;
    if (!box) return;
    fill(tip, describe(box));
    Object.assign(tip.style, { left: `${Math.max(0, Math.min(event.offsetX + 12, plot.clientWidth - tip.offsetWidth))}px`, top: `${event.offsetY + 16}px` });
  };
  canvas.onpointerup = (event) => {
    if (dragged === undefined) return;
    const [from, to] = [dragged, event.offsetX].map(view.timeAt).sort((a, b) => a - b), box = barAt(event);
    if (Math.abs(event.offsetX - dragged) >= leastDrag) zoom({ from, to: Math.max(to, from + 0.01) });
    else if (box) location.href = `/jobs/${id}/logs/${box.bar.log}`;
    canvas.onpointercancel();
  };
  canvas.onkeydown = (event) => {
    const move = { "+": [0.25, -0.25], "=": [0.25, -0.25], "-": [-0.5, 0.5], ArrowLeft: [-0.25, -0.25], ArrowRight: [0.25, 0.25] }[event.key];
    if (!move || !data || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const span = data.to - data.from, from = Math.max(0, data.from + move[0] * span);
    zoom({ from, to: from + Math.max(0.01, span * (1 + move[1] - move[0])) });
  };
  canvas.onpointercancel = () => { dragged = undefined; selection.hidden = true; };
  canvas.onpointerleave = () => { tip.hidden = true; };
  addEventListener("resize", redraw);
  addEventListener("themechange", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

  return {
    element,
    async refresh() {
      const { from, to } = readAddress();
      reset.hidden = to === undefined;
      data = await get(`/jobs/${id}/timeline`, { from, to, width: plot.clientWidth || undefined });
      redraw();
    },
  };
}

function describe({ bar, executor }) {
  return [
    h("strong", bar.count > 1 ? counted(bar.count, "attempt") : logTitle(bar.log)),
    h("div", `${classes[bar.class]}, ${duration(bar.to - bar.from)}${bar.running ? " so far" : ""}, on ${executor}`),
    h("div.muted", bar.count > 1 ? `the longest is ${logTitle(bar.log)}` : `step ${bar.step}`),
  ];
}

// Returns the position of each bar, and a function from a position to a time.
function draw(canvas, { from, to, lanes }, colours) {
  const rows = lanes.reduce((total, lane) => total + lane.rows, 0), rowHeight = Math.min(18, Math.max(5, Math.floor(240 / rows)));
  const laneHeight = (lane) => Math.max(leastLane, lane.rows * rowHeight);
  const width = canvas.parentElement.clientWidth, height = lanes.reduce((total, lane) => total + laneHeight(lane) + laneGap, axis);
  const scale = Math.min(devicePixelRatio, 32000 / height); // Browsers refuse a taller canvas.
  Object.assign(canvas, { width: width * scale, height: height * scale });
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d"), { color, borderColor, fontFamily } = getComputedStyle(canvas);
  pen.scale(scale, scale);
  Object.assign(pen, { font: `11px ${fontFamily}`, textBaseline: "middle" });
  const left = Math.min(width / 4, 12 + Math.max(0, ...lanes.map((lane) => pen.measureText(lane.executor).width)));
  const perSecond = (width - left) / (to - from), xOf = (time) => left + (Math.min(to, Math.max(from, time)) - from) * perSecond;
  const paint = (colour, ...box) => { pen.fillStyle = colour; pen.fillRect(...box); };
  const write = (...text) => { pen.fillStyle = color; pen.fillText(...text); };

  const step = steps.find((s) => s * perSecond >= 80) ?? Math.ceil(80 / perSecond / 86400) * 86400;
  for (let n = Math.ceil(from / step); n * step <= to; n++) {
    const x = Math.round(xOf(n * step)), label = tick(n * step, step);
    paint(borderColor, x, 2, 1, height);
    if (x + pen.measureText(label).width + 5 < width) write(label, x + 5, 9);
  }
  const boxes = [];
  let top = axis;
  for (const lane of lanes) {
    const pitch = laneHeight(lane) / lane.rows;
    paint(borderColor, 0, top - 4, width, 1);
    write(harmless(lane.executor), 0, top + laneHeight(lane) / 2, left - 10);
    for (const bar of lane.bars) {
      const x = xOf(bar.from), length = xOf(bar.to) - x, w = Math.max(order.indexOf(bar.class) > order.indexOf("stopped") ? 2.5 : 1, length > 3 ? length - 1 : length);
      boxes.push({ bar, executor: lane.executor, x: Math.min(x, width - w), y: top + bar.row * pitch, w, h: pitch - (pitch > 8 ? 2 : 1) });
    }
    top += laneHeight(lane) + laneGap;
  }
  boxes.sort((a, b) => order.indexOf(a.bar.class) - order.indexOf(b.bar.class));
  for (const { bar, x, y, w, h } of boxes) {
    pen.globalAlpha = bar.running ? 0.6 : 1;
    paint(colours[bar.class], x, y, w, h);
  }
  return { boxes, timeAt: (x) => Math.min(to, Math.max(from, from + (x - left) / perSecond)) };
}
