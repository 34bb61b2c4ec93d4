// The way that a layer such as the wind flows, as arrows. From afar, only every few cells have one.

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
 * @param {CanvasRenderingContext2D} pen Its unit is a cell, and its origin the raster's corner.
 * @param {Raster} raster
 * @param {Box} box The cells in view.
 * @param {number} scale
 */
export function paintArrows(pen, { ways, columns, step }, box, scale) {
  if (ways.length === 0) return;
  const side = step * Math.ceil(SPACING / (scale * step));
  const first = (/** @type {number} */ from) => Math.ceil(from / side) * side;
  const arrows = new Path2D();
  for (let y = first(box.top); y <= box.bottom; y += side) {
    for (let x = first(box.left); x <= box.right; x += side) {
      const way = ways[(y / step) * columns + x / step];
      if (!way) continue;
      const angle = (2 * Math.PI * way) / DIRECTIONS;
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
