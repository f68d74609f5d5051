// The timelines with their controls, as one element. Every control shows the view, and holds no state of its own.
import { make } from "./dom.js";
import { pressKey } from "./keys.js";
import { legendItems } from "./legend.js";
import { causeOf, lastStarted, nearest } from "./model.js";
import { AXIS_HEIGHT, blank, paintAxis } from "./paint.js";
import { listenToPointer } from "./pointer.js";
import { Sheet } from "./sheet.js";
import { readTheme } from "./theme.js";
import { describe, notation, short } from "./words.js";

/** @import { Bar, Lane } from "./model.js" */
/** @import { View } from "./view.js" */

function help() {
  const key = (/** @type {string} */ name) => make("kbd", {}, name);
  const keys = [
    ...["Click an action, or use ", key("← → ↑ ↓"), ", to see what it waited for. ", key("Enter"), " goes to the cause, "],
    ...[key("[ ]"), " along the micro-batch. ", key("+ −"), " or ", key("Ctrl"), " and the wheel zoom; drag to pan."],
  ];
  const touch = "Tap an action to see what it waited for. Pinch to zoom, and drag to pan.";
  return make("p", { className: "help" }, make("span", { className: "keys" }, ...keys), make("span", { className: "touch" }, touch));
}

export class Viewer {
  sheet = new Sheet();
  axis = make("canvas", { className: "axis", ariaHidden: "true" });
  /** Called after the reader has changed the view. @type {(view: View) => void} */
  onchange = () => {};

