// The page that compares two versions: a differential flame graph, and tables of the changes.

import { changeAt, changeBadge, changeClass, changeColumns, changeFacts } from "./changes.js";
import { movedText, relative, shiftDetails } from "./changes.js";
import { button, choice, element, fill, missing, panel } from "./dom.js";
import { Flame, legendEntry } from "./flame.js";
import { nameElement } from "./names.js";
import { counted, noun, quantity, signed } from "./numbers.js";
import { figureIndices, resourceSection, resourceText } from "./resources.js";
import { mount, start, tiles, trail, warnings } from "./shell.js";
import { Table } from "./table.js";
import { Topdown } from "./topdown.js";
import { Tree, callersFirst } from "./tree.js";

/** @import { Change, ComparisonData, Shift } from "./changes.js" */
/** @import { Column } from "./table.js" */

const CHANGES_SHOWN = 5;

class Comparison {
  /** @param {ComparisonData} data */
  constructor(data) {
    this.data = data;
    this.tree = new Tree(data.tree);
    this.topdown = new Topdown(data.categories);
    /** Otherwise only resources are compared. */
    this.hasTimes = data.nodeTotal.before[0] > 0;
    this.rowOfName = new Map(data.functions.map((name, row) => [name, row]));
    /** What is selected: a node, or else a row of the functions. */
    this.node = 0;
    this.row = -1;
    /** @type {boolean[] | undefined} By name, during a search. */
    this.matches = undefined;
    /** @type {((isSearch: boolean) => void)[]} */
    this.watchers = [];
  }

  /**
   * @param {number} node
   * @param {number} [row]
   */
  focus(node, row = -1) {
    [this.node, this.row] = [node, row];
    for (const watcher of this.watchers) watcher(false);
  }

  /** @param {string} text */
  search(text) {
    const matches = (this.matches = text ? this.tree.search(text) : undefined);
    for (const watcher of this.watchers) watcher(true);
    const count = new Set(this.tree.labels.filter((label) => matches?.[label >> 1])).size;
    return !matches ? "" : count > 0 ? counted(count, "name") : "No match";
  }

  /** Selects the match that changed most. */
  pick() {
    const size = (/** @type {number} */ node) => Math.abs(changeAt(this.data.nodeTotal, node).difference);
    const nodes = this.tree.outermost(0, (label) => this.matches?.[label >> 1] ?? false);
    if (nodes.length > 0) this.focus(nodes.sort((a, b) => size(b) - size(a))[0]);
  }

  /** @param {number} node */
  nameOf(node) {
    return this.tree.name(this.tree.labels[node]);
  }

  /** The row of the selected function, or -1. */
  functionRow() {
    if (this.row >= 0 || this.tree.isRegion(this.node)) return this.row;
    return this.rowOfName.get(this.tree.labels[this.node] >> 1) ?? -1;
  }
}

