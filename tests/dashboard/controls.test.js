// The controls of the header and of the speed, and the keys.

import assert from "node:assert/strict";
import { test } from "node:test";

import { PHONE, ROOMS, clickCell } from "./rooms.js";
import { eventually, serve } from "./session.js";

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
  await says("#achieved", /^(?!0\.00)\d\.\d\d×$/);
});

test("the keys pause and step after a click, and press no button again", async (t) => {
  const { page, open, press, says, shows, status } = await serve(t, ROOMS);
  /** @type {string[]} */
  const sent = [];
  page.on("request", (it) => it.method() === "POST" && sent.push(it.postDataJSON().do));
  await open();
  await shows("station pressure 0");
  await clickCell(page, 2, 2);
  await press("2×");
  await page.keyboard.press(" ");
  await says("#state", "Paused");
  const { frame } = await status();
  await press("Lay pipe");
  await page.keyboard.press(".");
  await says("#frame", (frame + 1).toLocaleString("en"));
  await press("Tick");
  await says("#frame", (frame + 31).toLocaleString("en"));
  await page.keyboard.press(" ");
  await says("#state", "Running");
  assert.deepEqual(sent, ["speed", "pause", "lay-pipe", "step", "step", "resume"]);

  // A button that the keyboard has led to takes the space bar itself.
  await press("2×");
  await page.keyboard.press("Tab");
  await page.keyboard.press(" ");
  await says("#selected", "4×");
  await page.dblclick("#pause", { delay: 200 });
  await says("#state", "Paused");
  assert.deepEqual(sent.slice(6), ["speed", "speed", "pause"]);
});

test("focus shows on Pause and stays in the preference menu, which follows the server", async (t) => {
  const { page, open, order, says, status } = await serve(t, ROOMS, "--paused");
  await open();
  await says("#pause", "Resume");
  await page.keyboard.press("Tab");
  const ring = await page.locator("#pause:focus-visible").evaluate((it) => {
    const { outlineColor, outlineStyle, backgroundColor } = getComputedStyle(it);
    return { outlineStyle, differs: outlineColor !== backgroundColor };
  });
  assert.deepEqual(ring, { outlineStyle: "solid", differs: true });

  await page.focus("#preference");
  await page.keyboard.press("ArrowUp");
  await eventually(async () => (await status()).preference === "frame-rate");
  await order({ do: "preference", value: "simulation-speed" });
  await eventually(async () => (await page.inputValue("#preference:focus")) === "simulation-speed");
});

test("nothing moves when the state changes, at any width", async (t) => {
  const { page, open, order, says, shows } = await serve(t, ROOMS);
  await open();
  await shows("station pressure 0");
  const boxes = () =>
    Promise.all(["#pause", "#open-saves", "#map"].map((it) => page.locator(it).boundingBox()));
  for (const size of [{ width: 1280, height: 800 }, { width: 1000, height: 700 }, PHONE]) {
    await page.setViewportSize(size);
    await says("#state", "Running");
    const before = await boxes();
    await order({ do: "pause" });
    await order({ do: "speed", value: 0 });
    await says("#state", "Paused: operator, speed 0");
    assert.deepEqual(await boxes(), before);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), size.width);
    await page.click("#pause");
  }
});

test("a world that stands still says why, and offers a way on", async (t) => {
  const { open, order, press, says, status } = await serve(t, ROOMS, "--speed", "2");
  await open();
  await says("#selected", "2×");
  for (const [name, value, state, reason, way] of /** @type {const} */ ([
    ["speed", 0, "speed 0", "The speed is 0", "Resume"],
    ["mode", "editor", "Editor mode", "time stands still", "Switch to game mode"],
    ["role", "replica", "Replica", "Only its host can pause", "Make it the host"],
    ["tick", "stop", "Running", "The tick is stopped", "Start the tick"],
    ["world", "none", "no world", "There is no world", "Run an empty one"],
  ])) {
    await order({ do: name, value });
    await says("#alerts", reason);
    await says("#state", state);
    if (name === "mode") await says("#achieved", "0.00×");
    if (name === "role") await press("Pause").then(() => says("#toasts", "cannot pause"));
    await press(way);
    await says("#state", "Running");
  }
  const now = await status();
  assert.deepEqual(
    [now.selected_speed, now.mode, now.role, now.tick_state, now.paused_by],
    [2, "game", "host", "running", []],
  );
});
