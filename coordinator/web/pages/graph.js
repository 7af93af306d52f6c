// Draws a pipeline as its graph of steps. Each step goes in the layer after the last one that it reads. An edge that skips a
// layer gets a narrow place of its own there, so that it never passes behind a step.
import { h } from "./dom.js";
import { counted } from "./format.js";
import { badge, meter } from "./parts.js";

const layerGap = 44, boxGap = 14, edgeRoom = 6, loopRoom = 34;

// All boxes are tall enough for the longest name, which wraps. letterWidth is a generous average.
function heightFor(steps, boxWidth) {
  const letterWidth = 10, lineHeight = 21, padding = 22, otherRows = 71;
  const letters = Math.max(1, ...steps.map((step) => step.name.length));
  return otherRows + lineHeight * Math.ceil(letters / Math.floor((boxWidth - padding) / letterWidth));
}

// Returns the places in each layer, and the edges as lists of places.
function arrange(steps) {
  const layers = [], byName = new Map(), edges = [];
  const add = (layer, from, step) => {
    const place = { layer, from, step };
    (layers[layer] ??= []).push(place);
    return place;
  };
  for (const step of steps) {
    const sources = (step.reads ?? []).map((name) => byName.get(name)).filter(Boolean);
    const target = add(Math.max(-1, ...sources.map((source) => source.layer)) + 1, [], step);
    byName.set(step.name, target);
    for (const source of sources) {
      const edge = [source];
      for (let layer = source.layer + 1; layer < target.layer; layer++) edge.push(add(layer, [edge.at(-1)]));
      target.from.push(edge.at(-1));
      edges.push([...edge, target]);
    }
  }
  return { layers, edges, byName };
}

// Gives each place a position along the flow and across it. Sorting a layer by where its edges come from keeps crossings few.
function position(layers, length, breadth) {
  const sizeOf = (place) => (place.step ? breadth : edgeRoom);
  const breadthOf = (layer) => layer.reduce((total, place) => total + sizeOf(place) + boxGap, -boxGap);
  const widest = Math.max(...layers.map(breadthOf));
  layers.forEach((layer, i) => {
    const origin = (place) => place.from.reduce((total, source) => total + source.middle, 0) / Math.max(place.from.length, 1);
    let across = (widest - breadthOf(layer)) / 2;
    for (const place of layer.sort((a, b) => origin(a) - origin(b))) {
      Object.assign(place, { start: i * (length + layerGap), end: i * (length + layerGap) + length, middle: across + sizeOf(place) / 2 });
      across += sizeOf(place) + boxGap;
    }
  });
  return widest;
}

function stepProgress(step) {
  if (step.state === "succeeded") return 1;
  const { map, copy, reduce } = step;
  return reduce.total ? 0.6 * map.progress + 0.1 * copy.progress + 0.3 * reduce.progress : map.progress;
}

function caption(step) {
  if (step.cached) return "reused whole";
  const tasks = step.map.total + step.reduce.total;
  const parts = [step.round && step.state !== "queued" && `round ${step.round}`, step.reused && `${counted(step.reused, "map")} reused`, !step.reused && step.ran_again && "ran again"];
  return parts.filter(Boolean).join(", ") || (tasks ? `${step.map.done + step.reduce.done} of ${counted(tasks, "task")}` : "");
}

// The graph runs from left to right, or downwards on a narrow screen. stateOf gives the word for a step's state.
export function graph(steps, room, stateOf) {
  const { layers, edges, byName } = arrange(steps), downwards = room < 600;
  const boxWidth = downwards ? 156 : Math.max(156, Math.min(220, (room + layerGap) / layers.length - layerGap));
  const boxHeight = heightFor(steps, boxWidth), [length, breadth] = downwards ? [boxHeight, boxWidth] : [boxWidth, boxHeight];
  const widest = position(layers, length, breadth), loops = steps.filter((step) => step.loop_from);
  const oriented = (along, across) => (downwards ? [across, along] : [along, across]);
  const point = (along, across) => oriented(along, across).join(" ");

  const line = (edge) => {
    const last = edge.at(-1);
    const curves = edge.slice(1).map((to, i) => {
      const from = edge[i], bend = from.end + layerGap / 2;
      return `C ${point(bend, from.middle)} ${point(bend, to.middle)} ${point(to.start, to.middle)} L ${point(to.step ? to.start : to.end, to.middle)}`;
    });
    const head = `M ${point(last.start - 6, last.middle - 4)} L ${point(last.start, last.middle)} L ${point(last.start - 6, last.middle + 4)}`;
    return h("path", { d: `M ${point(edge[0].end, edge[0].middle)} ${curves.join(" ")} ${head}` });
  };
  // A loop's edge leaves the side of its last step, and returns outside all the steps to the side of its first.
  const loopLine = (step) => {
    const last = byName.get(step.name), first = byName.get(step.loop_from) ?? last, outside = widest + loopRoom / 2;
    const out = last.end - length / 4, back = first.start + length / 4, side = first.middle + breadth / 2;
    const head = `M ${point(back - 4, side + 6)} L ${point(back, side)} L ${point(back + 4, side + 6)}`;
    return h("path.loop", { d: `M ${point(out, last.middle + breadth / 2)} L ${point(out, outside)} L ${point(back, outside)} L ${point(back, side)} ${head}` });
  };
  const box = (step, i) => {
    const place = byName.get(step.name), [left, top] = oriented(place.start, place.middle - breadth / 2), state = stateOf(step);
    return h(`a.node.${state}`, {
      href: `#step-${i}`, title: [step.name, step.reads && `reads ${step.reads.join(", ")}`, step.ran_again].filter(Boolean).join("\n"),
      style: { left: `${left}px`, top: `${top}px`, width: `${boxWidth}px`, height: `${boxHeight}px` },
    }, h("span.name", step.name), h("div", badge(state)), meter(stepProgress(step), state), h("span.muted", caption(step)));
  };

  const [width, height] = oriented(layers.length * (length + layerGap) - layerGap, widest + (loops.length ? loopRoom : 0));
  return h("div.scroll", h("div.graph", { style: { width: `${width}px`, height: `${height}px` } },
    h("svg", { width, height, "aria-hidden": "true" }, edges.map(line), loops.map(loopLine)), steps.map(box)));
}
