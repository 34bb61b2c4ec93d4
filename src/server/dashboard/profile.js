// Time per system over the last seconds, step times, and the job backlog.

import { Chart } from "./chart.js";
import { byId, make, say, show } from "./dom.js";
import { duration, number, shortName } from "./format.js";

/** @import { Profile } from "./api.js" */

const WINDOW_S = 5;
const SERVER = "bevy_simloop::server::";

const chart = new Chart("backlog-chart");
/**
 * The server's totals only ever grow, so the recent share is a difference.
 * @type {{wallSeconds: number, totals: Map<string, number>}[]}
 */
let past = [];

/** @param {Profile["systems"][number]} system */
const keyOf = (system) => `${system.name} in ${system.schedule}`;

/**
 * @param {string} id
 * @param {Record<string, string>} figures
 */
function showFigures(id, figures) {
  show(
    byId(id),
    Object.entries(figures).map(([label, it]) => make("div", {}, make("b", {}, it), label)),
  );
}

/**
 * @param {Profile} profile
 * @param {number} wallSeconds
 */
export function showProfile({ systems, step_ms: steps, backlog }, wallSeconds) {
  past = past.filter(
    (it) => it.wallSeconds < wallSeconds && it.wallSeconds > wallSeconds - WINDOW_S,
  );
  const start = past.at(0);
  past.push({ wallSeconds, totals: new Map(systems.map((it) => [keyOf(it), it.total_ms])) });
  const seconds = Math.max(wallSeconds - (start?.wallSeconds ?? 0), 0.001);
  const all = systems
    .map((it) => ({
      ...it,
      rate: Math.max(it.total_ms - (start?.totals.get(keyOf(it)) ?? 0), 0) / seconds,
    }))
    .sort((a, b) => b.rate - a.rate);
  const recent = all.filter((it) => !it.name.startsWith(SERVER));
  const own = all.reduce((sum, it) => sum + (it.name.startsWith(SERVER) ? it.rate : 0), 0);
  say("own-time", `Serving clients, this page included: ${own.toFixed(2)}`);
  const rows = recent.map((system) => {
    const row = make(
      "li",
      { title: `${keyOf(system)}; its longest run took ${duration(system.max_ms)}` },
      make("span", {}, shortName(system.name)),
      make("small", {}, system.phase ?? system.schedule),
      make("b", {}, system.rate.toFixed(system.rate < 100 ? 2 : 0)),
    );
    row.style.setProperty("--share", `${(100 * system.rate) / (recent[0].rate || 1)}%`);
    return row;
  });
  show(byId("systems"), rows);
  showFigures("step-times", {
    "median step": duration(steps.p50),
    "99th percentile": duration(steps.p99),
    longest: duration(steps.max),
  });

  say("jobs-finished", `${number(backlog.finished)} finished`);
  showFigures("backlog", {
    waiting: number(backlog.depth),
    "at most": number(backlog.max_depth),
    "steps of slack": backlog.slack === null ? "–" : number(backlog.slack),
    "mean wait": backlog.finished ? duration(backlog.mean_latency_ms) : "–",
  });
  chart.add(backlog.depth, 1);
}
