// Filtering, paging and keys for a page that is complete without them.

/**
 * Finds an element that must exist.
 * @template {Element} T
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
function one(parent, selector, type) {
  const element = parent.querySelector(selector);
  if (element instanceof type) return element;
  throw new Error(`the page has no ${selector}`);
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function all(parent, selector) {
  return [...parent.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
}

/**
 * The words that a row shows while it is closed.
 * @param {Node} node
 * @returns {string}
 */
function shownText(node) {
  if (!(node instanceof Element)) return node.textContent ?? "";
  if (node.matches(".body, .links, wbr")) return "";

  const text = [...node.childNodes].map(shownText).join("");
  return node.matches("mark, code") ? text : ` ${text} `;
}

/**
 * All that the filter finds a row by, in lower case.
 * @param {HTMLElement} row
 * @returns {string}
 */
function searchText(row) {
  const output = all(row, ".body :is(pre, .timeline .message)").map((element) => element.textContent);
  return [shownText(row), row.dataset.find, ...output].join(" ").toLowerCase();
}

/**
 * The element of a row that takes the focus.
 * @param {HTMLElement} row
 * @returns {HTMLElement}
 */
function focusTarget(row) {
  const first = row.querySelector("summary, a");
  return first instanceof HTMLElement ? first : row;
}

/** A section whose rows are filtered by text and status, and shown a page at a time. */
class List {
  /** @param {HTMLElement} section */
  constructor(section) {
    this.section = section;
    this.search = one(section, "input[type=search]", HTMLInputElement);
    this.more = all(section, ".more").at(0);
    this.page = Number(all(section, "[data-page]").at(0)?.dataset.page ?? Infinity);
    this.limit = this.page;
    this.rows = all(section, "[data-find]").map((element) => ({
      element,
      text: searchText(element),
      statuses: (element.dataset.status ?? "").split(" "),
    }));
    /** Rows that a link led to, which show whatever the filter and the limit. @type {Set<HTMLElement>} */
    this.pinned = new Set();

    section.addEventListener("input", () => this.restart());
    this.more?.addEventListener("click", () => {
      const next = this.matches()[this.limit];
      this.show(next);
      focusTarget(next).focus();
    });
    this.draw();
  }

  /** @returns {HTMLElement[]} */
  matches() {
    const words = this.search.value.toLowerCase().split(/\s+/);
    const status = one(this.section, "input:checked", HTMLInputElement).value;
    return this.rows
      .filter((row) => status === "" || row.statuses.includes(status))
      .filter((row) => words.every((word) => row.text.includes(word)))
      .map((row) => row.element);
  }

  /**
   * The rows that `j` and `k` stop at, those behind "Show more" too.
   * @returns {HTMLElement[]}
   */
  stops() {
    const matches = new Set(this.matches());
    const rows = this.rows.map((row) => row.element);
    return rows.filter((row) => matches.has(row) || this.pinned.has(row));
  }

  /**
   * Brings a row onto the page: with the next page if it starts that, or else by itself.
   * @param {HTMLElement} row
   */
  show(row) {
    if (row === this.matches()[this.limit]) this.limit += this.page;
    else if (row.hidden) this.pinned.add(row);
    else return;
    this.draw();
  }

  draw() {
    const matches = this.matches();
    const shown = new Set(matches.slice(0, this.limit));
    for (const { element } of this.rows) {
      const hidden = !shown.has(element) && !this.pinned.has(element);
      if (element.hidden !== hidden) element.hidden = hidden;
    }

    this.section.classList.toggle("filtered", matches.length < this.rows.length);
    if (this.more) this.more.hidden = shown.size === matches.length;
    const paged = shown.size < matches.length ? `, first ${shown.size} shown` : "";
    const linked = [...this.pinned].some((row) => !shown.has(row)) ? ", and the linked row" : "";
    const output = one(this.section, "output", HTMLOutputElement);
    output.value = `${matches.length} of ${this.rows.length}${paged}${linked}`;
  }

  unpin() {
    this.pinned.clear();
    this.draw();
  }

  restart() {
    this.limit = this.page;
    this.unpin();
  }

  clear() {
    this.search.value = "";
    one(this.section, "input[type=radio]", HTMLInputElement).checked = true;
    this.restart();
  }
}

document.documentElement.classList.add("live");
const lists = all(document, "main > section:has(> .filters)").map((section) => new List(section));

/**
 * @param {Node | null} node
 * @returns {List | undefined}
 */
function listOf(node) {
  return lists.find((list) => list.section.contains(node));
}

/** Goes to the row that the address names, whatever the filter, and opens it if it is a unit. */
function reveal() {
  const row = document.getElementById(location.hash.slice(1));
  if (!row?.matches("details, tr, li")) return;

  listOf(row)?.show(row);
  if (row instanceof HTMLDetailsElement) row.open = true;
  row.scrollIntoView();
  focusTarget(row).focus();
}

/**
 * Moves focus to the nearest row after or before it.
 * @param {boolean} forward
 */
function step(forward) {
  const rows = lists.flatMap((list) => list.stops());
  if (!forward) rows.reverse();
  const side = forward ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const here = document.activeElement ?? document.body;

  const next = rows.find((row) => here.compareDocumentPosition(focusTarget(row)) & side);
  if (!next) return;
  listOf(next)?.show(next);
  focusTarget(next).focus();
}

/**
 * The cause of a failure is at the end of its output.
 * @param {HTMLElement} unit
 */
function scrollOutputToEnd(unit) {
  for (const output of all(unit, ".output")) output.scrollTop = output.scrollHeight;
}

/** @param {HTMLElement} button */
async function copy(button) {
  const source = one(button.parentElement ?? button, "pre", HTMLElement);
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    getSelection()?.selectAllChildren(source);
    button.textContent = "Selected";
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
}

document.addEventListener("keydown", (event) => {
  const list = listOf(document.activeElement) ?? lists.at(0);
  if (!list || event.ctrlKey || event.metaKey || event.altKey) return;

  const typing = event.target === list.search;
  if (event.key === "Escape") list.clear();
  else if (typing && ["Enter", "ArrowDown"].includes(event.key)) step(true);
  else if (!typing && event.key === "/") list.search.focus();
  else if (!typing && ["j", "k"].includes(event.key)) step(event.key === "j");
  else return;
  event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.id === "theme") switchTheme();
  if (target.matches(".copy")) void copy(target);

  // Opening a unit moves all that is below it, so Back needs the address of the row that was left.
  const origin = target.closest("a")?.closest("tr[id], li[id]");
  if (origin) history.replaceState(null, "", `#${origin.id}`);
});

// The event does not bubble, so it is caught on its way down.
document.addEventListener(
  "toggle",
  ({ target }) => target instanceof HTMLDetailsElement && target.open && scrollOutputToEnd(target),
  { capture: true },
);
all(document, ".unit[open]").forEach(scrollOutputToEnd);

// Back and Forward restore the filter's controls without an input event.
addEventListener("pageshow", () => lists.forEach((list) => list.draw()));
addEventListener("hashchange", () => {
  for (const list of lists) list.unpin();
  reveal();
});
reveal();
