// Lines over the bars: the critical path, a micro-batch's journey, and what the chosen action waited for.
import { blockerOf } from "./model.js";
import { theme } from "./theme.js";

/** @import { Bar, Panel } from "./model.js" */
/** @import { View } from "./view.js" */

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Panel} panel */
export function paintCriticalPath(pen, view, panel) {
  pen.beginPath();
  let [lastX, lastY] = [NaN, NaN];
  for (const id of panel.critical) {
    const bar = panel.bars[id];
    if (!view.shows(bar.lane) || bar.end < view.start || bar.start > view.end) {
      lastX = NaN;
      continue;
    }
    const y = bar.lane.y + bar.lane.height - 1;
    const [left, right] = [Math.max(0, view.x(bar.start)), Math.min(view.width, view.x(bar.end))];
    if (Number.isNaN(lastX)) pen.moveTo(left, y);
    else if (right - lastX < 1) continue;
    else if (y !== lastY) pen.lineTo(left, y);
    pen.lineTo(right, y);
    [lastX, lastY] = [right, y];
  }
  pen.strokeStyle = theme.ink;
  pen.lineWidth = 2;
  pen.stroke();
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Panel} panel */
export function paintJourney(pen, view, panel) {
  pen.strokeStyle = pen.fillStyle = theme.ink;
  pen.lineWidth = 1;
  for (const bar of panel.journey) {
    for (const part of bar.parts) {
      if (part.microbatch !== view.follow || part.source === null) continue;
      paintArrow(pen, view, panel.bars[part.source], bar);
    }
  }
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Bar} bar */
export function paintSelection(pen, view, bar) {
  const outline = (/** @type {Bar} */ { start, end, lane }) => {
    if (view.shows(lane)) pen.strokeRect(view.x(start), lane.y, (end - start) * view.scale, lane.height);
  };
  pen.lineWidth = 2;
  pen.strokeStyle = theme.ink;
  outline(bar);
  const blocker = blockerOf(bar);
  if (!blocker) return;
  pen.strokeStyle = pen.fillStyle = theme.alarm;
  outline(blocker);
  paintArrow(pen, view, blocker, bar);
}

/** From the end of one bar to the start of one on another lane. @param {CanvasRenderingContext2D} pen @param {View} view @param {Bar} from @param {Bar} to */
function paintArrow(pen, view, from, to) {
  if (from.lane === to.lane || !view.shows(from.lane) || !view.shows(to.lane)) return;
  const inset = (/** @type {Bar} */ bar) => Math.min(4, ((bar.end - bar.start) * view.scale) / 2);
  const [x0, y0] = [view.x(from.end) - inset(from), from.lane.y + from.lane.height / 2];
  const [x1, y1] = [view.x(to.start) + inset(to), to.lane.y + to.lane.height / 2];
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const size = Math.min(8, to.lane.height / 3);
  pen.beginPath();
  pen.moveTo(x0, y0);
  pen.lineTo(x1, y1);
  pen.stroke();
  pen.beginPath();
  pen.moveTo(x1, y1);
  for (const turn of [-0.45, 0.45]) pen.lineTo(x1 - size * Math.cos(angle + turn), y1 - size * Math.sin(angle + turn));
  pen.fill();
}
