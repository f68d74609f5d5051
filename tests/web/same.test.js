// The page's results are the command's, byte for byte.
import assert from "node:assert/strict";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { command, open } from "./app.js";

/** A folder with a copy of the manual's examples, which the page has too. */
async function withScenarios(t) {
  const folder = mkdtempSync(join(tmpdir(), "pipeplan-"));
  t.after(() => rmSync(folder, { recursive: true }));
  cpSync("scenarios", join(folder, "scenarios"), { recursive: true });
  const app = await open(t);
  await app.button(/^Files/).click();
  await app.changing(() => app.page.getByLabel("Choose a folder").setInputFiles("scenarios"));
  return [app, folder];
}

const DOWNLOADED = [
  "simulate --schedule dualpipev --pp 4 --microbatches 8 --memory --follow 2 --window 3..20 --title 'A & B'",
  "simulate scenarios/traces",
  "compare --pp 4 --microbatches 8,16 --schedule 1f1b,zb-h1",
  "optimize --pp 4 --microbatches 8 --forward 10,10,10,15 --max-activations 3,4 --effort 0.05",
  "plan scenarios/plan/train.sh --gpu h100 --tp 2",
];

test("each download has the bytes that its copied command writes", async (t) => {
  const [app, folder] = await withScenarios(t);
  const endings = new Set();
  for (const line of DOWNLOADED) {
    await app.enter(`pipeplan ${line}`);
    await app.button("Download").click();
    for (const name of await app.page.locator(".menu b").allTextContents()) {
      const ending = name.slice(name.indexOf("."));
      // A debug build takes seconds over a PNG, which is the SVG drawn.
      if (ending === ".png" && endings.has(ending)) continue;
      endings.add(ending);
      const copied = await app.copied(`Copy the command that writes ${name}`);
      assert.equal(command(copied, folder).stderr, `wrote ${name}\n`, copied);
      assert.ok((await app.saved(new RegExp(`^${name}`))).equals(readFileSync(join(folder, name))), copied);
    }
    await app.page.keyboard.press("Escape");
  }
  const offered = /end it with (.*)/.exec(command("pipeplan simulate -o x").stderr)[1].split(/, | or /);
  assert.deepEqual([...endings].sort(), offered.sort());
});

const PRINTED = [
  "check scenarios/megatron/llama3-70b.slurm --gpu h100",
  "check scenarios/megatron/uneven-layers.sh --env BATCH=96",
  "check scenarios/accelerate/trainer/train.sh",
  "check scenarios/deepspeed/moq/train.sh",
  "check scenarios/merak/launch.sh",
  "check scenarios/torchtitan/stages.toml",
  "check scenarios/launchers/eight-torchruns.slurm",
  "simulate scenarios/predict/llama3-70b.toml --gpu a100-40gb",
  "simulate scenarios/spans.csv",
  "optimize scenarios/optimize.toml --effort 0.1",
  "simulate --pp 64 --microbatches 100000 --schedule 1f1b",
];

test("what the command prints is what the page has", async (t) => {
  const [app, folder] = await withScenarios(t);
  for (const line of PRINTED) {
    await app.enter(`pipeplan ${line}`);
    await app.page.locator(".printed").evaluate((details) => (details.open = true));
    const printed = await app.page.locator('.printed pre[aria-busy="false"]').textContent();
    assert.equal(printed, command(await app.line(), folder).stdout, line);
  }
});

test("bad input gets the command's message, and the page goes on", async (t) => {
  const [app, folder] = await withScenarios(t);
  const files = {
    "cut.json": '{"train_batch_size": ',
    "deep.json": "[".repeat(100_000),
    "deep.sh": `${"( ".repeat(20_000)}true${" )".repeat(20_000)}`,
    "deep.py": `x = ${"(".repeat(20_000)}1${")".repeat(20_000)}`,
    "calls.sh": "f() { if true; then for a in 1; do x=$(f); done; fi; }; f",
    "noise.gz": Buffer.from([0x1f, 0x8b, 8, 0, 255, 0, 7]),
  };
  for (const [name, bytes] of Object.entries(files)) writeFileSync(join(folder, name), bytes);
  await app.drop(...Object.entries(files));
  for (const words of [...Object.keys(files), "absent.sh", "--pp four", "--pp 4294967296", "--pp 4000000000 --microbatches 4000000000", "--model lama"]) {
    await app.enter(`pipeplan simulate ${words}`);
    const { refusal, findings } = JSON.parse(command(`${await app.line()} --format json`, folder).stdout);
    const [shown, { message }] = [await app.page.locator("main").textContent(), refusal ?? findings[0]];
    assert.ok(shown.includes(message), `${words}: ${message} is not in ${shown}`);
  }
});
