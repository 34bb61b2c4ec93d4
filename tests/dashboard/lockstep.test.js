// The card of a host, and the page of a follower.

import assert from "node:assert/strict";
import { test } from "node:test";

import { MARKUP, ROOMS } from "./rooms.js";
import { TOKEN, eventually, serve } from "./session.js";

test("a host lists its followers, and a follower plays and says when the host is lost", async (t) => {
  const host = await serve(t, ROOMS, "--followers", "2");
  await host.open();
  await host.says("#lockstep h2", "Host 0 followers");
  const flags = ["--join", host.origin, "--join-token", TOKEN, "--join-name", MARKUP];
  const follower = await serve(t, "", ...flags);
  await host.says("#followers li", /steps? behind.*following/);
  assert.equal(await host.page.locator("#followers b").textContent(), MARKUP.slice(0, 40));

  await follower.open();
  await follower.says("#lockstep h2", /Follower \d+ steps? behind/);
  await follower.press("Pause");
  await host.says("#state", "Paused: operator");
  await follower.says("#state", "Paused: operator");
  await follower.press("Resume");
  await eventually(async () => (await host.status()).paused_by.length === 0);

  host.signal("SIGKILL");
  await follower.says("#alerts", /The host is lost: .* keeps trying to join/);
  await follower.says("#lockstep h2", "no host");
});

test("a server with no followers has no such card", async (t) => {
  const { page, open, says } = await serve(t, ROOMS);
  await open();
  await says("#state", "Running");
  assert.ok(await page.locator("#lockstep").isHidden());
});
