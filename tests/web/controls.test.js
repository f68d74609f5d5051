import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";

import { command, open, PAGE, PHONE } from "./app.js";

const PLAIN = "#simulate?schedule=1f1b&pp=4&microbatches=8";

test("the page opens on a working example, and its controls redraw it", async (t) => {
  const app = await open(t);
  assert.match(await app.text(".verdict.good"), /16 GPUs/);
  assert.match(await app.text(".sheet h2"), /^1f1b pp 4, 8 micro-batches/);
  await app.screenshot("opening");
  await app.changing(() => app.page.getByLabel("Micro-batches slider").press("ArrowRight"));
  await app.changing(() => app.page.getByLabel("Schedule", { exact: true }).selectOption("zb-h1"));
  assert.match(await app.text(".sheet h2"), /^zb-h1 pp 4, 9 micro-batches/);
  await app.changing(() => app.page.getByLabel("Model", { exact: true }).selectOption("llama3-70b"));
  assert.match(await app.text(".verdict.bad"), /^Does not fit/);
});

test("an invalid combination shows its finding, a click applies a fix, and Undo takes it back", async (t) => {
  const app = await open(t, "#simulate?gpus=8&dp=4&tp=1&pp=4&microbatches=8");
  assert.match(await app.text(".finding.error"), /= 16, but the job has 8 GPUs/);
  await app.button("[world-product]").click();
  assert.equal(await app.page.locator("dialog pre").textContent(), command("pipeplan explain world-product").stdout);
  await app.page.keyboard.press("Escape");
  await app.apply(/^Fix --pp 2/);
  assert.equal(await app.page.getByLabel("pp", { exact: true }).inputValue(), "2");
  assert.equal(await app.text(".finding.error"), "");
  await app.changing(() => app.button("Undo").click());
  assert.match(await app.line(), /--pp 4/);
});

test("any flag can be set, under More settings or on the command line", async (t) => {
  const app = await open(t, PLAIN);
  await app.button("More settings").click();
  await app.page.getByLabel("Find a setting").fill("blocking");
  await app.changing(() => app.page.getByLabel("blocking-sends", { exact: true }).selectOption("true"));
  assert.match(await app.line(), / --blocking-sends=true$/);
  await app.enter("$ pipeplan compare --pp=2 \\\n --microbatches '4' --memory -o x.svg");
  assert.equal(await app.line(), "pipeplan compare --pp 2 --microbatches 4");
  assert.ok(await app.page.getByLabel("Memory", { exact: true }).isChecked());

  const bar = app.page.getByLabel("Command line", { exact: true });
  await bar.fill("pipeplan simulate --microbatch 4");
  await bar.press("Enter");
  const message = await app.page.locator(".command [role=alert]").textContent();
  assert.ok(command("pipeplan simulate --microbatch 4").stderr.replace(/\s+/g, " ").includes(message), message);
});

test("a verb frees what it searches over, and gives it back", async (t) => {
  const app = await open(t);
  const simulation = await app.line();
  await app.changing(() => app.button("Compare").click());
  assert.ok((await app.page.locator(".sheet h2").count()) > 10);
  await app.changing(() => app.button("Plan").click());
  assert.equal(await app.line(), "pipeplan plan --model llama3-8b --gpu h100 --seq 8192 --gpus 16 --global-batch 16");
  assert.ok(await app.page.locator("img.chart").evaluate((chart) => chart.decode().then(() => chart.naturalWidth > 0)));
  await app.changing(() => app.button("Simulate").click());
  assert.deepEqual((await app.line()).split(" --").sort(), simulation.split(" --").sort());
});

test("a plan becomes the settings, and takes the time that it promised", async (t) => {
  const app = await open(t, "#plan?model=llama3-8b&gpu=h100&seq=8192&gpus=16&global-batch=64&pp=2");
  const { candidates } = JSON.parse(command(`${await app.line()} --format json`).stdout);
  await app.apply("Apply");
  assert.match(await app.line(), /^pipeplan simulate/);
  assert.equal(JSON.parse(command(`${await app.line()} --format json`).stdout).step_time_ms, candidates[0].step_time_ms);
});

test("a long search shows its progress, leaves the page alive, and can be cancelled", async (t) => {
  const app = await open(t, PLAIN);
  await app.paste("pipeplan optimize --pp 8 --microbatches 48 --forward 3,5,4,7,3,6,4,9 --placement v --max-activations 4.5 --comm 0.7 --time-limit 300");
  await app.page.waitForFunction(() => document.querySelector("progress")?.value > 0);
  await app.screenshot("progress");
  await app.button("Cancel").click();
  await app.button("Run again").click();
  await app.page.locator("progress").waitFor();
  await app.enter("pipeplan simulate --pp 3 --microbatches 5");
  assert.match(await app.text(".sheet h2"), /pp 3, 5 micro-batches/);
});

test("a phone has every control, and nothing runs off the side", async (t) => {
  const app = await open(t, "", PHONE);
  await app.button(/^Settings/).tap();
  await app.changing(() => app.page.getByLabel("pp", { exact: true }).fill("2"));
  assert.match(await app.text(".sheet h2"), /pp 2/);
  const overflow = () => [document.documentElement, ...document.querySelectorAll("main, .settings, header")].map((part) => part.scrollWidth - part.clientWidth);
  assert.deepEqual(await app.page.evaluate(overflow), [0, 0, 0, 0]);
});

test("the keyboard reaches the timeline", async (t) => {
  const app = await open(t, PLAIN);
  await app.page.keyboard.press("Tab");
  await app.page.keyboard.press("Enter");
  for (const key of ["Tab", "ArrowRight", "ArrowDown"]) await app.page.keyboard.press(key);
  assert.match(await app.text(".details"), /^1F0/);
});

test("the page works from a static host, which is asked for nothing else", async (t) => {
  const asked = [];
  const server = createServer((request, response) => {
    asked.push(request.url);
    response.setHeader("Content-Type", "text/html").end(readFileSync(new URL(PAGE)));
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  t.after(() => server.close().closeAllConnections());
  const app = await open(t, `http://127.0.0.1:${server.address().port}/any/folder/${PLAIN}`, { offline: false });
  assert.match(await app.text(".sheet h2"), /step 33 ms/);
  assert.deepEqual(asked, ["/any/folder/"]);
});
