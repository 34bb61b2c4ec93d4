// The small station that most tests use, and where its cells are on the page.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

/** @import { Page } from "playwright-core" */

export const ROOMS = await readFile(new URL("world.toml", import.meta.url), "utf8");
const CITY_MAP = fileURLToPath(new URL("../../assets/city.map", import.meta.url));
export const CITY = `[city]\nmap = ${JSON.stringify(CITY_MAP)}\nagents = 200`;
export const PHONE = { width: 375, height: 700 };
export const MARKUP = "<img src=x onerror=alert(1)>";

/**
 * Where a cell of the rooms is on the canvas. That map is small enough to get the largest scale.
 * @param {Page} page
 * @param {number} x
 * @param {number} y
 */
export async function pixelOf(page, x, y) {
  const box = await page.locator("#map").boundingBox();
  assert.ok(box);
  return { x: box.width / 2 + (x - 5) * 72, y: box.height / 2 + (y - 2) * 72 };
}

/** @type {(page: Page, x: number, y: number) => Promise<void>} */
export const clickCell = async (page, x, y) =>
  page.click("#map", { position: await pixelOf(page, x, y) });

/** @type {(page: Page, x: number, y: number) => Promise<string>} */
export const colourAt = async (page, x, y) =>
  page.evaluate(
    ({ x, y }) =>
      String(document.querySelector("canvas")?.getContext("2d")?.getImageData(x, y, 1, 1).data),
    await pixelOf(page, x, y),
  );
