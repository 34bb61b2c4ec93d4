// The keys that work anywhere on the page.

import { byId } from "./dom.js";

/**
 * Whether the focus was placed by a pointer. The space bar presses a control only if the keyboard
 * led there, since one that was clicked keeps the focus without the user wanting it again.
 */
let pointed = false;

addEventListener("pointerdown", () => (pointed = true), { capture: true });
addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Tab") pointed = false;
  const id = { " ": "pause", ".": "step", ",": "back", "/": "search" }[key];
  if (!id || event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
  const typing = target.matches(key === " " ? "input:not(#speed, #moment)" : "input:not(#moment)");
  if (typing || (key === " " && !pointed && target.matches("button, select, summary"))) return;
  event.preventDefault();
  if (id === "search") byId(id).focus();
  else if (id !== "pause" || !event.repeat) byId(id).click();
});
