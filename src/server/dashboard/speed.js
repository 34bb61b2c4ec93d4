// Selected against achieved speed, and the reason for any gap.
//
// The achieved speed is measured here, by the server's count of steps and its clock. The status's
// `smooth_speed` would not do, since it jumps to each newly selected speed.

import { Chart } from "./chart.js";
import { say } from "./dom.js";

/** @import { Status } from "./api.js" */

const [SHORTEST_S, LONGEST_S] = [0.4, 3];
/** @type {Record<string, string>} */
const LIMITS = {
  "frame budget": "The steps take longer than the time that a frame has for them.",
  "job backlog": "The world slows down for background jobs that are close to their deadlines.",
  "step cap": "A frame was too long to catch up on with the steps that one frame may run.",
};
const SLOW_FOLLOWER = "The world slows down for a follower that cannot keep up.";
const MEASURE = "Achieved is simulated time over real time, measured in the last three seconds.";

const chart = new Chart("speed-chart");
/** The last seconds under the present settings. @type {{wall: number, steps: number}[]} */
let samples = [];
let last = { settings: "", wall: 0, simulated: 0 };

/**
 * The steps of the last seconds, and how long those were.
 * @param {Status} status
 */
function measure(status) {
  const { wall_seconds: wall, simulated_seconds: simulated, steps } = status;
  const settings = [status.selected_speed, status.mode, ...status.paused_by].join();
  // A world that is loading runs steps in which no time passes.
  const anew = wall < last.wall || simulated < last.simulated || last.simulated === 0;
  if (anew || settings !== last.settings) samples = [];
  last = { settings, wall, simulated };
  samples = [...samples.filter((it) => it.wall > wall - LONGEST_S), { wall, steps }];
  return { steps: steps - samples[0].steps, seconds: wall - samples[0].wall };
}

/**
 * @param {Status} status
 * @param {number} stepSeconds
 */
export function showSpeed(status, stepSeconds) {
  const { selected_speed: selected, limited_by: limit } = status;
  const { steps, seconds } = measure(status);
  const [paused, editing] = [status.paused_by.length > 0, status.mode === "editor"];
  const standing = editing || (paused && status.steps_owed === 0);
  const achieved = standing ? 0 : seconds < SHORTEST_S ? NaN : (steps * stepSeconds) / seconds;
  const digits = achieved >= 100 ? 0 : achieved >= 10 ? 1 : 2;
  say("achieved", isNaN(achieved) ? "–" : `${achieved.toFixed(digits)}×`);
  say("selected", `${selected}×`);
  if (!isNaN(achieved)) chart.add(achieved, selected);

  // Steps come whole and in batches, so a small shortfall means nothing.
  const behind = ((steps + 1) * stepSeconds) / selected < 0.9 * seconds - 0.2;
  if (paused || editing) say("limit", paused ? "paused" : "editing", "");
  else if (limit) say("limit", `limited by the ${limit}`, "warn");
  else if (behind || status.busy_in) say("limit", "falling behind", "warn");
  else if (isNaN(achieved)) say("limit", "measuring", "");
  else say("limit", "keeping up", "good");
  say("limit-meaning", limit && !editing ? (LIMITS[limit] ?? SLOW_FOLLOWER) : MEASURE);
}

export function forgetSpeed() {
  samples = [];
  say("achieved", "–");
  say("limit", "unknown", "");
  say("limit-meaning", "");
}
