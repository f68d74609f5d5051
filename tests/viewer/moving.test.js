import assert from "node:assert/strict";
import { test } from "node:test";

import { open, PHONE } from "./viewer.js";

const SIZE = ["--pp", "4", "--microbatches", "8"];
const PLAIN = ["simulate", "--schedule", "1f1b", ...SIZE];
const LONG = ["simulate", "--schedule", "1f1b", "--pp", "4", "--microbatches", "64"];

test("keys choose an action, and step along a rank, across ranks, along a micro-batch and to the cause", async (t) => {
  const viewer = await open(t, "keys", PLAIN);
  assert.match(await viewer.press("ArrowRight"), /^0F0/);
  assert.match(await viewer.press("ArrowRight"), /^0F1/);
  assert.match(await viewer.press("ArrowDown"), /^1F0/);
  assert.match(await viewer.press("]", "]", "]"), /^3B0/);
  assert.match(await viewer.press("Enter"), /^3F0/);
  assert.match(await viewer.press("End"), /^3B7/);
  assert.match(await viewer.press("ArrowRight", "ArrowDown"), /^3B7/, "the last action stays chosen");
  await viewer.screenshot();
  assert.equal(await viewer.press("Escape"), "");
});

test("what is chosen or followed comes into view", async (t) => {
  const viewer = await open(t, "reveal", LONG);
  const holds = async (from, to) => {
    const [start, end] = await viewer.window();
    assert.ok(start <= from && to <= end && end - start < 40, `${start} to ${end}`);
  };
  assert.match(await viewer.press("ArrowRight", "End", "+", "+", "+"), /199 to 201 ms/);
  await holds(199, 201);
  await viewer.press("Home");
  await holds(0, 1);
  await viewer.page.getByLabel("Follow").fill("40");
  await holds(120, 132);
  await viewer.screenshot();
});

test("after Back the checkboxes agree with what is drawn", async (t) => {
  const viewer = await open(t, "back", PLAIN);
  await viewer.page.getByLabel("Critical path").check();
  await viewer.page.getByLabel("Memory").check();
  await viewer.page.goto("about:blank");
  await viewer.page.goBack();
  for (const round of [0, 1]) {
    await viewer.settle();
    const entries = await viewer.entries();
    assert.equal(await viewer.page.getByLabel("Critical path").isChecked(), entries.includes("critical path"), round);
    assert.equal(await viewer.page.getByLabel("Memory").isChecked(), entries.includes("activations held"), round);
    await viewer.page.getByLabel("Memory").click();
  }
});

test("every panel of a comparison can be reached, by the wheel or by name", async (t) => {
  const viewer = await open(t, "panels", ["compare", ...SIZE]);
  const { page } = viewer;
  await page.getByLabel("Go to a timeline").selectOption("1f1b");
  await viewer.find(10.5, /^0B0.*\n.*\nWaited 6 ms/);
  await page.mouse.wheel(0, -10_000);
  await page.waitForFunction(() => scrollY === 0);
  assert.deepEqual(await viewer.window(), [0, 33], "the wheel scrolls a page that is longer than the screen");
  for (const name of ["overlapped pair", "weight gradient (W)", "chunk 1", "enters at the last rank"]) {
    assert.ok((await viewer.entries()).includes(name), name);
  }
});

test("both halves of an overlapped pair have their number", async (t) => {
  const viewer = await open(t, "pairs", ["simulate", "--schedule", "dualpipe", "--pp", "32", "--microbatches", "64", "--window", "60..90"]);
  await viewer.page.evaluate(() => {
    window.rows = new Set();
    CanvasRenderingContext2D.prototype.fillText = (text, x, y) => /^\d+$/.test(text) && y < 28 && y !== 11 && window.rows.add(y);
  });
  await viewer.press("Shift+ArrowRight");
  assert.ok((await viewer.page.evaluate(() => window.rows.size)) >= 2);
});

test("ranks that --ranks leaves out can be shown", async (t) => {
  const viewer = await open(t, "ranks", [...PLAIN, "--ranks", "0,3"]);
  assert.match(await viewer.press("ArrowRight", "ArrowDown"), /^3F0/);
  assert.match(await viewer.press("Enter"), /^2F0/);
  assert.ok(await viewer.page.getByLabel("All ranks").isChecked());
  await viewer.find(1.5, /^1F0/);
  await viewer.page.getByLabel("All ranks").uncheck();
  await assert.rejects(viewer.find(1.5, /^1F0/));
});

test("a phone shows the whole page, and a tap chooses an action", async (t) => {
  const viewer = await open(t, "phone", ["simulate", "scenarios/traces", "--memory"], PHONE);
  const { page } = viewer;
  await viewer.screenshot();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
  await page.locator(".sheet canvas").first().tap({ position: { x: 30, y: 10 } });
  assert.match(await viewer.text(".details"), /^0F0/);
});

test("the dark theme follows the system, on the canvas too", async (t) => {
  const viewer = await open(t, "dark", PLAIN);
  const bubble = await viewer.find(7, /^Bubble/);
  const light = await viewer.colour(bubble);
  await viewer.page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await viewer.colour(bubble), light);
  assert.equal(await viewer.colour(bubble), await viewer.legend("bubble"));
  await viewer.screenshot();
});
