// Which part of the map the canvas shows, and the gestures that change it.

/** @import { Bounds } from "./api.js" */
/** @typedef {[number, number]} Point */

const LARGEST_SCALE = 72;
/** At this many pixels to a cell, a thing can be told from its neighbours. */
const LEGIBLE_SCALE = 12;
const MARGIN = 20;
/** A pointer that moves less than this many pixels has clicked. */
const CLICK_SLOP = 5;

export class Camera {
  /** The place at the middle of the canvas, in cells. */
  x = 0;
  y = 0;
  /** CSS pixels to a cell. */
  scale = 1;
  /** @type {Bounds} */
  #bounds = { min: [0, 0, 0], max: [0, 0, 0] };
  /** Until the user moves it, the camera keeps the whole map in view. */
  #fitted = true;
  /** @type {Map<number, Point>} */
  #pointers = new Map();
  #travel = 0;
  #canvas;
  #listener;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {{moved(): void, hovered(cell?: Point): void, picked(cell: Point): void}} listener
   */
  constructor(canvas, listener) {
    this.#canvas = canvas;
    this.#listener = listener;
    new ResizeObserver(() => (this.#fitted ? this.fit() : listener.moved())).observe(canvas);
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
      this.zoom(Math.exp(-pixels * (event.ctrlKey ? 0.008 : 0.002)), [
        event.offsetX,
        event.offsetY,
      ]);
    });
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#travel = this.#pointers.size ? Infinity : 0;
      this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    };
    canvas.onpointermove = (event) => this.#follow(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      const clicked = this.#pointers.delete(event.pointerId) && this.#travel < CLICK_SLOP;
      canvas.classList.remove("dragged");
      if (clicked && event.type === "pointerup")
        listener.picked(this.cellAt([event.offsetX, event.offsetY]));
    };
    // The click that follows a tap would land on whatever the tap has brought under the finger.
    canvas.addEventListener("touchend", (event) => event.preventDefault());
    canvas.onpointerleave = () => listener.hovered();
    canvas.onkeydown = (event) => this.#press(event);
  }

  /** @returns {Point} */
  get middle() {
    return [this.#canvas.clientWidth / 2, this.#canvas.clientHeight / 2];
  }

  /**
   * @param {Point} pixel
   * @returns {Point}
   */
  cellAt([left, top]) {
    const [midX, midY] = this.middle;
    return [
      Math.floor(this.x + (left - midX) / this.scale),
      Math.floor(this.y + (top - midY) / this.scale),
    ];
  }

  /** The corners of what is in view, in cells. */
  visible() {
    const [midX, midY] = this.middle;
    const [[left, top], [right, bottom]] = [this.cellAt([0, 0]), this.cellAt([midX * 2, midY * 2])];
    return { left, top, right, bottom };
  }

  /** @param {Bounds} bounds */
  setBounds(bounds) {
    const changed = JSON.stringify(bounds) !== JSON.stringify(this.#bounds);
    this.#bounds = bounds;
    if (changed && this.#fitted) this.fit();
  }

  #fittingScale() {
    const { min, max } = this.#bounds;
    const scales = this.middle.map(
      (half, axis) => (2 * Math.max(half - MARGIN, 1)) / (max[axis] - min[axis] + 1),
    );
    return Math.min(...scales, LARGEST_SCALE);
  }

  fit() {
    const { min, max } = this.#bounds;
    [this.x, this.y] = [0, 1].map((axis) => (min[axis] + max[axis] + 1) / 2);
    [this.scale, this.#fitted] = [this.#fittingScale(), true];
    this.#listener.moved();
  }

  /**
   * Brings a cell into plain view, unless it is there.
   * @param {Point} cell
   */
  reveal([x, y]) {
    if (this.#fitted && this.scale >= LEGIBLE_SCALE) return;
    [this.x, this.y, this.scale] = [x + 0.5, y + 0.5, Math.max(this.scale, 2 * LEGIBLE_SCALE)];
    this.#pan(0, 0);
  }

  /**
   * @param {number} factor
   * @param {Point} pixel The point that stays where it is.
   */
  zoom(factor, [left, top] = this.middle) {
    const [before, [midX, midY]] = [this.scale, this.middle];
    this.scale = Math.min(Math.max(before * factor, this.#fittingScale() / 2), LARGEST_SCALE);
    const drift = 1 - this.scale / before;
    this.#pan((left - midX) * drift, (top - midY) * drift);
  }

  /**
   * Moves the map by pixels, never so far that it is lost.
   * @param {number} right
   * @param {number} down
   */
  #pan(right, down) {
    const { min, max } = this.#bounds;
    const wanted = [this.x - right / this.scale, this.y - down / this.scale];
    [this.x, this.y] = wanted.map((at, axis) => Math.min(Math.max(at, min[axis]), max[axis] + 1));
    this.#fitted = false;
    this.#listener.moved();
  }

  /** @param {PointerEvent} event */
  #follow({ pointerId, offsetX: left, offsetY: top }) {
    const last = this.#pointers.get(pointerId);
    if (!last) return this.#listener.hovered(this.cellAt([left, top]));
    this.#travel = Math.max(this.#travel, Math.hypot(left - last[0], top - last[1]));
    if (this.#travel < CLICK_SLOP) return;
    this.#canvas.classList.add("dragged");
    this.#pointers.set(pointerId, [left, top]);
    const other = [...this.#pointers].find(([id]) => id !== pointerId)?.[1];
    if (!other) return this.#pan(left - last[0], top - last[1]);
    const [from, to] = [last, [left, top]].map(
      ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1,
    );
    this.zoom(to / from, other);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const stride = Math.max(this.scale, 40);
    const action = {
      ArrowLeft: () => this.#pan(stride, 0),
      ArrowRight: () => this.#pan(-stride, 0),
      ArrowUp: () => this.#pan(0, stride),
      ArrowDown: () => this.#pan(0, -stride),
      "+": () => this.zoom(1.5),
      "-": () => this.zoom(1 / 1.5),
      Enter: () => this.#listener.picked(this.cellAt(this.middle)),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
