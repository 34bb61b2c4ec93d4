// Draws a raster. Its cells become one image when it arrives, so panning costs the same on any
// map; walls' edges and doors are added only for the cells in view, once those are large enough.

import { paintArrows } from "./arrows.js";
import { paintMarks } from "./marks.js";

/** @import { Raster } from "./api.js" */
/** @import { Camera, Point } from "./camera.js" */

export const [VOID, OPEN, SOLID, SHUT, PASSAGE, HATCH] = [0, 1, 2, 3, 4, 5];
export const GROUND_NAMES = ["nothing", "open", "solid", "shut", "open door", "hatch"];
export const NO_LEVEL = 255;

/**
 * By the first word of the unit. Each rises in lightness, so that it reads without colour vision too.
 * @type {Record<string, string[]>}
 */
const RAMPS = {
  K: ["#0f1f4a", "#243f86", "#4f4f9e", "#a8528e", "#ef874c", "#fdf0b0"],
  "%": ["#8c2038", "#b04e2c", "#cf8a2a", "#f0d060"],
  other: ["#37246e", "#31378a", "#26508f", "#1c668e", "#1b7c88", "#2a9d8f", "#b4eba6"],
};
const [WALL, WALL_EDGE, FLOOR, DOOR, INK] = ["#333e52", "#7686a3", "#182030", "#ffa14a", "#070a10"];
/** From this many pixels to a cell, details are drawn. */
const DETAILED = 6;

/** @param {string} unit */
export const rampOf = (unit) => RAMPS[unit.split(" ")[0]] ?? RAMPS.other;

/**
 * The value that a colour stands for, to the three digits that the levels are good for.
 * @param {Raster} raster
 * @param {number} share How far along the scale the colour is, from 0 to 1.
 */
export function valueAt({ range: [low, high], knee }, share) {
  const rise = knee
    ? knee * Math.expm1(share * Math.log1p((high - low) / knee))
    : share * (high - low);
  return Number((low + rise).toPrecision(3));
}

/**
 * @param {OffscreenCanvas} canvas
 */
function penOf(canvas) {
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  if (!pen) throw new Error("this browser cannot draw");
  return pen;
}

/**
 * The pixel for each level, followed by those for a wall and a shut door.
 * @param {string} unit
 */
function paletteOf(unit) {
  const pen = penOf(new OffscreenCanvas(258, 1));
  const ramp = pen.createLinearGradient(0, 0, NO_LEVEL, 0);
  rampOf(unit).forEach((colour, index, all) => ramp.addColorStop(index / (all.length - 1), colour));
  for (const [index, fill] of [ramp, FLOOR, WALL, DOOR].entries()) {
    pen.fillStyle = fill;
    pen.fillRect(index && NO_LEVEL - 1 + index, 0, 258, 1);
  }
  return new Uint32Array(pen.getImageData(0, 0, 258, 1).data.buffer);
}

/**
 * One pixel for each sample.
 * @param {Raster} raster
 */
export function imageOf({ columns, rows, ground, levels, unit }) {
  const [image, palette] = [new ImageData(columns, rows), paletteOf(unit)];
  const pixels = new Uint32Array(image.data.buffer);
  for (let index = 0; index < pixels.length; index++) {
    const [kind, level] = [ground[index], levels[index]];
    if (level !== NO_LEVEL && kind !== SHUT) pixels[index] = palette[level];
    else if (kind !== VOID)
      pixels[index] = palette[kind === SOLID ? 256 : kind === SHUT ? 257 : NO_LEVEL];
  }
  return createImageBitmap(image);
}

/**
 * @typedef {object} Scene
 * @property {string} view
 * @property {number} deck
 * @property {Raster} raster
 * @property {ImageBitmap} image
 *
 * @typedef {object} Overlay
 * @property {Set<string>} hiddenKinds
 * @property {Point} [hovered]
 * @property {Point} [selected]
 */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Camera} camera
 * @param {Scene | undefined} scene
 * @param {Overlay} overlay
 */
