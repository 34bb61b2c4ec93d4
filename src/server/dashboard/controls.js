// Pause, step, speed, preference and saves. A control shows what the server says, not what was
// clicked.

import { messageOf, read, send } from "./api.js";
import { byId, find, make, say, show, toast, toggle } from "./dom.js";
import { clock, number } from "./format.js";

/** @import { Status } from "./api.js" */

const SPEEDS = [0.25, 1, 2, 4, 16, 64];
/** The holds that `resume` releases. */
const OPERATORS = ["operator", "paused after loading"];

const pause = find("pause", HTMLButtonElement);
const step = find("step", HTMLButtonElement);
const stepTick = find("step-tick", HTMLButtonElement);
const speed = find("speed", HTMLInputElement);
const preference = find("preference", HTMLSelectElement);
const saveName = find("save-name", HTMLInputElement);

/** @param {Status} status */
export function updateControls(status) {
  const held = status.paused_by.some((hold) => OPERATORS.includes(hold));
  say("pause", held ? "Resume" : "Pause");
  pause.onclick = () => send({ do: held ? "resume" : "pause" });
  step.disabled = stepTick.disabled = status.paused_by.length === 0;
  stepTick.onclick = () => send({ do: "step", count: status.steps_per_tick });
  /** @param {number} value */
  const choice = (value) =>
    toggle(`${value}×`, value === status.selected_speed, () => send({ do: "speed", value }));
  show(byId("speeds"), SPEEDS.map(choice));
  if (document.activeElement !== preference) preference.value = status.preference;
}

async function listSaves() {
  /** @param {{name: string, bytes: number, age_s: number}} save */
  const row = ({ name, bytes, age_s }) => {
    const onclick = async () => {
      if (!confirm(`Replace the world by “${name}”? What is not saved will be lost.`)) return;
      if (await send({ do: "load", name })) toast(`Loaded ${name}`, "good");
    };
    const facts = make("small", {}, `${number(Math.ceil(bytes / 1000))} kB · ${clock(age_s)} ago`);
    return make("li", {}, make("div", {}, name, facts), make("button", { onclick }, "Load"));
  };
  /** @param {string} text */
  const only = (text) => [make("li", { className: "empty" }, text)];
  const rows = await read("saves").then(
    (saves) => (saves.length ? saves.map(row) : only("Nothing is saved yet.")),
    (error) => only(messageOf(error)),
  );
  show(byId("save-list"), rows);
}

step.onclick = () => send({ do: "step" });
preference.onchange = async () => {
  await send({ do: "preference", value: preference.value });
  preference.blur();
};
byId("speed-form").onsubmit = async (event) => {
  event.preventDefault();
  if (await send({ do: "speed", value: speed.valueAsNumber })) speed.value = "";
};
byId("open-saves").onclick = listSaves;
byId("save-form").onsubmit = async (event) => {
  event.preventDefault();
  const name = saveName.value.trim();
  if (await send({ do: "save", name })) toast(`Saved ${name}`, "good");
  await listSaves();
};
addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.matches("input, select, button");
  const button = { " ": pause, ".": step }[event.key];
  if (typing || !button || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  button.click();
});
