// The history as one axis. A load can turn the frame index back, so a moment is a frame of a span,
// and the spans lie end to end.

/** @import { History, Span, Status } from "./api.js" */
/** @typedef {{span: number, frame: number}} Moment */

/**
 * The server's history. A game may have a reading of its own under that name.
 * @param {Status} status
 * @returns {History | undefined}
 */
export function historyOf(status) {
  const keys = Object.keys(status);
  const isServers = keys.indexOf("history") < keys.indexOf("faults");
  return (isServers && status.history) || undefined;
}

/** @param {Span} span */
const lengthOf = ({ from, to }) => to - from + 1;

/**
 * The place of the present on the axis, which starts at 0.
 * @param {Span[]} spans
 */
export const endOf = (spans) => spans.reduce((sum, span) => sum + lengthOf(span), -1);

/**
 * The place of a moment on the axis, or NaN if the history doesn't have it.
 * @param {Span[]} spans
 * @param {Moment} moment
 */
export function placeOf(spans, { span: id, frame }) {
  let start = 0;
  for (const span of spans) {
    if (span.id === id)
      return frame >= span.from && frame <= span.to ? start + frame - span.from : NaN;
    start += lengthOf(span);
  }
  return NaN;
}

/**
 * The moment at a place, or the nearest one.
 * @param {Span[]} spans
 * @param {number} place
 * @returns {Moment}
 */
export function momentAt(spans, place) {
  let left = Math.max(0, Math.min(Math.round(place), endOf(spans)));
  for (const span of spans) {
    if (left < lengthOf(span)) return { span: span.id, frame: span.from + left };
    left -= lengthOf(span);
  }
  throw new Error("the history has no span");
}
