// The inspector's actions, and taking them back.

import assert from "node:assert/strict";
import { test } from "node:test";

import { ROOMS, clickCell, colourAt } from "./rooms.js";
import { eventually, holdBack, serve } from "./session.js";

test("a click opens a door and breaches a wall", async (t) => {
  const { page, open, press, says, shows, status } = await serve(t, ROOMS, "--speed", "4");
  await open();
  await shows("station pressure 0");
  await eventually(async () => (await colourAt(page, 2, 3)) !== (await colourAt(page, 7, 3)));
  const before = await colourAt(page, 7, 3);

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

test("an action goes to the cell that is shown, and a second click does not reverse it", async (t) => {
  const { page, ask, button, open, press, says, shows } = await serve(t, ROOMS, "--paused");
  await open();
  await shows("station pressure 0");
  await clickCell(page, 0, 2);
  await says("#actions", "Breach wall");
  const release = await holdBack(page, "cell");
  await clickCell(page, 5, 2);
  assert.equal(await page.innerText("#inspector h2"), "Cell 5, 2");
  assert.equal(await page.textContent("#cell").then((it) => it?.trim()), "");
  release();

  await press("Open door");
  await press("Shut door");
  const box = await button("Shut door").boundingBox();
  await says("#details", "shut door");
  await page.mouse.down();
  await page.mouse.up();
  await press("Lay pipe");
  await says("#actions", "Cut pipe");
  assert.deepEqual(await button("Shut door").boundingBox(), box);
  assert.equal((await ask("cell?view=station&x=5&y=2")).readings.tile, "shut door");
});

test("each edit can be taken back, unless someone else has changed the cell", async (t) => {
  const { page, button, open, order, press, says, shows } = await serve(t, ROOMS, "--paused");
  await open();
  await shows("station pressure 0");
  await clickCell(page, 6, 1);
  await press("Cut cable");
  await says("#actions", "Lay cable");
  await press("Undo");
  await says("#details", "cable · rating4 kW");

  await clickCell(page, 4, 3);
  for (const way of ["Undo", "Make hatch"]) {
    await press("Build wall");
    await says("#details", "tilewall");
    await press(way);
    await says("#details", "tilehatch");
  }
  assert.ok(await button("Undo").isEnabled());
  await order({ do: "set-tile", at: [4, 3], tile: "." });
  await says("#details", "tilefloor");
  assert.ok(await button("Undo").isDisabled());
});

test("plain air says that nothing burned, and added fuel burns until it is put out", async (t) => {
  const { page, open, press, says, shows, status } = await serve(t, ROOMS, "--paused");
  await open();
  await shows("station pressure 0");
  await clickCell(page, 2, 3);
  await press("Ignite");
  await says("#toasts", "nothing burned");
  await press("Add gas…");
  await press("Add 100 mol of h2");
  await says("#details", "h2100 mol");
  await press("Ignite");
  await press("Tick");
  await says("#details", "burningyes");
  await press("Put out fire");
  await says("#details", "burningno");
  await press("Remove gas…");
  await press("Remove 100 mol of h2");
  await says("#toasts", "the room had only");
  assert.equal((await status()).gas.moles.h2, 0);
});

test("a crew member is sent to a cell, and the station is built past its edge", async (t) => {
  const { page, ask, open, press, says, shows, status } = await serve(t, ROOMS, "--speed", "8");
  await open();
  await shows("station pressure 0");
  await clickCell(page, 5, 2);
  await press("Lock");
  await says("#details", "lockedyes");

  await page.click("#deck-up");
  await shows("station pressure 1");
  await clickCell(page, 2, 1);
  await press("Send here…");
  await press("Send Upstairs cook");
  await eventually(async () => String((await status()).things["Upstairs cook"].at) === "2,1,1");

  // The left part of the cell, which is hit even if the map is drawn a little smaller.
  await clickCell(page, 10.7, 2);
  await says("#inspected", "Cell 11, 2");
  await press("Build wall");
  await says("#details", "tilewall");
  assert.deepEqual((await ask("maps"))[0].bounds.max, [11, 4, 1]);
});

test("Undo is off after another's load, or an edit of the deck that it would write", async (t) => {
  const { page, button, open, order, press, says, shows } = await serve(t, ROOMS, "--paused");
  const undoIs = (/** @type {boolean} */ on) =>
    eventually(async () => (await button("Undo").isEnabled()) === on);
  await order({ do: "save", name: "before" });
  await open();
  await shows("station pressure 0");
  await clickCell(page, 2, 3);
  await press("Add gas…");
  await press("Add 1,000 mol of air");
  await undoIs(true);
  await order({ do: "load", name: "before" });
  await undoIs(false);

  await clickCell(page, 4, 3);
  await press("Make hatch below");
  await says("#actions", "Remove hatch below");
  await undoIs(true);
  await order({ do: "set-tile", at: [4, 3, -1], tile: "#" });
  await undoIs(false);
});

test("a list of matches follows the world, and the map follows the address", async (t) => {
  const { page, open, order, origin, says, shows } = await serve(t, ROOMS, "--paused");
  await open();
  await page.fill("#search", "Upstairs cook");
  await says("#matches", "Upstairs cook");
  await order({ do: "set", name: "Upstairs cook", at: [8, 3, 0] });
  await says("#matches", "8, 3");
  await page.goto(`${origin}/#view=station&layer=temperature&deck=1`);
  await shows("station temperature 1");
});
