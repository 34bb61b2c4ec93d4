// What the world is doing and what is wrong with it: the header, alerts and faults.

import { Refusal, send } from "./api.js";
import { byId, make, notice, once, say, show } from "./dom.js";
import { clock, number, shortName } from "./format.js";
import { historyOf } from "./moments.js";
import { reasonsOf } from "./standstill.js";
import { lengthOf, more } from "./table.js";
import { askForToken } from "./token.js";

/** @import { Fault, Status } from "./api.js" */
/** @import { Reason } from "./standstill.js" */

const FIRST_FAULTS = 100;

/**
 * The place in the list of each fault that has been set aside. It stays there when it is released,
 * so that no other's button slides under the pointer.
 * @type {Map<string, number>}
 */
const places = new Map();

/**
 * Every control that sends a command is in a fieldset.
 * @param {boolean} offline
 */
function setOffline(offline) {
  document.body.classList.toggle("offline", offline);
  for (const controls of document.querySelectorAll("fieldset")) controls.disabled = offline;
}

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad"} tone
 */
function sayState(text, tone) {
  say("state", text, tone);
  byId("state").title = text;
}

/** @param {unknown} cause Why no events come. It is undefined if the server is merely silent. */
export function showLoss(cause) {
  const locked = cause instanceof Refusal && cause.code === 401;
  const [state, text] =
    cause instanceof Refusal
      ? [locked ? "Needs a token" : "Refused", `The server refuses: ${cause.message}.`]
      : cause
        ? ["Disconnected", "The server does not answer."]
        : ["Not answering", "The server has gone silent. It may be frozen, or out of reach."];
  setOffline(true);
  askForToken(locked);
  sayState(state, "bad");
  const alert = notice(`${text} All that is shown is out of date. This page keeps trying.`, "bad");
  show(byId("alerts"), locked ? [] : [alert]);
}

/** @param {Reason} reason */
function reasonNotice({ text, label = "", command }) {
  const way = command ? [make("button", { onclick: once(() => send(command)) }, label)] : [];
  return notice(text, "warn", ...way);
}

/** @param {Status} status */
export function showHealth(status) {
  setOffline(false);
  askForToken(false);
  const paused = status.paused_by.length > 0;
  const halted = status.faults.some((fault) => fault.halted);
  const history = historyOf(status);
  if (history?.in_past)
    sayState(paused ? "Paused in the past" : "Playing the past", halted ? "bad" : "warn");
  else if (paused) sayState(`Paused: ${status.paused_by.join(", ")}`, halted ? "bad" : "warn");
  else if (status.busy_in) sayState("Busy", "warn");
  else if (status.mode === "editor") sayState("Editor mode", "warn");
  else if (status.role === "replica") sayState("Replica", "warn");
  else sayState("Running", "good");
  say("time", clock(status.simulated_seconds));
  say("tick", number(status.tick));
  say("frame", number(status.frame));
  say("clients", number(status.clients));

  const alerts = reasonsOf(status).map(reasonNotice);
  // A pause, of the world or of the tick, has been explained already.
  if (status.stalled && ((!paused && status.tick_state === "running") || status.busy_in))
    alerts.push(notice(`Watchdog: ${status.stalled}`, "warn"));
  if (status.saves.error) alerts.push(notice(`The last save failed: ${status.saves.error}`, "bad"));
  if (status.journal_error)
    alerts.push(notice(`The journal has stopped: ${status.journal_error}`, "bad"));
  if (history?.error) alerts.push(notice(`History: ${history.error}.`, "warn"));
  show(byId("alerts"), alerts);

  for (const { who } of status.faults.filter(isSetAside))
    places.set(who, places.get(who) ?? places.size);
  const placeOf = (/** @type {Fault} */ fault) => places.get(fault.who) ?? places.size;
  const faults = status.faults.toSorted((a, b) => placeOf(a) - placeOf(b));
  const tone = faults.length === 0 ? "good" : faults.some(isSetAside) ? "bad" : "warn";
  say("fault-count", faults.length ? number(faults.length) : "none", tone);
  const length = lengthOf("faults", FIRST_FAULTS);
  const rest = more("faults", length, faults.length - length).map((it) => make("li", {}, it));
  show(byId("faults"), [...faults.slice(0, length).map(faultRow), ...rest]);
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
    { onclick: once(() => send({ do: "release", name: fault.who })) },
    "Release",
  );
  return make("li", {}, text, ...(isSetAside(fault) ? [release] : []));
}
