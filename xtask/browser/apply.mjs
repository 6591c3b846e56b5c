// The suites for the reports of the real pipelines in `apply.rs`.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { beside, count, fitsAPhone, follow, runInRepository, shoot, text, texts } from "./page.mjs";

/** @typedef {import("./page.mjs").Page} Page */

/**
 * Each task as "NAME: FATE".
 * @type {(page: Page) => Promise<string[]>}
 */
async function tasks(page) {
  const names = await texts(page, ".tasks li > span > code");
  const fates = await texts(page, ".tasks .badge");
  return names.map((name, index) => `${name}: ${fates[index]}`);
}

/** @type {import("./page.mjs").Suites} */
export const apply = {
  async "rolled-back"(page) {
    await shoot(page, "light");
    assert.match(await text(page, "#outcome"), /^Rolled back\..*Cause: /s);
    assert.deepEqual(await texts(page, "#tasks h3"), ["Phase plan", "Phase build", "Phase ship"]);
    assert.deepEqual(await tasks(page), [
      "outline: kept",
      "first: undone",
      "second: failed",
      "third: never run",
      "notes: never run",
    ]);
    assert.equal(await text(page, "[aria-label='Tasks counted'] .never-run dd"), "2");

    assert.match(await text(page, "[aria-label='Commits undone']"), /^[0-9a-f]{7} .*first.*$/);
    const files = await text(page, "[aria-label='Files undone']");
    for (const line of [/removed +half\.txt/, /removed +src\/parser\.py/, /restored outline\.md/]) {
      assert.match(files, line);
    }
    assert.match(await text(page, "#rollback .graph li:has(.changed)"), /first.*undone/s);
    assert.equal(await count(page, ".graphs"), 1);

    assert.ok(!existsSync(beside(page, "/src/parser.py")));
    const restored = runInRepository(page, await text(page, "[aria-label='Restore command']"));
    assert.equal(restored.status, 0, restored.stderr);
    assert.ok(existsSync(beside(page, "/src/parser.py")), "the page's command brings the work back");

    await follow(page, "#outcome a");
    assert.match(await text(page, "#u0 [aria-label=Output]"), /no such table/);
    await fitsAPhone(page);
  },

  async reused(page) {
    await shoot(page, "light");
    assert.equal(await text(page, "h1.passed"), "All passed");
    assert.deepEqual((await tasks(page)).slice(0, 3), ["outline: resumed", "first: reused", "second: kept"]);
    assert.equal(await count(page, "#outcome, #rollback"), 0);
  },

  async interrupted(page) {
    await shoot(page, "light");
    assert.equal(await text(page, "h1.failed"), "The run was interrupted");
    assert.match(await text(page, "[role=alert]"), /samrun apply.* again/);
    assert.deepEqual(await tasks(page), [
      "outline: kept",
      "first: kept",
      "second: unfinished",
      "third: never run",
      "notes: never run",
    ]);
    assert.equal(await count(page, "#rollback"), 0);
    await fitsAPhone(page);
  },
};
