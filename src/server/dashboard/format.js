// Numbers, names and readings as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

/**
 * The unit that the end of a key stands for.
 * @type {Record<string, string>}
 */
const UNITS = { kpa: "kPa", k: "K", j: "J", w: "W", s: "s", l: "L", m2: "m²", ms: "ms" };
const MOST_ROWS = 200;

/** @param {number} value */
export function number(value) {
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(1);
  return (size >= 1000 ? whole : fine).format(value);
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function amount(value, unit) {
  const thousands = Math.floor(Math.log10(Math.abs(value)) / 3);
  const prefix = ["J", "W"].includes(unit) && " kMGT"[thousands]?.trim();
  return prefix
    ? `${number(value / 1000 ** thousands)} ${prefix}${unit}`
    : `${number(value)} ${unit}`.trim();
}

/** @param {number} ms */
export function duration(ms) {
  if (ms >= 1000) return `${(ms / 1000).toFixed(2)} s`;
  return ms >= 1 ? `${ms.toFixed(1)} ms` : `${(ms * 1000).toFixed(0)} µs`;
}

/** @param {number} seconds */
export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(
    Math.floor,
  );
  return [hours, ...[minutes, rest].map((part) => String(part).padStart(2, "0"))].join(":");
}

/**
 * The end of a Rust path: a function's name, with its types or its closure.
 * @param {string} path
 */
export const shortName = (path) => path.replace(/\w+::(?!\{)/g, "");

/**
 * Any JSON as rows of a label and a value. Plain values come before nested ones.
 * @param {unknown} value
 * @param {string[]} [path]
 * @returns {[string, string][]}
 */
export function rows(value, path = []) {
  /** @param {unknown} it */
  const nested = (it) => typeof it === "object" && it !== null && !Array.isArray(it);
  if (nested(value)) {
    const entries = Object.entries(Object(value)).slice(0, MOST_ROWS);
    entries.sort(([, a], [, b]) => Number(nested(a)) - Number(nested(b)));
    return entries.flatMap(([key, it]) => rows(it, [...path, key])).slice(0, MOST_ROWS);
  }
  const words = path.at(-1)?.split("_") ?? [];
  const suffix = words.length > 1 && words.at(-2) !== "per" ? words[words.length - 1] : "";
  const unit = Object.hasOwn(UNITS, suffix) ? UNITS[suffix] : "";
  const label = [...path.slice(0, -1), (unit ? words.slice(0, -1) : words).join(" ")].join(" · ");
  return [[label, typeof value === "number" ? amount(value, unit) : plain(value)]];
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function plain(value) {
  if (Array.isArray(value))
    return value.slice(0, 8).map(plain).join(", ") + (value.length > 8 ? ", …" : "");
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return number(value);
  return typeof value === "string" ? value : value === null ? "–" : JSON.stringify(value);
}
