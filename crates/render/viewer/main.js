// Connects the page's controls, pointer and keys to the view.
import { describe, lastStarted, notation, short } from "./model.js";
import { paint } from "./paint.js";
import { LEFT, View } from "./view.js";

/** @import { Bar } from "./model.js" */

/** Pixels that a press may move and still be a click. */
const CLICK_SLOP = 4;

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const input = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (element(id));
const canvas = /** @type {HTMLCanvasElement} */ (element("canvas"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
const scroller = element("scroller");
const view = new View(JSON.parse(element("data").textContent ?? ""));
let framePending = false;
/** @type {{x: number, y: number, dragged: boolean} | null} */
let press = null;

function redraw() {
  if (framePending) return;
  framePending = true;
  requestAnimationFrame(() => {
    framePending = false;
    view.scroll = scroller.scrollTop;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    paint(pen, view);
    element("window").textContent = `${short(view.start, 7)} to ${short(view.end, 7)} ms`;
  });
}

function resize() {
  const { clientWidth: width, clientHeight: height } = scroller;
  element("sheet").style.height = `${view.layOut(width, height)}px`;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  redraw();
}

/** @param {Bar | null} bar @param {number | null} microbatch */
function select(bar, microbatch) {
  [view.selected, view.follow] = [bar, microbatch];
  const cause = bar && causeOf(bar);
  const [what, when, wait] = bar ? describe(bar, view.data.kinds) : [];
  input("follow").value = String(microbatch ?? "");
  Object.assign(element("details"), { hidden: !bar, textContent: bar ? `${what}. ${when}.\n${wait}.` : "" });
  element("help").hidden = bar !== null;
  element("cause").hidden = !cause;
  element("cause").textContent = cause && `Go to ${notation(cause, view.data.kinds)}`;
  redraw();
}

/** @param {Bar} bar */
function causeOf(bar) {
  return bar.cause === null ? null : bar.lane.panel.bars[bar.cause];
}

function goToCause() {
  const cause = view.selected && causeOf(view.selected);
  if (!cause) return;
  const length = view.end - view.start;
  if (cause.start < view.start || cause.end > view.end) view.show(cause.start - length / 2, length);
  const top = view.top(cause.lane);
  if (cause.lane.shown && (top < view.laneHeight * 2 || top > view.height - view.laneHeight)) {
    scroller.scrollTop += top - view.height / 2;
  }
  select(cause, cause.parts[0].microbatch);
}

/** The lines of the tooltip at a point of the canvas. @param {number} x @param {number} y */
function detailsAt(x, y) {
  const [hit, lane, time] = [view.barAt(x, y), view.laneAt(x, y), view.time(x)];
  if (hit) return describe(hit.bar, view.data.kinds);
  if (!lane) return [];
  if (y >= view.top(lane) + view.laneHeight) {
    const held = lane.memory[lastStarted(lane.memory, time)]?.value ?? 0;
    const [unit, limit] = [lane.panel.unit, lane.limit];
    return [`Rank ${lane.rank} holds ${short(held, 4)} ${unit}${limit === null ? "" : ` of ${short(limit, 4)}`}`];
  }
  if (time > lane.panel.end) return ["The step has ended"];
  const next = lane.bars[lastStarted(lane.bars, time) + 1];
  if (next) return [`Bubble of ${short(next.idle)} ms before ${notation(next, view.data.kinds)}`];
  return [`Rank ${lane.rank} ${lane.stall ?? "has finished"}`];
}

/** @param {PointerEvent} event */
function hover({ offsetX, offsetY, clientX, clientY }) {
  const [tooltip, lines] = [element("tooltip"), detailsAt(offsetX, offsetY)];
  Object.assign(tooltip, { hidden: lines.length === 0, textContent: lines.join("\n") });
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tooltip.offsetWidth - 4))}px`;
  tooltip.style.top = `${Math.min(clientY + 18, innerHeight - tooltip.offsetHeight)}px`;
  canvas.style.cursor = view.barAt(offsetX, offsetY) ? "pointer" : "grab";
}

/** Wraps a change of the view, after which the tooltip is stale. @template E @param {(event: E) => void} change */
function moving(change) {
  return (/** @type {E} */ event) => {
    change(event);
    element("tooltip").hidden = true;
    redraw();
  };
}

const drag = moving((/** @type {PointerEvent} */ event) => {
  if (!press) return;
  const [dx, dy] = [press.x - event.clientX, press.y - event.clientY];
  if (!press.dragged && Math.hypot(dx, dy) < CLICK_SLOP) return;
  view.pan(dx);
  scroller.scrollTop += dy;
  press = { x: event.clientX, y: event.clientY, dragged: true };
});

function listenToPointer() {
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    press = { x: event.clientX, y: event.clientY, dragged: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => (press ? drag(event) : hover(event));
  canvas.onpointerup = moving((event) => {
    const hit = view.barAt(event.offsetX, event.offsetY);
    if (press && !press.dragged) select(hit?.bar ?? null, hit?.part.microbatch ?? null);
    press = null;
  });
  canvas.onpointercancel = () => (press = null);
  canvas.onpointerleave = () => (element("tooltip").hidden = true);
  const wheel = moving((/** @type {WheelEvent} */ event) => {
    // Over the rank names the wheel scrolls, as anywhere else.
    if (event.offsetX < LEFT) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.pan((event.deltaX || event.deltaY) * unit);
    else view.zoom(Math.exp((-event.deltaY * unit) / 400), event.offsetX);
  });
  canvas.addEventListener("wheel", wheel, { passive: false });
}

function listenToControls() {
  /** @type {Record<string, () => void>} */
  const keys = {
    "+": () => view.zoom(2),
    "=": () => view.zoom(2),
    "-": () => view.zoom(0.5),
    0: () => view.show(0, Infinity),
    ArrowLeft: () => view.pan(-view.width / 8),
    ArrowRight: () => view.pan(view.width / 8),
    Escape: () => select(null, null),
  };
  document.onkeydown = moving((event) => {
    const typing = event.target === input("follow") && event.key !== "Escape";
    if (!typing && !event.ctrlKey && !event.metaKey && !event.altKey) keys[event.key]?.();
  });
  element("zoom-in").onclick = moving(keys["+"]);
  element("zoom-out").onclick = moving(keys["-"]);
  element("reset").onclick = moving(keys[0]);
  element("cause").onclick = goToCause;
  Object.assign(input("critical"), { checked: view.critical, onchange: moving(() => (view.critical = !view.critical)) });
  input("memory").checked = view.memory;
  input("memory").onchange = () => {
    view.memory = !view.memory;
    resize();
  };
  input("follow").oninput = () => select(null, input("follow").value === "" ? null : input("follow").valueAsNumber);
  scroller.onscroll = redraw;
}

function fillLegend() {
  const { kinds, colours } = view.data;
  const used = new Set();
  for (const bar of view.panels.flatMap((panel) => panel.bars)) {
    if (bar.recomputes > 0) used.add(view.data.recompute);
    if (bar.end > bar.start) for (const part of bar.parts) used.add(part.kind);
  }
  const entries = kinds.filter((_, kind) => used.has(kind)).map((kind) => [kind.colour, `${kind.name} (${kind.letter})`]);
  entries.push([colours.bubble, "bubble"]);
  const chunked = view.panels.reduce((most, panel) => (panel.chunks.length > most.chunks.length ? panel : most));
  if (chunked.chunks.length > 1) {
    const ends = [0, chunked.chunks.length - 1];
    entries.push(...ends.map((chunk) => [chunked.chunks[chunk][1], chunked.chunks[chunk][0]]));
  }
  for (const [colour, name] of entries) {
    const [item, swatch] = [document.createElement("li"), document.createElement("i")];
    swatch.style.background = colour;
    item.append(swatch, name);
    element("legend").append(item);
  }
}

fillLegend();
listenToPointer();
listenToControls();
select(null, view.follow);
new ResizeObserver(resize).observe(scroller);
