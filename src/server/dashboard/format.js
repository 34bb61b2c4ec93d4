// Numbers, names and readings as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

/**
 * The unit that the end of a key stands for.
 * @type {Record<string, string>}
 */
const UNITS = {
  kpa: "kPa",
  k: "K",
  j: "J",
  w: "W",
  s: "s",
  l: "L",
  m2: "m²",
  ms: "ms",
  moles: "mol",
};
/** The end of a key that is in m/s. */
const SPEED = "_m_per_s";
/** The readings that run from 0 to 1, each after the kind or the part that has it. */
const SHARES = ["cable served", "crew health", "food freshness"];
/** A list of plain values is one row up to this length. */
const SHORT_LIST = 8;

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
  const prefix = ["J", "W", "B"].includes(unit) && " kMGT"[thousands]?.trim();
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

/** @param {number[]} position */
export const placeName = ([x, y, deck]) => `${x}, ${y}${deck ? ` on deck ${deck}` : ""}`;

/**
 * The end of a Rust path: a function's name, with its types or its closure.
 * @param {string} path
 */
export const shortName = (path) => path.replace(/\w+::(?!\{)/g, "");

/**
 * @param {unknown} value
 * @returns {boolean}
 */
const isNested = (value) =>
  Array.isArray(value)
    ? value.length > SHORT_LIST || value.some((it) => typeof it === "object")
    : typeof value === "object" && value !== null;

/**
 * Any JSON as rows, each a function that gives its label, its text and, for a number, its path, so
 * that only those that are shown need be written. Plain values come before nested ones. A value that is not set has no row,
 * and neither has a gas of which there is none.
 * @param {unknown} value
 * @param {string[]} [path]
 * @param {string} [owner] The kind or the name of what holds the value.
 * @returns {(() => [string, string, string[]?])[]}
 */
export function rows(value, path = [], owner = "") {
  if (value === null || (value === 0 && path.at(-2) === "moles")) return [];
  if (!isNested(value))
    return [() => [...labelled(value, path, owner), typeof value === "number" ? path : undefined]];
  const entries = Object.entries(Object(value));
  entries.sort(([, a], [, b]) => Number(isNested(a)) - Number(isNested(b)));
  const own = String(Object(value).kind ?? path.at(-1));
  return entries.flatMap(([key, it]) => rows(it, [...path, key], own));
}

/**
 * The label and the text of one value.
 * @param {unknown} value
 * @param {string[]} path
 * @param {string} [owner]
 * @returns {[string, string]}
 */
export function labelled(value, path, owner = path.at(-2)) {
  const [key = "", parents] = [path.at(-1), path.slice(0, -1)];
  if (typeof value !== "number") return [path.join(" · ").replaceAll("_", " "), plain(value)];
  if (owner === "moles") return [[...path.slice(0, -2), key].join(" · "), amount(value, "mol")];
  if (SHARES.includes(`${owner} ${key}`)) return [path.join(" · "), amount(100 * value, "%")];
  if (key.endsWith(SPEED))
    return [
      [...parents, key.slice(0, -SPEED.length).replaceAll("_", " ")].join(" · "),
      amount(value, "m/s"),
    ];
  const words = key.split("_");
  const suffix = words.length > 1 && words.at(-2) !== "per" ? words[words.length - 1] : "";
  const unit = Object.hasOwn(UNITS, suffix) ? UNITS[suffix] : "";
  // Without its unit, "total moles" would not say of what.
  const name = unit ? [...words.slice(0, -1), ...(unit === "mol" ? ["gas"] : [])] : words;
  return [[...parents, name.join(" ")].join(" · "), amount(value, key === "watts" ? "W" : unit)];
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function plain(value) {
  if (Array.isArray(value)) return value.map(plain).join(", ") || "none";
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "number" ? number(value) : String(value);
}
