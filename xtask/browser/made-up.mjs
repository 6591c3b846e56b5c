// The suites for the made-up events of `samples.rs`: hostile text, several gits, 10,000 units, a check.

import assert from "node:assert/strict";
import { COMMANDS, UNITS, backTo, count, fitsAPhone, focused, follow } from "./page.mjs";
import { press, shoot, text, texts } from "./page.mjs";

/** @typedef {import("./page.mjs").Page} Page */

const HOSTILE = '</script><!--"><img src=x onerror="window.injected=1">';

/** @param {Page} page */
async function filtersByKeyboard(page) {
  await press(page, "/");
  await page.keyboard.type("UNDO:: 2.39");
  assert.equal(await count(page, UNITS), 3);
  await press(page, "Tab", "ArrowRight");
  assert.equal(await count(page, UNITS), 1, "text and status narrow together");
  await press(page, "Escape");
  assert.equal(await count(page, UNITS), 10);

  await press(page, "/");
  await page.keyboard.type("timeout");
  await press(page, "Enter", "j", "k", "Enter");
  assert.match(await focused(page), /pipeline::notes git 2\.39/);
  const timeline = await text(page, ".unit[open]:not([hidden]) .timeline");
  assert.match(timeline, /coding_cli\.timeout 1\.0 s, retried after 300 ms/);
  await press(page, "Escape");
}

/** @param {Page} page */
async function filterFindsEveryWordOfARow(page) {
  for (const [section, row, face] of [
    ["#units", ".unit", "> summary"],
    ["#documents", ".command", ""],
  ]) {
    const search = page.locator(`${section} input[type=search]`);
    for (const [index, shown] of (await texts(page, `${row} ${face}`)).entries()) {
      await search.fill(shown.replace(/\s+/g, " "));
      assert.ok(await page.locator(row).nth(index).isVisible(), `the filter misses ${shown}`);
    }
    await search.fill("");
  }

  await page.fill("#units input[type=search]", "work destroyed");
  assert.equal(await count(page, UNITS), 1);
  await press(page, "Escape");
}

/** @param {Page} page */
async function linksLeadToUnitsAndBack(page) {
  await page.check("#units input[value=refused]");
  assert.equal(await count(page, UNITS), 2);
  await page.check("#documents input[value=survived]");
  assert.equal(await count(page, COMMANDS), 1);

  await press(page, "j", "Enter");
  await follow(page, `${COMMANDS} a`);
  assert.match(await focused(page), /undo::untracked git 2\.39/, "a link beats the filter");
  await backTo(page, COMMANDS);
  assert.match(await focused(page), /git clean -fd/);
  assert.equal(await count(page, UNITS), 2, "the linked unit is filtered out again");

  await press(page, "Escape");
  await page.check("#units input[value='']");
}

/** @param {Page} page */
async function filterMatchesItsControlsAfterBack(page) {
  await page.check("#units input[value=restored]");
  await page.fill("#units input[type=search]", "undo::clean");
  await page.goto("about:blank");
  await page.goBack();

  await page.locator("#units output", { hasText: "2 of 10" }).waitFor({ timeout: 20_000 });
  assert.ok(await page.isChecked("#units input[value=restored]"));
  assert.equal(await page.inputValue("#units input[type=search]"), "undo::clean");
  assert.equal(await count(page, UNITS), 2);

  await page.locator("#units input[type=search]").press("Escape");
}

/** @param {Page} page */
async function manyWarningsAreFolded(page) {
  const top = await page.locator("#broken li").evaluate((row) => row.getBoundingClientRect().top);
  assert.ok(top < 600, `the broken command is ${top} px down`);
  assert.equal(await text(page, "#warnings"), "200 warnings");

  await page.click("#warnings summary");
  assert.equal(await count(page, "#warnings li:visible"), 200);
  await page.click("#warnings summary");
}

/** @param {Page} page */
async function commandsSayHowTheyWereJudged(page) {
  const rows = (await texts(page, COMMANDS)).join("\n");
  assert.match(rows, /ran as git reset --hard 7a107a1/);
  assert.match(rows, /proven\s+expected failure, exit 128/);
  assert.match(await text(page, ".command.checked"), /git log.*it runs/s);
  assert.deepEqual(await texts(page, ".diff :is(del, ins)"), ["- Dropped the stash", "+ No stash entries found."]);
}

