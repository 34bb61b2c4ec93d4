// The form that asks for the token, when the server wants one that this page doesn't have.

import { byId, find, say } from "./dom.js";

const field = find("token", HTMLInputElement);

/** @param {boolean} needed */
export function askForToken(needed) {
  const form = byId("token-form");
  if (form.hidden !== needed) return;
  form.hidden = !needed;
  field.value = "";
  say("token-refusal", "");
  if (needed) field.focus();
}

// The page's own address answers the right token with a cookie, which the next stream carries.
byId("token-form").onsubmit = async (event) => {
  event.preventDefault();
  const answer = await fetch(`?token=${encodeURIComponent(field.value.trim())}`).catch(() => {});
  const refusal = answer ? "That is not this server's token." : "The server does not answer.";
  say("token-refusal", answer?.ok ? "" : refusal);
};
