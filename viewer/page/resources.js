// The I/O, memory, GPU and OpenMP figures of regions, as viewer/src/page/resources.rs writes them.

import { element } from "./dom.js";
import { duration, grouped } from "./numbers.js";

/**
 * @template T
 * @typedef {object} Resource
 * @property {string} title
 * @property {string} meaning
 * @property {"bytes" | "count" | "seconds" | "ratio"} scale
 * @property {number[]} nodes The regions that have a figure, and the root.
 * @property {T} figures In the order of the nodes.
 */

/**
 * @param {number} value
 * @param {Resource<unknown>} resource
 */
export function resourceText(value, { scale }) {
  if (scale === "seconds") return duration(value);
  if (scale === "ratio" && value < 1000) return value.toFixed(1);
  if (scale !== "bytes") return grouped(value);
  const power = [999.5, 999.5e3, 999.5e6, 999.5e9].filter((from) => value >= from).length;
  return `${Number((value / 1000 ** power).toPrecision(3))}\u00a0${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/**
 * For each node that has a figure, where that is in the list.
 * @param {Resource<unknown>} resource
 */
export function figureIndices({ nodes }) {
  return new Map(nodes.map((node, index) => [node, index]));
}

/**
 * Stands beneath the table of times.
 * @param {HTMLElement} table
 */
export function resourceSection(table) {
  const scope = element("span.quiet", {}, "with the regions within, over all threads and ranks");
  return element(".resources", { id: "resources" }, element("h3", {}, "Resources", scope), table);
}
