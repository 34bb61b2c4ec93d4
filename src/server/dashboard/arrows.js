// The way that a layer such as the wind flows, as arrows. From afar, a block of cells shows its strongest.

/** @import { Raster } from "./api.js" */
/** @import { Box } from "./paint.js" */

/** The directions in a whole turn. */
const DIRECTIONS = 240;
/** Arrows are at least this many pixels apart. */
const SPACING = 11;
/** An arrow as two strokes, pointing along x, in a square of side 1 around its middle. */
const STROKES = [
  [
    [-0.36, 0],
    [0.36, 0],
  ],
  [
    [0.1, -0.2],
    [0.36, 0],
    [0.1, 0.2],
  ],
];

/**
 * The index of the highest sample that has a direction, in a square of them.
 * @param {Raster} raster
 * @param {number} left
 * @param {number} top
 * @param {number} side
 */
function strongest({ ways, levels, columns, rows }, left, top, side) {
  /** @type {number | undefined} */
  let best;
  for (let row = top; row < Math.min(top + side, rows); row++) {
    for (let column = left; column < Math.min(left + side, columns); column++) {
      const sample = row * columns + column;
      if (ways[sample] && (best === undefined || levels[sample] > levels[best])) best = sample;
    }
  }
  return best;
}

/**
 * @param {CanvasRenderingContext2D} pen Its unit is a cell, and its origin the raster's corner.
 * @param {Raster} raster
 * @param {Box} box The cells in view.
 * @param {number} scale
 */
export function paintArrows(pen, raster, box, scale) {
  const { ways, columns, step } = raster;
  if (ways.length === 0) return;
  const side = step * Math.ceil(SPACING / (scale * step));
  const first = (/** @type {number} */ from) => Math.max(Math.floor(from / side), 0) * side;
  const arrows = new Path2D();
  for (let top = first(box.top); top <= box.bottom; top += side) {
    for (let left = first(box.left); left <= box.right; left += side) {
      const sample = strongest(raster, left / step, top / step, side / step);
      if (sample === undefined) continue;
      const [x, y] = [(sample % columns) * step, Math.floor(sample / columns) * step];
      const angle = (2 * Math.PI * ways[sample]) / DIRECTIONS;
      const [cos, sin] = [side * Math.cos(angle), side * Math.sin(angle)];
      for (const stroke of STROKES)
        stroke.forEach(([along, across], index) =>
          arrows[index ? "lineTo" : "moveTo"](
            x + 0.5 + along * cos - across * sin,
            y + 0.5 + along * sin + across * cos,
          ),
        );
    }
  }
  // A dark edge keeps them clear on the lightest colours of the layer.
  for (const [strokeStyle, pixels] of /** @type {const} */ ([
    ["#070a10aa", 3.5],
    ["#fff", 1.5],
  ])) {
    Object.assign(pen, { strokeStyle, lineWidth: pixels / scale, lineCap: "round" });
    pen.stroke(arrows);
  }
}
