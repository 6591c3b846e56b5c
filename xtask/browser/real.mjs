// The suites for the reports that the real binary makes of the runs in `runs.rs`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { UNITS, backTo, beside, count, fitsAPhone, focused, follow } from "./page.mjs";
import { runInRepository, shoot, text, texts } from "./page.mjs";

/** @typedef {import("./page.mjs").Page} Page */

/**
 * Opens a unit, and returns its selector.
 * @type {(page: Page, name: string) => Promise<string>}
 */
async function open(page, name) {
  const unit = `.unit[data-find^="${name} "]`;
  if ((await count(page, `${unit}[open]`)) === 0) await page.click(`${unit} > summary`);
  return unit;
}

/**
 * The hazards that the terminal listed after this label.
 * @type {(page: Page, label: string) => string[]}
 */
function listedInTerminal(page, label) {
  const lines = readFileSync(beside(page, ".txt"), "utf8").split("\n");
  const line = lines.find((each) => each.startsWith(label));
  assert.ok(line, `the terminal has no line for ${label}`);
  return line.slice(label.length).split(", ");
}

/** @param {Page} page */
async function graphsFollowTheRefs(page) {
  const reset = await open(page, "reset");
  const undone = await texts(page, `${reset} figure:first-child li:has(small.changed)`);
  assert.equal(undone.length, 1, "a reset of one commit undoes one, whatever other branches hold");
  assert.match(undone[0], /HEAD\s+main\s+the mistake\s+undone/);
  assert.match(await text(page, `${reset} figure:last-child li`), /HEAD\s+main\s+the work/);
  assert.equal(await count(page, `${reset} figure:last-child .changed`), 0);

  assert.equal(await count(page, `${await open(page, "no-rollback")} .graph`), 0);
  assert.ok((await count(page, `${await open(page, "pipeline")} circle.changed`)) > 0);
}

/** @param {Page} page */
async function logsOpenAtTheirEnd(page) {
  const log = `${await open(page, "long-log")} [aria-label=Log]`;
  await page.waitForFunction((selector) => {
    const pre = document.querySelector(selector);
    return pre && pre.scrollTop > 0 && pre.scrollTop + pre.clientHeight >= pre.scrollHeight - 1;
  }, log);

  assert.match(await text(page, log), /^<b>the cause<\/b>$/m, "with no colour code around it");
}

/** @param {Page} page */
async function filterSearchesOutput(page) {
  await page.fill("#units input[type=search]", "298 299 300 cause");
  assert.deepEqual(await texts(page, `${UNITS} .name > code`), ["long-log"]);
  await page.fill("#units input[type=search]", "");
}

/** @param {Page} page */
async function subjectsStayReadable(page) {
  const subjects = page.locator(`${await open(page, "long-branch")} .graph li:has(.refs) .subject`);
  const widths = await subjects.evaluateAll((all) => all.map((subject) => subject.clientWidth));
  assert.ok(widths.length > 0 && Math.min(...widths) >= 150, `subjects are ${widths} px wide`);
}

