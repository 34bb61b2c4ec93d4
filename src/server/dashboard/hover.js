// The line that says what is under the pointer.

import { read, refresher } from "./api.js";
import { byId, say } from "./dom.js";
import { amount, number } from "./format.js";
import { GROUND_NAMES, NO_LEVEL, OPEN, valueAt } from "./paint.js";

/** @import { Point } from "./camera.js" */
/** @import { Scene } from "./paint.js" */

const MOST_NAMES = 4;

/** @type {{scene: Scene, cell: Point} | undefined} */
let hovered;
/** The names that were last read, and where. A raster has only the kinds. */
let known = { place: "", names: /** @type {string[]} */ ([]) };

/** @param {{scene: Scene, cell: Point}} hovered */
const placeOf = ({ scene: { view, deck }, cell: [x, y] }) => ({ view, deck, x, y });

/** @param {{scene: Scene, cell: Point}} hovered */
function kindsAt({ scene, cell: [x, y] }) {
  const { left, top, width, kinds, markCells, markKinds } = scene.raster;
  const here = markKinds.filter((_, mark) => markCells[mark] === (y - top) * width + x - left);
  return [...new Set(here)].map((kind) => kinds[kind]);
}

const readNames = refresher(byId("hover"), async () => {
  if (!hovered) return;
  const place = placeOf(hovered);
  /** @type {{entities: {label: string}[], more_entities: number} | undefined} */
  const cell = await read("cell", { ...place, limit: MOST_NAMES }).catch(() => {});
  const names = cell?.entities.map((entity) => entity.label) ?? [];
  if (cell?.more_entities) names.push(`${number(cell.more_entities)} more`);
  known = { place: JSON.stringify(place), names };
  describe();
});

function describe() {
  if (!hovered) return say("hover", "");
  const [{ raster }, [x, y]] = [hovered.scene, hovered.cell];
  const { left, top, step, columns, ground, levels, unit } = raster;
  const index = Math.floor((y - top) / step) * columns + Math.floor((x - left) / step);
  const [level, kinds] = [levels[index] ?? NO_LEVEL, kindsAt(hovered)];
  const value = valueAt(raster, level / (NO_LEVEL - 1));
  const named = kinds.length > 0 && known.place === JSON.stringify(placeOf(hovered));
  const names = named ? known.names : [];
  const parts = [
    `${x}, ${y}`,
    ground[index] === OPEN && level !== NO_LEVEL ? "" : GROUND_NAMES[ground[index]],
    level === NO_LEVEL ? "" : `≈ ${amount(value, unit)}`,
    names.join(", "),
    kinds.join(", "),
  ];
  say("hover", parts.filter(Boolean).join("  ·  "));
}

/**
 * @param {Scene} [scene]
 * @param {Point} [cell]
 */
export function showHover(scene, cell) {
  const same = scene === hovered?.scene && String(cell) === String(hovered?.cell);
  hovered = scene && cell && { scene, cell };
  describe();
  if (hovered && !same && kindsAt(hovered).length) readNames();
}