/** @param {Page} page */
async function themes(page) {
  const isDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)) < 128);

  assert.equal(await isDark(), false);
  await page.emulateMedia({ colorScheme: "dark" });
  assert.equal(await isDark(), true);
  await shoot(page, "dark");

  await page.locator("#theme").press("Enter");
  assert.equal(await isDark(), false, "the button overrides the system");
}

/** @type {import("./page.mjs").Suites} */
export const madeUp = {
  async small(page) {
    await shoot(page, "light");
    assert.equal(await text(page, "h1"), "1 unit failed, 2 commands not proven, 1 mutant survived");
    assert.match(await text(page, "#excepted"), /submodule.*out of scope/);
    assert.match(await text(page, ".differences tbody tr"), /draft\.md\s+destroyed/);
    assert.equal(await count(page, ".graph circle"), 5);
    assert.equal(await count(page, ".graph circle.changed"), 3);
    assert.match(await text(page, ".document thead"), /git 2\.39\.5\s+git 2\.47\.3/);
    for (const place of [".unit:last-child", "[aria-label=Log]", ".differences", ".prose"]) {
      assert.ok((await text(page, place)).includes(HOSTILE), `${place} shows the text as typed`);
    }

    await page.locator(".copy").press("Enter");
    await page.locator(".copy", { hasText: /Copied|Selected/ }).waitFor();
    await commandsSayHowTheyWereJudged(page);
    await filtersByKeyboard(page);
    await filterFindsEveryWordOfARow(page);
    await linksLeadToUnitsAndBack(page);
    await filterMatchesItsControlsAfterBack(page);
    await themes(page);
    await fitsAPhone(page);
  },

  async check(page) {
    await shoot(page, "light");
    assert.equal(await text(page, "h1.failed"), "1 command broken, 1 command with a denied note");
    assert.deepEqual(await texts(page, "main > section > h2"), ["Broken", "Notes", "Unchecked", "Documents"]);
    assert.match(await text(page, "#broken"), /md:8.*'comit' is not a git command.*This works: git commit/s);
    assert.match(await text(page, "#notes"), /destroys.*denied.*ran as git reset --hard 1a2b3c4/s);
    assert.match(await text(page, "#unchecked"), /send-email.*needs a mail server/s);
    assert.match(await text(page, ".command.runs"), /ran as git switch topic.*since git 2\.39\.5/s);
    assert.ok((await text(page, ".prose")).includes(HOSTILE));
    assert.doesNotMatch(await page.content(), /proven/);

    await manyWarningsAreFolded(page);

    await page.fill("#documents input[type=search]", "is not a git command");
    assert.match((await texts(page, COMMANDS)).join(), /^8\s+git comit/);
    await press(page, "Escape");

    await page.check("#documents input[value=destroys]");
    assert.equal(await count(page, COMMANDS), 1);
    await follow(page, "#broken a");
    assert.match(await focused(page), /git comit/, "a link beats the filter");
    await backTo(page, "#broken li");

    await press(page, "Escape", "j", "j");
    assert.match(await focused(page), /git reset/);
    await fitsAPhone(page);
  },

  async large(page) {
    await shoot(page, "light", false);
    assert.equal(await text(page, "h1"), "The run did not finish");
    assert.match(await text(page, "[role=alert]"), /incomplete.*10000 of 12000/s);

    assert.equal(await count(page, UNITS), 200);
    await page.locator(".more").press("Enter");
    assert.equal(await count(page, UNITS), 400);
    await page.focus("#u399 > summary");
    await press(page, "j");
    assert.equal(await count(page, "#u400:focus-within"), 1, "j goes on behind Show more");
    assert.equal(await count(page, UNITS), 600);

    await page.fill("#units input[type=search]", "::0999");
    assert.equal(await count(page, UNITS), 10);
    await press(page, "Escape");

    await page.locator(".command summary").first().click();
    await follow(page, ".command a");
    assert.match(await focused(page), /many::09999/, "a link reaches past the page's end");
    await page.reload();
    assert.equal(await count(page, "#u9999[open]:not([hidden])"), 1, "and its address is stable");
  },
};
