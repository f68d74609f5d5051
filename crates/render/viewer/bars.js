// Paints one lane's bars, merging those too thin to see so that a frame's work is bounded by its pixels.
import { lastStarted } from "./model.js";
import { font } from "./theme.js";

/** @import { Bar, Lane } from "./model.js" */
/** @import { View } from "./view.js" */

/** Bars narrower than this many pixels merge. */
export const THIN = 5;
/** Merged bars are drawn in blocks this wide. */
const BLOCK = 16;

/** The lane's bars inside the time window. @param {View} view @param {Lane} lane */
export function visibleBars(view, lane) {
  return lane.bars.slice(Math.max(0, lastStarted(lane.bars, view.start)), lastStarted(lane.bars, view.end) + 1);
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Bar[]} bars in order, from one lane */
export function paintBars(pen, view, bars) {
  const pixel = 1 / view.scale;
  const thin = (/** @type {Bar} */ bar) => bar.end - bar.start < THIN * pixel;
  pen.font = font(bars[0]?.lane.height < 26 ? 10 : 11);
  pen.textAlign = "center";
  for (let first = 0, last = 0; first < bars.length; first = ++last) {
    while (
      last + 1 < bars.length &&
      thin(bars[last]) &&
      thin(bars[last + 1]) &&
      bars[last + 1].start - bars[last].end < pixel &&
      bars[last].end - bars[first].start < BLOCK * pixel
    ) {
      last++;
    }
    if (first === last) paintBar(pen, view, bars[first]);
    else paintBlock(pen, view, bars, first, last);
  }
}

/**
 * A band for each kind, as high as its share of the time; idle time stays empty.
 * @param {CanvasRenderingContext2D} pen @param {View} view @param {Bar[]} bars @param {number} first @param {number} last
 */
function paintBlock(pen, view, bars, first, last) {
  const { start, lane } = bars[first];
  // A gap under a pixel counts as idle share, or rounding would open it into a seam.
  const next = bars[last + 1]?.start ?? Infinity;
  const end = (next - bars[last].end) * view.scale < 1 ? next : bars[last].end;
  if (end <= start) return;
  const busy = view.data.kinds.map(() => 0);
  for (let index = first; index <= last; index++) {
    const { start, end, recomputes, parts } = bars[index];
    busy[view.data.recompute] += recomputes;
    for (const part of parts) busy[part.kind] += (end - start - recomputes) / parts.length;
  }
  const left = Math.round(view.x(start));
  let bottom = lane.y + lane.height;
  busy.forEach((time, kind) => {
    if (time === 0) return;
    const height = (lane.height * time) / (end - start);
    bottom -= height;
    pen.fillStyle = view.data.kinds[kind].colour;
    pen.fillRect(left, bottom, Math.max(1, Math.round(view.x(end)) - left), height);
  });
}

/** @param {CanvasRenderingContext2D} pen @param {View} view @param {Bar} bar */
function paintBar(pen, view, bar) {
  if (bar.end === bar.start || bar.end < view.start) return;
  const x = (/** @type {number} */ time) => Math.round(Math.min(view.right, Math.max(view.left, view.x(time))));
  const left = x(bar.start + bar.recomputes);
  const width = Math.max(1, x(bar.end) - left);
  const height = bar.lane.height / bar.parts.length;
  const { fills, inks } = bar.lane.panel;
  let top = bar.lane.y;
  if (bar.recomputes > 0) {
    pen.fillStyle = fills[view.data.recompute][bar.parts[0].chunk];
    pen.fillRect(x(bar.start), top, left - x(bar.start), height);
  }
  for (const { kind, chunk, microbatch } of bar.parts) {
    pen.fillStyle = fills[kind][chunk];
    pen.fillRect(left, top, width, height);
    if (width >= 6.2 * String(microbatch).length + 3) {
      pen.fillStyle = inks[kind][chunk];
      pen.fillText(String(microbatch), left + width / 2, top + height / 2 + 0.5);
    }
    top += height;
  }
  if (width >= 10) {
    pen.fillStyle = "#0005";
    pen.fillRect(left + width - 1, bar.lane.y, 1, bar.lane.height);
  }
}
