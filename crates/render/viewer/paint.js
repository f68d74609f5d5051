// Paints a frame: the lanes on screen, their labels and the time axis.
import { font, paintBars, visibleBars } from "./bars.js";
import { paintCriticalPath, paintJourney, paintSelection } from "./links.js";
import { lastStarted, short } from "./model.js";
import { AXIS_HEIGHT, HEADING_HEIGHT, LEFT, RIGHT } from "./view.js";

/** @import { Lane, Panel } from "./model.js" */
/** @import { View } from "./view.js" */

/** Fades what is not in focus. */
const VEIL = "#ffffffa0";

/** @param {CanvasRenderingContext2D} pen @param {View} view */
export function paint(pen, view) {
  const reach = view.laneHeight + view.trackHeight;
  const lanes = view.lanes.filter((lane) => view.top(lane) > -reach && view.top(lane) < view.height);
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, view.width, view.height);
  pen.textBaseline = "middle";

  pen.save();
  pen.beginPath();
  pen.rect(LEFT, 0, view.width - LEFT - RIGHT, view.height);
  pen.clip();
  const focus = lanes.flatMap((lane) => paintLane(pen, view, lane));
  if (view.critical) for (const panel of view.panels) paintCriticalPath(pen, view, panel);
  if (view.follow !== null) paintJourney(pen, view, focus);
  if (view.selected) paintSelection(pen, view, view.selected);
  pen.restore();

  pen.font = font(11);
  pen.textAlign = "right";
  pen.fillStyle = view.data.colours.muted;
  for (const lane of lanes) pen.fillText(`rank ${lane.rank}`, LEFT - 8, view.top(lane) + view.laneHeight / 2);
  for (const panel of view.panels) paintHeading(pen, view, panel);
  paintAxis(pen, view);
}

/** Returns the bars in focus. @param {CanvasRenderingContext2D} pen @param {View} view @param {Lane} lane */
function paintLane(pen, view, lane) {
  const bars = visibleBars(view, lane);
  const focus = view.focused ? bars.filter((bar) => view.inFocus(bar)) : [];
  pen.fillStyle = view.data.colours.bubble;
  pen.fillRect(LEFT, view.top(lane), Math.min(view.width, view.x(lane.panel.end)) - LEFT, view.laneHeight);
  paintBars(pen, view, bars);
  if (view.focused) {
    pen.fillStyle = VEIL;
    pen.fillRect(LEFT, view.top(lane), view.width, view.laneHeight);
    paintBars(pen, view, focus);
  }
  if (lane.stall !== null) paintStall(pen, view, lane, lane.stall);
  if (view.memory) paintMemory(pen, view, lane);
  return focus;
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Lane} lane @param {string} words */
function paintStall(pen, view, lane, words) {
  const left = Math.max(LEFT - 2, view.x(lane.bars.at(-1)?.end ?? 0));
  pen.fillStyle = `${view.data.colours.alarm}1c`;
  pen.fillRect(left, view.top(lane), Math.max(0, view.width - left), view.laneHeight);
  pen.fillStyle = view.data.colours.alarm;
  pen.fillRect(left, view.top(lane), 2, view.laneHeight);
  pen.textAlign = "left";
  pen.fillText(words, left + 8, view.top(lane) + view.laneHeight / 2);
}

/** The most held in each few pixels, and the limit. @param {CanvasRenderingContext2D} pen @param {View} view @param {Lane} lane */
function paintMemory(pen, view, { memory, limit, panel, y }) {
  const floor = y - view.scroll + view.laneHeight + view.trackHeight - 4;
  const height = (/** @type {number} */ value) => ((view.trackHeight - 6) * value) / panel.top;
  const right = Math.round(Math.min(view.width - RIGHT, view.x(panel.end)));
  for (let index = Math.max(0, lastStarted(memory, view.start)), x = 0; index < memory.length && x < right; ) {
    const left = Math.round(Math.max(LEFT, view.x(memory[index].start)));
    const until = view.time(left + 2);
    let most = 0;
    do most = Math.max(most, memory[index++].value);
    while (index < memory.length && memory[index].start < until);
    x = index < memory.length ? Math.round(Math.min(right, view.x(memory[index].start))) : right;
    pen.fillStyle = most > (limit ?? Infinity) ? view.data.colours.alarm : view.data.colours.memory;
    const last = memory[index - 1].value;
    const split = Math.min(x, left + 2);
    pen.fillRect(left, floor, split - left, -height(most));
    pen.fillStyle = last > (limit ?? Infinity) ? view.data.colours.alarm : view.data.colours.memory;
    pen.fillRect(split, floor, x - split, -height(last));
  }
  if (limit === null) return;
  pen.fillStyle = view.data.colours.alarm;
  pen.fillRect(LEFT, Math.round(floor - height(limit)) - 1, right - LEFT, 1);
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Panel} panel */
function paintHeading(pen, view, panel) {
  const y = panel.y - view.scroll + HEADING_HEIGHT * 0.6;
  pen.textAlign = "left";
  pen.font = font(14, "600");
  pen.fillStyle = view.data.colours.ink;
  pen.fillText(panel.title, LEFT, y);
  const indent = pen.measureText(panel.title).width;
  pen.font = font(12);
  pen.fillStyle = view.data.colours.muted;
  pen.fillText(panel.note, LEFT + indent + 12, y);
}

/** @param {CanvasRenderingContext2D} pen @param {View} view */
function paintAxis(pen, view) {
  const least = 90 / view.scale;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, view.width, AXIS_HEIGHT);
  pen.fillStyle = view.data.colours.muted;
  pen.fillRect(LEFT, AXIS_HEIGHT - 1, view.width - LEFT - RIGHT, 1);
  pen.font = font(11);
  pen.textAlign = "left";
  pen.fillText("ms", 16, 12);
  pen.textAlign = "center";
  for (let count = Math.ceil(view.start / step); count * step <= view.end; count++) {
    const x = Math.round(view.x(count * step));
    pen.fillRect(x, AXIS_HEIGHT - 5, 1, 4);
    pen.fillText(short(count * step, 12), x, 12);
  }
}
