// The panels in the flow of the page. Their lanes are cut into canvases, of which only those on screen hold pixels.
import { make } from "./dom.js";
import { blank, paintLanes } from "./paint.js";

/** @import { Lane, Panel } from "./model.js" */
/** @import { View } from "./view.js" */
/** @typedef {{panel: Panel, lanes: Lane[], top: number, height: number}} Tile */

const LANES_A_CANVAS = 8;
/** Canvases this many pixels off screen are painted ahead of a scroll. */
const MARGIN = 400;

export class Sheet {
  element = make("div", { className: "sheet", tabIndex: 0, role: "application", ariaLabel: "Timeline" });
  #marker = make("div", { className: "marker" });
  /** @type {Map<HTMLCanvasElement, Tile>} */
  #tiles = new Map();
  /** The canvases that show the present view. @type {Set<HTMLCanvasElement>} */
  #fresh = new Set();

  /** @param {View} view */
  layOut(view) {
    const spare = [...this.#tiles.keys()];
    this.#tiles.clear();
    this.element.replaceChildren(this.#marker);
    for (const panel of view.panels) {
      const [pitch, lanes] = [view.layOut(panel), view.lanes(panel)];
      this.element.append(make("h2", {}, make("b", {}, panel.title), ` ${panel.note}`));
      for (let first = 0; first < lanes.length; first += LANES_A_CANVAS) {
        const [canvas, some] = [spare.shift() ?? make("canvas", { width: 0 }), lanes.slice(first, first + LANES_A_CANVAS)];
        canvas.style.height = `${some.length * pitch}px`;
        this.#tiles.set(canvas, { panel, lanes: some, top: first * pitch, height: some.length * pitch });
        this.element.append(canvas);
      }
    }
  }

  /** @param {View} view @param {boolean} changed whether more has happened than a scroll */
  paint(view, changed) {
    if (changed) this.#fresh.clear();
    const boxes = [...this.#tiles.keys()].map((canvas) => canvas.getBoundingClientRect());
    [...this.#tiles].forEach(([canvas, { panel, lanes, top, height }], index) => {
      const away = Math.max(-boxes[index].bottom, boxes[index].top - innerHeight);
      if (away > MARGIN) {
        if (canvas.width > 0) canvas.width = 0;
        this.#fresh.delete(canvas);
      } else if (!this.#fresh.has(canvas) && !(changed && away > 0)) {
        paintLanes(blank(canvas, view.width, top, height), view, panel, lanes);
        this.#fresh.add(canvas);
      }
    });
  }

  /** The point of a panel that is under the pointer. @param {MouseEvent} event */
  pointOf({ clientX, clientY }) {
    const canvas = document.elementFromPoint(clientX, clientY);
    const tile = canvas instanceof HTMLCanvasElement && this.#tiles.get(canvas);
    if (!tile) return null;
    const box = canvas.getBoundingClientRect();
    return { panel: tile.panel, x: clientX - box.left, y: clientY - box.top + tile.top };
  }

  /** The first lane that is on screen below `edge`. @param {number} edge */
  firstLaneBelow(edge) {
    for (const [canvas, { lanes, top }] of this.#tiles) {
      const origin = canvas.getBoundingClientRect().top - top;
      const lane = lanes.find((lane) => origin + lane.y >= edge && lane.bars.length > 0);
      if (lane) return lane;
    }
    return undefined;
  }

  /**
   * Scrolls a lane into view, clear of what is pinned above and below.
   * @param {Lane} lane @param {[above: number, below: number]} pinned @param {ScrollLogicalPosition} block
   */
  scrollTo(lane, [above, below], block) {
    const [canvas, tile] = [...this.#tiles].find(([, tile]) => tile.lanes.includes(lane)) ?? [];
    if (!canvas || !tile) return;
    const top = canvas.offsetTop + lane.y - tile.top;
    this.#marker.style.cssText = `top: ${top}px; height: ${lane.height}px; scroll-margin: ${above + 40}px 0 ${below + 8}px`;
    this.#marker.scrollIntoView({ block });
  }
}
