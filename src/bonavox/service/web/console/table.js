// A table that loads page by page, and keeps its place when it is refreshed.

import { arrange, element, fill } from "../shared/dom.js";
import { superseding } from "./api.js";
import { button, notice } from "./widgets.js";

export const PAGE = 50;

// `columns` are objects with a `title`, a function `cell` of an item, and maybe a `className`.
// `key` tells items apart, and `empty` gives the text for a table without any.
export function pagedTable({ columns, key, empty }) {
  const titles = columns.map(({ title, className }) => element("th", { className, scope: "col" }, title));
  const body = element("tbody", {});
  const table = element("table", { hidden: true }, element("thead", {}, element("tr", {}, titles)), body);
  const more = button("Show more", () => load(shown, shown.length + 1));
  const foot = element("div", { className: "foot" });
  const root = element("div", { className: "card table" }, table, foot);
  const nextSignal = superseding();
  let fetchPage, shown = [], rows = new Map();

  function rowOf(item) {
    const content = JSON.stringify(item), known = rows.get(key(item));
    if (known?.content === content) return known;
    const cells = columns.map(({ title, className, cell }) => element("td", { className, "data-title": title }, cell(item)));
    return { content, node: element("tr", { tabIndex: -1 }, cells) };
  }

  function draw(items) {
    rows = new Map(items.map((item) => [key(item), rowOf(item)]));
    shown = items;
    arrange(body, [...rows.values()].map(({ node }) => node));
    table.hidden = rows.size === 0;
  }

  // Fetches the pages after `items`, until there are as many as `wanted` or no more.
  async function load(items, wanted) {
    const signal = nextSignal();
    root.setAttribute("aria-busy", "true");
    try {
      let page;
      do {
        page = await fetchPage(items.at(-1), signal);
        items = [...items, ...page];
      } while (page.length >= PAGE && items.length < wanted);
      draw(items);
      const note = element("p", { className: "hint" }, empty());
      arrange(foot, page.length >= PAGE ? [more] : items.length > 0 ? [] : [note]);
    } catch (error) {
      if (signal.aborted) return;
      // Rows that answer an earlier question must not stand under a new one.
      draw(items);
      fill(foot, notice("error", "The list could not be loaded", error.message, button("Try again", () => load(items, wanted))));
    }
    root.removeAttribute("aria-busy");
  }

  return {
    root,
    // `source(last, signal)` resolves to the PAGE items that follow the item `last`.
    start(source) {
      fetchPage = source;
      return load([], 1);
    },
    refresh: () => load([], shown.length),
    // Shows an item's new state in its old row, which stays even if the filter now excludes it.
    update(item) {
      draw(shown.map((old) => (key(old) === key(item) ? item : old)));
      if (document.activeElement === document.body) rows.get(key(item))?.node.focus({ preventScroll: true });
    },
  };
}
