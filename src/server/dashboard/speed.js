// Selected against achieved speed, and the reason for any gap.

import { Chart } from "./chart.js";
import { say } from "./dom.js";

/** @import { Status } from "./api.js" */

const chart = new Chart("speed-chart");

/** @param {Status} status */
export function showSpeed(status) {
  const { smooth_speed: achieved, selected_speed: selected, limited_by: limit } = status;
  say("achieved", `${achieved.toFixed(achieved >= 100 ? 0 : achieved >= 10 ? 1 : 2)}×`);
  say("selected", `${selected}×`);
  if (status.paused_by.length) say("limit", "paused", "");
  else if (limit) say("limit", `limited by the ${limit}`, "warn");
  else say("limit", "keeping up", "good");
  chart.add(achieved, selected);
}
