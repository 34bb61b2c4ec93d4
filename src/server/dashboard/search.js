// Finding a thing by its name, and going to it.

import { messageOf, read, refresher } from "./api.js";
import { byId, find, make, show, toast } from "./dom.js";
import { placeName } from "./format.js";
import { reveal } from "./map.js";
import { lengthOf, more } from "./table.js";

/** @typedef {{name: string, id: number, view: string, at: number[]}} Found */

const FIRST_MATCHES = 20;

const field = find("search", HTMLInputElement);

/**
 * Shows the first match that `fits`. It is looked up now, since a list may have aged.
 * @param {string} name
 * @param {(found: Found) => boolean} [fits] By default, only the very name does.
 */
export async function goTo(name, fits = (found) => found.name === name) {
  try {
    const found = (await read("search", { name })).found.find(fits);
    if (!found) return toast(`Nothing on the map is named “${name}”.`, "warn");
    close();
    reveal(found);
  } catch (error) {
    toast(messageOf(error), "bad");
  }
}

/** @param {Found} found */
function matchRow({ name, id, at }) {
  const onclick = () => goTo(name, (found) => found.id === id);
  return make("button", { onclick }, make("span", {}, name), make("small", {}, placeName(at)));
}

export const listMatches = refresher(byId("matches"), async () => {
  const name = field.value.trim();
  if (!name) return show(byId("matches"), []);
  const list = `search ${name}`;
  const limit = lengthOf(list, FIRST_MATCHES);
  /** @param {string} text */
  const only = (text) => [make("p", { className: "empty" }, text)];
  const rows = await read("search", { name, limit }).then(
    ({ found, matched }) =>
      matched
        ? [...found.map(matchRow), ...more(list, limit, matched - limit, listMatches)]
        : only("No name has that in it."),
    (error) => only(messageOf(error)),
  );
  if (name === field.value.trim()) show(byId("matches"), rows);
});

function close() {
  if (byId("search-form").contains(document.activeElement)) byId("map").focus();
  field.value = "";
  show(byId("matches"), []);
}

field.oninput = listMatches;
byId("search-form").onkeydown = (event) => {
  if (event.key !== "Escape") return;
  event.stopPropagation();
  close();
};
byId("search-form").onsubmit = (event) => {
  event.preventDefault();
  if (field.value.trim()) goTo(field.value.trim(), () => true);
};
