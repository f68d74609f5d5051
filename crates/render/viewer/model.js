// Unpacks the page's data into linked bars. Times are in milliseconds.

/** @import { Answer } from "./answer.js" */

/**
 * What src/html.rs writes. Times count ticks; an id is a bar's position in its panel, lane after lane.
 * @typedef {[kind: number, chunk: number, stage: number, microbatch: number, source: number | null]} PackedPart
 * @typedef {[gap: number, length: number, recomputes: number, cause: number | null, parts: PackedPart[]]} PackedBar
 * @typedef {{rank: number, shown: boolean, limit: number | null, peak: number, stall: string | null}} LaneFacts
 * @typedef {LaneFacts & {bars: PackedBar[], memory: [number, number][]}} PackedLane
 * @typedef {{title: string, note: string, measured: boolean, chunks: [name: string, colour: string][], fills: string[][],
 *   inks: string[][], unit: string, top: number, end: number, critical: number[], lanes: PackedLane[]}} PackedPanel
 * @typedef {{letter: string, name: string, colour: string}} Kind
 * @typedef {{tick: number, end: number, window: [number, number], critical: boolean, memory: boolean,
 *   follow: number | null, kinds: Kind[], recompute: number, answer: Answer, panels: PackedPanel[]}} Data
 *
 * @typedef {{kind: number, chunk: number, stage: number, microbatch: number, source: number | null}} Part
 * @typedef {{start: number, end: number, idle: number, recomputes: number, cause: number | null, parts: Part[],
 *   lane: Lane, critical: boolean}} Bar
 * @typedef {LaneFacts & {bars: Bar[], panel: Panel, memory: {start: number, value: number}[], y: number, height: number}} Lane
 * @typedef {Omit<PackedPanel, "lanes"> & {lanes: Lane[], bars: Bar[], journey: Bar[]}} Panel
 */

/** @param {Data} data @returns {Panel[]} */
export function unpack(data) {
  return data.panels.map((packed) => {
    /** @type {Panel} */
    const panel = { ...packed, lanes: [], bars: [], journey: [] };
    panel.lanes = packed.lanes.map((lane) => unpackLane(lane, panel, data.tick));
    for (const lane of panel.lanes) for (const bar of lane.bars) panel.bars.push(bar);
    for (const id of panel.critical) panel.bars[id].critical = true;
    return panel;
  });
}

/** @param {PackedLane} packed @param {Panel} panel @param {number} tick @returns {Lane} */
function unpackLane(packed, panel, tick) {
  const memory = packed.memory.map(([time, value]) => ({ start: time * tick, value }));
  /** @type {Lane} */
  const lane = { ...packed, bars: [], memory, panel, y: 0, height: 0 };
  let now = 0;
  lane.bars = packed.bars.map(([gap, length, recomputes, cause, parts]) => {
    now += gap + length;
    return {
      start: (now - length) * tick,
      end: now * tick,
      idle: gap * tick,
      recomputes: recomputes * tick,
      cause,
      parts: parts.map(([kind, chunk, stage, microbatch, source]) => ({ kind, chunk, stage, microbatch, source })),
      lane,
      critical: false,
    };
  });
  return lane;
}

/** The index of the last item that starts at or before `time`, or -1. @param {{start: number}[]} items @param {number} time */
export function lastStarted(items, time) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].start <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The bar that is closest to `time`. @param {Bar[]} bars in order @param {number} time @returns {Bar | undefined} */
export function nearest(bars, time) {
  const index = lastStarted(bars, time);
  const [before, after] = [bars[index], bars[index + 1]];
  return before && (!after || time - before.end < after.start - time) ? before : after;
}

/** The last thing to end before the bar started: an input, or the bar before it. @param {Bar} bar */
export function causeOf(bar) {
  return bar.cause === null ? null : bar.lane.panel.bars[bar.cause];
}

/** That cause, if the times show that it held the bar back. In a measured run they often do not. @param {Bar} bar */
export function blockerOf(bar) {
  const cause = causeOf(bar);
  if (!cause || !bar.lane.panel.measured) return cause;
  return (cause.lane === bar.lane ? bar.idle <= 0 : cause.end <= bar.start) ? cause : null;
}

/** @param {Lane} lane */
export function isOver(lane) {
  return lane.peak > (lane.limit ?? Infinity);
}
