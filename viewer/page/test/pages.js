// Uses the pages as a person would, in one browser session. tests/tests/e2e/page/mod.rs starts it,
// in a folder that has the pages of a real run.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { after, afterEach, test } from "node:test";
import { openBrowser } from "./browser.js";
import { Cali } from "./cali.js";
import { Samples, largeNode, manyStacks } from "./synthetic.js";

const { browser, page, faults, visit } = await openBrowser();
after(() => browser.close());
afterEach(() => assert.deepEqual(faults.splice(0), []));

/** @param {string[]} words */
function calicore(...words) {
  execFileSync(process.env.CALICORE ?? "calicore", words);
}

/** @param {string} path */
async function open(path) {
  assert.equal(await visit(path), "ready");
}

/** @param {string} selector */
async function texts(selector) {
  return (await page.locator(selector).allTextContents()).map((text) => text.replaceAll("\u00a0", " "));
}

/** @param {string} selector */
async function text(selector) {
  return (await texts(selector)).join("\n");
}

/**
 * A table's rows, each by the titles of its columns.
 * @param {string} id
 */
async function rows(id) {
  const [titles, cells] = [await texts(`#${id} th`), await texts(`#${id} td`)];
  return Array.from({ length: cells.length / titles.length }, (_, row) =>
    Object.fromEntries(titles.map((title, column) => [title, cells[row * titles.length + column]])),
  );
}

/** @param {string[]} keys */
async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

const frame = (/** @type {string} */ name) =>
  page.locator(".frame", { has: page.getByText(name, { exact: true }) });
const width = async (/** @type {string} */ name) =>
  parseFloat(
    await frame(name)
      .first()
      .evaluate((box) => box.style.width),
  );
const subject = () => text(".subject");

test("a real run has the numbers of its text report", async () => {
  await open("real.html");
  const report = readFileSync("real.txt", "utf8").split("\n");
  const figures = (/** @type {string} */ name) =>
    report.map((line) => line.trim().split(/\s+/)).find(([first]) => first === name) ?? [];
  /** @type {(shown: string, printed: string) => void} The two round a half in different ways. */
  const agree = (shown, printed) =>
    assert.ok(Math.abs(Number(shown) - Number(printed)) < 0.11, `${shown}, ${printed}`);
  const regions = (await rows("regions")).filter((row) => row.Region !== "(no region)");
  assert.deepEqual(
    regions.map((row) => row.Region),
    ["solve", "check"],
  );
  for (const row of regions) {
    assert.equal(row.Samples, figures(row.Region)[1]);
    agree(row["Total %"], figures(row.Region)[3]);
  }
  for (const row of (await rows("functions")).slice(0, 2)) {
    agree(row["Self %"], figures(row.Function)[1]);
    agree(row["Total %"], figures(row.Function)[2]);
  }
  assert.ok(report[0].includes(` ${(await texts(".tiles dd:not(.quiet)"))[3]} samples`));
  assert.match(await text("#source"), /sink \+= step; \/\* <\/script><b>hot<\/b>/);
  // A sample may fall into the C library, whose lines are known where its debug files are installed.
  assert.equal(await text('.excerpt:has(.path:text("phases.c")) .caution'), "");
  assert.match(await text("#cores"), /sample\.by=core/);
  assert.match(await text("#bottleneck"), /topdown-report/);
});

test("other kinds of page say what they lack", async () => {
  await open("live.html");
  assert.ok((await page.locator("#cores .cell:not(.cold)").count()) > 0);
  await open("bare.html");
  assert.match(await text("#source"), /phases\.c[^]*left out/);
  await open("timed.html");
  assert.ok((await rows("regions")).some((row) => row.Region === "check"));
  assert.match(await text("#functions"), /sample-profile\(callpath\)/);
  new Samples().finish("empty.cali", "idle", 1);
  calicore("report", "empty.cali", "-o", "empty.html");
  await open("empty.html");
  await press("i", "/", "a", "Enter", "Escape", "Escape", "Escape");
  assert.match(await text(".warnings"), /There are no samples/);
});

test("topdown-report alone has seconds and functions", { skip: !existsSync("topdown.html") }, async () => {
  await open("topdown.html");
  assert.equal(await text("h1"), "phases");
  assert.match((await rows("regions"))[0].Time, /\d m?s$/);
  assert.deepEqual(
    (await rows("functions")).slice(0, 2).map((row) => row.Function),
    ["relax", "measure"],
  );
  assert.match(await text("#bottleneck"), /relax takes \d\d\.\d % of the CPU time/);
  await page.locator("input").fill("measure");
  await press("Enter");
  assert.match(await text("#selection"), /measureSelf CPU time/);
});

