// Ways to read and to use a report, which all suites share.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {Record<string, (page: Page) => Promise<void>>} Suites */

export const UNITS = ".unit:not([hidden])";
export const COMMANDS = ".command:not([hidden])";

/** @type {(page: Page, selector: string) => Promise<number>} */
export const count = (page, selector) => page.locator(selector).count();

/** @type {(page: Page, selector: string) => Promise<string>} */
export const text = (page, selector) => page.locator(selector).first().innerText();

/** @type {(page: Page, selector: string) => Promise<string[]>} */
export const texts = (page, selector) => page.locator(selector).allInnerTexts();

/** @type {(page: Page) => Promise<string>} */
export const focused = (page) => text(page, ":focus");

/**
 * The file beside the page's own whose name ends so.
 * @type {(page: Page, ending: string) => string}
 */
export const beside = (page, ending) => fileURLToPath(page.url()).replace(/\.html$/, ending);

/**
 * Runs a command at the top of the repository that the page is about.
 * @type {(page: Page, command: string) => import("node:child_process").SpawnSyncReturns<string>}
 */
export const runInRepository = (page, command) =>
  spawnSync("bash", ["-c", command], { cwd: beside(page, ""), encoding: "utf8" });

/** @type {(page: Page, ...keys: string[]) => Promise<void>} */
export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** @type {(page: Page, name: string, fullPage?: boolean) => Promise<void>} */
export async function shoot(page, name, fullPage = true) {
  await page.evaluate(() => scrollTo(0, 0));
  await page.screenshot({ path: beside(page, `-${name}.png`), fullPage });
}

/**
 * Follows a link, and waits until the page has moved the focus to what it names.
 * @type {(page: Page, link: string) => Promise<void>}
 */
export async function follow(page, link) {
  const address = await page.locator(link).first().getAttribute("href");
  await page.locator(link).first().click();
  await page.locator(`${address}:focus-within`).waitFor();
}

/**
 * Goes back, and checks that the row has the focus and is in the window.
 * @type {(page: Page, row: string) => Promise<void>}
 */
export async function backTo(page, row) {
  await page.goBack();
  await page.locator(`${row}:focus-within`).waitFor();

  const top = await page.locator(":focus").evaluate((element) => element.getBoundingClientRect().top);
  assert.ok(top >= 0 && top < 900, `Back leaves ${row} at ${top}`);
}

/** Runs in the page: the paths and names whose line ends between two letters. */
function brokenWords() {
  const broken = [];
  for (const code of document.querySelectorAll("code:not(.source *, .text)")) {
    for (const node of code.childNodes) {
      if (!(node instanceof Text) || !code.checkVisibility()) continue;

      for (const word of node.data.matchAll(/\w{2,30}/g)) {
        const range = new Range();
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map((line) => line.top)).size > 1) broken.push(word[0]);
      }
    }
  }
  return broken;
}

/** Runs in the page: the statuses that reach past the window's edge. */
function cutStatuses() {
  const statuses = [...document.querySelectorAll(".badge, .alarm, small.changed, .status .tag")];
  const isCut = (/** @type {Element} */ status) => status.getBoundingClientRect().right > innerWidth;
  return statuses.filter(isCut).map((status) => status.textContent);
}

/** @type {(page: Page) => Promise<void>} */
export async function fitsAPhone(page) {
  await page.setViewportSize({ width: 375, height: 800 });
  await shoot(page, "narrow");

  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  assert.deepEqual(await page.evaluate(cutStatuses), []);
  assert.deepEqual(await page.evaluate(brokenWords), []);
}
