// Inspecting a cell, and finding a thing.

import assert from "node:assert/strict";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { CITY, MARKUP, PHONE, ROOMS, clickCell, pixelOf } from "./rooms.js";
import { serve } from "./session.js";

test("a thing is found by its name, on hover and from the list, and has its readings", async (t) => {
  const { page, open, press, says, shows } = await serve(t, ROOMS, "--paused");
  await open();
  await shows("station pressure 0");
  await page.hover("#map", { position: await pixelOf(page, 2, 2) });
  await says("#hover", MARKUP);

  await page.keyboard.type("/COOK");
  await says("#matches", "Upstairs cook1, 1 on deck 1");
  await page.keyboard.press("Enter");
  await shows("station pressure 1");
  await says("#entities", /Upstairs cook.*health100 %/);

  await page.locator("#readings").getByRole("button", { name: "reserve", exact: true }).click();
  await says("#inspected", /^Cell 8, 3$/);
  await says("#entities", /pressure49,505 kPatemperature293\.\d Ktotal gas[\d,]+ moln2[\d,]+ mol/);
  assert.doesNotMatch(String(await page.textContent("#entities")), /–/);

  await page.fill("#search", "no such thing");
  await says("#matches", "No name");
  await page.fill("#search", "<img");
  await page.locator("#matches button").click();
  await says("#entities", /<img.*pressure101\.3 kPa/);
  await press("Close");
  assert.equal(await page.locator("main img").count(), 0);
});

test("every thing of a crowded cell, of a long list and of a search can be reached", async (t) => {
  const probe = (/** @type {unknown} */ _, /** @type {number} */ n) =>
    `{ kind = "sensor", name = "probe ${100 + n}", at = [2, 2] },`;
  const probes = Array.from({ length: 60 }, probe).join("\n");
  const scenario = ROOMS.replace("thing = [", `thing = [\n${probes}`);
  const { page, open, says, shows } = await serve(t, scenario, "--paused");
  /** @type {(list: string, left: number) => Promise<void>} */
  const more = (list, left) => page.locator(list).getByText(`Show more (${left} left)`).click();
  await open();
  await shows("station pressure 0");
  await more("#readings", 15);
  await says("#readings", "probe 159");
  await clickCell(page, 2, 2);
  await more("#entities", 45);
  await more("#entities", 29);
  await says("#entities", "probe 159");

  await page.fill("#search", "probe");
  await more("#matches", 40);
  await more("#matches", 20);
  await page.locator("#matches").getByText("probe 159").click();
  await says("#entities section >> nth=0", "probe 159");

  const rows = await page.evaluate(async (script) => {
    const { table } = await import(script);
    const readings = { list: Array.from({ length: 300 }, (_, n) => n) };
    const [first, button] = table("test", readings);
    button.click();
    return [first.children.length, table("test", readings)[0].children.length];
  }, "/table.js");
  assert.deepEqual(rows, [200, 300]);
});

test("on a phone, a tapped cell and its inspector are both in view", async (t) => {
  const { page, button, open, says, shows } = await serve(t, ROOMS, "--paused");
  await page.setViewportSize(PHONE);
  await open();
  await shows("station pressure 0");
  await page.tap("#map");
  await says("#actions", "Open door");
  const [map, panel] = await Promise.all(
    ["#map", "#inspector"].map((it) => page.locator(it).boundingBox()),
  );
  assert.ok(map && panel);
  assert.ok(map.y >= 0 && map.y + map.height <= panel.y + 1, JSON.stringify([map, panel]));
  assert.ok(panel.y + panel.height <= PHONE.height);
  await button("Close").tap();
  assert.ok(await page.isHidden("#inspector"));
});

test("the inspector closes when a city is loaded over the station", async (t) => {
  const city = await serve(t, CITY, "--paused");
  await city.order({ do: "save", name: "city" });
  const { page, folder, open, order, says, shows } = await serve(t, ROOMS);
  await cp(join(city.folder, "saves", "city.simsave"), join(folder, "saves", "city.simsave"));
  await open();
  await shows("station pressure 0");
  await clickCell(page, 2, 2);
  await says("#details", "floor");
  await order({ do: "load", name: "city" });
  await shows("city crowd 0");
  assert.ok(await page.isHidden("#inspector"));
  assert.ok(await page.isHidden("#map-error"));
});
