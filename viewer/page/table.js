// A sortable table, or tree of rows, that is one stop for the Tab key.

import { button, element, fill, itemOf, onKeys } from "./dom.js";
import { grouped } from "./numbers.js";
import { withTip } from "./tooltip.js";

/** @import { Child } from "./dom.js" */

/** Rows are drawn this many at a time. */
const BATCH = 100;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} kind The class of its cells: `label`, `number`, `bar` or `text`.
 * @property {string} meaning
 * @property {(row: number) => Child} cell
 * @property {(row: number) => number | string} key Numbers start at the largest.
 */

/**
 * @typedef {object} TableOwner
 * @property {string} id
 * @property {string} title
 * @property {Column[]} columns
 * @property {number} sorted The index of the column that sorts at first.
 * @property {(row: number) => number[]} [children] Makes it a tree.
 * @property {(row: number) => string} [classes]
 * @property {(row: number) => void} select
 */

export class Table {
  /** @param {TableOwner} owner */
  constructor(owner) {
    this.owner = owner;
    this.key = owner.columns[owner.sorted].key;
    /** @type {Column | undefined} */
    this.sorted = owner.columns[owner.sorted];
    this.isReversed = false;
    this.limit = BATCH;
    this.current = -1;
    /** @type {number[]} */
    this.tops = [];
    /** @type {{row: number, depth: number, parent: number}[]} */
    this.lines = [];
    /** @type {Set<number>} */
    this.open = new Set();
    /** @type {WeakMap<Element, number>} */
    this.rows = new WeakMap();

    this.heads = owner.columns.map((column) => {
      const sorter = button(column.title, () => this.sort(column.key, column));
      withTip(sorter, () => [column.meaning]);
      return element(`th.${column.kind}`, { scope: "col" }, sorter);
    });
    this.body = element("tbody");
    const role = owner.children ? "treegrid" : "grid";
    const head = element("thead", {}, element("tr", {}, ...this.heads));
    this.table = element("table", { role, tabindex: 0, "aria-label": owner.title }, head, this.body);
    this.more = button("", () => this.extend(this.limit + 5 * BATCH), { class: "more" });
    this.root = element(".scroller", {}, this.table, this.more);
    this.listen();
  }

  listen() {
    this.body.addEventListener("click", (event) => {
      const row = itemOf(event, this.rows);
      if (row === undefined) return;
      if (/** @type {Element} */ (event.target).matches(".twisty")) this.fold(row, !this.open.has(row));
      else this.owner.select(row);
    });
    const index = () => this.lines.findIndex(({ row }) => row === this.current);
    /** @param {number} to */
    const move = (to) => {
      const line = this.lines[Math.max(0, Math.min(to, this.lines.length - 1))];
      if (line) this.owner.select(line.row);
    };
    onKeys(this.table, {
      ArrowDown: () => move(index() + 1),
      ArrowUp: () => move(index() - 1),
      PageDown: () => move(index() + 10),
      PageUp: () => move(index() - 10),
      Home: () => move(0),
      End: () => move(Math.min(this.limit, this.lines.length) - 1),
      ArrowRight: () => this.fold(this.current, true),
      ArrowLeft: () => {
        const parent = this.lines[index()]?.parent ?? -1;
        if (this.open.has(this.current) && this.isBranch(this.current)) this.fold(this.current, false);
        else if (parent >= 0) this.owner.select(parent);
      },
    });
  }

  /** @param {number} row */
  isBranch(row) {
    return (this.owner.children?.(row).length ?? 0) > 0;
  }

  /**
   * @param {number} row
   * @param {boolean} isOpen
   */
  fold(row, isOpen) {
    if (isOpen) this.open.add(row);
    else this.open.delete(row);
    this.show(this.tops);
  }

  /**
   * Sorts by `key`, or turns the order round if it does already.
   * @param {Column["key"]} key
   * @param {Column} [column]
   */
  sort(key, column) {
    this.isReversed = key === this.key && !this.isReversed;
    [this.key, this.sorted] = [key, column];
    this.show(this.tops);
    this.root.scrollTop = 0;
  }

