// A card for each part of the report that the simulation has added, whatever it is.

import { byId, make, show, table } from "./dom.js";
import { rows } from "./format.js";

/** @import { Status } from "./api.js" */

/** @param {Status} status */
export function showReadings(status) {
  // The server lists its own keys first, and `faults` last of them.
  const entries = Object.entries(status);
  const added = entries.slice(entries.findIndex(([key]) => key === "faults") + 1);
  /** @type {[string, unknown][]} */
  const parts = added.filter(([, it]) => it?.constructor === Object);
  const loose = added.filter(([, it]) => it?.constructor !== Object);
  if (loose.length) parts.push(["readings", Object.fromEntries(loose)]);
  const cards = parts
    .map(([title, part]) => ({ title, shown: rows(part) }))
    .filter(({ shown }) => shown.length)
    .map(({ title, shown }) =>
      make("section", { className: "card" }, make("h2", {}, title), table(shown)),
    );
  show(byId("readings"), cards);
  byId("readings").hidden = cards.length === 0;
}
