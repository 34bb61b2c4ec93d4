// What the map draws, and moving about on it.

import assert from "node:assert/strict";
import { test } from "node:test";

import { CITY, ROOMS, clickCell, colourAt, pixelOf } from "./rooms.js";
import { eventually, holdBack, serve } from "./session.js";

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
  await page.reload();
  await shows("station o2 1");
  await press("Deck below");
  await shows("station o2 0");

  const middle = { position: await pixelOf(page, 5, 2) };
  await page.dragAndDrop("#map", "#map", {
    sourcePosition: await pixelOf(page, 3, 1),
    targetPosition: middle.position,
  });
  assert.ok(await page.isHidden("#inspector"), "a drag is no click");
  await page.hover("#map", middle);
  await says("#hover", /^3, 1 .* load #4 .* load$/);
  await press("Fit");
  await press("Zoom out");
  await clickCell(page, 2, 2);
  await says("#inspected", "Cell 1, 2");
});

test("a deck that has not arrived is neither drawn as the last nor inspected", async (t) => {
  const { page, open, press, shows } = await serve(t, ROOMS, "--paused");
  await open();
  await shows("station pressure 0");
  const release = await holdBack(page, "map");
  await press("Deck above");
  await eventually(async () => (await colourAt(page, 2, 3)) === "0,0,0,0");
  await clickCell(page, 2, 1);
  assert.ok(await page.isHidden("#inspector"));
  await page.locator("#map.late").waitFor();
  release();
  await shows("station pressure 1");
  await page.locator("#map:not(.late)").waitFor();
});

test("a cut cable changes one cell, and what it cuts off goes dead with the tick", async (t) => {
  const { page, open, order, press, says, shows } = await serve(t, ROOMS, "--paused");
  await order({ do: "step", count: 30 });
  await open();
  await press("power");
  await shows("station power 0");
  await says("#high", "%");
  const row = () => Promise.all([2, 4, 5, 6, 7].map((x) => colourAt(page, x, 1)));
  const [half] = await eventually(async () => {
    const colours = await row();
    return new Set(colours).size === 1 ? colours : undefined;
  });
  assert.equal(
    await colourAt(page, 5.35, 1),
    await colourAt(page, 5, 0),
    "the wall is still there",
  );
  const floor = await colourAt(page, 3, 2);

  await order({ do: "cut-cable", at: [4, 1] });
  await eventually(async () => (await colourAt(page, 4, 1)) === floor);
  assert.deepEqual(await row(), [half, floor, half, half, half]);
  await press("Tick");
  await eventually(async () => (await colourAt(page, 7, 1)) !== half);
  await page.hover("#map", { position: await pixelOf(page, 5, 1) });
  await says("#hover", "5, 1 · solid · ≈ 0 %");
  await clickCell(page, 7, 1);
  await says("#details", /cable · statedead.*cable · served0 %/);
});

test("a low pipe can be read beside a high tank, and a hatch is no door", async (t) => {
  const { page, open, press, says, shows } = await serve(t, ROOMS, "--paused");
  await open();
  await press("pipes");
  await shows("station pipes 0");
  await says("#middle", "(log)");
  await page.hover("#map", { position: await pixelOf(page, 1, 3) });
  await says("#hover", /≈ (9[89]|10[0-2])[.\d]* kPa +· +bottle/);
  const light = async (/** @type {number} */ x) =>
    (await colourAt(page, x, 3)).split(",").reduce((sum, part) => sum + Number(part), 0);
  assert.ok((await light(1.4)) > (await light(2)) + 100);

  await page.hover("#map", { position: await pixelOf(page, 4, 3) });
  await says("#hover", "hatch");
  assert.equal(await colourAt(page, 4, 3), await colourAt(page, 5.3, 2), "it has a rung there");
});

test("the wind's layer shows a breach's draught, with arrows", async (t) => {
  const scenario = ROOMS.replace("[station]", '[station]\nflow = "finite"');
  const { page, open, order, press, says, shows } = await serve(t, scenario, "--paused");
  await open();
  await press("wind");
  await shows("station wind 0");
  await says("#high", "m/s");
  const still = await colourAt(page, 3, 2);
  await order({ do: "set-tile", at: [0, 2], tile: " " });
  await press("Tick");
  await eventually(async () => (await colourAt(page, 3.3, 2.3)) !== still);
  const light = async (/** @type {number} */ y) =>
    Number((await colourAt(page, 3, y)).split(",")[0]);
  assert.ok((await light(2)) > (await light(2.3)) + 50, "an arrow crosses the middle");
  assert.equal(await colourAt(page, 8, 2), still, "the shut door keeps the other room still");
  await clickCell(page, 3, 2);
  await says("#details", /wind[\d.]+ m\/s/);
});

test("the city has agents, and a closed street is no building", async (t) => {
  const { page, open, order, press, says } = await serve(t, CITY);
  await open();
  await says("#kinds", "agent");
  await says("#readings", "trips");
  await says("#jobs-finished", /^[1-9]/);
  await page.press("#map", "Enter");
  await says("#details", "ground");
  const at = (await page.innerText("#inspected")).match(/\d+/g)?.map(Number);
  await order({ do: "set-street", at, open: true });
  await press("Close street");
  await says("#details", "closed street");
  await page.hover("#map");
  await says("#hover", "shut");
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
