// Opens the app from disk, and works it as a user does.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { after, before } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const TARGET = process.env.CARGO_TARGET_DIR ?? "target";
export const PAGE = pathToFileURL(`${TARGET}/web/index.html`).href;
/** Screenshots stay here, to be looked at. */
const FOLDER = `${TARGET}/web-tests`;
export const PHONE = { viewport: { width: 390, height: 780 }, hasTouch: true, isMobile: true };

let browser;
before(async () => (browser = await chromium.launch({ executablePath: process.env.CHROMIUM })));
after(() => browser.close());

/** The test fails if the page throws, logs an error or asks for anything. */
export async function open(test, link = "", screen = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, offline: true, ...screen });
  const [url, trouble] = [link.includes("://") ? link : PAGE + link, []];
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => message.type() === "error" && trouble.push(message.text()));
  page.on("request", (request) => /^(blob|data):/.test(request.url()) || request.isNavigationRequest() || trouble.push(`loaded ${request.url()}`));
  page.setDefaultTimeout(90_000);
  test.after(async () => {
    await page.close();
    assert.deepEqual(trouble, []);
  });
  await page.goto(url);
  const app = new App(page);
  await app.settle();
  return app;
}

/** Runs a command line with the native binary, in `folder`. */
export function command(line, folder = ".") {
  return spawnSync("bash", ["-c", line.replace(/^pipeplan/, '"$PIPEPLAN"')], { cwd: folder, encoding: "utf8", maxBuffer: Infinity });
}

class App {
  constructor(page) {
    this.page = page;
  }

  /** Waits for the result of the job as it now is. */
  async settle() {
    await this.page.locator('main[aria-busy="false"]').waitFor();
  }

  async text(selector) {
    await this.settle();
    return (await this.page.locator(selector).allInnerTexts()).join("\n");
  }

  line() {
    return this.page.getByLabel("Command line", { exact: true }).inputValue();
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: typeof name === "string" }).first();
  }

  /** Does something that changes the command line, and waits for the new result. */
  async changing(act) {
    const before = await this.line();
    await act();
    await this.page.waitForFunction((before) => document.querySelector(".command textarea").value !== before, before);
    await this.settle();
  }

  async enter(line) {
    const bar = this.page.getByLabel("Command line", { exact: true });
    await bar.fill(`${line} `);
    await bar.press("Enter");
    await this.page.locator(".command kbd").waitFor({ state: "detached" });
    await this.settle();
  }

  /** Clicks a fix or a plan, and waits until it is applied. */
  async apply(name) {
    await this.settle();
    await this.button(name).click();
    await this.page.locator(".notice", { hasText: "Applied" }).waitFor();
    await this.settle();
  }

  async example(title) {
    await this.button("Examples").click();
    await this.button(new RegExp(`^${title}`)).click();
    await this.settle();
  }

  /** Drops files, each a path or a name with its bytes. */
  async drop(...files) {
    const named = files.map((file) => (Array.isArray(file) ? file : [basename(file), readFileSync(file)]));
    const drop = (files) => {
      const dataTransfer = new DataTransfer();
      for (const [name, base64] of files) dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    };
    await this.page.evaluate(drop, named.map(([name, bytes]) => [name, Buffer.from(bytes).toString("base64")]));
    await this.page.locator(".names button").getByText(named[0][0], { exact: true }).waitFor();
    await this.settle();
  }

  async paste(text) {
    await this.page.evaluate((text) => {
      const clipboardData = new DataTransfer();
      clipboardData.setData("text/plain", text);
      document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
    }, text);
  }

  /** The bytes that a click on this button saves. */
  async saved(name) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.button(name).click()]);
    return readFileSync(await download.path());
  }

  /** The text that a click on this button copies. */
  async copied(name) {
    await this.page.evaluate(() => addEventListener("copy", (event) => (window.copied = event.clipboardData.getData("text/plain")), { once: true }));
    await this.button(name).click();
    return this.page.evaluate(() => window.copied);
  }

  async screenshot(name) {
    mkdirSync(FOLDER, { recursive: true });
    await this.page.screenshot({ path: `${FOLDER}/${name}.png` });
  }
}