/** @param {Comparison} comparison */
function comparisonOverview(comparison) {
  const { data, tree, topdown } = comparison;
  const whole = changeAt(data.nodeTotal, 0);
  const write = (/** @type {number} */ value) => quantity(value, data.unit);
  const about = data.sides.map(([, , description], side) =>
    element("li", {}, `${"AB"[side]}: `, element("bdi", {}, description)),
  );
  const [a, b] = data.sides.map(([label]) => element("bdi", {}, label));
  const runs = data.sides.map(([, count]) => (count > 1 ? `mean of ${count} runs` : "one run"));
  const totals = tiles([
    [`${data.unit.title} of A`, write(whole.before), runs[0]],
    [`${data.unit.title} of B`, write(whole.after), runs[1]],
    [
      "Change",
      relative(whole),
      `${signed(whole.difference, write)}, noise ${whole.margin === null ? "unknown" : `±${write(whole.margin)}`}`,
    ],
  ]);
  const size = relative(whole).replace(/^[+−]/, "");
  const isSame = whole.isNoise || whole.difference === 0;
  const lead = isSame
    ? [
        `The ${noun(data.unit)} of B is `,
        element("strong", {}, whole.isNoise ? "within the noise" : "the same as that"),
        " of A.",
      ]
    : [
        "B has ",
        element(
          "strong",
          {},
          `${whole.before > 0 && whole.after > 0 ? size : write(Math.abs(whole.difference))} ${whole.difference > 0 ? "more" : "less"}`,
        ),
        ` ${noun(data.unit)} than A.`,
      ];
  const moved = data.regionShifts[0]?.moved ?? null;

  /** @type {(title: string, all: {change: Change, name: HTMLElement, act: () => void}[]) => HTMLElement | false} */
  const ranking = (title, all) => {
    const items = all.map(({ change, name, act }) => {
      const made = button(name, act, { title: name.textContent ?? "" });
      made.append(element("span.figure", {}, signed(change.difference, write)), changeBadge(change));
      return element("li", {}, made);
    });
    const heading = element("h2", {}, title, element("span.quiet", {}, `self ${noun(data.unit)}`));
    return items.length > 0 && element(".answer", {}, heading, element("ol.ranking.changes", {}, ...items));
  };
  /** @type {(changes: import("./changes.js").Changes, passes: (index: number) => boolean) => number[]} */
  const largest = (changes, passes) => {
    const size = (/** @type {number} */ at) => Math.abs(changes.after[at] - changes.before[at]);
    const real = changes.noisy.flatMap((isNoise, at) => (!isNoise && size(at) > 0 && passes(at) ? [at] : []));
    return real.sort((x, y) => size(y) - size(x)).slice(0, CHANGES_SHOWN);
  };
  const functions = largest(data.functionOwn, () => true).map((row) => ({
    change: changeAt(data.functionOwn, row),
    name: nameElement(tree.names[data.functions[row]]),
    act: () => comparison.focus(0, row),
  }));
  const regions = largest(data.nodeOwn, (node) => node > 0 && tree.isRegion(node)).map((node) => ({
    change: changeAt(data.nodeOwn, node),
    name: nameElement(comparison.nameOf(node), true),
    act: () => comparison.focus(node),
  }));
  const verdict = element(
    ".answer",
    { id: "verdict" },
    element("h2", {}, "Verdict"),
    element("p.lead", {}, ...(comparison.hasTimes ? lead : ["No time was recorded."])),
    moved !== null &&
      element("p", {}, `The top-down category that moved: ${movedText(topdown, data.regionShifts[0])}.`),
    element("p.quiet", {}, data.noise),
  );
  return element(
    "section.overview",
    { "aria-label": "Overview" },
    element(
      "header",
      {},
      element("div", {}, element("h1", {}, a, " → ", b), element("ul.about.sides", {}, ...about)),
      comparison.hasTimes && totals,
    ),
    warnings(data.warnings),
    element(
      ".answers",
      {},
      verdict,
      ranking("Functions that changed", functions),
      ranking("Regions that changed", regions),
    ),
  );
}

/** @param {Comparison} comparison */
function differentialView(comparison) {
  const { data, tree } = comparison;
  const view = panel("stacks", "Flame graph");
  const tops = [data.nodeTotal.after, data.nodeTotal.before].map((totals) =>
    callersFirst(tree, Float64Array.from(totals)),
  );
  const flame = new Flame(tree, tops[0], {
    classes: ({ node, label }) => {
      const isSelected =
        comparison.row < 0
          ? node === comparison.node && node > 0
          : label === 2 * data.functions[comparison.row];
      const colour = `${changeClass(changeAt(data.nodeTotal, node))}${tree.isRegion(node) ? " bold" : ""}`;
      if (comparison.matches) return comparison.matches[label >> 1] ? "match" : `${colour} faded`;
      return isSelected ? `${colour} selected` : colour;
    },
    figure: ({ node }) =>
      `${data.nodeTotal.noisy[node] ? "≈ " : ""}${relative(changeAt(data.nodeTotal, node))}`,
    describe: ({ node }) => [
      element("strong", {}, element("bdi", {}, comparison.nameOf(node) || "Whole run")),
      changeFacts(changeAt(data.nodeTotal, node), data.unit),
    ],
    select: ({ node }) => comparison.focus(node),
  });
  comparison.watchers.push((isSearch) => {
    const frame = flame.top.follow(tree.path(comparison.node).map((node) => tree.labels[node]));
    if (frame && !isSearch && frame !== flame.current && comparison.row < 0) flame.reveal(frame);
    else flame.paint();
  });
  const widths = choice("Widths", ["Widths of B", "Widths of A"], (index) => flame.show(tops[index]));
  const legend = [
    legendEntry("less3", "Less in B"),
    legendEntry("same", "≈ Within the noise"),
    legendEntry("more3", "More in B"),
  ];
  fill(view.tools, [flame.zoomIn, flame.zoomOut, widths]);
  fill(view.body, [
    flame.graph,
    flame.footer(...legend, element("span", {}, "What is gone has a width only in A")),
  ]);
  return { view, flame };
}

