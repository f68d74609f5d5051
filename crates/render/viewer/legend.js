// The legend: every mark that the timelines have, and no other.
import { THIN } from "./bars.js";
import { make } from "./dom.js";
import { isOver } from "./model.js";
import { short } from "./words.js";

/** @import { View } from "./view.js" */

/** Colours side by side, or one above the other. @param {string[]} colours */
function bands(colours, direction = "right") {
  const stops = colours.map((colour, index) => `${colour} 0 ${(100 * (index + 1)) / colours.length}%`);
  return `background: ${colours[0]} linear-gradient(to ${direction}, ${stops.join(", ")})`;
}

/** @param {View} view @returns {HTMLElement[]} */
export function legendItems(view) {
  const { kinds, recompute, end } = view.data;
  const lanes = view.panels.flatMap((panel) => view.lanes(panel));
  const used = new Set();
  let [paired, merged] = [false, false];
  const thin = (THIN * end) / (view.right - view.left);
  for (const lane of lanes) {
    let afterThin = false;
    for (const bar of lane.bars) {
      if (bar.recomputes > 0) used.add(recompute);
      if (bar.end > bar.start) for (const part of bar.parts) used.add(part.kind);
      paired ||= bar.parts.length > 1;
      merged ||= afterThin && bar.end - bar.start < thin;
      afterThin = bar.end - bar.start < thin;
    }
  }

  /** The style of each entry's swatch, by its name. @type {Map<string, string>} */
  const entries = new Map();
  const chunked = view.panels.filter((panel) => panel.chunks.length > 1);
  kinds.forEach(({ name, letter, colour }, kind) => {
    const shades = [colour, ...(chunked[0]?.fills[kind].slice(-1) ?? [])];
    if (used.has(kind)) entries.set(`${name} (${letter})`, bands(shades));
  });
  const [forward, backward] = ["F", "B"].map((letter) => kinds.find((kind) => kind.letter === letter)?.colour ?? "");
  if (paired) entries.set("overlapped pair", bands([forward, backward], "bottom"));
  entries.set("bubble", "background: var(--bubble)");
  for (const { chunks } of chunked) {
    for (const [name, colour] of [chunks[0], chunks[chunks.length - 1]]) entries.set(name, bands([colour]));
  }
  if (merged) entries.set("merged actions: height is share of time", bands(["var(--bubble)", backward, forward], "bottom"));
  if (lanes.some((lane) => lane.stall !== null)) entries.set("waits for ever", "background: color-mix(in srgb, var(--alarm) 20%, transparent)");
  if (view.critical) entries.set("critical path", "border-top: 2px solid var(--ink)");
  for (const panel of view.memory ? view.panels : []) {
    entries.set(`${panel.unit} held`, "background: var(--memory)");
    const limits = [...new Set(panel.lanes.flatMap((lane) => lane.limit ?? []))];
    const name = limits.length > 1 ? "each rank's limit" : `limit of ${short(limits[0] ?? 0, 3)} ${panel.unit}`;
    if (limits.length > 0) entries.set(name, "border-top: 1px dashed var(--alarm)");
    if (panel.lanes.some(isOver)) entries.set("over the limit", "background: var(--alarm)");
  }
  return [...entries].map(([name, style]) => {
    const swatch = make("i", { className: style.startsWith("border") ? "line" : "" });
    swatch.style.cssText = style;
    return make("li", {}, swatch, name);
  });
}
