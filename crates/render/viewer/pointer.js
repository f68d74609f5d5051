// The mouse, the wheel and fingers.
import { describe, describeIdle, describeMemory } from "./words.js";

/** @import { Panel } from "./model.js" */
/** @import { View } from "./view.js" */
/** @import { Viewer } from "./viewer.js" */

/** Pixels that a press may move and still be a click. */
const CLICK_SLOP = 4;

/** The lines of the tooltip at a point of a panel. @param {View} view @param {{panel: Panel, x: number, y: number}} point */
function detailsAt(view, { panel, x, y }) {
  const [hit, lane] = [view.barAt(panel, x, y), view.laneAt(panel, x, y)];
  if (hit) return describe(hit.bar, view.data.kinds);
  if (!lane) return [];
  return y < lane.y + lane.height ? [describeIdle(lane, view.time(x), view.data.kinds)] : describeMemory(lane, view.time(x));
}

/** Whether the wheel has anything to scroll. @param {Element | null} element @returns {boolean} */
function canScroll(element) {
  if (!element) return false;
  const scrolls = element === document.scrollingElement || /auto|scroll/.test(getComputedStyle(element).overflowY);
  return (scrolls && element.scrollHeight > element.clientHeight + 1) || canScroll(element.parentElement);
}

/** @param {Viewer} viewer @param {HTMLElement} tooltip */
export function listenToPointer(viewer, tooltip) {
  const { sheet, axis } = viewer;
  /** Where each pressed pointer is. @type {Map<number, number>} */
  const pressed = new Map();
  let dragged = false;
  const across = (/** @type {number} */ clientX) => clientX - axis.getBoundingClientRect().left;
  const hitOf = (/** @type {PointerEvent} */ event) => {
    const point = sheet.pointOf(event);
    return point && viewer.view.barAt(point.panel, point.x, point.y);
  };

  const hover = (/** @type {PointerEvent} */ event) => {
    const point = sheet.pointOf(event);
    const lines = point ? detailsAt(viewer.view, point) : [];
    Object.assign(tooltip, { hidden: lines.length === 0, textContent: lines.join("\n") });
    tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 4))}px`;
    tooltip.style.top = `${Math.min(event.clientY + 18, innerHeight - tooltip.offsetHeight)}px`;
    sheet.element.style.cursor = hitOf(event) ? "pointer" : point && viewer.view.zoomed ? "grab" : "";
  };

  /** One pointer pans. With two, each zooms about the other. @param {PointerEvent} event @param {number} from */
  const drag = ({ pointerId, clientX }, from) => {
    if (!dragged && Math.abs(clientX - from) < CLICK_SLOP) return;
    const other = [...pressed].find(([id]) => id !== pointerId)?.[1];
    const apart = (/** @type {number} */ x) => Math.max(20, Math.abs(x - (other ?? 0)));
    viewer.change((view) => (other === undefined ? view.pan(from - clientX) : view.zoomAt(apart(clientX) / apart(from), across(other))));
    pressed.set(pointerId, clientX);
    dragged = true;
  };

  const wheel = (/** @type {WheelEvent} */ event) => {
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      viewer.change((view) => view.pan((event.deltaX || event.deltaY) * unit));
    } else if (event.ctrlKey || event.metaKey || event.target === axis || !canScroll(sheet.element)) {
      viewer.change((view) => view.zoomAt(Math.exp((-event.deltaY * unit) / 400), across(event.clientX)));
    } else {
      return;
    }
    event.preventDefault();
  };

  for (const surface of [sheet.element, axis]) {
    surface.addEventListener("wheel", /** @type {EventListener} */ (wheel), { passive: false });
    surface.onpointerdown = (event) => {
      if (event.button !== 0 || !(event.target instanceof HTMLCanvasElement)) return;
      dragged = pressed.size > 0;
      pressed.set(event.pointerId, event.clientX);
      surface.setPointerCapture(event.pointerId);
    };
    surface.onpointermove = (event) => {
      const from = pressed.get(event.pointerId);
      if (from === undefined) hover(event);
      else drag(event, from);
    };
    surface.onpointerup = (event) => {
      if (!pressed.delete(event.pointerId) || dragged || surface === axis) return;
      const hit = hitOf(event);
      viewer.change((view) => Object.assign(view, { selected: hit?.bar ?? null, follow: hit?.part.microbatch ?? null }));
    };
    surface.onpointercancel = (event) => pressed.delete(event.pointerId);
    surface.onpointerleave = () => (tooltip.hidden = true);
  }
}
