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
/** @import { Page } from "playwright-core" */

const PATIENCE_MS = 60_000;
export const TOKEN = "dashboard-test";

export const browser = await chromium.launch({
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
 * Serves `scenario` until the test ends. The test fails if a page throws, breaks its own security
 * policy, or asks anything of another server.
 * @param {TestContext} test
 * @param {string} scenario
 * @param {string[]} flags
 */
export async function serve(test, scenario, ...flags) {
  const folder = await mkdtemp(join(tmpdir(), "dashboard-"));
  await writeFile(join(folder, "world.toml"), scenario);
  const context = await browser.newContext({
    viewport: { width: 1280, height: 860 },
    hasTouch: true,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const problems = [];
  let server = launch(folder, "127.0.0.1:0", TOKEN, flags);
  test.after(async () => {
    await context.close();
    await server.kill();
    await rm(folder, { recursive: true });
    assert.deepEqual(problems, []);
  });

  const origin = await server.origin;
  context.on("weberror", (it) => problems.push(it.error().message));
  context.on(
    "console",
    (it) => it.text().includes("Content Security Policy") && problems.push(it.text()),
  );
  context.on("request", (it) => it.url().startsWith(`${origin}/`) || problems.push(it.url()));
  const page = await context.newPage();

  /**
   * Asks the server as another operator would, beside the page.
   * @param {string} route
   * @param {object} [body]
   * @returns {Promise<any>}
   */
  async function ask(route, body) {
    const headers = { authorization: `Bearer ${server.token}` };
    const post = body && { method: "POST", body: JSON.stringify(body) };
    const response = await fetch(`${origin}/api/${route}`, { headers, ...post });
    const answer = await response.json();
    assert.ok(response.ok, answer.error);
    return answer;
  }

  return {
    page,
    origin,
    folder,
    ask,
    open: (tab = page) => tab.goto(`${origin}/?token=${TOKEN}`),
    /** @param {NodeJS.Signals} signal */
    signal: (signal) => server.process.kill(signal),
    /** @param {string} token */
    async restart(token) {
      await server.kill();
      server = launch(folder, new URL(origin).host, token, flags);
      await server.origin;
    },
    status: () => ask("status"),
    /** @param {object} command */
    order: (command) => ask("command", command),
    /** @param {string} name */
    button: (name) => page.getByRole("button", { name, exact: true }),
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

/**
 * @param {string} folder
 * @param {string} address
 * @param {string} token
 * @param {string[]} flags
 */
function launch(folder, address, token, flags) {
  const world = flags.includes("--join") ? [] : ["world.toml"];
  const words = ["serve", ...world, "--listen", address, "--token", token, "--log", "error"];
  const child = spawn(process.env.SIMLOOP ?? "simloop", [...words, ...flags], {
    cwd: folder,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const ended = once(child, "exit");
  const firstLine = Promise.race([once(createInterface(child.stdout), "line"), ended]);
  const origin = firstLine.then(([line]) => {
    assert.match(String(line), /^listening on /);
    return String(line).replace("listening on ", "");
  });
  async function kill() {
    child.kill("SIGKILL");
    await ended;
  }
  return { process: child, token, origin, kill };
}

/**
 * Holds back the page's requests to a route, as a slow server would.
 * @param {Page} page
 * @param {string} route
 * @returns {Promise<() => void>} What lets them through.
 */
export async function holdBack(page, route) {
  let release = () => {};
  const released = new Promise((resolve) => (release = () => resolve(undefined)));
  await page.route(`**/api/${route}?*`, (request) => released.then(() => request.continue()));
  return release;
}
