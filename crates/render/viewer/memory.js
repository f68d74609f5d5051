// The track under a lane: what the rank holds, its limit and its peak.
import { isOver, lastStarted } from "./model.js";
import { font, theme, tint } from "./theme.js";
import { short } from "./words.js";

/** @import { Lane } from "./model.js" */
/** @import { View } from "./view.js" */

/** Paints the most held in each few pixels, so that no peak is lost. @param {CanvasRenderingContext2D} pen @param {View} view @param {Lane} lane */
export function paintMemory(pen, view, lane) {
  const { memory, limit, panel } = lane;
  const [floor, room] = [lane.y + lane.height + view.trackHeight - 3, view.trackHeight - 7];
  const height = (/** @type {number} */ value) => Math.round((room * value) / panel.top);
  const right = Math.max(view.left, Math.round(Math.min(view.right, view.x(panel.end))));
  const column = (/** @type {number} */ from, /** @type {number} */ to, /** @type {number} */ value) => {
    const within = height(Math.min(value, limit ?? Infinity));
    pen.fillStyle = theme.memory;
    pen.fillRect(from, floor, to - from, -within);
    if (value <= (limit ?? Infinity)) return;
    pen.fillStyle = theme.alarm;
    pen.fillRect(from, floor - within, to - from, -Math.max(1, height(value) - within));
  };
  tint(pen, theme.memory, 0.1, view.left, floor, right - view.left, -room);
  for (let index = Math.max(0, lastStarted(memory, view.start)), x = 0; index < memory.length && x < right; ) {
    const left = Math.round(Math.min(right, Math.max(view.left, view.x(memory[index].start))));
    const until = view.time(left + 2);
    let most = 0;
    do most = Math.max(most, memory[index++].value);
    while (index < memory.length && memory[index].start < until);
    x = index < memory.length ? Math.round(Math.min(right, view.x(memory[index].start))) : right;
    const split = Math.min(x, left + 2);
    column(left, split, most);
    column(split, x, memory[index - 1].value);
  }
  if (limit !== null) {
    pen.fillStyle = theme.alarm;
    for (let x = view.left; x < right; x += 7) pen.fillRect(x, floor - height(limit) - 1, Math.min(4, right - x), 1);
  }
  pen.font = font(11, isOver(lane) ? "600" : "");
  pen.textAlign = "left";
  pen.fillStyle = isOver(lane) ? theme.alarm : theme.muted;
  pen.fillText(short(lane.peak, lane.peak < 100 ? 3 : 4), view.right + 6, floor - room / 2, view.width - view.right - 6);
}
