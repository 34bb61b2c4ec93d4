// Why the world, or a part of it, stands still, and the command that gets it going.

import { lockstepOf } from "./lockstep.js";

/** @import { Lockstep, Status } from "./api.js" */
/** @typedef {{text: string, label?: string, command?: object}} Reason */

/** The holds that the main button releases. */
export const OPERATORS_HOLDS = ["operator", "paused after loading", "speed 0"];
/** The holds that end by themselves within moments. */
const PASSING_HOLDS = ["saving", "no clients", "client joining"];

/**
 * @param {string} hold
 * @returns {Reason}
 */
function reasonOfHold(hold) {
  const run = { do: "world", value: "running" };
  if (hold === "no world")
    return { text: "There is no world. Load a save, or", label: "Run an empty one", command: run };
  if (hold === "joining")
    return { text: "The world is waiting for a host.", label: "Run it as it is", command: run };
  if (!hold.startsWith("fault: "))
    return { text: `The game holds the world with “${hold}”, and only the game can release that.` };
  const name = hold.slice("fault: ".length);
  const command = { do: "release", name };
  return { text: `A fault in ${name} has halted the world.`, label: "Release it", command };
}

/**
 * A follower's holds are its host's, or are about its host.
 * @param {string} hold
 * @param {Lockstep} lockstep
 * @returns {Reason}
 */
function reasonOnFollower(hold, { error, gave_up: gaveUp }) {
  const next = gaveUp ? "This follower has given up" : "This follower keeps trying to join";
  if (hold === "host lost")
    return { text: `The host is lost: ${error}. ${next}, and its world can be saved.` };
  if (hold === "host silent") return { text: "The host has gone silent." };
  if (hold === "joining") return { text: "The host's world is on its way." };
  return hold.startsWith("fault: ") ? reasonOfHold(hold) : { text: `The host is held: ${hold}.` };
}

/**
 * Every reason but the operator's own pause, which the header shows.
 * @param {Status} status
 */
export function reasonsOf(status) {
  const { paused_by: holds, mode, role, tick_state: ticks } = status;
  const lockstep = lockstepOf(status);
  /** @param {string} hold */
  const explain = (hold) =>
    lockstep?.side === "follower" ? reasonOnFollower(hold, lockstep) : reasonOfHold(hold);
  const plain = [...OPERATORS_HOLDS, ...PASSING_HOLDS];
  const reasons = holds.filter((hold) => !plain.includes(hold)).map(explain);
  if (holds.includes("speed 0"))
    reasons.push({ text: "The speed is 0. Press Resume, or choose another speed." });
  if (mode === "editor")
    reasons.push({
      text: "The world is in editor mode, where simulated time stands still.",
      label: "Switch to game mode",
      command: { do: "mode", value: "game" },
    });
  if (role === "replica")
    reasons.push({
      text: "This is a replica. Only its host can pause it, and the host's systems don't run here.",
      label: "Make it the host",
      command: { do: "role", value: "host" },
    });
  if (ticks !== "running")
    reasons.push({
      text: `The tick is ${ticks}, so only the steps run.`,
      label: ticks === "paused" ? "Resume the tick" : "Start the tick",
      command: { do: "tick", value: ticks === "paused" ? "resume" : "start" },
    });
  return reasons;
}