  /** @param {number[]} rows */
  ordered(rows) {
    const keyed = rows.map((row) => ({ row, key: this.key(row) }));
    const sign = (this.isReversed ? -1 : 1) * (typeof keyed[0]?.key === "string" ? 1 : -1);
    return keyed.sort((a, b) => sign * (a.key < b.key ? -1 : a.key > b.key ? 1 : 0)).map(({ row }) => row);
  }

  /** @param {number[]} tops The rows, or the roots of a tree. */
  show(tops) {
    this.tops = tops;
    this.lines = [];
    const waiting = this.ordered(tops).map((row) => ({ row, depth: 0, parent: -1 }));
    waiting.reverse();
    for (let line; (line = waiting.pop());) {
      this.lines.push(line);
      const children = (this.open.has(line.row) && this.owner.children?.(line.row)) || [];
      for (const row of this.ordered(children).reverse()) {
        waiting.push({ row, depth: line.depth + 1, parent: line.row });
      }
    }
    this.heads.forEach((head, index) => {
      const column = this.owner.columns[index];
      const isRising = (column.kind === "label" || column.kind === "text") !== this.isReversed;
      head.setAttribute("aria-sort", column !== this.sorted ? "none" : isRising ? "ascending" : "descending");
    });
    this.body.replaceChildren();
    this.extend(this.limit);
  }

  /** @param {number} limit How many rows to draw. */
  extend(limit) {
    this.limit = limit;
    for (const { row, depth } of this.lines.slice(this.body.children.length, limit)) {
      const cells = this.owner.columns.map(({ kind, cell }) => element(`td.${kind}`, {}, cell(row)));
      const attributes = { id: `${this.owner.id}-${row}`, class: this.owner.classes?.(row) };
      const line = element("tr", attributes, ...cells);
      if (this.owner.children) {
        line.setAttribute("aria-level", String(depth + 1));
        if (this.isBranch(row)) line.setAttribute("aria-expanded", String(this.open.has(row)));
        const branch = element(".branch", {}, element("span.twisty"), ...cells[0].childNodes);
        branch.style.setProperty("--depth", String(depth));
        fill(cells[0], [branch]);
      }
      this.rows.set(line, row);
      this.body.append(line);
    }
    const left = this.lines.length - limit;
    this.more.hidden = left <= 0;
    this.more.textContent = `Show more (${grouped(left)} left)`;
    this.highlight();
  }

  /**
   * Marks a row as selected, and scrolls the table, but not the page, to it.
   * @param {number} row -1 for none
   */
  mark(row) {
    const isNew = row !== this.current;
    this.current = row;
    const index = this.lines.findIndex((line) => line.row === row);
    if (index >= this.limit && index < this.limit + 10 * BATCH) this.extend(index + BATCH);
    const line = this.highlight();
    if (!line || !isNew) return;
    const { root } = this;
    const lowest = line.offsetTop + line.offsetHeight - root.clientHeight;
    root.scrollTop = Math.min(Math.max(root.scrollTop, lowest), line.offsetTop - this.heads[0].offsetHeight);
  }

  highlight() {
    this.body.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    const line = document.getElementById(`${this.owner.id}-${this.current}`);
    line?.setAttribute("aria-selected", "true");
    this.table.setAttribute("aria-activedescendant", line?.id ?? "");
    return line;
  }
}

/**
 * A figure with a thin bar of its size beneath it.
 * @param {string} text
 * @param {number} fraction
 */
export function gauge(text, fraction) {
  const made = element("span.gauge", {}, text);
  made.style.setProperty("--size", `${100 * Math.min(fraction || 0, 1)}%`);
  return made;
}

/**
 * @param {string} title
 * @param {string} meaning
 * @param {(row: number) => number} key
 * @param {(value: number, row: number) => Child} write
 * @returns {Column}
 */
export function numberColumn(title, meaning, key, write) {
  return { title, kind: "number", meaning, key, cell: (row) => write(key(row), row) };
}
