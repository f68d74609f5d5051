// Says what an action, a bubble or a memory level is.
import { causeOf, lastStarted } from "./model.js";

/** @import { Bar, Kind, Lane } from "./model.js" */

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
    (bar.lane.panel.measured && describeMeasuredWait(bar, kinds)) || describeWait(bar, kinds),
  ];
}

/** @param {Bar} bar @param {Kind[]} kinds */
function describeWait(bar, kinds) {
  const cause = causeOf(bar);
  if (!cause) return bar.idle > 0 ? `Started after ${short(bar.idle)} ms idle` : "Waited for nothing";
  const name = `${notation(cause, kinds)} on rank ${cause.lane.rank}`;
  return bar.idle > 0 ? `Waited ${short(bar.idle)} ms for ${name}` : `Started without a wait, after ${name}`;
}

/** A measurement shows when things ended, and not why a rank stood still after that. @param {Bar} bar @param {Kind[]} kinds */
function describeMeasuredWait(bar, kinds) {
  const cause = causeOf(bar);
  const name = (/** @type {Bar} */ other) => `${notation(other, kinds)} on rank ${other.lane.rank}`;
  const inputs = bar.parts.map(({ source }) => (source === null ? null : bar.lane.panel.bars[source]));
  const late = [cause, ...inputs].find((input) => input && input.lane !== bar.lane && input.end > bar.start);
  if (late) {
    return `Started ${short(late.end - bar.start, 4)} ms before its input ${name(late)} ended: it waited inside the action, or the clocks differ`;
  }
  if (!cause || bar.idle <= 0) return null;
  const [idle, after] = [short(bar.idle, 4), bar.start - cause.end];
  if (cause.lane === bar.lane) return `Idle for ${idle} ms after ${notation(cause, kinds)} with its input ready; the timeline does not show why`;
  return `Idle for ${idle} ms: ${short(bar.idle - after, 4)} until its input ${name(cause)} ended, and ${short(after, 4)} after that`;
}

/** A moment of a lane at which nothing runs. @param {Lane} lane @param {number} time @param {Kind[]} kinds */
export function describeIdle(lane, time, kinds) {
  if (time > lane.panel.end) return "The step has ended";
  const next = lane.bars[lastStarted(lane.bars, time) + 1];
  if (next) return `Bubble of ${short(next.idle)} ms before ${notation(next, kinds)}`;
  return `Rank ${lane.rank} ${lane.stall ?? "has finished"}`;
}

/** @param {Lane} lane @param {number} time */
export function describeMemory({ rank, memory, panel, limit, peak }, time) {
  const held = memory[lastStarted(memory, time)]?.value ?? 0;
  const of = limit === null ? "" : ` of ${short(limit, 4)}`;
  return [`Rank ${rank} holds ${short(held, 4)} ${panel.unit}${of}`, `Its peak is ${short(peak, 4)}`];
}
