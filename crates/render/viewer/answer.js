// Shows what the command concluded: the verdict, the figures, the findings and the tables.
import { make } from "./dom.js";

/**
 * What src/answer.rs writes.
 * @typedef {{tone: "good" | "bad" | "unsure", headline: string, reason: string}} Verdict
 * @typedef {{name: string, value: string, unit: string}} KeyFigure
 * @typedef {{file: string, line: number, column: number, source: string, text: string}} Place
 * @typedef {{severity: string, rule: string, message: string, places: Place[], notes: string[], fixes: string[]}} Finding
 * @typedef {{title: string, header: string[], numeric: boolean[], rows: string[][], left_out: number}} Table
 * @typedef {{verdict: Verdict | null, figures: KeyFigure[], findings: Finding[], tables: Table[], details: Table[]}} Answer
 *
 * What a click can do, where the page can change the job. `fix` and `row` return nothing for one that has no action.
 * @typedef {{label: string, run: () => void}} RowAction
 * @typedef {{place?: (place: Place) => void, rule?: (rule: string) => void,
 *   fix?: (finding: number, fix: number) => (() => void) | undefined,
 *   row?: (row: number) => RowAction | undefined}} Actions
 */

/** A cell longer than this is a sentence, and may wrap. */
const PROSE = 40;

/** What stands above the timelines. @param {Answer} answer @param {Actions} actions */
export function showLead({ verdict, figures, findings, tables }, actions = {}) {
  const figure = (/** @type {KeyFigure} */ { name, value, unit }) =>
    make("div", {}, make("dt", {}, name), make("dd", {}, value, unit && " ", unit && make("small", {}, unit)));
  return make(
    "div",
    { className: "answer" },
    verdict && make("p", { className: `verdict ${verdict.tone}` }, make("strong", {}, verdict.headline), " ", verdict.reason),
    ...findings.map((finding, index) => showFinding(finding, index, actions)),
    figures.length > 0 && make("dl", { className: "figures" }, ...figures.map(figure)),
    ...tables.map((table, index) => showTable(table, index === 0 ? actions.row : undefined)),
  );
}

/** What stands under them. @param {Answer} answer */
export function showDetails({ details }) {
  return make("div", { className: "answer" }, ...details.map((table) => showTable(table)));
}

/** @param {Finding} finding @param {number} index @param {Actions} actions */
function showFinding({ severity, rule, message, places, notes, fixes }, index, actions) {
  const place = (/** @type {Place} */ place) =>
    make(
      actions.place ? "button" : "p",
      { className: "place", onclick: () => actions.place?.(place) },
      make("span", {}, `${place.file}:${place.line}`),
      " ",
      place.source && make("code", {}, place.source),
      ` ${place.text}`,
    );
  const fix = (/** @type {string} */ text, /** @type {number} */ number) => {
    const onclick = actions.fix?.(index, number) ?? null;
    return make(onclick ? "button" : "p", { className: "fix", onclick }, make("b", {}, "Fix"), ` ${text}`);
  };
  const explain = make(actions.rule ? "button" : "span", { className: "rule", onclick: () => actions.rule?.(rule) }, `[${rule}]`);
  return make(
    "section",
    { className: `finding ${severity}` },
    make("p", {}, make("b", {}, severity), ` ${message} `, rule && explain),
    ...places.map(place),
    ...notes.map((note) => make("p", { className: "aside" }, note)),
    ...fixes.map(fix),
  );
}

/** @param {Table} table @param {Actions["row"]} [actionOf] */
function showTable({ title, header, numeric, rows, left_out }, actionOf) {
  const cells = (/** @type {"th" | "td"} */ tag, /** @type {string[]} */ row) =>
    row.map((text, column) => make(tag, { className: numeric[column] ? "number" : text.length > PROSE ? "prose" : "" }, text));
  const body = make("tbody");
  rows.forEach((row, index) => {
    const action = actionOf?.(index);
    const button = actionOf && make("td", {}, action && make("button", { onclick: action.run }, action.label));
    body.append(make("tr", {}, button, ...cells("td", row)));
  });
  const head = header.some(Boolean) && make("thead", {}, make("tr", {}, actionOf && make("td"), ...cells("th", header)));
  const table = make("table", {}, title && make("caption", {}, title), head, body);
  return make("div", { className: "table" }, table, left_out > 0 && make("p", {}, `and ${left_out} more rows`));
}