/**
 * @param {Comparison} comparison
 * @param {Record<number, Shift>} shifts
 * @param {(row: number) => number} keyOf
 * @returns {Column[]}
 */
function movedColumns({ topdown }, shifts, keyOf) {
  const text = (/** @type {number} */ row) => movedText(topdown, shifts[keyOf(row)]);
  const meaning = "The top-down category that explains the change best, in percent of the slots.";
  return Object.keys(shifts).length > 0
    ? [{ title: "Top-down", kind: "text", meaning, cell: text, key: text }]
    : [];
}

/** @param {Comparison} comparison */
function changedRegionsView(comparison) {
  const { data, tree } = comparison;
  const view = panel("regions", "Regions");
  const children = (/** @type {number} */ node) =>
    tree.children(node).filter((child) => tree.isRegion(child));
  const name = (/** @type {number} */ node) => comparison.nameOf(node);
  const table = new Table({
    id: "region",
    title: "Regions",
    columns: [
      {
        title: "Region",
        kind: "label",
        meaning: "An annotated region.",
        cell: (node) => nameElement(name(node), true),
        key: name,
      },
      ...changeColumns(
        (node) => changeAt(data.nodeTotal, node),
        (value) => quantity(value, data.unit),
        "With the regions within.",
      ),
      ...movedColumns(comparison, data.regionShifts, (node) => node),
    ],
    sorted: 3,
    children,
    classes: (node) => (comparison.matches?.[tree.labels[node] >> 1] ? "match" : ""),
    select: (node) => comparison.focus(node),
  });
  for (let node = 1; node < tree.size; node++) if (tree.isRegion(node)) table.open.add(node);
  fill(view.body, [
    comparison.hasTimes && table.root,
    data.resources.length > 0 && changedResources(comparison),
  ]);
  table.show(children(0));
  comparison.watchers.push((isSearch) =>
    isSearch ? table.show(table.tops) : table.mark(tree.regionOf(comparison.node) || -1),
  );
  return view;
}

/**
 * Each resource of the whole run, and beneath it its regions. A row's number stands for a resource and a node.
 * @param {Comparison} comparison
 */
function changedResources(comparison) {
  const { data, tree } = comparison;
  const indices = data.resources.map(figureIndices);
  const kindOf = (/** @type {number} */ row) => Math.floor(row / tree.size);
  const nodeOf = (/** @type {number} */ row) => row % tree.size;
  const resourceOf = (/** @type {number} */ row) => data.resources[kindOf(row)];
  const changeOf = (/** @type {number} */ row) =>
    changeAt(resourceOf(row).figures, indices[kindOf(row)].get(nodeOf(row)) ?? 0);
  /** @param {number} row */
  const label = (row) =>
    nodeOf(row) > 0
      ? nameElement(comparison.nameOf(nodeOf(row)), true)
      : element("strong", { title: resourceOf(row).meaning }, resourceOf(row).title);
  const table = new Table({
    id: "resource",
    title: "Resources",
    columns: [
      {
        title: "Resource",
        kind: "label",
        meaning: "A figure of the whole run, and beneath it of its regions.",
        cell: label,
        key: (row) => -row,
      },
      ...changeColumns(
        changeOf,
        (value, row) => resourceText(value, resourceOf(row)),
        "With the regions within.",
      ),
    ],
    sorted: 0,
    children: (row) =>
      tree
        .children(nodeOf(row))
        .filter((child) => indices[kindOf(row)].has(child))
        .map((child) => row - nodeOf(row) + child),
    select: (row) => {
      comparison.focus(nodeOf(row));
      table.mark(row);
    },
  });
  data.resources.forEach(({ nodes }, kind) => {
    for (const node of nodes) if (node > 0) table.open.add(kind * tree.size + node);
  });
  table.show(data.resources.map((_, kind) => kind * tree.size));
  comparison.watchers.push(() => nodeOf(table.current) !== comparison.node && table.mark(-1));
  return resourceSection(table.root);
}