export function paint(canvas, camera, scene, { hiddenKinds, hovered, selected }) {
  const [width, height] = camera.middle.map((half) => Math.round(2 * half * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen?.reset();
  if (!pen || !scene) return;
  const { raster, image } = scene;

  // From here on, the unit is a cell and the origin is the raster's corner.
  const scale = camera.scale * devicePixelRatio;
  pen.setTransform(scale, 0, 0, scale, width / 2, height / 2);
  pen.translate(raster.left - camera.x, raster.top - camera.y);
  pen.imageSmoothingEnabled = scale * raster.step < 2;
  pen.drawImage(image, 0, 0, raster.columns * raster.step, raster.rows * raster.step);

  const visible = camera.visible();
  const box = {
    left: Math.max(visible.left - raster.left, 0),
    top: Math.max(visible.top - raster.top, 0),
    right: Math.min(visible.right - raster.left, raster.width - 1),
    bottom: Math.min(visible.bottom - raster.top, raster.height - 1),
  };
  if (camera.scale >= DETAILED && raster.step === 1)
    paintDetails(pen, raster, box, 1 / camera.scale);
  paintArrows(pen, raster, box, camera.scale);
  paintMarks(pen, raster, box, camera.scale, hiddenKinds);

  for (const [cell, weight] of /** @type {const} */ ([
    [hovered, 1],
    [selected, 2.5],
  ])) {
    if (!cell) continue;
    const side = Math.max(1 + 5 / camera.scale, 9 / camera.scale);
    const [x, y] = [cell[0] - raster.left + (1 - side) / 2, cell[1] - raster.top + (1 - side) / 2];
    for (const [colour, extra] of /** @type {const} */ ([
      [INK, 2],
      ["#fff", 0],
    ])) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: (weight + extra) / camera.scale });
      pen.strokeRect(x, y, side, side);
    }
  }
}

/** @typedef {{left: number, top: number, right: number, bottom: number}} Box */

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Raster} raster
 * @param {Box} box
 * @param {number} pixel The size of one, in cells.
 */
function paintDetails(pen, { ground, levels, width, height }, box, pixel) {
  /** @type {(x: number, y: number) => number} */
  const at = (x, y) => (x < 0 || y < 0 || x >= width || y >= height ? VOID : ground[y * width + x]);
  const [grid, walls, edges, doors, frames] = Array.from({ length: 5 }, () => new Path2D());
  for (let x = box.left; x <= box.right; x++)
    grid.rect(x, box.top, pixel, box.bottom - box.top + 1);
  for (let y = box.top; y <= box.bottom; y++)
    grid.rect(box.left, y, box.right - box.left + 1, pixel);
  for (let y = box.top; y <= box.bottom; y++) {
    for (let x = box.left; x <= box.right; x++) {
      const kind = at(x, y);
      if (kind === VOID || kind === OPEN) continue;
      const upright = at(x, y - 1) === SOLID || at(x, y + 1) === SOLID;
      if (kind === SHUT) {
        if (upright) doors.rect(x + 0.5 - pixel / 2, y, pixel, 1);
        else doors.rect(x, y + 0.5 - pixel / 2, 1, pixel);
      } else if (kind === PASSAGE) {
        for (const end of [0, 0.82]) {
          if (upright) frames.rect(x + 0.2, y + end, 0.6, 0.18);
          else frames.rect(x + end, y + 0.2, 0.18, 0.6);
        }
      } else if (kind === HATCH) {
        // It is drawn as a ladder.
        for (const rail of [0.14, 0.76]) frames.rect(x + rail, y, 0.1, 1);
        for (const rung of [0.15, 0.45, 0.75]) frames.rect(x + 0.14, y + rung, 0.72, 0.1);
      } else {
        // A cable or a pipe shows in the middle of a wall, which is drawn around it.
        if (levels[y * width + x] !== NO_LEVEL)
          for (const side of [0, 0.7]) {
            walls.rect(x + side, y, 0.3, 1);
            walls.rect(x, y + side, 1, 0.3);
          }
        if (at(x - 1, y) !== SOLID) edges.rect(x, y, pixel, 1);
        if (at(x + 1, y) !== SOLID) edges.rect(x + 1 - pixel, y, pixel, 1);
        if (at(x, y - 1) !== SOLID) edges.rect(x, y, 1, pixel);
        if (at(x, y + 1) !== SOLID) edges.rect(x, y + 1 - pixel, 1, pixel);
      }
    }
  }
  /** @type {[Path2D, string][]} */
  const fills = [
    [grid, "#070a1022"],
    [walls, WALL],
    [edges, WALL_EDGE],
    [doors, INK],
    [frames, DOOR],
  ];
  for (const [path, colour] of fills) {
    pen.fillStyle = colour;
    pen.fill(path);
  }
}
