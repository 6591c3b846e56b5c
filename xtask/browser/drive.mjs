// Usage: node drive.mjs CHROMIUM FOLDER [SUITE]...
// Each suite loads FOLDER/SUITE.html, checks it, and writes screenshots beside it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { apply } from "./apply.mjs";
import { madeUp } from "./made-up.mjs";
import { count } from "./page.mjs";
import { real } from "./real.mjs";

const [executablePath, folder, ...named] = process.argv.slice(2);
const suites = { ...madeUp, ...real, ...apply };

/**
 * @param {import("playwright-core").Browser} browser
 * @param {string} suite
 */
async function drive(browser, suite) {
  const url = pathToFileURL(join(folder, `${suite}.html`)).href;
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, offline: true });
  page.setDefaultTimeout(120_000);

  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  // A request that the page's own policy blocks shows only here.
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || problems.push(request.url()));

  await page.goto(url);
  await suites[suite](page);

  assert.deepEqual(problems, []);
  assert.equal(await page.evaluate(() => "injected" in window), false);
  assert.equal(await count(page, "script, img"), 1, "the report's own script, and nothing else");
  await page.close();
  console.log(`${suite}: ok`);
}

const browser = await chromium.launch({
  executablePath,
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
});
try {
  for (const suite of named.length > 0 ? named : Object.keys(suites)) await drive(browser, suite);
} finally {
  await browser.close();
}
