// Pinned readings, each a chart over the history. A click on one goes to that moment.

import { messageOf, read, refresher } from "./api.js";
import { byId, make, once, toast } from "./dom.js";
import { labelled } from "./format.js";
import { endOf, historyOf, momentAt, placeOf } from "./moments.js";
import { seekTo } from "./timeline.js";

/** @import { Span, Status } from "./api.js" */

const MOST_PINS = 4;
const FRESH_MS = 1000;
const SVG = "http://www.w3.org/2000/svg";

/** @type {Span[]} */
let spans = [];
let pointsRead = -Infinity;

class Pin {
  /** Each is a span, a frame and a value. @type {[number, number, number][]} */
  points = [];
  problem = "";
  #value = make("b", {});
  #range = make("small", {});
  #svg = document.createElementNS(SVG, "svg");
  #paths = ["line", "cursor"].map((name) => {
    const path = this.#svg.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", name);
    return path;
  });

  /** @param {string[]} path Its keys in the status. */
  constructor(path) {
    this.path = path;
    const [name] = labelled(0, path);
    const unpin = {
      className: "quiet",
      ariaLabel: `Unpin ${name}`,
      onclick: once(() => togglePin(path)),
    };
    const head = make("div", {}, make("button", unpin, "×"), make("span", { title: name }, name));
    head.append(this.#value);
    this.#svg.setAttribute("viewBox", "0 0 100 100");
    this.#svg.setAttribute("preserveAspectRatio", "none");
    this.#svg.role = "img";
    this.#svg.ariaLabel = `${name} over the history. Click to go to a moment.`;
    this.#svg.onclick = ({ clientX }) => {
      const { left, width } = this.#svg.getBoundingClientRect();
      seekTo(momentAt(spans, ((clientX - left) / width) * endOf(spans)));
    };
    this.element = make("div", { className: "pinned" }, head, this.#svg, this.#range);
  }

  /**
   * @param {Status} status
   * @param {number} shown The place of the moment that the world shows.
   */
  draw(status, shown) {
    const owner = this.path.slice(0, -1).reduce((it, key) => Object(it[key]), Object(status));
    /** @param {number} value */
    const text = (value) => labelled(value, this.path, owner.kind)[1];
    const now = owner[this.path[this.path.length - 1]];
    this.#value.textContent = typeof now === "number" ? text(now) : "–";
    const points = this.points
      .map(([span, frame, value]) => ({ place: placeOf(spans, { span, frame }), span, value }))
      .filter(({ place }) => !isNaN(place));
    const values = points.map(({ value }) => value);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    this.#range.textContent =
      this.problem || (points.length ? `${text(low)} to ${text(high)}` : "nothing noted yet");
    /** @param {number} place */
    const x = (place) => (100 * place) / Math.max(endOf(spans), 1);
    // The line breaks at a load. A stroke of no length makes a lone point a dot.
    const strokes = points.map(({ place, span, value }, index) => {
      const at = `${x(place)} ${high > low ? 92 - (84 * (value - low)) / (high - low) : 50}`;
      return points[index - 1]?.span === span ? `L${at}` : `M${at}h0`;
    });
    this.#paths[0].setAttribute("d", strokes.join(""));
    this.#paths[1].setAttribute("d", isNaN(shown) ? "" : `M${x(shown)} 0V100`);
  }
}

/** @param {string[]} path */
const pointerOf = (path) =>
  path.map((key) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");

/** By their JSON pointers. @type {Map<string, Pin>} */
const pins = new Map();

/** @param {string[]} path */
export const isPinned = (path) => pins.has(pointerOf(path));

/** @param {string[]} path */
export function togglePin(path) {
  if (isPinned(path)) pins.delete(pointerOf(path));
  else if (pins.size < MOST_PINS) pins.set(pointerOf(path), new Pin(path));
  else toast(`Up to ${MOST_PINS} readings can be pinned. Unpin one first.`, "warn");
  pointsRead = -Infinity;
  byId("pins").replaceChildren(...[...pins.values()].map((pin) => pin.element));
  sessionStorage.pins = JSON.stringify([...pins.values()].map((pin) => pin.path));
}

const readPoints = refresher(byId("pins"), async () => {
  pointsRead = performance.now();
  for (const [reading, pin] of [...pins]) {
    try {
      [pin.points, pin.problem] = [(await read("trend", { reading })).points, ""];
    } catch (error) {
      pin.problem = messageOf(error);
    }
  }
});

/** @param {Status} status */
export function showPins(status) {
  const history = historyOf(status);
  if (!history) return;
  spans = history.spans;
  if (performance.now() - pointsRead > FRESH_MS) readPoints();
  const shown = placeOf(spans, { span: history.span, frame: status.frame });
  for (const pin of pins.values()) pin.draw(status, shown);
}

JSON.parse(sessionStorage.pins ?? "[]").forEach((/** @type {string[]} */ path) => togglePin(path));
