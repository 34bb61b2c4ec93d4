// What the world is doing and what is wrong with it: the header, alerts and faults.

import { send } from "./api.js";
import { byId, find, make, notice, say, show } from "./dom.js";
import { clock, number, shortName } from "./format.js";

/** @import { Fault, Status } from "./api.js" */

const MOST_FAULTS = 100;

/** @param {boolean} offline */
function setOffline(offline) {
  document.body.classList.toggle("offline", offline);
  find("controls", HTMLFieldSetElement).disabled = offline;
}

export function showOffline() {
  setOffline(true);
  say("state", "Disconnected", "bad");
  show(byId("alerts"), [notice("The server does not answer. This page keeps trying.", "bad")]);
}

/** @param {Status} status */
export function showHealth(status) {
  setOffline(false);
  const paused = status.paused_by.length > 0;
  const halted = status.faults.some((fault) => fault.halted);
  if (paused) say("state", `Paused: ${status.paused_by.join(", ")}`, halted ? "bad" : "warn");
  else if (status.busy_in) say("state", "Busy", "warn");
  else say("state", "Running", "good");
  say("time", clock(status.simulated_seconds));
  say(
    "tick",
    number(status.tick) + (status.tick_state === "running" ? "" : ` (${status.tick_state})`),
  );
  say("frame", number(status.frame));
  say("clients", number(status.clients));

  const alerts = [];
  // A pause is in the header already.
  if (status.stalled && (!paused || status.busy_in))
    alerts.push(notice(`Watchdog: ${status.stalled}`, "warn"));
  if (status.saves.error) alerts.push(notice(`The last save failed: ${status.saves.error}`, "bad"));
  if (status.journal_error)
    alerts.push(notice(`The journal has stopped: ${status.journal_error}`, "bad"));
  show(byId("alerts"), alerts);

  const faults = status.faults.toSorted((a, b) => Number(isSetAside(b)) - Number(isSetAside(a)));
  const tone = faults.length === 0 ? "good" : faults.some(isSetAside) ? "bad" : "warn";
  say("fault-count", faults.length ? number(faults.length) : "none", tone);
  show(byId("faults"), faults.slice(0, MOST_FAULTS).map(faultRow));
}

/** @param {Fault} fault */
const isSetAside = (fault) => fault.quarantined || fault.halted;

/** @param {Fault} fault */
function faultRow(fault) {
  const fate = fault.halted ? " · halts the world" : fault.quarantined ? " · quarantined" : "";
  const text = make(
    "div",
    {},
    make("b", { title: fault.who }, shortName(fault.who)),
    make("small", {}, `${number(fault.count)}× in ${fault.where}${fate}`),
    make("p", {}, fault.message),
  );
  const release = make(
    "button",
    { onclick: () => send({ do: "release", name: fault.who }) },
    "Release",
  );
  return make("li", {}, text, ...(isSetAside(fault) ? [release] : []));
}
