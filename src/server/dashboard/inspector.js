// The panel for the selected cell: its readings, what stands on it, and what can be done there.

import { messageOf, read, refresher, send } from "./api.js";
import { byId, make, say, show, table } from "./dom.js";
import { number, rows } from "./format.js";

/**
 * @typedef {{view: string, x: number, y: number, deck: number}} Place
 *
 * @typedef {object} Cell
 * @property {object} readings
 * @property {{id: number, label: string, components: Record<string, unknown> | null}[]} entities
 * @property {number} more_entities
 * @property {{label: string, command: object}[]} actions
 */

/** An entity's heading shows these already. */
const IN_HEADING = ["SimId", "Name"];

/** @type {Place | undefined} */
let place;

export const refreshInspector = refresher(async () => {
  const asked = place;
  if (!asked) return;
  /** @type {Cell | string} */
  const cell = await read("cell", asked).catch(messageOf);
  if (asked !== place) return;
  say("inspected", `Cell ${asked.x}, ${asked.y}${asked.deck ? ` on deck ${asked.deck}` : ""}`);
  byId("inspector").hidden = false;
  show(byId("actions"), typeof cell === "string" ? [] : cell.actions.map(actionButton));
  show(byId("details"), typeof cell === "string" ? [make("small", {}, cell)] : details(cell));
});

/** @param {Cell["actions"][number]} action */
const actionButton = ({ label, command }) =>
  make("button", { onclick: () => send(command).then(refreshInspector) }, label);

/** @param {Cell} cell */
function details({ readings, entities, more_entities: more }) {
  const things = entities.flatMap(({ id, label, components }) => {
    const shown = Object.entries(components ?? {}).filter(([type]) => !IN_HEADING.includes(type));
    return [
      make("h3", {}, label, make("small", {}, `#${id}`)),
      table(rows(Object.fromEntries(shown))),
    ];
  });
  return [
    table(rows(readings)),
    ...things,
    ...(more ? [make("h3", {}, `and ${number(more)} more`)] : []),
  ];
}

/** @param {Place} [chosen] With none, the panel closes. */
export function inspect(chosen) {
  place = chosen;
  if (place) refreshInspector();
  else byId("inspector").hidden = true;
}
