"""Start-up time, and memory as a run gets longer."""

from collections.abc import Iterator
from functools import partial

import pairs
import samples
from harness import Bench, Install, expect, in_turn
from table import AtMost, Row, differences, less, times

STARTS = 200
MEMORY_ROUNDS = 3


def start(bench: Bench) -> Iterator[Row]:
    def milliseconds(install: Install | None) -> float:
        run = bench.run([bench.build("start", install, *(() if install else ("-DPLAIN",)))])
        expect(run.stdout == ("main\n" if install else "plain\n"), f"start.c printed {run.stdout!r}")
        return run.seconds * 1e3

    cases = {it.name: partial(milliseconds, it) for it in bench.installs("start")}
    ms = in_turn(STARTS, cases | {"plain": partial(milliseconds, None)})
    work, own, plain = "Start and exit, no config", ms.pop(bench.own.name), ms.pop("plain")
    yield Row(work, own, "no library", plain, "ms", differences(own, plain), "ms more", AtMost(3))
    for name, theirs in ms.items():
        yield less(work, own, name, theirs, "ms")


def growth(bench: Bench) -> Iterator[Row]:
    def sampled(scale: int) -> float:
        return samples.profile(bench, bench.own, seconds=0.25 * scale).mib

    def annotated(mode: pairs.Mode, scale: int) -> float:
        # Even the short trace fills its buffer, as a real run's does in seconds.
        return pairs.measure(bench, bench.own, mode, scale=scale).peak_mib

    runs = {mode.name: partial(annotated, mode) for mode in (pairs.REPORT, pairs.TRACE)}
    for name, peak in ({"call paths": partial(sampled)} | runs).items():
        mib = in_turn(MEMORY_ROUNDS, {"short": partial(peak, 1), "long": partial(peak, 10)})
        work = f"Peak memory, {name}"
        yield times(work, mib["long"], "a tenth of the run", mib["short"], "MiB", AtMost(1.1))
