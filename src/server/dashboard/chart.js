// A small chart of up to half a minute, with the present at its right edge.

import { find } from "./dom.js";

const POINTS = 120;

export class Chart {
  /** @type {[number, number][]} */
  #history = [];
  #svg;

  /** @param {string} id An `svg` with the paths `.area`, `.line` and, if it has a goal, `.goal`. */
  constructor(id) {
    this.#svg = find(id, SVGSVGElement);
  }

  /**
   * @param {number} value
   * @param {number} goal The chart is at least this high.
   */
  add(value, goal) {
    this.#history = [...this.#history.slice(1 - POINTS), [value, goal]];
    const top = Math.max(...this.#history.flat(), 1e-9) * 1.15;
    /** @param {number} index */
    const x = (index) => (100 * index) / Math.max(this.#history.length - 1, 1);
    const [line, goals] = [0, 1].map((series) =>
      this.#history
        .map((point, index) => `${x(index)} ${100 - (100 * point[series]) / top}`)
        .join("L"),
    );
    this.#svg.querySelector(".area")?.setAttribute("d", `M${line}V100H${x(0)}Z`);
    this.#svg.querySelector(".line")?.setAttribute("d", `M${line}`);
    this.#svg.querySelector(".goal")?.setAttribute("d", `M${goals}`);
  }
}