test("one selection links the views of 384 cores and ranks", async () => {
  writeFileSync("stencil.c", Array.from({ length: 40 }, (_, index) => `line_${index + 1}();`).join("\n"));
  largeNode("node", resolve("stencil.c"));
  calicore("report", "node.cali", "node.topdown.cali", "-o", "node.html");
  await open("node.html");
  assert.match(await text("#bottleneck"), /apply\(\) takes 40\.7 %.*Memory bound, at 59\.2 %/);
  const counts = [".socket", "#cores .strip", "#cores .cache", "#cores .cell", "#ranks .cell"];
  assert.deepEqual(
    await Promise.all(counts.map((selector) => page.locator(selector).count())),
    [4, 16, 48, 384, 384],
  );

  await frame("smooth").click();
  assert.equal(await text("#regions [aria-selected] .name"), "smooth");
  assert.deepEqual(
    (await rows("functions")).map((row) => row["Total %"]),
    ["40.7", "40.7", "40.7"],
  );
  assert.equal(await page.locator("#cores .cell.heat11").count(), 24);
  assert.match(await text("#ranks .spread"), /Most3\.00 s, rank 120Least2\.00 s/);
  assert.match(await text("#selection .categories"), /Back-end bound74\.0 %Operations wait/);
  assert.match(await text("#source"), /newer than the profile[^]*line_10[^]*line_30/);
  assert.doesNotMatch(readFileSync("node.html", "utf8"), /line_20/);
  await page.locator("#regions tr", { hasText: "remap" }).locator(".br_mispred").hover();
  assert.match(await text(".tooltip"), /Branch mispredicts: 40\.5 % of slots/);

  await press("Escape");
  await page.locator("#ranks-200").click();
  assert.equal((await rows("regions")).find((row) => row.Region === "checkpoint")?.Samples, "50");
  assert.equal(await page.locator("#cores .cell:not(.cold)").count(), 1);
  await press("Escape");
  await page.locator("#functions .families").getByText("Bad speculation").click();
  assert.equal((await rows("functions"))[0].Function, "std::sort<long*>()");
});

test("the flame graph zooms, searches and inverts, by mouse and by keyboard", async () => {
  await open("node.html");
  assert.equal((await width("smooth")).toFixed(1), "40.7");
  await frame("smooth").dblclick();
  assert.deepEqual([await width("smooth"), await frame("forces").count()], [100, 0]);
  await page.getByText("Reset zoom").click();
  await press("Escape", "/");
  await page.keyboard.type("MULTIGRID");
  assert.equal(await text("#found"), "50.6 % of CPU time");
  assert.equal((await rows("functions")).length, 2);
  assert.equal(await page.locator(".frame.match").count(), 3);
  await press("Enter");
  assert.equal(await subject(), "hydro::Multigrid::cycle(int)");

  await press("Escape", "Escape", "Escape", "1", "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
  assert.deepEqual([await subject(), await width("forces")], ["forces", 100]);
  await press("Escape", "i", "ArrowDown");
  assert.equal(await subject(), "hydro::Stencil<double,27>::apply()");
  await press("Escape", "2", "ArrowDown", "ArrowLeft");
  assert.deepEqual(
    (await rows("regions")).map((row) => row.Region),
    ["step", "checkpoint"],
  );
  await press("Escape", "3", "ArrowDown", "ArrowDown");
  assert.equal(await subject(), "hydro::hourglass(double*,long)");
  await press("4", "ArrowDown", "ArrowRight", "Enter");
  assert.match(await text(".chip"), /CPU 25 /);

  const ink = () => page.evaluate(() => getComputedStyle(document.body).color);
  const light = await ink();
  await press("t");
  assert.notEqual(await ink(), light);
  await page.setViewportSize({ width: 400, height: 800 });
  assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= 400);
  await page.setViewportSize({ width: 1360, height: 900 });
});

