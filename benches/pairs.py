"""The cost of a begin and an end. pair.c takes the times."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from harness import ALONE, Bench, Command, Install, expect, in_turn, samples_in
from table import AtLeast, AtMost, Row, less, times

ROUNDS = 5
CLOCKS = "two clock calls"
OUTPUT = "pairs.cali"


@dataclass(frozen=True)
class Mode:
    name: str
    config: str
    # In each of the program's rounds.
    pairs: int
    of_clocks: float
    times_less: float
    variable: str = ""


OFF = Mode("off", "", 40_000, 0.35, 5)
SAMPLING = Mode("sampling", f"sample-report,{ALONE}", 40_000, 0.4, 5)
REPORT = Mode("`runtime-report`", f"runtime-report,{ALONE}", 20_000, 0.75, 8)
SPOT = Mode("`spot`", f"spot,{ALONE},output={OUTPUT}", 20_000, 0.75, 8)
TRACE = Mode("`event-trace`", f"event-trace,output={OUTPUT}", 10_000, 2, 4)
PROCESS_SCOPE = "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE=process"
VARIANTS = {
    SAMPLING: {"process scope": replace(SAMPLING, variable=PROCESS_SCOPE)},
    REPORT: {
        "process scope": replace(REPORT, variable=PROCESS_SCOPE),
        "with `spot`": replace(REPORT, config=f"runtime-report,spot(output={OUTPUT}),{ALONE}"),
        "without the cycle counter": replace(REPORT, variable="CALICORE_CLOCK=monotonic"),
    },
}

SHAPES = {
    "buffer": "a name in a buffer",
    "siblings": "1,000 siblings",
    "siblings-buffers": "1,000 siblings in buffers",
    "siblings-one-buffer": "1,000 siblings from one buffer",
    "deep": "100 levels",
    "long": "200 characters",
    "long-buffer": "200 characters in a buffer",
    "threads": "16 threads",
    "iterations": "a loop's iteration",
}


@dataclass(frozen=True)
class Cost:
    pair_ns: float
    clocks_ns: float
    peak_mib: float


def measure(bench: Bench, install: Install, mode: Mode, shape: str = "literal", scale: float = 1) -> Cost:
    output = bench.folder / OUTPUT
    output.unlink(missing_ok=True)
    program: Command = [bench.build("pair", install), shape, str(int(scale * mode.pairs))]
    run = bench.peak(["env", f"CALI_CONFIG={mode.config}", *mode.variable.split(), *program])
    pair_ns, clocks_ns, _, pairs = map(float, run.stdout.split()[:4])

    def groups(query: str) -> list[dict[str, float | str]]:
        expect(output.exists(), f"{install.name} wrote no file under {mode.name}: {run.stderr}")
        found = json.loads(bench.run([bench.own.query, "-q", f"{query} FORMAT json", output]).stdout)
        return [group for group in found if any("Calc" in str(value) for value in group.values())]

    if mode.name == OFF.name:
        is_right = not run.stderr
    elif mode.name == SAMPLING.name:
        is_right = samples_in(run.stderr) > 0
    elif mode.name == REPORT.name:
        is_right = bool(re.search(r"^ *Calc\S* +[\d.]*[1-9]", run.stderr, re.MULTILINE))
    elif mode.name == SPOT.name:
        is_right = any(
            float(group.get("avg#inclusive#sum#time.duration", 0)) > 0 for group in groups("SELECT *")
        )
    else:
        ends = groups("SELECT event.end#region, count() GROUP BY event.end#region")
        is_right = sum(float(group["count"]) for group in ends) == pairs
    expect(is_right, f"{install.name}'s result is wrong for pairs, {mode.name}, {shape}: {run.stderr[:600]}")
    return Cost(pair_ns, clocks_ns, run.mib)


def rows(bench: Bench) -> Iterator[Row]:
    for mode in (OFF, SAMPLING, REPORT, SPOT, TRACE):
        installs = bench.installs("pairs under sampling", *(("SAMPLER", "LIBDW") if mode == SAMPLING else ()))
        costs = in_turn(ROUNDS, {it.name: partial(measure, bench, it, mode) for it in installs})
        ours, work = costs.pop(bench.own.name), f"Pair, {mode.name}"
        own = [cost.pair_ns for cost in ours]
        yield times(work, own, CLOCKS, [cost.clocks_ns for cost in ours], "ns", AtMost(mode.of_clocks))
        for name, theirs in costs.items():
            yield less(work, own, name, [cost.pair_ns for cost in theirs], "ns", AtLeast(mode.times_less))


def shapes(bench: Bench) -> Iterator[Row]:
    for mode, variants in VARIANTS.items():
        run = partial(measure, bench, bench.own, scale=0.25)
        cases = {name: partial(run, mode, shape) for shape, name in SHAPES.items()}
        cases |= {name: partial(run, variant) for name, variant in variants.items()}
        costs = in_turn(ROUNDS, {"plain": partial(run, mode)} | cases)
        ns = {name: [cost.pair_ns for cost in costs[name]] for name in costs}
        for name in cases:
            # The clock calls of each run take out the changes in the host's speed.
            rounds = zip(costs[name], costs["plain"], strict=True)
            ratios = [
                one.pair_ns / one.clocks_ns / (plain.pair_ns / plain.clocks_ns) for one, plain in rounds
            ]
            yield Row(
                f"Pair, {mode.name}, {name}", ns[name], "a plain pair", ns["plain"], "ns", ratios, "times"
            )
