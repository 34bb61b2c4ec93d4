// The timeline: where in its history the world is, and the ways to another moment.

import { noteFuture, read, refresher, send } from "./api.js";
import { byId, find, make, say, show } from "./dom.js";
import { clock, number } from "./format.js";
import { endOf, historyOf, momentAt, placeOf } from "./moments.js";

/** @import { Span, Status } from "./api.js" */
/** @import { Moment } from "./moments.js" */
/** @typedef {Moment & {kind: string, text: string, count?: number}} Mark */

const MARKS_FRESH_MS = 1000;
/** After a seek is answered, the events that were on their way may still show the moment before. */
const SETTLE_MS = 600;

const slider = find("moment", HTMLInputElement);
/** The spans that the slider stands for. They stay as they are while it is dragged. @type {Span[]} */
let spans = [];
/** The spans of the last event. @type {Span[]} */
let latest = [];
let dragging = false;
/** Where this page has last sent the world, until an event shows it there. @type {Moment | undefined} */
let wanted;
let answered = 0;
/** @type {Mark[]} */
let marks = [];
let marksRead = -Infinity;

/** A drag asks for many moments. One seek is under way at a time, and the next goes to the last. */
const seek = refresher(byId("when"), async () => {
  answered = Infinity;
  if (wanted && !(await send({ do: "seek", ...wanted }))) wanted = undefined;
  answered = performance.now();
});

/** @param {Moment} moment */
export function seekTo(moment) {
  wanted = moment;
  noteFuture(placeOf(latest, moment) < endOf(latest));
  showPlace(placeOf(spans, moment));
  seek();
}

/** @param {number} place */
function showPlace(place) {
  slider.max = String(endOf(spans));
  slider.value = String(place);
  slider.style.setProperty("--shown", `${(100 * place) / Math.max(endOf(spans), 1)}%`);
}

const readMarks = refresher(byId("timeline-marks"), async () => {
  marksRead = performance.now();
  marks = (await read("history").catch(() => {}))?.marks ?? marks;
});

/** @param {Mark} mark */
function markButton({ span, frame, kind, text, count = 1 }) {
  const place = placeOf(spans, { span, frame });
  if (isNaN(place)) return [];
  const more = count > 1 ? `, and ${number(count - 1)} more soon after` : "";
  const title = `${kind} at frame ${number(frame)}: ${text}${more}`;
  const onclick = () => seekTo({ span, frame });
  // There are hundreds, and the slider serves the keyboard.
  const button = make("button", {
    className: kind,
    title,
    ariaLabel: title,
    tabIndex: -1,
    onclick,
  });
  button.style.left = `${(100 * place) / Math.max(endOf(spans), 1)}%`;
  return [button];
}

/**
 * @param {Status} status
 * @param {number} stepSeconds
 */
export function showTimeline(status, stepSeconds) {
  const history = historyOf(status);
  byId("timeline").hidden = !history;
  document.body.classList.toggle("past", Boolean(history?.in_past));
  if (!history) return noteFuture(false);
  latest = history.spans;
  if (!dragging) spans = latest;
  const { span, seeking, in_past: past } = history;
  const isThere = wanted?.span === span && wanted.frame === status.frame;
  if (answered < Infinity && (isThere || performance.now() - answered > SETTLE_MS))
    wanted = undefined;
  if (!wanted) noteFuture(past);

  const shown = placeOf(latest, { span, frame: status.frame });
  const ago = (endOf(latest) - shown) * stepSeconds;
  const when = seeking
    ? `Seeking: ${Math.floor(100 * seeking.progress)}%`
    : past
      ? `Past: ${ago < 60 ? `${ago.toFixed(ago < 10 ? 2 : 1)} s` : clock(ago)} ago`
      : "Present";
  say("when", when, past || seeking ? "warn" : "good");
  slider.ariaValueText = `frame ${number(status.frame)}. ${when}`;
  if (!dragging) showPlace(wanted ? placeOf(spans, wanted) : shown);

  /** @param {number} steps */
  const back = (steps) => () => seekTo(momentAt(spans, slider.valueAsNumber - steps));
  byId("back").onclick = back(1);
  byId("back-tick").onclick = back(status.steps_per_tick);
  for (const id of ["back", "back-tick"]) find(id, HTMLButtonElement).disabled = !(shown > 0);
  find("present", HTMLButtonElement).disabled = !past;
  find("branch", HTMLButtonElement).disabled = !past || Boolean(seeking);

  if (performance.now() - marksRead > MARKS_FRESH_MS) readMarks();
  show(byId("timeline-marks"), marks.flatMap(markButton));
}

const toPresent = () => seekTo(momentAt(latest, Infinity));

slider.onpointerdown = () => (dragging = true);
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (dragging = false));
slider.oninput = () =>
  slider.value === slider.max ? toPresent() : seekTo(momentAt(spans, slider.valueAsNumber));
byId("present").onclick = () => {
  toPresent();
  // A long seek need not be waited for, since this one takes its place.
  if (answered === Infinity) send({ do: "seek", ...wanted });
};
byId("branch").onclick = () => send({ do: "branch" });