test("names stay text", async () => {
  const names = [
    "</script><script>console.log(1)</script>",
    "<!--<script>",
    "<img src=x onerror=console.log(2)>",
    "ns::map<K, std::pair<A&, B*> >::operator<<(int) const",
    "__proto__",
    "constructor",
    "&amp; $& ${x} \\u0041 `'\"",
    "حساب القوى \u202egnp.exe",
    "計算 🚀",
  ];
  const [samples, all] = [new Samples(), names.join(" ")];
  names.forEach((name, index) => samples.add([name], [name], 100 - index, { line: `${name}.c:1` }));
  samples.finish("names.cali", all, 1, { [names[4]]: all, "calicore.problems": names[0] });
  calicore("report", "names.cali", "-o", "names.html");
  calicore("diff", "names.cali", "names.cali", "-o", "names-diff.html");
  for (const path of ["names-diff.html", "names.html"]) {
    await open(path);
    assert.deepEqual((await texts("#regions .name")).sort(), [...names].sort());
    assert.deepEqual((await texts("#functions .name")).sort(), [...names].sort());
    assert.equal(await page.locator("script, img").count(), 2);
  }
  assert.deepEqual([await text("h1"), await page.title()], [all, `${all} · calicore`]);
  for (const name of names) {
    await page.locator("input").fill(name);
    await press("Enter");
    assert.equal(await subject(), name);
  }
});

test("a comparison marks what changed and what is noise", async () => {
  for (const [side, counts] of Object.entries({ a: [1000, 1000, 1000, 400], b: [2000, 500, 1010, 0] })) {
    const samples = new Samples();
    ["slower", "faster", "steady", "dropped"].forEach((name, index) => {
      if (counts[index] > 0) samples.add(["work"], ["main", name], counts[index]);
    });
    samples.finish(`${side}.cali`, "synthetic", 1);
  }
  calicore("diff", "a.cali", "b.cali", "-o", "diff.html");
  await open("diff.html");
  const changes = (await rows("functions")).slice(0, 4).map((row) => `${row.Function} ${row["Change %"]}`);
  assert.deepEqual(changes, ["slower +100.0 %", "faster −50.0 %", "dropped gone", "steady ≈ +1.0 %"]);
  const classes = await Promise.all(
    ["slower", "faster", "steady"].map((name) => frame(name).getAttribute("class")),
  );
  assert.deepEqual(classes, ["frame more3", "frame less3", "frame same"]);
  await page.getByText("Widths of A").click();
  await frame("dropped").click();
  assert.equal(await text("#functions [aria-selected] .name"), "dropped");
});

test("both pages have the resources of regions", async () => {
  for (const [side, factor] of Object.entries({ a: 1, b: 3 })) {
    const file = new Cali();
    /** @type {(regions: string[], rank: number, bytes: number, peak: number) => void} */
    const add = (regions, rank, bytes, peak) =>
      file.record({
        regions,
        values: { "mpi.rank": rank, "time.duration": 1, "sum#ibw.bytes": bytes, "max#mhwm": peak },
      });
    add(["main"], 0, 500, 2);
    for (const rank of [0, 1]) add(["main", "dump"], rank, 1000 * factor, 4 + rank);
    file.save(`io-${side}.cali`, { "cali.channel": "runtime-profile" });
  }
  calicore("report", "io-a.cali", "-o", "io.html");
  await open("io.html");
  assert.deepEqual((await rows("resources")).map(Object.values), [
    ["Whole run", "2.5 kB", "5 MB"],
    ["main", "2.5 kB", "5 MB"],
    ["dump", "2 kB", "5 MB"],
  ]);
  await page.locator("#resources").getByText("dump").click();
  assert.equal(await subject(), "dump");

  calicore("diff", "io-a.cali", "io-b.cali", "-o", "io-diff.html");
  await open("io-diff.html");
  await page.locator("#resources .twisty").first().click();
  assert.deepEqual(
    (await rows("resources")).map((row) => `${row.Resource} ${row.Change}`),
    ["Bytes written +4 kB", "main +4 kB", "dump +4 kB", "Mem HWM 0 B"],
  );
});

test("large data is deflated, and a page that is cut short says so", async () => {
  manyStacks("many.cali", 1500);
  calicore("report", "many.cali", "-o", "many.html");
  const whole = readFileSync("many.html", "utf8");
  assert.match(whole, /id="data" type="application\/zlib"/);
  await open("many.html");
  assert.equal((await rows("regions"))[0]["Total %"], "100.0");
  writeFileSync("cut.html", whole.slice(0, -5000));
  assert.equal(await visit("cut.html"), "failed");
  assert.match(await text(".warnings"), /cut short/);
  faults.length = 0;
});
