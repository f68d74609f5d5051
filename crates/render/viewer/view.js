// What is on screen: the time window, the rows, and what the reader chose.
import { lastStarted, unpack } from "./model.js";

/** @import { Bar, Data, Lane, Part } from "./model.js" */

export const LEFT = 72;
export const RIGHT = 20;
export const AXIS_HEIGHT = 26;
export const HEADING_HEIGHT = 32;
const TRACK_HEIGHT = 26;
/** Pixels by which a click may miss a thin bar. */
const REACH = 2;

export class View {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.panels = unpack(data);
    this.lanes = this.panels.flatMap((panel) => panel.lanes);
    this.start = data.window[0];
    this.end = data.window[1];
    this.critical = data.critical;
    this.memory = data.memory;
    this.follow = data.follow;
    /** @type {Bar | null} */
    this.selected = null;
    this.width = 0;
    this.height = 0;
    this.scroll = 0;
    this.laneHeight = 0;
    this.trackHeight = 0;
  }

  /** Places the rows for a canvas of this size, and returns their total height. @param {number} width @param {number} height */
  layOut(width, height) {
    [this.width, this.height] = [width, height];
    this.trackHeight = this.memory ? TRACK_HEIGHT : 0;
    const free = height - AXIS_HEIGHT - this.panels.length * HEADING_HEIGHT - 8;
    const pitch = Math.min(44, Math.max(14, Math.floor(free / this.lanes.length) - this.trackHeight));
    this.laneHeight = pitch - (pitch > 20 ? 4 : 2);
    let y = AXIS_HEIGHT;
    for (const panel of this.panels) {
      panel.y = y;
      y += HEADING_HEIGHT;
      for (const lane of panel.lanes) {
        lane.y = y;
        y += pitch + this.trackHeight;
      }
    }
    return Math.max(height, y + 8);
  }

  /** Pixels to a millisecond. */
  get scale() {
    return Math.max(1, this.width - LEFT - RIGHT) / (this.end - this.start);
  }

  /** @param {number} time */
  x(time) {
    return LEFT + (time - this.start) * this.scale;
  }

  /** @param {number} x */
  time(x) {
    return this.start + (x - LEFT) / this.scale;
  }

  /** @param {Lane} lane */
  top(lane) {
    return lane.y - this.scroll;
  }

  /** Shows `length` milliseconds from `start`, kept inside the step. @param {number} start @param {number} length */
  show(start, length) {
    const kept = Math.min(length, this.data.end);
    this.start = Math.min(Math.max(0, start), this.data.end - kept);
    this.end = this.start + kept;
  }

  /** Magnifies by `factor`, keeping the time at `x` in place. @param {number} factor @param {number} x */
  zoom(factor, x = (LEFT + this.width - RIGHT) / 2) {
    const [before, pivot] = [this.end - this.start, this.time(x)];
    const length = Math.max(before / factor, this.data.end * 1e-7);
    this.show(pivot - ((pivot - this.start) * length) / before, length);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.show(this.start + pixels / this.scale, this.end - this.start);
  }

  /** The lane, or the memory track under it, at a point of the canvas. @param {number} x @param {number} y */
  laneAt(x, y) {
    if (x < LEFT || x > this.width - RIGHT || y < AXIS_HEIGHT) return undefined;
    const height = this.laneHeight + this.trackHeight;
    return this.lanes.find((lane) => y >= this.top(lane) && y < this.top(lane) + height);
  }

  /** @param {number} x @param {number} y @returns {{bar: Bar, part: Part} | null} */
  barAt(x, y) {
    const lane = this.laneAt(x, y);
    if (!lane || y >= this.top(lane) + this.laneHeight) return null;
    const index = lastStarted(lane.bars, this.time(x));
    const near = lane.bars.slice(Math.max(0, index), index + 2);
    const bar = near.find((bar) => x >= this.x(bar.start) - REACH && x <= this.x(bar.end)) ?? null;
    return bar && { bar, part: bar.parts[Math.floor(((y - this.top(lane)) / this.laneHeight) * bar.parts.length)] };
  }

  /** Whether some bars are singled out and the others faded. */
  get focused() {
    return this.critical || this.follow !== null;
  }

  /** @param {Bar} bar */
  inFocus(bar) {
    return (this.critical && bar.critical) || bar.parts.some((part) => part.microbatch === this.follow);
  }
}