/** @type {import("./page.mjs").Suites} */
export const real = {
  async hazards(page) {
    await shoot(page, "light", false);
    const lost = listedInTerminal(page, "work is lost under: ");
    assert.match(await text(page, "header"), new RegExp(`Work is lost under ${lost.length} hazards`));
    assert.equal(await text(page, "[aria-label='Hazards counted'] .lost-work dd"), `${lost.length}`);
    assert.equal(await page.locator("main > section").first().getAttribute("id"), "lost-work");

    for (const [title, label] of [
      ["Destroyed by the procedure", "  destroyed: "],
      ["Not brought back", "  not brought back: "],
    ]) {
      const names = await texts(page, `[aria-label="${title}"] a`);
      const hazards = names.map((name) => name.replace("undo::", ""));
      assert.deepEqual(hazards.sort(), listedInTerminal(page, label));
    }
    const destroyed = await text(page, "[aria-label='Destroyed by the procedure']");
    assert.match(destroyed, /undo::untracked\s+The user has untracked files/);

    await page.check("#units input[value=lost-work]");
    assert.equal(await count(page, UNITS), lost.length);
    await follow(page, "#lost-work a:has(:text-is('undo::untracked'))");
    assert.match(await focused(page), /work destroyed/);
    await backTo(page, "#lost-work tr");
    await fitsAPhone(page);
  },

  async failures(page) {
    assert.equal(await text(page, "h1"), "5 units failed");
    await filterSearchesOutput(page);
    await subjectsStayReadable(page);
    await graphsFollowTheRefs(page);
    await logsOpenAtTheirEnd(page);

    const timeline = `${await open(page, "reset")} .timeline`;
    assert.equal(await count(page, `${timeline} .passed`), 0, "an unmet expectation is not green");
    assert.equal(await text(page, `${timeline} li:last-child .badge.failed`), "expect.failed");
    assert.match(await text(page, ".unit[open] .copyable"), /samrun replay \S+\.tar\.gz$/m);

    await shoot(page, "light");
    await fitsAPhone(page);
    await subjectsStayReadable(page);
  },

  async proof(page) {
    assert.equal(await text(page, "h1"), "1 command not proven");
    assert.match(await text(page, ".command.unproven"), /--hrad.*ran as git reset --hard HEAD/s);
    assert.match(await text(page, ".command.proven"), /git rm.*expected failure, exit 128/s);
    await shoot(page, "light");
    await fitsAPhone(page);
  },

  async "real-check"(page) {
    await shoot(page, "light");
    assert.equal(await text(page, "h1.failed"), "1 command broken");
    assert.match(await text(page, "#broken"), /MISLEADING\.md:4.*unknown option.*This works: git reset --hard/s);
    assert.match(await text(page, "#notes"), /git reset --hard <base>.*destroys.*ran as git reset --hard \S/s);
    await fitsAPhone(page);
  },

  async "fail-flaky"(page) {
    assert.equal(await text(page, "h1.failed"), "1 unit flaky under --fail-flaky");

    const unit = await open(page, "flaky");
    assert.match(await text(page, `${unit} .timeline`), /step\.failed.*\bok\b/s);
    assert.match(await text(page, `${unit} .copyable pre`), /^samrun replay \S+ --recorded$/);
    await shoot(page, "light");
  },

  async "resumed-flaky"(page) {
    await shoot(page, "light");
    assert.equal(await text(page, "h1.failed"), "1 unit flaky under --fail-flaky");
    assert.equal(await text(page, "[aria-label='Units counted'] .flaky dd"), "1");

    await page.check("#units input[value=flaky]");
    assert.deepEqual(await texts(page, `${UNITS} .name`), ["flaky resumed"]);
    assert.match(await text(page, `${await open(page, "flaky")} .notice`), /needed a retry/);
    await page.check("#units input[value=resumed]");
    assert.equal(await count(page, UNITS), 2);
  },

  async "nothing-checked"(page) {
    await shoot(page, "light");
    assert.equal(await text(page, "h1.not-run"), "Nothing was checked: 0 of 1 command ran");
  },

  async nested(page) {
    const replayed = runInRepository(page, await text(page, "[aria-label='Replay command']"));
    assert.equal(replayed.status, 1, replayed.stderr);
    assert.match(replayed.stdout, /step\.failed/);
  },

  async outdated(page) {
    await shoot(page, "light");
    assert.match(await text(page, "h1.failed"), /^1 unit failed/);
    assert.match(await text(page, `${UNITS} > summary`), /failed.*outdated/s);
    assert.match(await text(page, ".unit[open] .notice"), /Files have changed since/);
  },

  async filtered(page) {
    assert.equal(await text(page, "h1"), "The selected units passed");
    assert.match(await text(page, "#selection"), /Not a full run.*`steady`/);
    await shoot(page, "light");
  },

  async unfinished(page) {
    assert.equal(await text(page, "h1.failed"), "samrun could not finish the run");
    assert.match(await text(page, "header"), /exit status 4.*cannot write .*junit\.xml/s);
    assert.doesNotMatch(await text(page, "main"), /interrupted/);
    await shoot(page, "light");
  },

  async "bad-input"(page) {
    assert.equal(await text(page, "h1.failed"), "The run stopped on bad input");
    assert.match(await text(page, "[role=alert]"), /scenarios\/steady\.toml:3: .*runn/);
    assert.equal(await count(page, ".unit"), 0, "nothing of the run before it");
    await shoot(page, "light");
    await fitsAPhone(page);
  },
};
