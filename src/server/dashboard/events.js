// The server's stream of events. While that is open, this browser is a client.
//
// A browser has six connections to a server, so a stream for each tab would leave none for
// commands. The oldest tab therefore passes its events on, and another tab keeps a stream of its
// own only while it hears nothing from an older one.

import { ask } from "./api.js";

/** @import { Profile, Status } from "./api.js" */
/** @typedef {{status: Status, profile: Profile}} Event */

/** Events come four times a second. After these silences, a tab opens a stream, and reports the loss. */
const [TAKE_OVER_MS, SILENT_MS] = [1000, 3000];
/** A stream that is silent for this long may have lost its connection without a word. */
const REOPEN_MS = 15_000;

const tabs = new BroadcastChannel("events");
const born = performance.timeOrigin + Math.random();
/** @type {AbortController | undefined} */
let stream;
let heard = performance.now();
/** Why the last stream ended, if nothing has been heard since. @type {unknown} */
let failure;

/**
 * @param {(event: Event) => void} onEvent
 * @param {(cause: unknown) => void} onLoss Its cause is undefined if the server is merely silent.
 */
export function listen(onEvent, onLoss) {
  /** @param {string} data */
  function hear(data) {
    [heard, failure] = [performance.now(), undefined];
    onEvent(JSON.parse(data));
  }

  async function open() {
    const own = (stream = new AbortController());
    try {
      for await (const data of eventsOf(own)) {
        tabs.postMessage({ born, data });
        hear(data);
      }
    } catch (error) {
      if (!own.signal.aborted) onLoss((failure = error));
    }
    own.abort();
    stream = undefined;
  }

  tabs.onmessage = ({ data: message }) => {
    if (!message.data) return stream || open();
    if (message.born < born) stream?.abort();
    hear(message.data);
  };
  // A hidden tab's timers may run only once a minute, so it is told when to take over.
  addEventListener("pagehide", () => {
    if (stream) tabs.postMessage({ born });
    stream?.abort();
  });
  let checked = performance.now();
  setInterval(() => {
    const now = performance.now();
    // If the page itself stood still, as under a question, the events may be waiting in line.
    const [silence, awake] = [now - heard, now - checked < SILENT_MS];
    checked = now;
    if (silence > SILENT_MS && awake) onLoss(failure);
    if (silence > TAKE_OVER_MS && !stream) open();
  }, TAKE_OVER_MS / 2);
  open();
}

/**
 * The data of each event, until something is thrown. An `EventSource` would hide why it was refused.
 * @param {AbortController} controller
 */
async function* eventsOf(controller) {
  const { body } = await ask("events", {}, { signal: controller.signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = ""; ;) {
    const patience = setTimeout(() => controller.abort(), REOPEN_MS);
    const chunk = await reader?.read().finally(() => clearTimeout(patience));
    if (!chunk || chunk.done) throw new Error("the stream has ended");
    const lines = (text + chunk.value).split("\n");
    text = lines.pop() ?? "";
    yield* lines.filter((line) => line.startsWith("data:")).map((line) => line.slice(5));
  }
}
