// The panel of saves.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { PHONE, ROOMS } from "./rooms.js";
import { serve } from "./session.js";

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

test("it asks before it overwrites a save, even one that it has not listed", async (t) => {
  const { page, folder, open, order, press, says } = await serve(t, ROOMS, "--paused");
  const contents = () => readFile(join(folder, "saves", "mine.simsave"));
  await open();
  await press("Saves");
  await says("#save-list", "Nothing is saved");
  await page.fill("#save-name", "mine");
  await order({ do: "save", name: "mine" });
  const first = await contents();
  await order({ do: "step", count: 120 });

  for (const answer of /** @type {const} */ (["dismiss", "accept"])) {
    assert.deepEqual(await contents(), first);
    const asked = page.waitForEvent("dialog").then((it) => it[answer]().then(() => it.message()));
    await press("Save");
    assert.match(await asked, /“mine” already/);
    await says("#save-list", answer === "accept" ? "time 0:00:02, tick 4" : "time 0:00:00, tick 0");
  }
});

test("the list stays fresh, offers only what loads, and closes on a phone", async (t) => {
  const { page, button, folder, open, order, press, says } = await serve(t, ROOMS, "--paused");
  await page.setViewportSize(PHONE);
  await open();
  await press("Saves");
  await says("#save-list", "Nothing is saved");
  await order({ do: "save", name: "whole" });
  await writeFile(join(folder, "saves", "torn.simsave"), "half a save");
  await says("#save-list", /torn.*Cannot be loaded/);
  await says("#save-list", /whole.*Load/);
  assert.equal(await button("Load").count(), 1);
  await button("Close saves").tap();
  assert.ok(await page.isHidden("#saves"));
});
