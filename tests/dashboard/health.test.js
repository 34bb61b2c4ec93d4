// The page when the server is slow, gone, locked or failing.

import assert from "node:assert/strict";
import { test } from "node:test";

import { MARKUP, PHONE, ROOMS, clickCell } from "./rooms.js";
import { eventually, serve } from "./session.js";

test("an open page is a client, fits a phone, and says when the server is gone", async (t) => {
  const { page, open, says, status, signal } = await serve(t, "");
  await page.setViewportSize(PHONE);
  await open();
  await says("#no-map", "no map");
  await eventually(async () => (await status()).clients === 1);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  await page.goto("about:blank");
  await eventually(async () => (await status()).clients === 0);
  await open();
  await says("#state", "Running");
  signal("SIGTERM");
  await says("#state", "Disconnected");
});

test("a frozen server is not shown as running, and takes no commands", async (t) => {
  const { page, button, open, says, shows, signal } = await serve(t, ROOMS);
  await open();
  await shows("station pressure 0");
  await clickCell(page, 5, 2);
  await says("#actions", "Open door");
  signal("SIGSTOP");
  await says("#state", "Not answering");
  await says("#limit", "unknown");
  await says("#achieved", "–");
  assert.ok((await button("Pause").isDisabled()) && (await button("Open door").isDisabled()));
  signal("SIGCONT");
  await says("#state", "Running");
  assert.ok(await button("Open door").isEnabled());
});

test("seven tabs share one stream, and go on when its tab closes", async (t) => {
  const { page, open, status } = await serve(t, "");
  const tabs = [page];
  while (tabs.length < 7) tabs.push(await page.context().newPage());
  for (const tab of tabs) {
    // Only the header is needed, and drawing seven whole pages is slow.
    await tab.setViewportSize({ width: 375, height: 160 });
    await open(tab);
  }
  /** @param {string} hasText */
  const allSay = (hasText) =>
    Promise.all(tabs.map((it) => it.locator("#state", { hasText }).waitFor()));
  await tabs[6].click("#pause");
  await allSay("Paused");
  await eventually(async () => (await status()).clients === 1);
  await tabs.shift()?.close();
  await tabs[2].click("#pause");
  await allSay("Running");
  await eventually(async () => (await status()).clients === 1);
});

test("it asks for the token when it has none, or an old one", async (t) => {
  const { page, open, origin, press, restart, says } = await serve(t, "");
  /** @param {string} token */
  const enter = (token) => page.fill("#token", token).then(() => press("Connect"));
  await page.goto(origin);
  await says("#state", "Needs a token");
  await enter("a guess");
  await says("#token-refusal", "not this server's token");
  await open();
  await says("#state", "Running");

  await restart("an+other/token=");
  await says("#token-form", "restarted with another");
  await enter("an+other/token=");
  await says("#state", "Running");
  assert.ok(await page.isHidden("#token-form"));
});

test("it gives the cause when its stream is refused", async (t) => {
  const { page, open, says } = await serve(t, "");
  const refusal = { status: 429, json: { error: "there are too many streams" } };
  await page.route("**/api/events", (route) => route.fulfill(refusal));
  await open();
  await says("#alerts", "there are too many streams");
});

test("the achieved speed is the measured one from the start", async (t) => {
  const { page, ask, open, says, status } = await serve(t, ROOMS);
  const [running, profile] = [await status(), await ask("profile")];
  // No real world has a known speed, so these events stand in for one that runs at 5.5×.
  const events = [0, 1, 2].map((second) => ({
    profile,
    status: {
      ...running,
      selected_speed: 1024,
      smooth_speed: 1024,
      limited_by: null,
      wall_seconds: 10 + second,
      simulated_seconds: 100 + 5.5 * second,
      steps: (5.5 * second) / profile.step_s,
    },
  }));
  await feed(page, events);
  await open();
  await says("#achieved", "5.50×");
  await says("#limit", "falling behind");
  assert.equal(profile.step_s, 1 / 60);
});

test("it explains the limit on the speed, lists every fault, and releases one", async (t) => {
  const { page, open, press, says, status } = await serve(t, ROOMS);
  // Nothing in the program fails on request, so this event stands in for the server's.
  const fault = { who: MARKUP, where: "Tick", message: MARKUP, count: 3, quarantined: true };
  const lesser = Array.from({ length: 120 }, (_, n) => ({
    who: `system ${n}`,
    where: "Tick",
    message: "",
    count: 1,
  }));
  const backlog = { depth: 12, max_depth: 40, slack: 3, finished: 5, mean_latency_ms: 2 };
  const slow = { faults: [...lesser, fault], limited_by: "frame budget", report_age_s: 7 };
  const event = {
    status: { ...(await status()), ...slow },
    profile: { step_s: 1, systems: [], step_ms: { p50: 1, p99: 2, max: 3 }, backlog },
  };
  await feed(page, [event]);
  await open();
  await says("#limit", "limited by the frame budget");
  await says("#limit-meaning", "The steps take longer");
  await says("#backlog", "12waiting");
  await says("#side", "Slack is");
  await says("#readings", "as of 0:00:07 ago");
  await says("#faults li >> nth=0", MARKUP);
  assert.equal(await page.locator("main img").count(), 0);
  await press("Show more (21 left)");
  await says("#faults", "system 119");
  const [sent] = await Promise.all([page.waitForRequest("**/api/command*"), press("Release")]);
  assert.deepEqual(sent.postDataJSON(), { do: "release", name: MARKUP });
});

/**
 * Gives the page these events in place of the server's, the last of them over and over.
 * @param {import("playwright-core").Page} page
 * @param {object[]} events
 */
async function feed(page, events) {
  await page.addInitScript((events) => {
    const real = fetch;
    /** @param {ReadableStreamDefaultController} stream */
    async function pull(stream) {
      await new Promise((resolve) => setTimeout(resolve, 100));
      const event = events.length > 1 ? events.shift() : events[0];
      stream.enqueue(new TextEncoder().encode(`data: ${JSON.stringify(event)}\n\n`));
    }
    globalThis.fetch = async (url, options) =>
      url === "api/events" ? new Response(new ReadableStream({ pull })) : real(url, options);
  }, events);
}
