// What is on screen: the time window, the rows, and what the reader chose.
import { lastStarted, unpack } from "./model.js";

/** @import { Bar, Data, Lane, Panel, Part } from "./model.js" */

/** Lanes shrink until all of them take this many pixels, or until they are too low to read. */
const ROOM = 420;
/** Below this width the ranks are named by their numbers alone. */
export const NARROW = 560;
/** Pixels by which a click may miss a thin bar. */
const REACH = 2;

export class View {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.panels = unpack(data);
    this.start = data.window[0];
    this.end = data.window[1];
    this.critical = data.critical;
    this.memory = data.memory;
    this.allRanks = false;
    /** @type {number | null} */
    this.followed = null;
    this.follow = data.follow;
    /** @type {Bar | null} */
    this.selected = null;
    this.width = 0;
    this.laneCount = 0;
  }

  get follow() {
    return this.followed;
  }

  set follow(microbatch) {
    if (microbatch === this.followed) return;
    this.followed = microbatch;
    for (const panel of this.panels) {
      const bars = panel.bars.filter((bar) => bar.parts.some((part) => part.microbatch === microbatch));
      panel.journey = bars.sort((one, other) => one.start - other.start);
    }
  }

  /** @param {Lane} lane */
  shows(lane) {
    return lane.shown || this.allRanks;
  }

  /** @param {Panel} panel */
  lanes(panel) {
    return panel.lanes.filter((lane) => this.shows(lane));
  }

  /** Places a panel's lanes, from its own top, and returns the distance from one to the next. @param {Panel} panel */
  layOut(panel) {
    this.laneCount = this.panels.reduce((sum, other) => sum + this.lanes(other).length, 0);
    // Each half of an overlapped pair needs room for its number.
    const least = panel.bars.some((bar) => bar.parts.length > 1) ? 28 : this.panels.length > 1 ? 18 : 14;
    const pitch = Math.min(40, Math.max(least, Math.floor(ROOM / this.laneCount) - this.trackHeight));
    this.lanes(panel).forEach((lane, row) => {
      lane.y = row * (pitch + this.trackHeight) + 1;
      lane.height = pitch - (pitch > 20 ? 4 : 2);
    });
    return pitch + this.trackHeight;
  }

  get trackHeight() {
    return !this.memory ? 0 : this.laneCount <= 6 ? 40 : 28;
  }

  /** Where the lanes start. */
  get left() {
    return this.width < NARROW ? 26 : 56;
  }

  /** Where the lanes end. The peaks of the memory tracks stand beyond it. */
  get right() {
    return this.width - (this.memory ? 40 : 2);
  }

  /** Pixels to a millisecond. */
  get scale() {
    return Math.max(1, this.right - this.left) / (this.end - this.start);
  }

  /** @param {number} time */
  x(time) {
    return this.left + (time - this.start) * this.scale;
  }

  /** @param {number} x */
  time(x) {
    return this.start + (x - this.left) / this.scale;
  }

  get zoomed() {
    return this.end - this.start < this.data.end * (1 - 1e-9);
  }

  /** Shows `length` milliseconds from `start`, kept inside the step. @param {number} start @param {number} length */
  show(start, length) {
    const kept = Math.min(Math.max(length, this.data.end * 1e-7), this.data.end);
    this.start = Math.min(Math.max(0, start), this.data.end - kept);
    this.end = this.start + kept;
  }

  /** Brings a stretch of time into view, and zooms out only if it is too long. @param {number} start @param {number} end */
  reveal(start, end) {
    if (start >= this.start && end <= this.end) return;
    const length = Math.max(this.end - this.start, (end - start) * 1.1);
    this.show((start + end - length) / 2, length);
  }

  /** Magnifies by `factor`, keeping the time at `x` in place. @param {number} factor @param {number} x */
  zoomAt(factor, x) {
    const [before, pivot] = [this.end - this.start, this.time(x)];
    const length = Math.max(before / factor, this.data.end * 1e-7);
    this.show(pivot - ((pivot - this.start) * length) / before, length);
  }

  /** Magnifies by `factor`, with `time` in the middle. @param {number} factor @param {number} time */
  zoomOn(factor, time) {
    const length = Math.max((this.end - this.start) / factor, this.data.end * 1e-7);
    this.show(time - length / 2, length);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.show(this.start + pixels / this.scale, this.end - this.start);
  }

  /** The lane, or the memory track under it, at a point of a panel. @param {Panel} panel @param {number} x @param {number} y */
  laneAt(panel, x, y) {
    if (x < this.left || x > this.right) return undefined;
    return this.lanes(panel).find((lane) => y >= lane.y && y < lane.y + lane.height + this.trackHeight);
  }

  /** @param {Panel} panel @param {number} x @param {number} y @returns {{bar: Bar, part: Part} | null} */
  barAt(panel, x, y) {
    const lane = this.laneAt(panel, x, y);
    if (!lane || y >= lane.y + lane.height) return null;
    const index = lastStarted(lane.bars, this.time(x));
    const near = lane.bars.slice(Math.max(0, index), index + 2);
    const bar = near.find((bar) => x >= this.x(bar.start) - REACH && x <= this.x(bar.end)) ?? null;
    return bar && { bar, part: bar.parts[Math.floor(((y - lane.y) / lane.height) * bar.parts.length)] };
  }

  /** Whether some bars are singled out and the others faded. */
  get focused() {
    return this.critical || this.follow !== null;
  }

  /** @param {Bar} bar */
  inFocus(bar) {
    return (this.critical && bar.critical) || bar.parts.some((part) => part.microbatch === this.followed);
  }
}
