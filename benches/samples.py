"""The CPU time that call paths add. sample.c takes the times."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from harness import ALONE, FLOOR, PERF_RECORD, Bench, Install, Run, expect, in_turn, samples_in
from table import AtMost, Row, differences, less

ROUNDS = 21
SECONDS = 0.3
HERTZ = 2000
FRAMES = 24
CONFIG = f"sample-report,sample.frequency={HERTZ},{ALONE}"
# What Caliper needs for named call paths.
FEATURES = ("SAMPLER", "LIBUNWIND", "LIBDW")


@dataclass(frozen=True)
class Cost:
    """Microseconds of CPU time."""

    thread: float
    elsewhere: float

    @staticmethod
    def of(run: Run) -> "Cost":
        return Cost(*map(float, run.stdout.split()[:2]))


def expect_samples(name: str, samples: int, seconds: float, frames: int) -> None:
    expect(samples >= 0.9 * HERTZ * seconds, f"{name} took {samples} samples in {seconds} s at {HERTZ} Hz")
    expect(frames >= FRAMES, f"{name} found {frames} of the {FRAMES} frames")


def profile(bench: Bench, install: Install, options: str = ",callpath", seconds: float = SECONDS) -> Run:
    run = bench.peak(bench.preloaded(install, CONFIG + options, [bench.build("sample", None), str(seconds)]))
    # Reports shorten the names of deep rows, so the rows from the outermost frame to the innermost are counted.
    chain = run.stderr.partition(" descend_a00")[2].rpartition(" spin")[0]
    frames = chain.count("\n") if "callpath" in options else FRAMES
    expect_samples(install.name, samples_in(run.stderr), seconds, frames)
    return run


def under_perf(bench: Bench) -> Run:
    """It copies as much of the stack as we do. It unwinds only for the check, which is not counted."""
    program = bench.build("sample", None)
    run = bench.run([*PERF_RECORD, f"-F{HERTZ}", "--call-graph=dwarf,16384", program, str(SECONDS)])
    stacks = bench.run(["perf", "script", "--no-inline", "-Fip,sym"]).stdout.strip().split("\n\n")
    expect_samples("perf", len(stacks), SECONDS, max(stack.count("descend") for stack in stacks))
    return run


def at_the_floor(bench: Bench) -> Run:
    run = bench.run(bench.at_the_floor(HERTZ, [bench.build("sample", None), str(SECONDS)]))
    expect_samples(FLOOR, int(run.number("floor")), SECONDS, FRAMES)
    return run


def rows(bench: Bench) -> Iterator[Row]:
    variants = {"with a ring per thread": ",callpath,sample.layout=thread", "without call paths": ""}
    cases = {"plain": partial(bench.run, [bench.build("sample", None), str(SECONDS)])}
    cases |= {name: partial(profile, bench, bench.own, options) for name, options in variants.items()}
    cases |= {it.name: partial(profile, bench, it) for it in bench.installs("call paths", *FEATURES)}
    cases[FLOOR] = partial(at_the_floor, bench)
    if bench.has_perf("call paths"):
        cases["`perf record`"] = partial(under_perf, bench)
    costs = {name: [Cost.of(run) for run in runs] for name, runs in in_turn(ROUNDS, cases).items()}
    plain = costs.pop("plain")

    def percent(name: str, with_elsewhere: bool = True) -> list[float]:
        own, base = (
            [it.thread + with_elsewhere * it.elsewhere for it in runs] for runs in (costs[name], plain)
        )
        return [added_us / SECONDS / 1e4 for added_us in differences(own, base)]

    def added(work: str, own: list[float], aim: AtMost | None = None) -> Row:
        return Row(work, own, "no profiler", [], "%", own, "% more CPU", aim)

    work, own = f"Call paths at 2 kHz, {FRAMES} frames", percent(bench.own.name)
    yield added(work, own, AtMost(4))
    floor = percent(FLOOR)
    yield Row(work, own, FLOOR, floor, "%", differences(own, floor), "% more CPU")
    for name in [name for name in costs if name not in (*variants, FLOOR, bench.own.name)]:
        yield less(work, own, name, percent(name), "%")
    yield added("Of that, the kernel on the sampled thread", percent(bench.own.name, with_elsewhere=False))
    for name in variants:
        yield added(f"Samples at 2 kHz {name}", percent(name))
