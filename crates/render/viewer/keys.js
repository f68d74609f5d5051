// The keyboard: stepping from action to action, zooming and panning.
import { causeOf, nearest } from "./model.js";

/** @import { Bar } from "./model.js" */
/** @import { View } from "./view.js" */
/** @import { Viewer } from "./viewer.js" */

/** The bar at the same time on the next lane up or down that has any. @param {View} view @param {Bar} bar @param {number} step */
function beside(view, bar, step) {
  const lanes = view.panels.flatMap((panel) => view.lanes(panel)).filter((lane) => lane.bars.length > 0);
  return nearest(lanes[lanes.indexOf(bar.lane) + step]?.bars ?? [], (bar.start + bar.end) / 2);
}

/** @param {Bar[]} bars @param {Bar} bar @param {number} step */
function along(bars, bar, step) {
  return bars[bars.indexOf(bar) + step];
}

/** Where each key leads from the chosen bar. @type {Record<string, (bar: Bar, view: View) => Bar | null | undefined>} */
const STEPS = {
  ArrowLeft: (bar) => along(bar.lane.bars, bar, -1),
  ArrowRight: (bar) => along(bar.lane.bars, bar, 1),
  ArrowUp: (bar, view) => beside(view, bar, -1),
  ArrowDown: (bar, view) => beside(view, bar, 1),
  Home: (bar) => bar.lane.bars[0],
  End: (bar) => bar.lane.bars.at(-1),
  Enter: causeOf,
  "[": (bar) => along(bar.lane.panel.journey, bar, -1),
  "]": (bar) => along(bar.lane.panel.journey, bar, 1),
};

/** @type {Record<string, (viewer: Viewer) => void>} */
const MOVES = {
  "+": (viewer) => viewer.zoom(2),
  "=": (viewer) => viewer.zoom(2),
  "-": (viewer) => viewer.zoom(0.5),
  0: (viewer) => viewer.zoom(0),
  Escape: (viewer) => viewer.change((view) => Object.assign(view, { selected: null, follow: null })),
};

/** @param {Viewer} viewer @param {KeyboardEvent} event */
export function pressKey(viewer, event) {
  const { key, target } = event;
  const typing = target instanceof HTMLSelectElement || (target instanceof HTMLInputElement && target.type !== "checkbox");
  if (event.ctrlKey || event.metaKey || event.altKey || (typing && key !== "Escape")) return;
  const [sideways, { selected }] = [key === "ArrowLeft" || key === "ArrowRight", viewer.view];
  const focused = target === viewer.sheet.element;
  if (Object.hasOwn(MOVES, key)) {
    MOVES[key](viewer);
  } else if (sideways && event.shiftKey) {
    viewer.change((view) => view.pan(((key === "ArrowLeft" ? -1 : 1) * view.width) / 8));
  } else if (Object.hasOwn(STEPS, key) && (focused || sideways || (selected && key !== "Enter"))) {
    // Outside the timeline, with nothing chosen, these keys still scroll the page and press buttons.
    viewer.goTo(selected ? STEPS[key](selected, viewer.view) : viewer.firstInView());
    viewer.sheet.element.focus({ preventScroll: true });
  } else {
    return;
  }
  event.preventDefault();
}
