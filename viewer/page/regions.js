// The tree of regions.

import { fill, missing, panel } from "./dom.js";
import { nameElement } from "./names.js";
import { ABSENT, duration, grouped, noun, share } from "./numbers.js";
import { figureIndices, resourceSection, resourceText } from "./resources.js";
import { Table, gauge, numberColumn } from "./table.js";

/** @import { Selected } from "./selection.js" */

/** Regions start unfolded from this share of the run. */
const OPEN_SHARE = 0.02;

/** @param {Selected} selected */
export function regionsView(selected) {
  const { tree, data, topdown, hasRegions } = selected.run;
  const view = panel("regions", "Regions");
  const resources = data.resources.length > 0 && resourcesTable(selected);
  if (!hasRegions) {
    const hint =
      "No region was open. `CALI_MARK_BEGIN` marks one in the code, and `profile.mpi` makes one of each MPI call.";
    fill(view.body, [missing(hint), resources]);
    return view;
  }
  const { values, waiting, timed } = selected.sums;
  /** @param {number} node */
  const isIdle = (node) =>
    tree.name(tree.labels[node]) === "(no region)" && values[node] + waiting[node] + timed[node] === 0;
  /** @param {number} node */
  const children = (node) => tree.children(node).filter((child) => tree.isRegion(child) && !isIdle(child));
  const hasSlots = Object.keys(data.regionSlots).length > 0;
  const table = new Table({
    id: "region",
    title: "Regions",
    columns: [
      ...regionColumns(selected),
      ...(hasSlots
        ? topdown.columns(
            (node) => data.regionSlots[node],
            "Pipeline slots of the region and those within it, over all cores and ranks.",
          )
        : []),
    ],
    sorted: 1,
    children,
    classes: (node) => (selected.matches?.[tree.labels[node] >> 1] ? "match" : ""),
    select: (node) => selected.focus(node),
  });
  for (let node = 1; node < tree.size; node++) {
    if (tree.isRegion(node) && selected.sums.values[node] >= OPEN_SHARE * selected.whole())
      table.open.add(node);
  }
  const hint = "`topdown-report` records the top-down categories of regions.";
  fill(view.body, [
    table.root,
    hasSlots ? topdown.legendOf(table, data.regionSlots) : missing(hint),
    resources,
  ]);
  table.show(children(0));

  selected.watchers.push((aspect) => {
    const folded = tree
      .path(selected.region())
      .slice(0, -1)
      .filter((node) => !table.open.has(node));
    for (const node of folded) table.open.add(node);
    if (aspect !== "focus" || folded.length > 0) table.show(table.tops);
    table.mark(selected.region() || -1);
    view.scope.textContent = selected.place?.title ?? "";
  });
  return view;
}

/**
 * The whole run and its regions, with a column for each resource.
 * @param {Selected} selected
 */
function resourcesTable(selected) {
  const { tree, data } = selected.run;
  const name = (/** @type {number} */ node) => tree.name(tree.labels[node]) || "Whole run";
  const nodes = new Set(data.resources.flatMap((resource) => resource.nodes));
  const columns = data.resources.map((resource) => {
    const indices = figureIndices(resource);
    return numberColumn(
      resource.title,
      resource.meaning,
      (node) => resource.figures[indices.get(node) ?? -1] ?? -1,
      (value) => (value < 0 ? ABSENT : resourceText(value, resource)),
    );
  });
  const table = new Table({
    id: "resource",
    title: "Resources",
    columns: [
      {
        title: "Region",
        kind: "label",
        meaning: "A region that has any of these figures.",
        cell: (node) => nameElement(name(node), true),
        key: name,
      },
      ...columns,
    ],
    sorted: 1,
    children: (node) => tree.children(node).filter((child) => nodes.has(child)),
    classes: (node) => (selected.matches?.[tree.labels[node] >> 1] ? "match" : ""),
    select: (node) => selected.focus(node),
  });
  table.open = new Set(nodes);
  table.show([0]);
  selected.watchers.push((aspect) => {
    if (aspect === "search") table.show(table.tops);
    table.mark(selected.region() || -1);
  });
  return resourceSection(table.root);
}

/**
 * @param {Selected} selected
 * @returns {import("./table.js").Column[]}
 */
function regionColumns(selected) {
  const { run } = selected;
  const { tree, data } = run;
  const name = (/** @type {number} */ node) => tree.name(tree.labels[node]);
  const percent = (/** @type {number} */ value) =>
    gauge(share(value, selected.whole()), value / selected.whole());
  // Neither is split by core.
  const byRank = (/** @type {number} */ seconds) =>
    selected.place?.column === "cpus" ? ABSENT : duration(seconds);
  const { title } = data.unit;
  const columns = [
    numberColumn(
      "Total %",
      `The share of the ${noun(data.unit)}, with the regions within.`,
      (node) => selected.sums.values[node],
      percent,
    ),
    numberColumn(
      "Self %",
      "The same without the regions within.",
      (node) => selected.sums.regionOwn[node],
      percent,
    ),
    numberColumn(
      title,
      "With the regions within, added up over threads and ranks.",
      (node) => selected.sums.values[node],
      (value) => run.write(value),
    ),
    data.unit.isSampled &&
      title !== "Samples" &&
      numberColumn("Samples", "With the regions within.", (node) => selected.sums.samples[node], grouped),
    data.hasWaiting &&
      numberColumn(
        "Waiting",
        "How long the main thread and threads that annotate were blocked.",
        (node) => selected.sums.waiting[node],
        byRank,
      ),
    data.timed.values.length > 0 &&
      numberColumn(
        "Elapsed",
        "Timed from begin to end, added up over threads and ranks.",
        (node) => selected.sums.timed[node],
        byRank,
      ),
  ];
  return [
    {
      title: "Region",
      kind: "label",
      meaning: "An annotated region.",
      cell: (node) => nameElement(name(node), true),
      key: name,
    },
    ...columns.filter((column) => column !== false),
  ];
}