/** @param {Comparison} comparison */
function changedFunctionsView(comparison) {
  const { data, tree } = comparison;
  const view = panel("functions", "Functions");
  const name = (/** @type {number} */ row) => tree.names[data.functions[row]];
  const table = new Table({
    id: "function",
    title: "Functions",
    columns: [
      {
        title: "Function",
        kind: "label",
        meaning: "A sampled function.",
        cell: (row) => nameElement(name(row)),
        key: name,
      },
      ...changeColumns(
        (row) => changeAt(data.functionOwn, row),
        (value) => quantity(value, data.unit),
        "Of the function itself.",
      ),
      ...movedColumns(comparison, data.functionShifts, (row) => data.functions[row]),
    ],
    sorted: 3,
    select: (row) => comparison.focus(0, row),
  });
  const show = () =>
    table.show(data.functions.flatMap((name, row) => ((comparison.matches?.[name] ?? true) ? [row] : [])));
  fill(view.body, [
    data.functions.length > 0
      ? table.root
      : missing("No function was sampled. `sample-profile(callpath)` records them."),
  ]);
  show();
  comparison.watchers.push((isSearch) => (isSearch ? show() : table.mark(comparison.functionRow())));
  return view;
}

/**
 * @param {Comparison} comparison
 * @param {() => void} reset
 */
function changeInspector(comparison, reset) {
  const { data, tree, topdown } = comparison;
  const body = element(".details");
  const show = () => {
    const { node, row } = comparison;
    const [total, own] = row < 0 ? [data.nodeTotal, data.nodeOwn] : [data.functionTotal, data.functionOwn];
    const name = row < 0 ? comparison.nameOf(node) || "Whole run" : tree.names[data.functions[row]];
    const isRegion = row < 0 && tree.isRegion(node);
    const shift = isRegion
      ? data.regionShifts[node]
      : data.functionShifts[data.functions[comparison.functionRow()]];
    const index = row < 0 ? node : row;
    fill(body, [
      element("p.subject", { "aria-live": "polite" }, element("bdi", {}, name)),
      trail(tree, tree.path(tree.parents[node]), (step) => comparison.focus(step)),
      comparison.hasTimes && changeFacts(changeAt(total, index), data.unit),
      ...(comparison.hasTimes && (node > 0 || row >= 0)
        ? [element("h3", {}, "Self"), changeFacts(changeAt(own, index), data.unit)]
        : []),
      ...(shift ? shiftDetails(topdown, shift) : []),
    ]);
  };
  comparison.watchers.push(show);
  show();
  const head = element(
    "header",
    {},
    element("h2", {}, "Selection"),
    element(".tools", {}, button("Clear", reset)),
  );
  return element("aside.panel.inspector", { id: "selection" }, head, body);
}

/** @param {ComparisonData} data */
function buildComparison(data) {
  const comparison = new Comparison(data);
  const { view, flame } = differentialView(comparison);
  const others = [changedRegionsView(comparison), changedFunctionsView(comparison)];
  const reset = () => {
    flame.zoom(flame.top);
    comparison.focus(0);
  };
  const rest = element(".rest", {}, ...others.map(({ root }) => root));
  mount(
    {
      panels: [view, ...others],
      search: (text) => comparison.search(text),
      pick: () => comparison.pick(),
      reset,
    },
    [
      comparisonOverview(comparison),
      element(".views", {}, view.root, changeInspector(comparison, reset), rest),
    ],
  );
  flame.draw();
}

start(buildComparison);
