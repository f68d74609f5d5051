import assert from "node:assert/strict";
import { test } from "node:test";

import { open } from "./viewer.js";

const ACTIONS = 131_072;

/** Runs in the page: records the boxes that each frame paints, and its time with the pixels finished. */
function recordFrames() {
  const [pen, request] = [CanvasRenderingContext2D.prototype, requestAnimationFrame];
  let boxes = 0;
  for (const name of ["fillRect", "rect"]) {
    const original = pen[name];
    pen[name] = function (x, y, width, height) {
      boxes++;
      original.call(this, x, y, width, height);
    };
  }
  window.painted = [];
  window.requestAnimationFrame = (frame) =>
    request(() => {
      const start = performance.now();
      boxes = 0;
      frame();
      if (boxes === 0) return;
      for (const canvas of document.querySelectorAll("canvas")) canvas.getContext("2d").getImageData(0, 0, 1, 1);
      window.painted.push({ boxes, ms: performance.now() - start });
    });
}

test("at 131,072 actions a frame's work is bounded by its pixels", async (t) => {
  const viewer = await open(t, "large", ["simulate", "--schedule", "1f1b", "--pp", "64", "--microbatches", "1024"]);
  const { page } = viewer;
  await viewer.screenshot();
  assert.equal(await viewer.colour(await viewer.find(120, /^Bubble of 126 ms/)), await viewer.legend("bubble"));

  await page.evaluate(recordFrames);
  await page.mouse.move(640, 400);
  await page.keyboard.down("Control");
  for (let notch = 1; notch <= 30; notch++) {
    await page.mouse.wheel(0, -60);
    await viewer.settle();
    if (notch % 10 === 0) await viewer.screenshot(`-zoom-${notch}`);
  }
  await page.keyboard.up("Control");
  const frames = await page.evaluate(() => window.painted);
  const [most, times] = [Math.max(...frames.map((frame) => frame.boxes)), frames.map((frame) => frame.ms)];
  times.sort((a, b) => a - b);
  t.diagnostic(`at most ${most} boxes; median ${times[times.length >> 1].toFixed(1)} ms, slowest ${times.at(-1).toFixed(1)} ms`);
  assert.ok(frames.length >= 30 && most < ACTIONS / 8, `${most} boxes in one of ${frames.length} frames`);

  const [start, end] = await viewer.window();
  await viewer.click(await viewer.find((start + end) / 2, /^1[FB]\d+/));
  assert.match(await viewer.text(".details"), /^1[FB]4\d\d: /);
  await page.locator(".sheet").evaluate((sheet) => sheet.parentElement.scrollIntoView({ block: "end" }));
  await viewer.find((start + end) / 2, /^63[FB]/);
});
