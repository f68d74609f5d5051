// Lines over the bars: the critical path, a micro-batch's journey, and what the chosen action waited for.

/** @import { Bar, Panel } from "./model.js" */
/** @import { View } from "./view.js" */

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Panel} panel */
export function paintCriticalPath(pen, view, panel) {
  pen.beginPath();
  let [lastX, lastY] = [NaN, NaN];
  for (const id of panel.critical) {
    const bar = panel.bars[id];
    if (!bar.lane.shown || bar.end < view.start || bar.start > view.end) {
      lastX = NaN;
      continue;
    }
    const y = view.top(bar.lane) + view.laneHeight - 1;
    const [left, right] = [Math.max(0, view.x(bar.start)), Math.min(view.width, view.x(bar.end))];
    if (Number.isNaN(lastX)) pen.moveTo(left, y);
    else if (right - lastX < 1) continue;
    else if (y !== lastY) pen.lineTo(left, y);
    pen.lineTo(right, y);
    [lastX, lastY] = [right, y];
  }
  pen.strokeStyle = view.data.colours.ink;
  pen.lineWidth = 2;
  pen.stroke();
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Bar[]} bars those of the followed micro-batch among them */
export function paintJourney(pen, view, bars) {
  pen.strokeStyle = pen.fillStyle = view.data.colours.ink;
  pen.lineWidth = 1;
  for (const bar of bars) {
    for (const part of bar.parts) {
      if (part.microbatch !== view.follow || part.source === null) continue;
      paintArrow(pen, view, bar.lane.panel.bars[part.source], bar);
    }
  }
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Bar} bar */
export function paintSelection(pen, view, bar) {
  const outline = (/** @type {Bar} */ { start, end, lane }) => {
    if (lane.shown) pen.strokeRect(view.x(start), view.top(lane), (end - start) * view.scale, view.laneHeight);
  };
  pen.lineWidth = 2;
  pen.strokeStyle = view.data.colours.ink;
  outline(bar);
  if (bar.cause === null) return;
  pen.strokeStyle = pen.fillStyle = view.data.colours.alarm;
  outline(bar.lane.panel.bars[bar.cause]);
  paintArrow(pen, view, bar.lane.panel.bars[bar.cause], bar);
}

/** From the end of one bar to the start of one on another lane. @param {CanvasRenderingContext2D} pen @param {View} view @param {Bar} from @param {Bar} to */
function paintArrow(pen, view, from, to) {
  if (from.lane === to.lane || !from.lane.shown || !to.lane.shown) return;
  const inset = (/** @type {Bar} */ bar) => Math.min(4, ((bar.end - bar.start) * view.scale) / 2);
  const [x0, y0] = [view.x(from.end) - inset(from), view.top(from.lane) + view.laneHeight / 2];
  const [x1, y1] = [view.x(to.start) + inset(to), view.top(to.lane) + view.laneHeight / 2];
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const size = Math.min(8, view.laneHeight / 3);
  pen.beginPath();
  pen.moveTo(x0, y0);
  pen.lineTo(x1, y1);
  pen.stroke();
  pen.beginPath();
  pen.moveTo(x1, y1);
  for (const turn of [-0.45, 0.45]) pen.lineTo(x1 - size * Math.cos(angle + turn), y1 - size * Math.sin(angle + turn));
  pen.fill();
}
