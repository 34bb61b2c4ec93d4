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
 * @typedef {object} OwnStatus
 * @property {number} frame
 * @property {number} tick
 * @property {string} [hash]
 * @property {number} selected_speed
 * @property {number} smooth_speed
 * @property {string | null} limited_by
 * @property {string[]} paused_by
 * @property {string} tick_state
 * @property {string} preference
 * @property {number} simulated_seconds
 * @property {number} steps_per_tick
 * @property {number} clients
 * @property {number} wall_seconds
 * @property {string | null} stalled
 * @property {string | null} busy_in
 * @property {string | null} journal_error
 * @property {{error: string | null}} saves
 * @property {Fault[]} faults
 * @typedef {OwnStatus & Record<string, unknown>} Status
 *
 * @typedef {object} Profile
 * @property {{p50: number, p99: number, max: number}} step_ms
 * @property {{name: string, schedule: string, phase: string | null, total_ms: number, max_ms: number}[]} systems
 * @property {{depth: number, max_depth: number, slack: number | null, finished: number, mean_latency_ms: number}} backlog
 *
 * @typedef {{min: number[], max: number[]}} Bounds
 * @typedef {{name: string, bounds: Bounds, layers: {name: string, unit: string}[]}} View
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
 * @property {string[]} kinds
 * @property {number} marks
 *
 * @typedef {object} Planes
 * @property {number} columns In samples.
 * @property {number} rows
 * @property {Uint8Array} ground
 * @property {Uint8Array} levels
 * @property {Uint32Array} markCells
 * @property {Uint8Array} markKinds
 * @typedef {Head & Planes} Raster
 */

/**
 * @param {string} route
 * @param {Record<string, string | number>} [query]
 * @param {RequestInit} [options]
 */
async function ask(route, query = {}, options = {}) {
  const keys = new URLSearchParams(Object.entries(query).map(([key, it]) => [key, String(it)]));
  const response = await fetch(`api/${route}?${keys}`, options);
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/**
 * @param {string} route
 * @param {Record<string, string | number>} [query]
 */
export const read = async (route, query) => (await ask(route, query)).json();

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Sends a command, and shows its refusal. Returns whether it was carried out.
 * @param {object} command
 */
export async function send(command) {
  try {
    await ask("command", {}, { method: "POST", body: JSON.stringify(command) });
    return true;
  } catch (error) {
    toast(messageOf(error), "bad");
    return false;
  }
}

/**
 * @param {Record<string, string | number>} query
 * @returns {Promise<Raster>}
 */
export async function readRaster(query) {
  const unpacked = (await ask("map", query)).body?.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(unpacked).arrayBuffer());
  let offset = 0;
  /** @param {number} length */
  const take = (length) => bytes.slice(offset, (offset += length));
  /** @type {Head} */
  const head = JSON.parse(new TextDecoder().decode(take(bytes.indexOf(10) + 1)));
  const [columns, rows] = [head.width, head.height].map((cells) => Math.ceil(cells / head.step));
  const [ground, levels] = [take(columns * rows), take(columns * rows)];
  const [markCells, markKinds] = [new Uint32Array(take(head.marks * 4).buffer), take(head.marks)];
  return { ...head, columns, rows, ground, levels, markCells, markKinds };
}

/**
 * Keeps something fresh with one request at a time. The function that it returns asks for a run of
 * `load`; whatever is asked meanwhile becomes one more run.
 * @param {() => Promise<void>} load
 */
export function refresher(load) {
  let [running, again] = [false, false];
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await load();
      }
    } finally {
      running = false;
    }
  };
}
