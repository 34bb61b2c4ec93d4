// Readings as tables, and long lists of any kind, which show their start and a button for more.

import { make } from "./dom.js";
import { number, rows } from "./format.js";

const FIRST_ROWS = 200;

/** How many items each list shows that has been lengthened. @type {Map<string, number>} */
const lengths = new Map();

/**
 * How many items a list should show.
 * @param {string} list Any name for it.
 * @param {number} first How many it starts with.
 */
export const lengthOf = (list, first) => lengths.get(list) ?? first;

/**
 * The button that doubles a list, if it has items left.
 * @param {string} list
 * @param {number} shown
 * @param {number} left
 * @param {() => unknown} [redraw] Not needed if every event redraws the list.
 */
export function more(list, shown, left, redraw) {
  const onclick = () => {
    lengths.set(list, 2 * shown);
    redraw?.();
  };
  const label = `Show more (${number(left)} left)`;
  return left > 0 ? [make("button", { className: "link more", onclick }, label)] : [];
}

/**
 * Any JSON as a table.
 * @param {string} list
 * @param {unknown} value
 * @param {() => unknown} [redraw]
 * @param {(path: string[]) => Node} [control] What goes beside the label of each number.
 */
export function table(list, value, redraw, control) {
  const [all, length] = [rows(value), lengthOf(list, FIRST_ROWS)];
  const cells = all.slice(0, length).map((row) => {
    const [label, text, path] = row();
    const beside = path && control ? [control(path)] : [];
    return make("div", {}, make("dt", {}, label, ...beside), make("dd", {}, text));
  });
  const rest = more(list, length, all.length - length, redraw);
  return [make("dl", { className: "table" }, ...cells), ...rest];
}
