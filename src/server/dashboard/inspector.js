// The panel for the selected cell: its readings, what stands on it, and what can be done there.

import { messageOf, read, refresher, send } from "./api.js";
import { byId, make, say, show, table } from "./dom.js";
import { number, rows } from "./format.js";

/**
 * @typedef {{view: string, x: number, y: number, deck: number}} Place
 * @typedef {{id: number, label: string, components: Record<string, unknown> | null}} Entity
 * @typedef {{label: string, command: object}} Action
 *
 * @typedef {object} Cell
 * @property {object} readings
 * @property {Entity[]} [entities]
 * @property {number} [more_entities]
 * @property {Action[]} [actions]
 */

/** An entity's heading shows these already. */
const IN_HEADING = ["SimId", "Name"];

/** @type {Place | undefined} */
let place;

export const refreshInspector = refresher(async () => {
  const asked = place;
  if (!asked) return;
  /** @type {Cell} */
  const cell = await read("cell", asked).catch((error) => ({
    readings: { error: messageOf(error) },
  }));
  if (asked !== place) return;
  say("inspected", `Cell ${asked.x}, ${asked.y}${asked.deck ? ` on deck ${asked.deck}` : ""}`);
  byId("inspector").hidden = false;
  const { readings, actions = [], entities = [], more_entities: more = 0 } = cell;
  show(byId("actions"), actions.map(actionButton));
  show(byId("details"), [table(rows(readings))]);
  const rest = make("section", { className: "card empty" }, `and ${number(more)} more`);
  show(byId("entities"), [...entities.map(entityCard), ...(more ? [rest] : [])]);
});

/** @param {Action} action */
const actionButton = ({ label, command }) =>
  make("button", { onclick: () => send(command).then(refreshInspector) }, label);

/** @param {Entity} entity */
function entityCard({ id, label, components }) {
  const shown = Object.entries(components ?? {}).filter(([type]) => !IN_HEADING.includes(type));
  const heading = make(
    "h2",
    {},
    label,
    make("small", {}, label.endsWith(`#${id}`) ? "" : `#${id}`),
  );
  return make("section", { className: "card" }, heading, table(rows(Object.fromEntries(shown))));
}

/** @param {Place} [chosen] With none, the panel closes. */
export function inspect(chosen) {
  place = chosen;
  if (place) refreshInspector();
  else byId("inspector").hidden = true;
}
