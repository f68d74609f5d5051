import assert from "node:assert/strict";
import { test } from "node:test";

import { open } from "./viewer.js";

const SIZE = ["--pp", "4", "--microbatches", "8"];
const PLAIN = ["simulate", "--schedule", "1f1b", ...SIZE];

test("hovering names an action or a bubble, in the legend's colours", async (t) => {
  const viewer = await open(t, "hover", PLAIN);
  const backward = await viewer.find(10.5, /^0B0/);
  assert.equal(
    await viewer.text(".tooltip"),
    "0B0: backward of micro-batch 0 on stage 0\nRank 0, 10 to 12 ms (2 ms)\nWaited 6 ms for 1B0 on rank 1",
  );
  await viewer.screenshot();
  assert.equal(await viewer.colour(backward), await viewer.legend("backward"));
  assert.equal(await viewer.colour(await viewer.find(7, /^Bubble of 6 ms before 0B0/)), await viewer.legend("bubble"));
});

test("a click follows the micro-batch and leads back along what each action waited for", async (t) => {
  const viewer = await open(t, "click", PLAIN);
  const [other, same] = [await viewer.find(14, /^0B1/), await viewer.find(0.25, /^0F0/)];
  await viewer.click(await viewer.find(10.5, /^0B0/));
  assert.match(await viewer.text(".details"), /Waited 6 ms for 1B0 on rank 1/);
  assert.equal(await viewer.page.getByLabel("Follow").inputValue(), "0");
  assert.equal(await viewer.colour(same), await viewer.legend("forward"));
  assert.notEqual(await viewer.colour(other), await viewer.legend("backward"));
  await viewer.screenshot();
  for (const cause of ["1B0", "2B0", "3B0", "3F0"]) {
    await viewer.page.getByRole("button", { name: `Go to ${cause}` }).click();
    assert.match(await viewer.text(".details"), new RegExp(`^${cause}`));
  }
  await viewer.page.keyboard.press("Escape");
  assert.equal(await viewer.text(".details"), "");
  assert.equal(await viewer.colour(other), await viewer.legend("backward"));
});

test("the wheel zooms about the pointer, a drag pans, and the whole step comes back", async (t) => {
  const viewer = await open(t, "zoom", PLAIN);
  const { keyboard, mouse } = viewer.page;
  const whole = await viewer.page.locator(".sheet").screenshot();
  const point = await viewer.find(10.5, /^0B0/);
  await keyboard.down("Control");
  await mouse.wheel(0, -600);
  await keyboard.up("Control");
  const [start, end] = await viewer.window();
  assert.ok(end - start < 10, `${start} to ${end}`);
  assert.ok(Math.abs((10.5 - start) / (end - start) - 10.5 / 33) < 0.01, `${start} to ${end}`);

  await mouse.down();
  await mouse.move(point.x - ((await viewer.x(end)) - (await viewer.x(start))) / 4, point.y, { steps: 3 });
  await mouse.up();
  assert.ok(Math.abs((await viewer.window())[0] - start - (end - start) / 4) < 0.1);
  assert.equal(await viewer.text(".details"), "", "a drag is not a click");
  await viewer.screenshot();

  await viewer.page.getByRole("button", { name: "Whole step" }).click();
  assert.deepEqual(await viewer.window(), [0, 33]);
  assert.ok(whole.equals(await viewer.page.locator(".sheet").screenshot()));
  await viewer.page.keyboard.press("+");
  assert.deepEqual(await viewer.window(), [8.25, 24.75]);
});

test("flags set the first view, and the controls change it", async (t) => {
  const flags = ["--window", "2..30", "--ranks", "0,3", "--memory", "--max-activations", "4", "--critical-path"];
  const viewer = await open(t, "flags", [...PLAIN, ...flags]);
  assert.deepEqual(await viewer.window(), [2, 30]);
  await viewer.find(8, /^Rank 0 holds 4 activations of 4\nIts peak is 4$/);
  const [off, on] = [await viewer.find(10.5, /^0B0/), await viewer.find(4.5, /^3B0.*\n.*critical path/)];
  assert.equal(await viewer.colour(on), await viewer.legend("backward"));
  assert.notEqual(await viewer.colour(off), await viewer.legend("backward"));
  await viewer.screenshot();
  await viewer.page.getByLabel("Critical path").uncheck();
  assert.equal(await viewer.colour(off), await viewer.legend("backward"));
});

test("schedules share one axis, and a click follows a micro-batch through all of them", async (t) => {
  const viewer = await open(t, "compare", ["compare", "--schedule", "1f1b,zbv-zero-bubble,dualpipe", ...SIZE]);
  assert.deepEqual(await viewer.window(), [0, 33]);
  const late = await viewer.find(31.5, /^0B7/);
  await viewer.click(await viewer.find(7.5, /^\(0F3;/));
  assert.equal(await viewer.page.getByLabel("Follow").inputValue(), "3");
  assert.notEqual(await viewer.colour(late), await viewer.legend("backward"));
  await viewer.screenshot();
  await viewer.page.getByLabel("Follow").fill("7");
  assert.equal(await viewer.colour(late), await viewer.legend("backward"));
});

test("recomputation inside a backward has its own colour", async (t) => {
  const viewer = await open(t, "recompute", [...PLAIN, "--recompute", "full"]);
  const start = await viewer.find(4.5, /^3B0.*\n.*3 ms, 1 of them recomputing/);
  assert.equal(await viewer.colour(start), await viewer.legend("recompute"));
  assert.equal(await viewer.colour(await viewer.find(5.3, /^3B0/)), await viewer.legend("backward"));
});

test("a schedule that hangs is drawn up to its stall", async (t) => {
  const viewer = await open(t, "stall", ["simulate", "scenarios/deadlock.csv"], { status: 1 });
  await viewer.find((await viewer.window())[1] * 0.9, /^Rank 0 waits in \S+ for \S+ on rank 1$/);
  await viewer.screenshot();
});

test("a title stays text", async (t) => {
  const title = `</title></script><img src=x> {{script}} & "ü" <!--`;
  const viewer = await open(t, "title", [...PLAIN, "--title", title]);
  assert.equal(await viewer.page.title(), title);
  assert.equal(await viewer.page.locator("h1").textContent(), title);
  assert.equal(await viewer.page.locator("img").count(), 0);
});

test("a measured wait is put in the times that were measured", async (t) => {
  const viewer = await open(t, "measured", ["simulate", "scenarios/traces"]);
  assert.match(await viewer.press("ArrowRight", "ArrowRight"), /\nIdle for 0\.538\d* ms after 0F0 with its input ready/);
  assert.match(await viewer.press("ArrowDown"), /\nIdle for 121.9 ms: 121.2 until its input 0F0 on rank 0 ended, and 0\.697\d* after that/);
  await viewer.screenshot();
});

test("a job that does not fit opens on its memory, with the limit", async (t) => {
  const args = ["simulate", "--model", "llama3-70b", "--gpu", "h100", "--seq", "8192", "--gpus", "4", "--micro-batch", "1", ...PLAIN.slice(1)];
  const viewer = await open(t, "memory", args, { status: 1 });
  assert.match((await viewer.entries()).join(), /GiB held,limit of 7\d(\.\d)? GiB,over the limit/);
  await viewer.screenshot();
});
