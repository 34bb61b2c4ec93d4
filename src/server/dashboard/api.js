// What the server sends, and the ways to ask it. A token travels by itself, in a cookie.

import { toast } from "./dom.js";

/**
 * @typedef {object} Fault
 * @property {string} who
 * @property {string} where
 * @property {string} message
 * @property {number} count
 * @property {boolean} quarantined
 * @property {boolean} halted
 *
 * @typedef {{id: number, from: number, to: number}} Span
 *
 * @typedef {object} History
 * @property {boolean} in_past
 * @property {number} span
 * @property {Span[]} spans
 * @property {{frame: number, progress: number} | null} seeking
 * @property {string | null} error
 *
 * @typedef {{name: string, state: string, behind_steps: number, behind_s: number, desyncs: number}} Follower
 *
 * @typedef {object} Lockstep
 * @property {"host" | "follower"} side
 * @property {number} followers
 * @property {boolean} connected
 * @property {number} behind_steps
 * @property {number} desyncs
 * @property {{follower: string, frame: number, text: string | null, folder: string | null} | null} last_desync
 * @property {number} bytes_sent
 * @property {number} bytes_received
 * @property {Follower[]} each
 * @property {number | null} progress
 * @property {string | null} error
 * @property {boolean} gave_up
 *
 * @typedef {object} OwnStatus
 * @property {number} frame
 * @property {number} tick
 * @property {string} [hash]
 * @property {number} selected_speed
 * @property {string | null} limited_by
 * @property {string[]} paused_by
 * @property {string} tick_state
 * @property {string} mode
 * @property {string} role
 * @property {string} preference
 * @property {number} simulated_seconds
 * @property {number} steps_per_tick
 * @property {number} steps_owed
 * @property {number} steps
 * @property {number} report_age_s
 * @property {number} clients
 * @property {number} wall_seconds
 * @property {string | null} stalled
 * @property {string | null} busy_in
 * @property {string | null} journal_error
 * @property {{error: string | null}} saves
 * @property {History | null} history
 * @property {Lockstep | null} lockstep
 * @property {Fault[]} faults
 * @typedef {OwnStatus & Record<string, unknown>} Status
 *
 * @typedef {object} Profile
 * @property {number} step_s
 * @property {{p50: number, p99: number, max: number}} step_ms
 * @property {{name: string, schedule: string, phase: string | null, total_ms: number, max_ms: number}[]} systems
 * @property {{depth: number, max_depth: number, slack: number | null, finished: number, mean_latency_ms: number}} backlog
 *
 * @typedef {{min: number[], max: number[]}} Bounds
 * @typedef {{name: string, bounds: Bounds, margin: number, layers: {name: string, unit: string}[]}} View
 *
 * @typedef {object} Head
 * @property {number} left
 * @property {number} top
 * @property {number} width In cells.
 * @property {number} height
 * @property {number} step Cells from one sample to the next.
 * @property {string} layer
 * @property {string} unit
 * @property {[number, number]} range
 * @property {number | null} knee If it is set, the levels are on a logarithmic scale.
 * @property {string[]} kinds
 * @property {number} marks
 * @property {boolean} directions Whether the layer flows anywhere.
 *
 * @typedef {object} Planes
 * @property {number} columns In samples.
 * @property {number} rows
 * @property {Uint8Array} ground
 * @property {Uint8Array} levels
 * @property {Uint32Array} markCells
 * @property {Uint8Array} markKinds
 * @property {Uint8Array} ways For each sample, its direction. It is empty if none has one.
 * @typedef {Head & Planes} Raster
 */

/** What has waited this long for its next state is marked as out of date. */
const STALE_MS = 1500;

/** The commands that leave a recorded future as it is. */
const HARMLESS = ["pause", "resume", "speed", "step", "preference", "save", "seek"];
const DROPS_FUTURE = "You are looking at the past. This drops the recorded future for good.";
/** The answer to a seek that another has overtaken, which is no failure. */
const OVERTAKEN = "a later seek took its place";

let hasFuture = false;

/** @param {boolean} inPast Whether the world is in the past, or on its way there. */
export function noteFuture(inPast) {
  hasFuture = inPast;
}

/** An answer of the server's that says no. */
export class Refusal extends Error {
  /**
   * @param {number} code
   * @param {string} cause
   */
  constructor(code, cause) {
    super(cause);
    this.code = code;
  }
}

/**
 * @param {string} route
 * @param {Record<string, string | number>} [query]
 * @param {RequestInit} [options]
 */
export async function ask(route, query = {}, options = {}) {
  const keys = new URLSearchParams(Object.entries(query).map(([key, it]) => [key, String(it)]));
  const response = await fetch(`api/${route}${keys.size ? "?" : ""}${keys}`, options);
  if (response.ok) return response;
  // A proxy's refusal is not JSON.
  const body = await response.json().catch(() => {});
  throw new Refusal(response.status, body?.error ?? `HTTP status ${response.status}`);
}

/**
 * @param {string} route
 * @param {Record<string, string | number>} [query]
 */
export const read = async (route, query) => (await ask(route, query)).json();

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Sends a command, and shows its refusal. Returns its reply, if it was carried out. One that would
 * drop the recorded future is asked about first.
 * @param {object} command
 * @param {string} [question] What to ask in any case.
 * @returns {Promise<Record<string, unknown> | undefined>}
 */
export async function send(command, question) {
  // Not all that can be clicked is a control that can be disabled.
  if (document.body.classList.contains("offline")) return;
  const drops = hasFuture && !HARMLESS.includes(Object(command).do);
  const warning = drops ? `${DROPS_FUTURE} ${question ?? "Go on?"}` : question;
  if (warning && !confirm(warning)) return;
  try {
    const response = await ask("command", {}, { method: "POST", body: JSON.stringify(command) });
    if (drops) hasFuture = false;
    return await response.json();
  } catch (error) {
    if (messageOf(error) === OVERTAKEN) return {};
    toast(messageOf(error), "bad");
  }
}

/**
 * @param {Record<string, string | number>} query
 * @returns {Promise<Raster>}
 */
export async function readRaster(query) {
  const unpacked = (await ask("map", { ...query, bend: "true" })).body?.pipeThrough(
    new DecompressionStream("deflate"),
  );
  const bytes = new Uint8Array(await new Response(unpacked).arrayBuffer());
  let offset = 0;
  /** @param {number} length */
  const take = (length) => bytes.slice(offset, (offset += length));
  /** @type {Head} */
  const head = JSON.parse(new TextDecoder().decode(take(bytes.indexOf(10) + 1)));
  const [columns, rows] = [head.width, head.height].map((cells) => Math.ceil(cells / head.step));
  const [ground, levels] = [take(columns * rows), take(columns * rows)];
  const [markCells, markKinds] = [new Uint32Array(take(head.marks * 4).buffer), take(head.marks)];
  const ways = take(head.directions ? columns * rows : 0);
  return { ...head, columns, rows, ground, levels, markCells, markKinds, ways };
}

/**
 * Keeps something fresh with one request at a time. The function that it returns asks for a run of
 * `load`; whatever is asked meanwhile becomes one more run.
 * @param {HTMLElement} panel What it fills, which is dimmed while an answer is long in coming.
 * @param {() => Promise<void>} load
 */
export function refresher(panel, load) {
  let [running, again] = [false, false];
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        const late = setTimeout(() => panel.classList.add("late"), STALE_MS);
        await load().finally(() => clearTimeout(late));
        panel.classList.remove("late");
      }
    } finally {
      running = false;
    }
  };
}
