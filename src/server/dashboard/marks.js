// Things and agents on the map: a pixel each from afar, then a dot, then a disc with an initial.

/** @import { Raster } from "./api.js" */
/** @import { Box } from "./paint.js" */

const COLOURS = [
  "#ffffff",
  "#ffd166",
  "#ff9db0",
  "#c3b4ff",
  "#8ee6ff",
  "#cdf58f",
  "#ffb27d",
  "#f5b3ff",
];
const INK = "#0a0e15";
/** From this many pixels to a cell on, marks are dots, and from the next, discs. */
const [DOTS, DISCS] = [3, 11];
/** With more marks than this in view, discs would hide the layer. */
const MOST_DISCS = 600;

/** @type {Map<string, string>} */
const colours = new Map();
/** @type {{raster: Raster, hidden: number, image: OffscreenCanvas} | undefined} */
let specks;

/**
 * A kind keeps its colour for as long as the page is open.
 * @param {string} kind
 */
export function colourOf(kind) {
  const colour = colours.get(kind) ?? COLOURS[colours.size % COLOURS.length];
  colours.set(kind, colour);
  return colour;
}

/** @param {string} kind */
export const initialOf = ([first = ""]) => first.toUpperCase();

/**
 * All marks as one image, which is kept, since from afar there may be very many in view.
 * @param {Raster} raster
 * @param {Set<string>} hiddenKinds
 */
function specksOf(raster, hiddenKinds) {
  if (specks?.raster !== raster || specks.hidden !== hiddenKinds.size) {
    const { columns, rows, width, step, kinds, markCells, markKinds } = raster;
    const [image, data] = [new OffscreenCanvas(columns, rows), new ImageData(columns, rows)];
    const pixels = new DataView(data.data.buffer);
    const inks = kinds.map((it) =>
      hiddenKinds.has(it) ? 0 : parseInt(`${colourOf(it).slice(1)}ff`, 16),
    );
    markCells.forEach((cell, index) => {
      const sample = Math.floor(cell / width / step) * columns + Math.floor((cell % width) / step);
      if (inks[markKinds[index]]) pixels.setUint32(4 * sample, inks[markKinds[index]]);
    });
    image.getContext("2d")?.putImageData(data, 0, 0);
    specks = { raster, hidden: hiddenKinds.size, image };
  }
  return specks.image;
}

/**
 * @param {CanvasRenderingContext2D} pen Its unit is a cell, and its origin the raster's corner.
 * @param {Raster} raster
 * @param {Box} box The cells in view.
 * @param {number} scale
 * @param {Set<string>} hiddenKinds
 */
export function paintMarks(pen, raster, box, scale, hiddenKinds) {
  const { markCells, markKinds, kinds, width, columns, rows, step } = raster;
  if (markCells.length === 0) return;
  if (scale < DOTS)
    return pen.drawImage(specksOf(raster, hiddenKinds), 0, 0, columns * step, rows * step);

  /** @type {Map<number, Set<string>>} */
  const cells = new Map();
  markCells.forEach((cell, index) => {
    const [x, y, kind] = [cell % width, Math.floor(cell / width), kinds[markKinds[index]]];
    if (x < box.left || x > box.right || y < box.top || y > box.bottom || hiddenKinds.has(kind))
      return;
    cells.set(cell, (cells.get(cell) ?? new Set()).add(kind));
  });

  const discs = scale >= DISCS && cells.size <= MOST_DISCS;
  const radius = Math.min(Math.max(0.3, 7.5 / scale), 0.52);
  // Browsers round tiny fonts, so text is set a hundred times too large, and scaled down.
  const font = `700 ${Math.round(130 * radius)}px ${getComputedStyle(pen.canvas).fontFamily}`;
  Object.assign(pen, { font, textAlign: "center", strokeStyle: INK, lineWidth: 2 / scale });
  for (const [cell, here] of cells) {
    const [x, y, [first]] = [(cell % width) + 0.5, Math.floor(cell / width) + 0.5, here];
    pen.fillStyle = colourOf(first);
    if (!discs) {
      pen.fillRect(x - 0.22, y - 0.22, 0.44, 0.44);
      continue;
    }
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.stroke();
    pen.fill();
    pen.save();
    pen.transform(0.01, 0, 0, 0.01, x, y);
    pen.fillStyle = INK;
    pen.fillText(here.size > 1 ? String(here.size) : initialOf(first), 0, 47 * radius);
    pen.restore();
  }
}
