// The page that `simloop sweep --html` writes, opened as a file.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { browser } from "./session.js";

const NAME = "</script><img src=x> it's $HOME";
const WORLD = `
ticks = 2
cable = [{ from = [1, 1] }]
thing = [
  { kind = "generator", at = [1, 1], watts = 600 },
  { kind = "load", name = "oven", at = [1, 1], watts = 1 },
  { kind = "crew", count = 1 },
]
station.layout = "####\\n#..#\\n####"
`;
const SWEEP = `
scenario = "my world.toml"
seeds = 2
report = ["power.consumed_j"]
vary = { "thing.oven.watts" = [100, 200, 400], "thing.0.name" = ["plain", "${NAME}"] }
`;

test("a sweep's page draws the rows, and a dot gives the command that repeats it", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "sweep-"));
  const page = await browser.newPage();
  t.after(() => Promise.all([page.close(), rm(folder, { recursive: true })]));
  await writeFile(join(folder, "my world.toml"), WORLD);
  await writeFile(join(folder, "sweep.toml"), SWEEP);
  await symlink(process.env.SIMLOOP ?? "", join(folder, "simloop"));
  /** @param {string} command */
  const shell = (command) => execFileSync("sh", ["-c", `./${command}`], { cwd: folder }).toString();
  shell("simloop sweep sweep.toml --html page.html");

  const address = pathToFileURL(join(folder, "page.html")).href;
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => problems.push(message.text()));
  page.on("request", (request) => request.url() === address || problems.push(request.url()));
  await page.goto(address);
  assert.match(await page.locator("#counts").innerText(), /^12 of 12 runs.* 12 are ok/);
  assert.equal(await page.locator("svg").count(), 2);
  const chart = page.getByRole("img", { name: "power.consumed_j against thing.oven.watts" });
  assert.equal(await chart.locator(".mean").count(), 2);
  assert.ok((await page.locator("figcaption").first().innerText()).includes(NAME));

  // The top right dot is the last series at 400 W. A second click gives its other seed.
  const rows = (await readFile(join(folder, "sweep.csv"), "utf8")).split("\n").slice(1);
  const width = (await chart.boundingBox())?.width ?? 0;
  for (const run of [10, 11]) {
    await chart.click({ position: { x: width - 2, y: 2 } });
    assert.equal(await page.locator("#run").inputValue(), `${run}`);
    const report = JSON.parse(shell(`${await page.locator("#command").innerText()} --json`));
    assert.equal(report.hash, rows[run].split(",").at(-2));
  }

  await page.getByRole("combobox").last().selectOption("plain");
  assert.equal(await chart.locator(".mean").count(), 1);
  assert.deepEqual(problems, []);
});
