// A host's followers and how far behind each is, or a follower's tie to its host.

import { byId, make, notice, say, show } from "./dom.js";
import { amount, number } from "./format.js";

/** @import { Follower, Lockstep, Status } from "./api.js" */

/** A follower that is further behind than this many seconds is marked. */
const FAR_BEHIND_S = 1;

/**
 * A game may have a reading of this name, which the server then lists after its own keys.
 * @param {Status} status
 */
export function lockstepOf(status) {
  const keys = Object.keys(status);
  return keys.indexOf("lockstep") < keys.indexOf("faults") ? status.lockstep : null;
}

/** @param {number} steps */
const behind = (steps) => `${number(steps)} ${steps === 1 ? "step" : "steps"} behind`;

/** @param {Follower} follower */
function followerRow({ name, state, behind_steps: steps, behind_s: seconds, desyncs }) {
  const details = [behind(steps), `${seconds.toFixed(2)} s`];
  if (desyncs) details.push(`desyncs: ${number(desyncs)}`);
  const pill = make("span", { className: "pill" }, state);
  pill.dataset.tone = state === "following" && seconds <= FAR_BEHIND_S ? "good" : "warn";
  const text = make("div", {}, make("b", {}, name), make("small", {}, details.join(" · ")));
  return make("li", {}, text, pill);
}

/**
 * @param {Lockstep} lockstep
 * @returns {[string, "good" | "warn" | "bad"]}
 */
function stateOf({ side, followers, connected, progress, behind_steps: steps }) {
  if (side === "host")
    return [`${number(followers)} ${followers === 1 ? "follower" : "followers"}`, "good"];
  if (progress !== null) return [`joining, ${Math.round(100 * progress)}%`, "warn"];
  return connected ? [behind(steps), "good"] : ["no host", "bad"];
}

/** @param {Status} status */
export function showLockstep(status) {
  const lockstep = lockstepOf(status);
  byId("lockstep").hidden = !lockstep;
  if (!lockstep) return;
  say("lockstep-side", lockstep.side === "host" ? "Host" : "Follower");
  say("lockstep-state", ...stateOf(lockstep));
  show(byId("followers"), lockstep.each.map(followerRow));
  const [sent, received] = [lockstep.bytes_sent, lockstep.bytes_received];
  say("lockstep-traffic", `${amount(sent, "B")} sent, ${amount(received, "B")} received.`);

  const last = lockstep.last_desync;
  const lines = last && [
    `Desyncs: ${number(lockstep.desyncs)}. The last was of follower ${last.follower},`,
    `at frame ${number(last.frame)}.`,
    last.text ? `${last.text}.` : "",
    last.folder ? `Both states are in ${last.folder}.` : "",
  ];
  show(byId("desync"), lines ? [notice(lines.join(" "), "warn")] : []);
}
