// A card for each part of the report that the simulation has added, whatever it is.

import { byId, make, show } from "./dom.js";
import { clock, labelled } from "./format.js";
import { historyOf } from "./moments.js";
import { isPinned, togglePin } from "./pins.js";
import { goTo } from "./search.js";
import { lengthOf, more, table } from "./table.js";

/** @import { Status } from "./api.js" */

const FIRST_THINGS = 50;
/** Readings that are older than this many seconds say so. */
const FRESH_S = 2;

/** @param {unknown} value */
const isObject = (value) => value?.constructor === Object;

/** Whether the server has a history to draw a reading over. */
let canPin = false;

/**
 * A table of the part of the status at `place`, whose numbers can be pinned.
 * @param {string} list
 * @param {unknown} value
 * @param {string[]} place
 */
function pinnable(list, value, place) {
  /** @param {string[]} keys */
  function pinButton(keys) {
    const path = [...place, ...keys];
    return make("button", {
      className: "pin",
      title: "Chart it over time",
      ariaLabel: `Pin ${labelled(0, path)[0]}`,
      ariaPressed: String(isPinned(path)),
      onclick: () => togglePin(path),
    });
  }
  return table(list, value, undefined, canPin ? pinButton : undefined);
}

/**
 * The named things, each with a link to its place on the map.
 * @param {Record<string, unknown>} things
 */
function thingList(things) {
  const [names, length] = [Object.keys(things), lengthOf("things", FIRST_THINGS)];
  const items = names.slice(0, length).map((name) => {
    const link = make("button", { className: "link", onclick: () => goTo(name) }, name);
    const readings = pinnable(`thing ${name}`, things[name], ["things", name]);
    return make("div", { className: "thing" }, link, ...readings);
  });
  return [...items, ...more("things", length, names.length - length)];
}

/** @param {Status} status */
export function showReadings(status) {
  canPin = Boolean(historyOf(status));
  // The server lists its own keys first, and `faults` last of them.
  const entries = Object.entries(status);
  const added = entries.slice(entries.findIndex(([key]) => key === "faults") + 1);
  /** @type {[string, any][]} */
  const parts = added.filter(([, it]) => isObject(it));
  const loose = added.filter(([, it]) => !isObject(it));
  if (loose.length) parts.push(["readings", Object.fromEntries(loose)]);
  // With a hash, the world has not changed since the report.
  const old = status.report_age_s > FRESH_S && !status.hash;
  const age = old ? `as of ${clock(status.report_age_s)} ago` : "";
  const cards = parts
    .filter(([, part]) => Object.keys(part).length)
    .map(([title, part]) => {
      const linked = title === "things" && Object.values(part).every(isObject);
      const heading = make("h2", {}, make("span", {}, title), make("small", {}, age));
      const place = status[title] === part ? [title] : [];
      const rows = linked ? thingList(part) : pinnable(`part ${title}`, part, place);
      const body = make("div", {}, ...rows);
      return make("section", { className: "card" }, heading, body);
    });
  show(byId("readings"), cards);
  byId("readings").hidden = cards.length === 0;
}
