// Unpacks the page's data into linked bars. Times are in milliseconds.

/**
 * What src/html.rs writes. Times count ticks; an id is a bar's position in its panel, lane after lane.
 * @typedef {[kind: number, chunk: number, stage: number, microbatch: number, source: number | null]} PackedPart
 * @typedef {[gap: number, length: number, recomputes: number, cause: number | null, parts: PackedPart[]]} PackedBar
 * @typedef {{rank: number, shown: boolean, limit: number | null, stall: string | null, bars: PackedBar[], memory: [number, number][]}} PackedLane
 * @typedef {{title: string, note: string, chunks: [name: string, colour: string][], fills: string[][],
 *   inks: string[][], unit: string, top: number, end: number, critical: number[], lanes: PackedLane[]}} PackedPanel
 * @typedef {{letter: string, name: string, colour: string}} Kind
 * @typedef {Record<"ink" | "muted" | "bubble" | "memory" | "alarm", string>} Colours
 * @typedef {{tick: number, end: number, window: [number, number], critical: boolean, memory: boolean,
 *   follow: number | null, kinds: Kind[], recompute: number, colours: Colours, panels: PackedPanel[]}} Data
 *
 * @typedef {{kind: number, chunk: number, stage: number, microbatch: number, source: number | null}} Part
 * @typedef {{start: number, end: number, idle: number, recomputes: number, cause: number | null, parts: Part[],
 *   lane: Lane, critical: boolean}} Bar
 * @typedef {{rank: number, shown: boolean, limit: number | null, stall: string | null, bars: Bar[], panel: Panel,
 *   memory: {start: number, value: number}[], y: number}} Lane
 * @typedef {Omit<PackedPanel, "lanes"> & {lanes: Lane[], bars: Bar[], y: number}} Panel
 */

/** @param {Data} data @returns {Panel[]} */
export function unpack(data) {
  return data.panels.map((packed) => {
    /** @type {Panel} */
    const panel = { ...packed, lanes: [], bars: [], y: 0 };
    const lanes = packed.lanes.map((lane) => unpackLane(lane, panel, data.tick));
    panel.bars = lanes.flatMap((lane) => lane.bars);
    panel.lanes = lanes.filter((lane) => lane.shown);
    for (const id of panel.critical) panel.bars[id].critical = true;
    return panel;
  });
}

/** @param {PackedLane} packed @param {Panel} panel @param {number} tick @returns {Lane} */
function unpackLane(packed, panel, tick) {
  const memory = packed.memory.map(([time, value]) => ({ start: time * tick, value }));
  /** @type {Lane} */
  const lane = { ...packed, bars: [], memory, panel, y: 0 };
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

/** A number in its shortest form, to `digits` significant digits. @param {number} value */
export function short(value, digits = 6) {
  return String(Number(value.toPrecision(digits)));
}

/** The action in PyTorch's notation. @param {Bar} bar @param {Kind[]} kinds */
export function notation(bar, kinds) {
  const names = bar.parts.map((part) => `${part.stage}${kinds[part.kind].letter}${part.microbatch}`);
  return names.length > 1 ? `(${names.join(";")})` : names[0];
}

/** What the bar is, when it ran, and what it waited for: a line each. @param {Bar} bar @param {Kind[]} kinds */
export function describe(bar, kinds) {
  const parts = bar.parts.map(
    (part) => `${kinds[part.kind].name} of micro-batch ${part.microbatch} on stage ${part.stage}`,
  );
  const recomputes = bar.recomputes > 0 ? `, ${short(bar.recomputes)} of them recomputing` : "";
  const path = bar.critical ? ", on the critical path" : "";
  return [
    `${notation(bar, kinds)}: ${parts.join(", overlapped with ")}`,
    `Rank ${bar.lane.rank}, ${short(bar.start)} to ${short(bar.end)} ms (${short(bar.end - bar.start)} ms${recomputes})${path}`,
    describeWait(bar, kinds),
  ];
}

/** @param {Bar} bar @param {Kind[]} kinds */
function describeWait(bar, kinds) {
  if (bar.cause === null) return bar.idle > 0 ? `Started after ${short(bar.idle)} ms idle` : "Waited for nothing";
  const cause = bar.lane.panel.bars[bar.cause];
  const name = notation(cause, kinds);
  if (bar.idle > 0) return `Waited ${short(bar.idle)} ms for ${name} on rank ${cause.lane.rank}`;
  return `Started without a wait, after ${name} on rank ${cause.lane.rank}`;
}
