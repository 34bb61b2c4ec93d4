// The panel of saves, whose list is kept fresh while it is open.

import { forgetUndo } from "./actions.js";
import { messageOf, read, refresher, send } from "./api.js";
import { byId, find, make, show, toast } from "./dom.js";
import { clock, number } from "./format.js";

/**
 * @typedef {object} Save
 * @property {string} name
 * @property {number} bytes
 * @property {number} age_s
 * @property {number | null} tick
 * @property {number | null} simulated_seconds
 * @property {boolean} loadable
 * @property {string | null} problem
 */

const LIST_FRESH_MS = 1000;

const nameField = find("save-name", HTMLInputElement);
let listed = -Infinity;

/** @param {string} name */
async function load(name) {
  const question = `Replace the world by “${name}”? What is not saved will be lost.`;
  if (!(await send({ do: "load", name }, question))) return;
  forgetUndo();
  toast(`Loaded ${name}`, "good");
}

/** @param {Save} save */
function saveRow({ name, bytes, age_s, tick, simulated_seconds: seconds, loadable, problem }) {
  const facts = [
    ...(seconds === null || tick === null ? [] : [`time ${clock(seconds)}, tick ${number(tick)}`]),
    `${number(Math.ceil(bytes / 1000))} kB, saved ${clock(age_s)} ago`,
    ...(loadable ? [] : [`Cannot be loaded: ${problem}`]),
  ];
  return make(
    "li",
    {},
    make("div", {}, name, ...facts.map((fact) => make("small", {}, fact))),
    ...(loadable ? [make("button", { onclick: () => load(name) }, "Load")] : []),
  );
}

const listSaves = refresher(byId("save-list"), async () => {
  listed = performance.now();
  /** @param {string} text */
  const only = (text) => [make("li", { className: "empty" }, text)];
  const rows = await read("saves").then(
    (saves) => (saves.length ? saves.map(saveRow) : only("Nothing is saved yet.")),
    (error) => only(messageOf(error)),
  );
  show(byId("save-list"), rows);
});

export function updateSaves() {
  const due = performance.now() - listed > LIST_FRESH_MS;
  if (due && byId("saves").matches(":popover-open")) listSaves();
}

/**
 * Whether to save under `name`. The folder is read anew, since someone else may just have saved.
 * @param {string} name
 */
async function mayWrite(name) {
  /** @type {Save[] | undefined} */
  const saves = await read("saves").catch(() => {});
  if (!saves) return confirm(`The saves cannot be listed. Overwrite “${name}” if it exists?`);
  // Some file systems ignore case.
  const taken = saves.find((save) => save.name.toLowerCase() === name.toLowerCase());
  return !taken || confirm(`There is a save named “${taken.name}” already. Overwrite it?`);
}

byId("open-saves").onclick = () => {
  show(byId("save-list"), []);
  listSaves();
};
byId("save-form").onsubmit = async (event) => {
  event.preventDefault();
  const name = nameField.value.trim();
  if ((await mayWrite(name)) && (await send({ do: "save", name }))) toast(`Saved ${name}`, "good");
  await listSaves();
};
