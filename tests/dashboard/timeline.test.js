// The timeline and the pinned charts.

import assert from "node:assert/strict";
import { test } from "node:test";

import { MARKUP, PHONE, ROOMS, clickCell } from "./rooms.js";
import { eventually, serve } from "./session.js";

/** @import { TestContext } from "node:test" */
/** @import { Page } from "playwright-core" */

/**
 * A world at frame 2,224, whose left room was breached at 1,624, with its page open.
 * @param {TestContext} t
 */
async function breached(t) {
  const session = await serve(t, ROOMS, "--paused");
  for (let part = 0; part < 8; part++) {
    if (part === 4) await session.order({ do: "set-tile", at: [0, 2], tile: " " });
    await session.order({ do: "step", count: 150 });
    await session.status();
  }
  await session.open();
  await session.says("#when", "Present");
  return session;
}

/**
 * The point that is `share` of the way along an element.
 * @param {Page} page
 * @param {string} selector
 * @param {number} share
 * @returns {Promise<[number, number]>}
 */
async function along(page, selector, share) {
  const box = await page.locator(selector).boundingBox();
  assert.ok(box);
  return [box.x + share * box.width, box.y + box.height / 2];
}

test("a drag goes back, the past is plain, and one click returns", async (t) => {
  const { page, button, press, says, status } = await breached(t);
  const [present, map] = [(await status()).hash, await page.locator("#map").boundingBox()];
  assert.ok(await button("To the present").isDisabled());
  await page.mouse.move(...(await along(page, "#moment", 0.995)));
  await page.mouse.down();
  await page.mouse.move(...(await along(page, "#moment", 0.25)), { steps: 12 });
  await page.mouse.up();
  await eventually(async () => Math.abs((await status()).frame - 1324) < 10);
  await says("#state", "Paused in the past");
  await says("#when", /^Past: 1[45]\.\d s ago/);
  assert.deepEqual(await page.locator("#map").boundingBox(), map);

  await page.keyboard.press(" ");
  await says("#state", "Playing the past");
  await press("To the present");
  await says("#when", "Present");
  await says("#state", "Paused: operator");
  assert.equal((await status()).hash, present);
  assert.equal(await page.textContent("#toasts"), "");
});

test("it steps back, and every press counts", async (t) => {
  const { page, press, says } = await breached(t);
  await press("A step back");
  await page.keyboard.press(",");
  await page.keyboard.press(",");
  await press("A tick back");
  await says("#frame", "2,191");
  await press("Step");
  await says("#frame", "2,192");
});

test("commands, faults and loads have marks that lead to them", async (t) => {
  const event = 'event = [{ tick = 2, do = "remove", name = "right" }]';
  const { page, open, order, says } = await serve(t, `${event}\n${ROOMS}`, "--paused");
  await order({ do: "save", name: "start" });
  await order({ do: "step", count: 20 });
  await order({ do: "remove", name: "right" });
  await order({ do: "step", count: 80 });
  await order({ do: "load", name: "start" });
  await order({ do: "step", count: 10 });
  await order({ do: "remove", name: MARKUP });
  await order({ do: "step", count: 30 });
  await open();
  /** @param {string | RegExp} name */
  const mark = (name) => page.locator("#timeline-marks").getByRole("button", { name });
  await mark(/^command at frame 1,084: an event of the scenario/).waitFor();
  await mark(/^fault at frame 1,084: remove: /).click();
  await says("#frame", "1,084");
  await mark(`command at frame 1,034: {"do":"remove","name":"${MARKUP}"}`).click();
  await says("#frame", "1,034");
  await mark(/^load at frame 1,024/).click();
  await says("#frame", "1,024");
  await page.keyboard.press(",");
  await says("#frame", "1,124");
});

test("an edit in the past asks before it drops the future", async (t) => {
  const { page, order, press, says, status } = await breached(t);
  await order({ do: "seek", frame: 1500 });
  await says("#when", "Past");
  await clickCell(page, 5, 2);
  for (const answer of /** @type {const} */ (["dismiss", "accept"])) {
    assert.equal((await status()).history.newest_frame, 2224);
    const asked = page.waitForEvent("dialog").then((it) => it[answer]().then(() => it.message()));
    await press("Open door");
    assert.match(await asked, /drops the recorded future/);
  }
  await says("#when", "Present");
  assert.equal((await status()).history.newest_frame, 1500);
});

test("a pinned reading has a chart from before it was pinned, and a click goes there", async (t) => {
  const { page, button, press, says, status } = await breached(t);
  await press("Pin gas · vented gas");
  await says(".pinned small", /^0 mol to [1-9]/);
  await page.mouse.click(...(await along(page, ".pinned svg", 0.4)));
  await eventually(async () => Math.abs((await status()).frame - 1504) < 5);
  await says(".pinned b", /^0 mol$/);

  await page.reload();
  await page.setViewportSize(PHONE);
  await says(".pinned small", /^0 mol to [1-9]/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);
  await button("Unpin gas · vented gas").tap();
  assert.equal(await page.locator(".pinned").count(), 0);
});

test("pins leave the map its room, go one at a time, and seek nowhere while offline", async (t) => {
  const { page, press, says, signal, status } = await breached(t);
  await page.setViewportSize({ width: 1024, height: 650 });
  for (const name of ["vented gas", "cells", "zones"]) await press(`Pin gas · ${name}`);
  assert.ok(((await page.locator("#map").boundingBox())?.height ?? 0) > 150);
  await page.locator(".pinned button").first().dblclick();
  assert.equal(await page.locator(".pinned").count(), 2);

  const { frame } = await status();
  signal("SIGSTOP");
  await page.locator("body.offline").waitFor();
  await page.locator(".pinned svg").first().click();
  signal("SIGCONT");
  await page.locator("body:not(.offline)").waitFor();
  await says("#when", "Present");
  assert.equal((await status()).frame, frame);
});

test("without a history there is no timeline and no pin", async (t) => {
  const { page, open, says } = await serve(t, ROOMS, "--paused", "--history-mib", "0");
  await open();
  await says("#readings", "gas");
  assert.ok(await page.isHidden("#timeline"));
  assert.equal(await page.locator(".pin").count(), 0);
});
