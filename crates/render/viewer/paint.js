// Paints the time axis, and the lanes of one canvas.
import { paintBars, visibleBars } from "./bars.js";
import { paintCriticalPath, paintJourney, paintSelection } from "./links.js";
import { paintMemory } from "./memory.js";
import { font, theme, tint } from "./theme.js";
import { NARROW } from "./view.js";
import { short } from "./words.js";

/** @import { Lane, Panel } from "./model.js" */
/** @import { View } from "./view.js" */

export const AXIS_HEIGHT = 24;
/** How much of its colour a bar loses when it is not in focus. */
const FADE = 0.66;

/** Clears a canvas, and gives a pen for the rows from `top` on. @param {HTMLCanvasElement} canvas @param {number} width @param {number} top @param {number} height */
export function blank(canvas, width, top, height) {
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, -top * devicePixelRatio);
  pen.fillStyle = theme.paper;
  pen.fillRect(0, top, width + 1, height + 1);
  pen.textBaseline = "middle";
  return pen;
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Panel} panel @param {Lane[]} lanes some of the panel's */
export function paintLanes(pen, view, panel, lanes) {
  pen.save();
  pen.beginPath();
  pen.rect(view.left, 0, view.right - view.left, lanes[lanes.length - 1].y + 100);
  pen.clip();
  for (const lane of lanes) paintLane(pen, view, lane);
  pen.restore();
  if (view.memory) for (const lane of lanes) paintMemory(pen, view, lane);

  pen.save();
  pen.beginPath();
  pen.rect(view.left - 1, 0, view.right - view.left + 2, lanes[lanes.length - 1].y + 100);
  pen.clip();
  if (view.critical) paintCriticalPath(pen, view, panel);
  paintJourney(pen, view, panel);
  if (view.selected?.lane.panel === panel) paintSelection(pen, view, view.selected);
  pen.restore();

  pen.font = font(11);
  pen.textAlign = "right";
  pen.fillStyle = theme.muted;
  const word = view.width < NARROW ? "" : "rank ";
  for (const lane of lanes) pen.fillText(word + lane.rank, view.left - 7, lane.y + lane.height / 2, view.left - 7);
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Lane} lane */
function paintLane(pen, view, lane) {
  const bars = visibleBars(view, lane);
  pen.fillStyle = theme.bubble;
  pen.fillRect(view.left, lane.y, Math.min(view.width, view.x(lane.panel.end)) - view.left, lane.height);
  paintBars(pen, view, bars);
  if (view.focused) {
    tint(pen, theme.paper, FADE, view.left, lane.y, view.width, lane.height);
    paintBars(pen, view, bars.filter((bar) => view.inFocus(bar)));
  }
  if (lane.stall !== null) paintStall(pen, view, lane, lane.stall);
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Lane} lane @param {string} words */
function paintStall(pen, view, lane, words) {
  const left = Math.max(view.left - 2, view.x(lane.bars.at(-1)?.end ?? 0));
  tint(pen, theme.alarm, 0.12, left, lane.y, Math.max(0, view.width - left), lane.height);
  pen.fillRect(left, lane.y, 2, lane.height);
  pen.textAlign = "left";
  pen.fillText(words, left + 8, lane.y + lane.height / 2, Math.max(1, view.right - left - 10));
}

/** @param {CanvasRenderingContext2D} pen @param {View} view */
export function paintAxis(pen, view) {
  const least = 80 / view.scale;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
  pen.fillStyle = theme.muted;
  pen.fillRect(view.left, AXIS_HEIGHT - 1, view.right - view.left, 1);
  pen.font = font(11);
  pen.textAlign = "left";
  pen.fillText("ms", 0, 11);
  if (view.memory) pen.fillText("peak", view.right + 6, 11);
  pen.textAlign = "center";
  for (let count = Math.ceil(view.start / step); count * step <= view.end; count++) {
    const [x, label] = [Math.round(view.x(count * step)), short(count * step, 12)];
    const half = pen.measureText(label).width / 2;
    pen.fillRect(x, AXIS_HEIGHT - 5, 1, 4);
    if (x - half > 20 && x + half < view.right + 2) pen.fillText(label, x, 11);
  }
}
