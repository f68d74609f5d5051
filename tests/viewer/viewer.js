// Opens a page that pipeplan wrote, and works it as a reader does: with the pointer, and by looking.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { after, before } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

/** Pages and screenshots stay here, to be looked at. */
const FOLDER = fileURLToPath(new URL("../../target/viewer/", import.meta.url));
/** The canvas's margins beside the lanes. */
const [LEFT, RIGHT] = [72, 20];

let browser;
before(async () => (browser = await chromium.launch({ executablePath: process.env.CHROMIUM })));
after(() => browser.close());

/** Runs pipeplan and opens its page. The test fails if the page throws, logs an error or loads anything. */
export async function open(test, name, args, status = 0) {
  mkdirSync(FOLDER, { recursive: true });
  const file = `${FOLDER}${name}.html`;
  try {
    execFileSync(process.env.PIPEPLAN, [...args, "-o", file], { stdio: "pipe" });
  } catch (failure) {
    assert.equal(failure.status, status, String(failure.stderr));
  }
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, offline: true });
  const [url, trouble] = [pathToFileURL(file).href, []];
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => message.type() === "error" && trouble.push(message.text()));
  page.on("request", (request) => request.url() !== url && trouble.push(`loaded ${request.url()}`));
  test.after(async () => {
    await page.close();
    assert.deepEqual(trouble, []);
  });
  await page.goto(url);
  await page.locator("#window:not(:empty)").waitFor();
  return new Viewer(page, name);
}

class Viewer {
  constructor(page, name) {
    Object.assign(this, { page, name });
  }

  settle() {
    return this.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  }

  /** The element's text, or nothing if it is hidden. */
  async text(id) {
    await this.settle();
    return this.page.locator(`#${id}`).evaluate((element) => (element.hidden ? "" : element.textContent));
  }

  /** The times at the two edges, in ms. */
  async window() {
    return (await this.text("window")).split(" to ").map(parseFloat);
  }

  /** Moves the pointer down the column of `time` until the tooltip matches, and returns that point. */
  async find(time, tooltip) {
    const [[start, end], box] = [await this.window(), await this.page.locator("#canvas").boundingBox()];
    const x = box.x + LEFT + ((time - start) / (end - start)) * (box.width - LEFT - RIGHT);
    for (let y = box.y + 60; y < box.y + box.height; y += 7) {
      await this.page.mouse.move(x, y);
      if (tooltip.test(await this.page.locator("#tooltip").textContent())) return { x, y };
    }
    assert.fail(`nothing at ${time} ms matches ${tooltip}`);
  }

  async click({ x, y }) {
    await this.page.mouse.click(x, y);
  }

  /** The colour at a point of the page. */
  async colour({ x, y }) {
    await this.settle();
    const read = (canvas, [x, y]) => {
      const box = canvas.getBoundingClientRect();
      return [...canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1).data.slice(0, 3)];
    };
    return `rgb(${(await this.page.locator("#canvas").evaluate(read, [x, y])).join(", ")})`;
  }

  /** The colour that the legend gives to `name`. */
  legend(name) {
    const swatch = this.page.locator("#legend li", { hasText: name }).locator("i");
    return swatch.evaluate((element) => getComputedStyle(element).backgroundColor);
  }

  async screenshot(suffix = "") {
    await this.settle();
    return this.page.screenshot({ path: `${FOLDER}${this.name}${suffix}.png` });
  }
}
