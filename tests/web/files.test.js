import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { open } from "./app.js";

const SCRIPT = readFileSync("scenarios/megatron/uneven-layers.sh", "utf8");
const SECRET = "hf_abcdefghijklmnopqrstuvwxyz0123456789";

test("a pasted script has its findings marked, and an edit is checked as it is typed", async (t) => {
  const app = await open(t);
  await app.changing(() => app.paste(SCRIPT));
  assert.equal(await app.line(), "pipeplan check train.sh");
  assert.match(await app.text(".cm-lintRange-error"), /--num-layers/);
  await app.page.locator(".place", { hasText: "comes from here" }).filter({ hasText: "30" }).click();
  await app.page.keyboard.type("32");
  await app.page.locator(".finding", { hasText: "layers-pp" }).waitFor({ state: "detached" });
  assert.equal(String(await app.saved("Save")), SCRIPT.replace("LAYERS=30", "LAYERS=32"));
});

test("fixes edit the text until the job runs, and keep its line ends and byte order mark", async (t) => {
  const app = await open(t);
  const windows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
  const config = '{\n  "train_batch_size": 30,\n  "train_micro_batch_size_per_gpu": 2,\n  "gradient_accumulation_steps": 2\n}\n';
  await app.drop(["ds.json", windows(config)]);
  await app.changing(() => app.paste("pipeplan check ds.json --gpus 8"));
  await app.apply(/^Fix "train_batch_size": 32/);
  assert.equal(await app.text(".finding.error"), "");
  await app.page.locator(".cm-content").press("Control+End");
  await app.page.keyboard.press("Enter");
  assert.equal(String(await app.saved("Save")), windows(`${config.replace("30", "32")}\n`));
});

test("a plan edits the script", async (t) => {
  const app = await open(t);
  await app.example("A better layout");
  const before = await app.text(".cm-content");
  await app.apply("Apply");
  assert.notEqual(await app.text(".cm-content"), before);
  assert.equal(await app.line(), "pipeplan simulate train.sh --gpu h100");
  assert.equal(await app.text(".finding.error"), "");
});

test("a config.json becomes the model, a schedule is drawn, and traces show where the time goes", async (t) => {
  const app = await open(t);
  await app.drop("scenarios/predict/config.json");
  assert.match(await app.line(), /--pp 4 .*--model config.json/);
  assert.match(await app.text(".figures"), /GiB/);
  await app.drop("scenarios/deadlock.csv");
  assert.match(await app.text(".verdict.bad"), /^Hangs/);
  await app.example("Nothing");
  await app.button(/^Files/).click();
  await app.changing(() => app.page.getByLabel("Choose a folder").setInputFiles("scenarios/traces"));
  assert.equal(await app.line(), "pipeplan simulate traces");
  assert.match(await app.text(".table"), /where the time goes[^]*stage 3 on rank 0/);
});

test("a reload loses nothing, however large the files", async (t) => {
  const app = await open(t);
  await app.page.getByLabel("Critical path").check();
  await app.changing(() => app.page.getByLabel("pp", { exact: true }).fill("2"));
  const line = await app.line();
  await app.page.reload();
  await app.settle();
  assert.equal(await app.line(), line);
  assert.ok(await app.page.getByLabel("Critical path").isChecked());

  for (const text of [SCRIPT, SCRIPT + `# ${"x".repeat(80)}\n`.repeat(20_000)]) {
    await app.drop([`${text.length}.sh`, text]);
    await app.page.waitForFunction((large) => sessionStorage["pipeplan files"].startsWith(large ? '"' : "[["), text !== SCRIPT);
    await app.page.reload();
    await app.button(`${text.length}.sh`).click();
    assert.equal(String(await app.saved("Save")), text);
  }
});

test("a link holds the settings, and files and variables only when asked to", async (t) => {
  const app = await open(t);
  await app.drop(["train.sh", `export HF_TOKEN=${SECRET}\n${SCRIPT}`]);
  await app.enter(`pipeplan check train.sh --gpus 16 --env KEY=${SECRET} -- --token ${SECRET}`);
  await app.page.waitForURL(/gpus=16/);
  await app.button("Share").click();
  assert.equal(new URL(await app.copied("Copy the link")).hash, "#check?gpus=16");
  assert.equal(new URL(app.page.url()).hash, "#check?gpus=16");

  await app.page.getByLabel("Include the files").check();
  const link = await app.copied("Copy the link");
  const other = await open(t, link);
  assert.deepEqual((await other.line()).split(" ").sort(), (await app.line()).split(" ").sort());
  assert.equal(await other.text(".finding"), await app.text(".finding"));
  await other.page.waitForURL((url) => url.hash === "#check?gpus=16");

  await other.page.goto(link.slice(0, -40));
  assert.match(await other.page.locator(".notice span").textContent(), /cannot be read/);
});

test("users' text stays text", async (t) => {
  const markup = `<img src=x onerror=alert(1)>'"$(x)`;
  const app = await open(t, `#simulate?pp=4&microbatches=8&schedule=${encodeURIComponent(markup)}`);
  assert.ok((await app.text(".finding")).includes("<img src=x"));
  await app.drop([`${markup}.csv`, "0F0,0B0\n1F0,1B0\n"]);
  assert.ok((await app.text(".sheet h2")).includes("<img src=x"));
  assert.equal(await app.page.locator("img").count(), 0);
  assert.equal(await app.line(), `pipeplan simulate '<img src=x onerror=alert(1)>'\\''"$(x).csv'`);
});