  #switches = {
    critical: this.#switch("critical", "Critical path"),
    memory: this.#switch("memory", "Memory"),
    allRanks: this.#switch("allRanks", "All ranks"),
  };
  #follow = make("input", { type: "number", min: "0", step: "1", autocomplete: "off", oninput: () => this.#followTyped() });
  #panels = make("select", { ariaLabel: "Go to a timeline", onchange: () => this.#goToPanel() });
  #window = make("output", { ariaLive: "off" });
  #legend = make("ul", { className: "legend", ariaLabel: "Legend" });
  #help = help();
  #details = make("p", { className: "details", ariaLive: "polite" });
  #cause = make("button", { onclick: () => this.goTo(this.view.selected && causeOf(this.view.selected)) });
  #tooltip = make("div", { className: "tooltip", role: "tooltip", hidden: true });
  #foot = make("div", { className: "foot" }, this.#legend, make("div", { className: "status" }, this.#help, this.#details, this.#cause));
  #pinned = make("div", { className: "pinned" }, this.#tools(), this.axis);
  element = make("section", { className: "viewer" }, this.#pinned, this.sheet.element, this.#foot, this.#tooltip);

  /** What the rows and the legend were last made for. */
  #arranged = "";
  #changed = true;
  #frame = 0;
  #closing = new AbortController();

  /** @param {View} view */
  constructor(view) {
    const { signal } = this.#closing;
    this.view = view;
    this.axis.style.height = `${AXIS_HEIGHT}px`;
    this.element.onkeydown = (event) => pressKey(this, event);
    listenToPointer(this, this.#tooltip);
    new ResizeObserver(() => this.#redraw(true)).observe(this.axis);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#redraw(true), { signal });
    for (const name of ["scroll", "resize"]) addEventListener(name, () => this.#redraw(false), { capture: true, passive: true, signal });
    this.#update();
  }

  /** Stops listening to the window. */
  close() {
    this.#closing.abort();
  }

  /** Shows other timelines, and paints them at once. @param {View} view */
  show(view) {
    [this.view, this.#arranged] = [view, ""];
    this.#update();
    this.#paint();
  }

  /** @param {(view: View) => unknown} change */
  change(change) {
    change(this.view);
    this.#update();
    this.onchange(this.view);
  }

  /** Zooms on the chosen action, or else on the followed micro-batch or the middle. 0 shows all. @param {number} factor */
  zoom(factor) {
    const { selected, start, end } = this.view;
    const target = selected ?? nearest(this.#firstLane()?.panel.journey ?? [], (start + end) / 2);
    const time = target ? (target.start + target.end) / 2 : (start + end) / 2;
    this.change((view) => (factor > 0 ? view.zoomOn(factor, time) : view.show(0, Infinity)));
    if (target && factor > 0) this.#scrollTo(target.lane);
  }

  /** Chooses a bar and brings it into view. @param {Bar | null | undefined} bar */
  goTo(bar) {
    if (!bar) return;
    this.change((view) => {
      view.selected = bar;
      if (!bar.parts.some((part) => part.microbatch === view.follow)) view.follow = bar.parts[0].microbatch;
      view.allRanks ||= !bar.lane.shown;
      view.reveal(bar.start, bar.end);
    });
    this.#scrollTo(bar.lane);
  }

  /** Where stepping by keyboard starts. */
  firstInView() {
    const { start, end } = this.view;
    const lane = this.#firstLane();
    const followed = lane?.panel.journey.find((bar) => bar.end > start && bar.start < end && this.view.shows(bar.lane));
    return followed ?? lane?.bars.slice(Math.max(0, lastStarted(lane.bars, start))).find((bar) => bar.end > start);
  }

  #firstLane() {
    return this.sheet.firstLaneBelow(this.axis.getBoundingClientRect().bottom);
  }

  /** @param {Lane} lane @param {ScrollLogicalPosition} block */
  #scrollTo(lane, block = "nearest") {
    const below = this.#foot.offsetHeight || (this.#details.parentElement?.offsetHeight ?? 0);
    this.sheet.scrollTo(lane, [this.#pinned.offsetHeight || AXIS_HEIGHT, below], block);
  }

  #followTyped() {
    const typed = this.#follow.valueAsNumber;
    this.change((view) => {
      Object.assign(view, { selected: null, follow: Number.isInteger(typed) ? typed : null });
      const bars = view.panels.flatMap((panel) => panel.journey);
      if (bars.length === 0) return;
      view.reveal(
        bars.reduce((least, bar) => Math.min(least, bar.start), Infinity),
        bars.reduce((most, bar) => Math.max(most, bar.end), 0),
      );
    });
  }

  #goToPanel() {
    const panel = this.view.panels[this.#panels.selectedIndex - 1];
    if (panel) this.#scrollTo(this.view.lanes(panel)[0], "start");
  }

  /** @param {"critical" | "memory" | "allRanks"} name @param {string} words */
  #switch(name, words) {
    const box = make("input", { type: "checkbox", autocomplete: "off" });
    box.onchange = () => this.change((view) => (view[name] = box.checked));
    return { name, box, label: make("label", {}, box, words) };
  }

  #tools() {
    const zoom = make(
      "div",
      { className: "zoom" },
      make("button", { ariaLabel: "Zoom in", onclick: () => this.zoom(2) }, "+"),
      make("button", { ariaLabel: "Zoom out", onclick: () => this.zoom(0.5) }, "−"),
      make("button", { onclick: () => this.zoom(0) }, "Whole step"),
    );
    const switches = Object.values(this.#switches).map(({ label }) => label);
    const follow = make("label", {}, "Follow micro-batch", this.#follow);
    return make("div", { className: "tools", role: "group", ariaLabel: "View" }, zoom, ...switches, follow, this.#panels, this.#window);
  }

  /** Makes the elements agree with the view. */
  #update() {
    const { view } = this;
    const { selected, panels, data } = view;
    for (const { name, box } of Object.values(this.#switches)) box.checked = view[name];
    this.#switches.allRanks.label.hidden = panels.every((panel) => panel.lanes.every((lane) => lane.shown));
    if (view.follow !== null || this.#follow.value !== "") this.#follow.value = String(view.follow ?? "");
    this.#window.textContent = `${short(view.start, 7)} to ${short(view.end, 7)} ms`;

    const [cause, [what, when, wait]] = [selected && causeOf(selected), selected ? describe(selected, data.kinds) : []];
    const details = selected ? `${what}. ${when}.\n${wait}.` : "";
    if (this.#details.textContent !== details) this.#details.textContent = details;
    this.#help.hidden = selected !== null;
    if (!cause && document.activeElement === this.#cause) this.sheet.element.focus({ preventScroll: true });
    Object.assign(this.#cause, { hidden: !cause, textContent: cause && `Go to ${notation(cause, data.kinds)}` });
    this.#tooltip.hidden = true;
    this.#arrange();
    this.#redraw(true);
  }

  #arrange() {
    const { view } = this;
    view.width = this.axis.clientWidth;
    const arrangement = [view.width, view.memory, view.critical, view.allRanks].join();
    if (arrangement === this.#arranged) return;
    this.#arranged = arrangement;
    this.sheet.layOut(view);
    this.#legend.replaceChildren(...legendItems(view));
    const titles = [`${view.panels.length} timelines`, ...view.panels.map((panel) => panel.title)];
    this.#panels.replaceChildren(...titles.map((title) => make("option", {}, title)));
    this.#panels.hidden = view.panels.length < 3;
  }

  /** @param {boolean} changed whether more has happened than a scroll */
  #redraw(changed) {
    this.#changed ||= changed;
    this.#frame ||= requestAnimationFrame(() => this.#paint());
  }

  #paint() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    if (this.axis.clientWidth === 0) return;
    this.#arrange();
    readTheme();
    if (this.#changed) paintAxis(blank(this.axis, this.view.width, 0, AXIS_HEIGHT), this.view);
    this.sheet.paint(this.view, this.#changed);
    this.#changed = false;
  }
}
