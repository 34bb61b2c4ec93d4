// An axis of a chart: where each value goes, and which values are marked.

/**
 * @typedef {{ place: (cell: string) => number, ticks: [number, string][], isNumeric: boolean }} Scale
 */

/** @param {string} cell */
const toNumber = (cell) => (cell === "true" ? 1 : cell === "false" ? 0 : Number(cell));

/**
 * Places numbers by their size, and anything else in the order in which it comes.
 * @param {string[]} cells
 * @param {number} from
 * @param {number} to
 * @param {boolean} isAcross
 * @returns {Scale}
 */
export function scale(cells, from, to, isAcross) {
  const distinct = [...new Set(cells)];
  const numbers = distinct.map(isAcross ? Number : toNumber);
  if (!numbers.every(Number.isFinite)) {
    const step = (to - from) / distinct.length;
    const places = new Map(distinct.map((cell, index) => [cell, from + (index + 0.5) * step]));
    const shown = [...places].filter((_, index) => index % Math.ceil(places.size / 8) === 0);
    const room = isAcross ? Math.floor(64 / shown.length) : 11;
    return {
      place: (cell) => places.get(cell) ?? NaN,
      ticks: shown.map(([cell, at]) => [
        at,
        cell.length > room ? `${cell.slice(0, room - 1)}…` : cell,
      ]),
      isNumeric: false,
    };
  }
  let [low, high] = [Math.min, Math.max].map((pick) => numbers.reduce((a, b) => pick(a, b)));
  const isLog =
    isAcross && low > 0 && high / low >= 100 && distinct.length <= 12 && isGeometric(numbers);
  const bend = isLog ? Math.log : (/** @type {number} */ number) => number;
  // Differences in the last digits are rounding, and would fill the whole chart.
  const size = Math.max(Math.abs(low), Math.abs(high));
  if (high - low <= size * 1e-9) [low, high] = [low - (size / 10 || 1), high + (size / 10 || 1)];
  /** @param {number} number */
  const at = (number) =>
    from + (to - from) * (0.05 + (0.9 * (bend(number) - bend(low))) / (bend(high) - bend(low)));
  const isRoomy = (/** @type {number} */ a) =>
    numbers.every((b) => a === b || Math.abs(at(a) - at(b)) > 28);
  const marks =
    isAcross && numbers.length <= 12 && numbers.every(isRoomy)
      ? numbers
      : isLog
        ? [low, high]
        : roundNumbers(low, high);
  return {
    place: (cell) => at(toNumber(cell)),
    ticks: marks.map((number) => [at(number), label(number, isAcross ? 5 : 10)]),
    isNumeric: true,
  };
}

/** Whether each number is at least half as much again as the one below. @param {number[]} numbers */
function isGeometric(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return sorted.length > 2 && sorted.every((it, index) => !index || it >= 1.5 * sorted[index - 1]);
}

/** @param {number} low @param {number} high */
function roundNumbers(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = power * ([1, 2, 5].find((times) => (high - low) / (times * power) <= 6) ?? 10);
  const first = Math.ceil(low / step - 1e-6);
  const length = Math.floor(high / step + 1e-6) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

/** @param {number} number @param {number} digits */
function label(number, digits) {
  const rounded = Number(number.toPrecision(digits));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e7);
  return isPlain ? `${rounded}` : rounded.toExponential().replace("+", "");
}
