// Opens a page that pipeplan wrote, and works it as a reader does: with the pointer, and by looking.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { after, before } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

/** Pages and screenshots stay here, to be looked at. */
const FOLDER = fileURLToPath(new URL("../../target/viewer/", import.meta.url));
export const PHONE = { viewport: { width: 390, height: 780 }, hasTouch: true, isMobile: true };

let browser;
before(async () => (browser = await chromium.launch({ executablePath: process.env.CHROMIUM })));
after(() => browser.close());

/** Runs pipeplan and opens its page. The test fails if the page throws, logs an error or loads anything. */
export async function open(test, name, args, { status = 0, ...screen } = {}) {
  mkdirSync(FOLDER, { recursive: true });
  const file = `${FOLDER}${name}.html`;
  try {
    execFileSync(process.env.PIPEPLAN, [...args, "-o", file], { stdio: "pipe" });
  } catch (failure) {
    assert.equal(failure.status, status, String(failure.stderr));
  }
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, offline: true, ...screen });
  const [url, trouble] = [pathToFileURL(file).href, []];
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => message.type() === "error" && trouble.push(message.text()));
  page.on("request", (request) => !request.url().startsWith(url) && trouble.push(`loaded ${request.url()}`));
  test.after(async () => {
    await page.close();
    assert.deepEqual(trouble, []);
  });
  await page.goto(url);
  await page.locator(".viewer output").waitFor();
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
  async text(selector) {
    await this.settle();
    return this.page.locator(selector).evaluate((element) => (element.hidden ? "" : element.textContent));
  }

  /** The times at the two edges, in ms. */
  async window() {
    return (await this.text(".viewer output")).split(" to ").map(parseFloat);
  }

  /** Where `time` lies across the page. */
  async x(time) {
    const [[start, end], box] = [await this.window(), await this.page.locator(".axis").boundingBox()];
    const [left, right] = [56, (await this.page.getByLabel("Memory").isChecked()) ? 40 : 2];
    return box.x + left + ((time - start) / (end - start)) * (box.width - left - right);
  }

  /** Moves the pointer down the column of `time` until the tooltip matches, and returns that point. */
  async find(time, tooltip) {
    const search = (sheet, [clientX, pattern]) => {
      const { top, bottom } = sheet.getBoundingClientRect();
      for (let clientY = Math.max(0, top) + 36; clientY < Math.min(bottom, innerHeight); clientY += 7) {
        document.elementFromPoint(clientX, clientY).dispatchEvent(new PointerEvent("pointermove", { clientX, clientY, bubbles: true }));
        if (pattern.test(document.querySelector(".tooltip").textContent)) return clientY;
      }
    };
    const x = await this.x(time);
    const y = await this.page.locator(".sheet").evaluate(search, [x, tooltip]);
    assert.ok(y, `nothing at ${time} ms matches ${tooltip}`);
    await this.page.mouse.move(x, y);
    return { x, y };
  }

  /** Presses keys, and returns the words on the action that is then chosen. */
  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
    return this.text(".details");
  }

  /** The names in the legend. */
  entries() {
    return this.page.locator(".legend li").allTextContents();
  }

  async click({ x, y }) {
    await this.page.mouse.click(x, y);
  }

  /** The colour at a point of the page. */
  async colour({ x, y }) {
    await this.settle();
    const read = ([x, y]) => {
      const canvas = document.elementFromPoint(x, y);
      const box = canvas.getBoundingClientRect();
      return [...canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1).data.slice(0, 3)];
    };
    return `rgb(${(await this.page.evaluate(read, [x, y])).join(", ")})`;
  }

  /** The colour that the legend gives to `name`. */
  legend(name) {
    const swatch = this.page.locator(".legend li", { hasText: name }).locator("i");
    return swatch.evaluate((element) => getComputedStyle(element).backgroundColor);
  }

  async screenshot(suffix = "") {
    await this.settle();
    return this.page.screenshot({ path: `${FOLDER}${this.name}${suffix}.png` });
  }
}
