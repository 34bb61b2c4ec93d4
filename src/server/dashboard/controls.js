// Pause, step, speed and preference. A control shows what the server says, not what was clicked.

import { send } from "./api.js";
import { byId, find, once, say, show, toast, toggle } from "./dom.js";
import { OPERATORS_HOLDS } from "./standstill.js";

/** @import { Status } from "./api.js" */

const SPEEDS = [0.25, 1, 2, 4, 16, 64];

const step = find("step", HTMLButtonElement);
const stepTick = find("step-tick", HTMLButtonElement);
const speed = find("speed", HTMLInputElement);
const preference = find("preference", HTMLSelectElement);

/** The speed that Resume goes back to from 0. */
let lastSpeed = 1;
let serversPreference = "";

async function pause() {
  const reply = await send({ do: "pause" });
  if (reply?.relayed)
    toast("A replica cannot pause. The request is passed on to its host.", "warn");
}

/** @param {Status} status */
async function resume(status) {
  if (status.selected_speed === 0) await send({ do: "speed", value: lastSpeed });
  await send({ do: "resume" });
}

/** @param {Status} status */
export function updateControls(status) {
  const held = status.paused_by.some((hold) => OPERATORS_HOLDS.includes(hold));
  say("pause", held ? "Resume" : "Pause");
  byId("pause").onclick = once(held ? () => resume(status) : pause);
  step.disabled = stepTick.disabled = status.paused_by.length === 0;
  stepTick.onclick = () => send({ do: "step", count: status.steps_per_tick });
  lastSpeed = status.selected_speed || lastSpeed;
  /** @param {number} value */
  const choice = (value) =>
    toggle(`${value}×`, value === status.selected_speed, () => send({ do: "speed", value }));
  show(byId("speeds"), SPEEDS.map(choice));
  // Setting it with every event would take back a choice that is still on its way.
  if (status.preference !== serversPreference)
    preference.value = serversPreference = status.preference;
}

step.onclick = () => send({ do: "step" });
preference.onchange = async () => {
  const chosen = preference.value;
  if (await send({ do: "preference", value: chosen })) serversPreference = chosen;
  else preference.value = serversPreference;
};
byId("speed-form").onsubmit = async (event) => {
  event.preventDefault();
  if (await send({ do: "speed", value: speed.valueAsNumber })) speed.value = "";
};
