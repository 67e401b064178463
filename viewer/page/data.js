// The data of a run, as viewer/src/page/report.rs writes it.

import { quantity } from "./numbers.js";
import { Topdown } from "./topdown.js";
import { Tree } from "./tree.js";

/**
 * @typedef {object} Head
 * @property {string} title
 * @property {string[]} facts
 * @property {string[][]} totals
 * @property {string[]} warnings
 * @property {[string, string][]} metadata
 */

/**
 * Rows in the order of their nodes. A list that would say nothing is empty, and -1 is unknown.
 * @typedef {object} Rows
 * @property {number[]} steps A row's node less that of the row before.
 * @property {number[]} values
 * @property {number[]} samples
 * @property {number[]} waiting
 * @property {number[]} functions The name that gets the self time.
 * @property {number[]} lines Indices into the report's lines.
 * @property {number[]} ranks
 * @property {number[]} cpus
 */

/** @typedef {{problem: string | null, isNewer: boolean, text: Record<number, string>}} Listing */

/**
 * @typedef {object} ReportData
 * @property {Head} head
 * @property {import("./numbers.js").Unit} unit
 * @property {boolean} hasCallpaths
 * @property {boolean} hasWaiting
 * @property {import("./tree.js").TreeData} tree
 * @property {Rows} rows
 * @property {Rows} timed The seconds in regions of a run that was both sampled and timed.
 * @property {[number, number][]} lines Each the name of a file, and a number.
 * @property {Record<number, Listing> | null} listings By the file's name; `null` if source was left out.
 * @property {Record<number, number>} modules By the function's name.
 * @property {number[][]} cpus Each a number, socket, NUMA node, L3 cache and core.
 * @property {number} hosts
 * @property {number} ranks
 * @property {import("./topdown.js").Category[]} categories
 * @property {Record<number, import("./topdown.js").Slots>} regionSlots By node.
 * @property {Record<number, import("./topdown.js").Slots>} functionSlots By name.
 * @property {Record<number, number>} estimates By name, the CPU time of functions that only top-down sampled.
 * @property {import("./resources.js").Resource<number[]>[]} resources
 */

/** What stays the same while the page is open. */
export class Run {
  /** @param {ReportData} data */
  constructor(data) {
    this.data = data;
    this.rows = data.rows;
    this.tree = new Tree(data.tree);
    this.topdown = new Topdown(data.categories);
    this.nodes = nodesOf(data.rows);
    this.timedNodes = nodesOf(data.timed);
    this.total = data.rows.values.reduce((sum, value) => sum + value, 0);
    /** What the estimates are shares of. It is not part of the total, which is then elapsed time. */
    this.estimatedTotal = Object.values(data.estimates).reduce((sum, value) => sum + value, 0);
    this.hasFrames = data.tree.labels.some((label) => label % 2 === 0);
    const tops = this.tree.children(0).map((node) => this.tree.name(this.tree.labels[node]));
    this.hasRegions = tops.some((name) => name !== "(no region)");
  }

  /** @param {number} value */
  write(value) {
    return quantity(value, this.data.unit);
  }

  /**
   * The last part of the path of a line's file, and its number.
   * @param {number} line
   */
  location(line) {
    const [file, number] = this.data.lines[line];
    return `${this.tree.names[file].split("/").at(-1)}:${number}`;
  }
}

/** @param {Rows} rows */
function nodesOf(rows) {
  const nodes = new Int32Array(rows.steps);
  for (let row = 1; row < nodes.length; row++) nodes[row] += nodes[row - 1];
  return nodes;
}
