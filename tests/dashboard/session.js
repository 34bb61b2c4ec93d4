// A real server with a page open on it. `SIMLOOP` and `CHROMIUM` name the two programs.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium } from "playwright-core";

/** @import { TestContext } from "node:test" */

const PATIENCE_MS = 60_000;
const TOKEN = "dashboard-test";

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu"],
});
after(() => browser.close());

/**
 * Waits until `look` returns something.
 * @template T
 * @param {() => Promise<T>} look
 */
export async function eventually(look) {
  for (const started = Date.now(); Date.now() - started < PATIENCE_MS; await sleep(30)) {
    const found = await look();
    if (found) return found;
  }
  assert.fail(`it has not happened: ${look}`);
}

/**
 * Serves `scenario` until the test ends. The test fails if the page throws, breaks its own
 * security policy, or asks anything of another server.
 * @param {TestContext} test
 * @param {string} scenario
 * @param {string[]} flags
 */
export async function serve(test, scenario, ...flags) {
  const folder = await mkdtemp(join(tmpdir(), "dashboard-"));
  await writeFile(join(folder, "world.toml"), scenario);
  const words = [
    "serve",
    "world.toml",
    "--listen",
    "127.0.0.1:0",
    "--token",
    TOKEN,
    "--log",
    "error",
  ];
  const server = spawn(process.env.SIMLOOP ?? "simloop", [...words, ...flags], {
    cwd: folder,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const ended = once(server, "exit");
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  page.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const problems = [];
  test.after(async () => {
    await page.close();
    server.kill("SIGKILL");
    await ended;
    await rm(folder, { recursive: true });
    assert.deepEqual(problems, []);
  });

  const [line] = await Promise.race([once(createInterface(server.stdout), "line"), ended]);
  assert.match(String(line), /^listening on /);
  const origin = line.replace("listening on ", "");
  page.on("pageerror", (error) => problems.push(error.message));
  page.on(
    "console",
    (it) => it.text().includes("Content Security Policy") && problems.push(it.text()),
  );
  page.on("request", (it) => it.url().startsWith(`${origin}/`) || problems.push(it.url()));

  return {
    page,
    open: () => page.goto(`${origin}/?token=${TOKEN}`),
    stop: () => server.kill(),
    /** @returns {Promise<any>} */
    status: async () => (await fetch(`${origin}/api/status?token=${TOKEN}`)).json(),
    /** @param {string} name */
    press: (name) => page.getByRole("button", { name, exact: true }).click(),
    /** @param {string} what The view, the layer and the deck. */
    shows: (what) => page.locator(`#map[data-shows="${what}"]`).waitFor(),
    /**
     * @param {string} selector
     * @param {string | RegExp} hasText
     */
    says: (selector, hasText) => page.locator(selector, { hasText }).waitFor(),
  };
}
