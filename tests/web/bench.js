// How long a change of a control takes to reach the screen, for pp 16 x 256 micro-batches. Run by `tests/web/run --bench`.
import { test } from "node:test";

import { open } from "./app.js";

const ROUNDS = 31;
const JOBS = {
  "1f1b, stage times": "schedule=1f1b",
  "1f1b, Llama 3 70B on H100": "schedule=1f1b&model=llama3-70b&gpu=h100&seq=4096&tp=8&dp=2&micro-batch=1&memory",
  "interleaved, 2 chunks": "schedule=interleaved",
  "zbv-zero-bubble": "schedule=zbv-zero-bubble",
};

/** Runs in the page: from the input event until the frame that shows the new timeline is done. */
function change(microbatches) {
  const [field, start] = [document.getElementById("flag-microbatches"), performance.now()];
  return new Promise((done) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(".sheet h2")?.textContent.includes(` ${microbatches} micro`)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
    });
    observer.observe(document.querySelector("main"), { subtree: true, childList: true });
    field.value = microbatches;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  });
}

test("a change of a control is redrawn", async (t) => {
  for (const [name, flags] of Object.entries(JOBS)) {
    const app = await open(t, `#simulate?pp=16&microbatches=256&${flags}`);
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      await app.page.waitForTimeout(100);
      times.push(await app.page.evaluate(change, round % 2 ? 256 : 272));
    }
    times.sort((one, other) => one - other);
    const at = (share) => times[Math.floor(share * (ROUNDS - 1))].toFixed(0);
    t.diagnostic(`${name}: median ${at(0.5)} ms, 90th percentile ${at(0.9)} ms, fastest ${at(0)} ms`);
    await app.page.close();
  }
});
