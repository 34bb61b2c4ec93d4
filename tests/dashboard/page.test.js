// The dashboard, used as an operator would use it.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { eventually, serve } from "./session.js";

/** @import { Page } from "playwright-core" */

const ROOMS = await readFile(new URL("world.toml", import.meta.url), "utf8");
const MARKUP = "<img src=x onerror=alert(1)>";

/**
 * Where a cell of the rooms is on the canvas. That map is small enough to get the largest scale.
 * @param {Page} page
 * @param {number} x
 * @param {number} y
 */
async function pixelOf(page, x, y) {
  const box = await page.locator("#map").boundingBox();
  assert.ok(box);
  return { x: box.width / 2 + (x - 5) * 72, y: box.height / 2 + (y - 2) * 72 };
}

/** @type {(page: Page, x: number, y: number) => Promise<void>} */
const clickCell = async (page, x, y) => page.click("#map", { position: await pixelOf(page, x, y) });

/** @type {(page: Page, x: number, y: number) => Promise<string>} */
const colourAt = async (page, x, y) =>
  page.evaluate(
    ({ x, y }) =>
      String(document.querySelector("canvas")?.getContext("2d")?.getImageData(x, y, 1, 1).data),
    await pixelOf(page, x, y),
  );

test("the controls pause, step, and set the speed and the preference", async (t) => {
  const { page, open, press, says, status } = await serve(t, ROOMS);
  await open();
  await says("#state", "Running");
  assert.ok(!page.url().includes("token"));
  await says("#systems li >> nth=0", /\d/);

  await press("Pause");
  await says("#state", "Paused: operator");
  const { frame } = await status();
  await press("Step");
  await press("Tick");
  await says("#frame", (frame + 31).toLocaleString("en"));

  await press("4×");
  await says("#selected", "4×");
  await page.fill("#speed", "2.5");
  await page.press("#speed", "Enter");
  await says("#selected", "2.5×");
  await page.selectOption("#preference", "frame-rate");
  await eventually(async () => (await status()).preference === "frame-rate");
  await press("Resume");
  await says("#achieved", /^[12]\.\d\d×$/);
});

test("a click inspects a cell, opens a door and breaches a wall", async (t) => {
  const { page, open, press, says, shows, status } = await serve(t, ROOMS, "--speed", "4");
  await open();
  await shows("station pressure 0");
  await eventually(async () => (await colourAt(page, 2, 3)) !== (await colourAt(page, 7, 3)));
  const before = await colourAt(page, 7, 3);

  await clickCell(page, 2, 2);
  await says("#entities", MARKUP);
  await press("Close");
  await says("#readings", MARKUP);
  assert.equal(await page.locator("main img").count(), 0);

  await clickCell(page, 5, 2);
  await says("#inspected", "Cell 5, 2");
  await press("Open door");
  await says("#actions", "Shut door");
  await eventually(async () => (await status()).things.right.pressure_kpa > 50);
  await eventually(async () => (await colourAt(page, 7, 3)) !== before);

  await clickCell(page, 0, 2);
  await press("Breach wall");
  await eventually(async () => (await status()).things.right.pressure_kpa < 6.3);
});

test("the map has layers and decks, and pans and zooms", async (t) => {
  const { page, open, press, says, shows } = await serve(t, ROOMS, "--paused");
  await open();
  for (const [layer, unit] of Object.entries({ temperature: "K", power: "%", o2: "kPa" })) {
    await press(layer);
    await shows(`station ${layer} 0`);
    await says("#high", unit);
  }
  await says("#kinds", "generator");
  await press("Deck above");
  await shows("station o2 1");
  await press("Deck below");

  const middle = { position: await pixelOf(page, 5, 2) };
  await page.dragAndDrop("#map", "#map", {
    sourcePosition: await pixelOf(page, 3, 1),
    targetPosition: middle.position,
  });
  assert.ok(await page.isHidden("#inspector"), "a drag is no click");
  await page.hover("#map", middle);
  await says("#hover", /^3, 1 .* load$/);
  await press("Fit");
  await press("Zoom out");
  await clickCell(page, 2, 2);
  await says("#inspected", "Cell 1, 2");
});

test("it saves and loads, and shows a refusal", async (t) => {
  const { page, open, press, says } = await serve(t, ROOMS, "--paused");
  await open();
  await press("Saves");
  await page.fill("#save-name", "../out");
  await press("Save");
  await says("#toasts", "a save's name");
  await page.fill("#save-name", "before");
  await press("Save");
  await says("#save-list", "before");
  await press("Tick");
  await says("#frame", "1,054");
  await press("Saves");
  page.once("dialog", (dialog) => dialog.accept());
  await press("Load");
  await says("#frame", "1,024");
});

test("it names the limit on the speed, and releases a fault", async (t) => {
  const { page, open, press, says, status } = await serve(t, ROOMS);
  // Nothing in the program fails on request, so this one event stands in for the server's.
  const fault = { who: MARKUP, where: "Tick", message: MARKUP, count: 3, quarantined: true };
  const backlog = { depth: 12, max_depth: 40, slack: 3, finished: 5, mean_latency_ms: 2 };
  const event = {
    status: { ...(await status()), faults: [fault], limited_by: "job backlog" },
    profile: { systems: [], step_ms: { p50: 1, p99: 2, max: 3 }, backlog },
  };
  const body = `data: ${JSON.stringify(event)}\n\n`;
  await page.route("**/api/events", (route) =>
    route.fulfill({ contentType: "text/event-stream", body }),
  );
  await open();
  await says("#limit", "limited by the job backlog");
  await says("#backlog", "12waiting");
  await says("#faults p", MARKUP);
  assert.equal(await page.locator("main img").count(), 0);
  const [sent] = await Promise.all([page.waitForRequest("**/api/command*"), press("Release")]);
  assert.deepEqual(sent.postDataJSON(), { do: "release", name: MARKUP });
});

test("an open page is a client, fits a phone, and says when the server is gone", async (t) => {
  const { page, open, says, status, stop } = await serve(t, "");
  await page.setViewportSize({ width: 375, height: 700 });
  await open();
  await says("#no-map", "no map");
  await eventually(async () => (await status()).clients === 1);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  await page.goto("about:blank");
  await eventually(async () => (await status()).clients === 0);
  await open();
  await says("#state", "Running");
  stop();
  await says("#state", "Disconnected");
});

test("the city's agents are on the map", async (t) => {
  const map = JSON.stringify(new URL("../../assets/city.map", import.meta.url).pathname);
  const { open, says } = await serve(t, `[city]\nmap = ${decodeURI(map)}\nagents = 200`);
  await open();
  await says("#kinds", "agent");
  await says("#readings", "trips");
  await says("#jobs-finished", /^[1-9]/);
});

test("a map of 266,200 cells can be zoomed into and inspected", async (t) => {
  const room = ["#".repeat(123), ...Array(22).fill(`#${".".repeat(121)}#`), "#".repeat(123)];
  const scenario = `[station]\nrepeat = [5, 20]\nlayout = """\n${room.join("\n")}"""`;
  const { page, open, press, says, shows } = await serve(t, scenario);
  const [map] = await Promise.all([page.waitForResponse("**/api/map?*"), open()]);
  assert.ok(Number(map.headers()["content-length"]) < 100_000);
  await shows("station pressure 0");
  await says("#readings", "266,200");
  for (let times = 0; times < 8; times++) await press("Zoom in");
  await page.press("#map", "ArrowDown");
  await page.press("#map", "ArrowDown");
  await page.press("#map", "Enter");
  await says("#details", "101.3 kPa");
});
