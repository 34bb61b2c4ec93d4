// The panel for the selected cell: its readings, and what stands on it.

import { clearActions, expectActions } from "./actions.js";
import { messageOf, read, refresher } from "./api.js";
import { byId, make, say, show } from "./dom.js";
import { placeName } from "./format.js";
import { lengthOf, more, table } from "./table.js";

/** @import { Action } from "./actions.js" */

/**
 * @typedef {{view: string, x: number, y: number, deck: number, first?: number}} Place
 *
 * @typedef {object} Entity
 * @property {number} id
 * @property {string} label
 * @property {Record<string, unknown>} readings
 * @property {Record<string, unknown> | null} components
 *
 * @typedef {object} Cell
 * @property {object} readings
 * @property {Entity[]} [entities]
 * @property {number} [more_entities]
 * @property {Action[]} [actions]
 */

/** An entity's heading shows these already. */
const IN_HEADING = ["SimId", "Name"];
const FIRST_ENTITIES = 16;

/** @type {Place | undefined} */
let place;

export const refreshInspector = refresher(byId("cell"), async () => {
  const asked = place;
  if (!asked) return;
  const list = `cell ${JSON.stringify(asked)}`;
  const [limit, showActions] = [lengthOf(list, FIRST_ENTITIES), expectActions(refreshInspector)];
  /** @type {Cell} */
  const cell = await read("cell", { ...asked, limit }).catch((error) => ({
    readings: { error: messageOf(error) },
  }));
  if (asked !== place) return;
  const { readings, actions = [], entities = [], more_entities: left = 0 } = cell;
  showActions(actions);
  show(byId("details"), table("cell", readings, refreshInspector));
  const rest = more(list, limit, left, refreshInspector);
  show(byId("entities"), [...entities.map(entityCard), ...rest]);
});

/**
 * An entity's own readings, with its components folded away. Without readings, those are all.
 * @param {Entity} entity
 */
function entityCard({ id, label, readings, components }) {
  const shown = Object.entries(components ?? {}).filter(([type]) => !IN_HEADING.includes(type));
  const parts = table(`components ${id}`, Object.fromEntries(shown), refreshInspector);
  const folded = () => make("details", {}, make("summary", {}, "Components"), ...parts);
  const body = Object.keys(readings).length
    ? [...table(`entity ${id}`, readings, refreshInspector), folded()]
    : parts;
  const number = make("small", {}, label.endsWith(`#${id}`) ? "" : `#${id}`);
  return make("section", {}, make("h2", {}, label, number), ...body);
}

/**
 * All of the last cell goes at once, so that none of it is read or pressed as the new cell's.
 * @param {Place} [chosen] With none, the panel closes.
 */
export function inspect(chosen) {
  place = chosen;
  clearActions();
  show(byId("details"), []);
  show(byId("entities"), []);
  byId("inspector").hidden = !place;
  if (!place) return;
  say("inspected", `Cell ${placeName([place.x, place.y, place.deck])}`);
  refreshInspector();
}
