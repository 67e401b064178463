// The data of a comparison, as viewer/src/page/comparison.rs writes it, and how a change is shown.

import { element } from "./dom.js";
import { ABSENT, quantity, signed } from "./numbers.js";
import { facts } from "./shell.js";
import { numberColumn } from "./table.js";
import { points } from "./topdown.js";

/** @import { Unit } from "./numbers.js" */
/** @import { Column } from "./table.js" */
/** @import { Topdown } from "./topdown.js" */

/** @typedef {{before: number[], after: number[], margins: (number | null)[], noisy: number[]}} Changes */
/** @typedef {{before: number, after: number, difference: number, margin: number | null, isNoise: boolean}} Change */
/** @typedef {{categories: number[], changes: Changes, moved: number | null}} Shift */

/**
 * @typedef {object} ComparisonData
 * @property {[string, number, string][]} sides Of A and B: the label, the number of runs, and what ran.
 * @property {string} noise What the margins mean.
 * @property {string[]} warnings
 * @property {Unit} unit
 * @property {import("./tree.js").TreeData} tree
 * @property {Changes} nodeOwn
 * @property {Changes} nodeTotal
 * @property {number[]} functions Their names, in the order of the next two.
 * @property {Changes} functionOwn
 * @property {Changes} functionTotal
 * @property {import("./topdown.js").Category[]} categories
 * @property {Record<number, Shift>} regionShifts By node.
 * @property {Record<number, Shift>} functionShifts By name.
 * @property {import("./resources.js").Resource<Changes>[]} resources
 */

/** Relative changes from which a colour gets stronger. */
const STRENGTHS = [0, 0.1, 0.3];

/**
 * @param {Changes} changes
 * @param {number} index
 * @returns {Change}
 */
export function changeAt({ before, after, margins, noisy }, index) {
  const difference = after[index] - before[index];
  return {
    before: before[index],
    after: after[index],
    difference,
    margin: margins[index],
    isNoise: noisy[index] === 1,
  };
}

/** @param {Change} change */
export function changeClass({ before, difference, isNoise }) {
  if (isNoise || difference === 0) return "same";
  return `${difference > 0 ? "more" : "less"}${STRENGTHS.filter((from) => Math.abs(difference) / before >= from).length}`;
}

/** @param {Change} change */
export function relative({ before, after, difference }) {
  if (before === 0) return after > 0 ? "new" : ABSENT;
  return after === 0 ? "gone" : signed((100 * difference) / before, (size) => `${size.toFixed(1)}\u00a0%`);
}

/**
 * A change in percent, marked if it lies within the noise.
 * @param {Change} change
 */
export function changeBadge(change) {
  return element(
    `span.badge.${changeClass(change)}`,
    {},
    change.isNoise && change.before > 0 && "≈\u00a0",
    relative(change),
  );
}

/**
 * @param {Change} change
 * @param {Unit} unit
 */
export function changeFacts(change, unit) {
  const write = (/** @type {number} */ value) => quantity(value, unit);
  const verdict = change.isNoise ? "within it" : "beyond it";
  return facts([
    ["A", write(change.before)],
    ["B", write(change.after)],
    ["Change", `${signed(change.difference, write)} · ${relative(change)}`],
    ["Noise", change.margin === null ? "unknown" : `±${write(change.margin)} · ${verdict}`],
  ]);
}

/**
 * The columns of a table of changes. The third is the difference.
 * @param {(row: number) => Change} changeOf
 * @param {(value: number, row: number) => string} write
 * @param {string} meaning
 * @returns {Column[]}
 */
export function changeColumns(changeOf, write, meaning) {
  return [
    numberColumn("A", meaning, (row) => changeOf(row).before, write),
    numberColumn("B", meaning, (row) => changeOf(row).after, write),
    {
      title: "Change",
      kind: "number",
      meaning: "B less A. Sorts by size.",
      cell: (row) => signed(changeOf(row).difference, (size) => write(size, row)),
      key: (row) => Math.abs(changeOf(row).difference),
    },
    {
      title: "Change %",
      kind: "number",
      meaning: "In percent of A. ≈ marks what lies within the noise.",
      cell: (row) => changeBadge(changeOf(row)),
      key: (row) => changeOf(row).difference / changeOf(row).before || 0,
    },
    numberColumn(
      "Noise",
      "How large a change chance explains.",
      (row) => changeOf(row).margin ?? -1,
      (margin, row) => element("span.quiet", {}, margin < 0 ? ABSENT : `±${write(margin, row)}`),
    ),
  ];
}

/**
 * The category that moved, with its shares before and after.
 * @param {Topdown} topdown
 * @param {Shift | undefined} shift
 */
export function movedText(topdown, shift) {
  if (!shift || shift.moved === null) return ABSENT;
  const { before, after } = changeAt(shift.changes, shift.categories.indexOf(shift.moved));
  return `${topdown.categories[shift.moved].title} ${before.toFixed(1)} → ${points(after)}`;
}

/**
 * Both sides' bars, and each category's change.
 * @param {Topdown} topdown
 * @param {Shift} shift
 */
export function shiftDetails(topdown, { categories, changes }) {
  const bars = [changes.before, changes.after].map((values, side) => {
    const percent = topdown.categories.map((_, index) => values[categories.indexOf(index)] ?? null);
    return element(".side-bar", {}, "AB"[side], topdown.bar(percent));
  });
  const order = topdown.parts(null).flatMap((index) => [index, ...topdown.parts(index)]);
  const items = order
    .filter((index) => categories.includes(index))
    .map((index) => {
      const { difference, isNoise } = changeAt(changes, categories.indexOf(index));
      const { title, parent, meaning } = topdown.categories[index];
      return element(
        parent === null ? "li" : "li.part",
        { title: meaning },
        element("span", {}, topdown.swatch(index), title),
        element(
          "span.figure",
          {},
          isNoise && "≈\u00a0",
          signed(difference, (size) => size.toFixed(1)),
        ),
        parent === null && element("span.quiet", {}, meaning),
      );
    });
  const heading = element("h3", {}, "Top-down", element("span.quiet", {}, "change in points"));
  return [heading, ...bars, element("ul.categories", {}, ...items)];
}
