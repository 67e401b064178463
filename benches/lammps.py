"""LAMMPS, unmodified: the wait for its report, and what profiling adds to a whole run."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import product
from statistics import median

from harness import ALONE, FLOOR, PERF_RECORD, Bench, Command, Install, Run, expect, in_turn, samples_in
from samples import FEATURES
from table import AtLeast, AtMost, Row, differences, less

# A Lennard-Jones melt of 4,000 atoms.
INPUT = """\
lattice fcc 0.8442
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 1
velocity all create 3 1
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
neigh_modify every 20 delay 0 check no
fix 1 all nve
run ${steps}
"""
HOTTEST = "PairLJCut::compute"
LINE = r"pair_lj_cut\.cpp:[1-9]"
HERTZ = 200
REPORT_ROUNDS, REPORT_STEPS = 9, 250
RACES, RACE_STEPS = 3, 4000
PLAIN = "no profiler"
WITH_LINES = f"sample-report,callpath,source.location,{ALONE}"
PERF_REPORT = ["perf", "report", "--stdio", "--no-children", "--sort=symbol,srcline", "--call-graph=caller"]


def is_there(bench: Bench, work: str) -> bool:
    (bench.folder / "in.melt").write_text(INPUT)
    if not shutil.which(bench.lammps):
        bench.skip(work, f"there is no program `{bench.lammps}`")
    return bool(shutil.which(bench.lammps))


def melt(bench: Bench, steps: int) -> Command:
    return [bench.lammps, "-in", "in.melt", "-log", "none", "-var", "steps", str(steps)]


def report(bench: Bench) -> Iterator[Row]:
    if not is_there(bench, "LAMMPS from exit to report"):
        return
    has_lines: dict[str, bool] = {}

    def check(name: str, text: str, samples: int, run: Run) -> None:
        busy = sum(float(percent) / 100 for percent in re.findall(r"([\d.]+)% CPU use", run.stdout))
        wanted = max(1, 0.8 * HERTZ * busy * run.number("Loop time of"))
        expect(samples >= wanted, f"{name} has {samples} samples of LAMMPS")
        expect(HOTTEST in text and "Input::file" in text, f"{name} has no call path to {HOTTEST}")
        has_lines[name] = bool(re.search(LINE, text))

    def preloaded(install: Install | None) -> float:
        run = bench.run(bench.preloaded(install, WITH_LINES, melt(bench, REPORT_STEPS)))
        if install:
            check(install.name, run.stderr, samples_in(run.stderr), run)
        return (run.end_ns - run.number("exit at")) / 1e6

    def under_perf() -> float:
        program = bench.preloaded(None, "", melt(bench, REPORT_STEPS))
        run = bench.run([*PERF_RECORD, f"-F{HERTZ}", "--call-graph=dwarf,16384", *program])
        made = bench.run([*PERF_REPORT, "--show-nr-samples"], DEBUGINFOD_URLS="")
        counts = re.findall(r"^ +[\d.]+% +(\d+) +\[", made.stdout, re.MULTILINE)
        check("perf", made.stdout, sum(map(int, counts)), run)
        return (run.end_ns - run.number("exit at")) / 1e6 + made.seconds * 1e3

    cases = {it.name: partial(preloaded, it) for it in bench.installs("report of LAMMPS", *FEATURES)}
    if bench.has_perf("report of LAMMPS"):
        cases["`perf report`"] = partial(under_perf)
    ms = in_turn(REPORT_ROUNDS, cases | {"plain": partial(preloaded, None)})
    own, plain = ms.pop(bench.own.name), ms.pop("plain")
    expect(has_lines[bench.own.name] or not any(has_lines.values()), "only calicore found no lines of LAMMPS")
    if not has_lines[bench.own.name]:
        bench.skip("LAMMPS's lines", f"`{bench.lammps}` has none; name one that was built with -g in LAMMPS=")
    work = "LAMMPS, from exit to report" + (" with lines" if has_lines[bench.own.name] else "")
    yield Row(work, own, "its bare exit", plain, "ms", differences(own, plain), "ms more")
    for name, theirs in ms.items():
        yield less(work, own, name, theirs, "ms", AtLeast(3))


def race(bench: Bench, cpus: list[int], steps: int, number: int) -> list[dict[str, float]]:
    """On each CPU, the CPU seconds of a plain run, a profiled one and one at the floor, which share it.

    The host's speed drifts by far more than the difference. Runs that take turns every few milliseconds meet
    the same drift. They start in another order for each `number`.
    """
    program, own = melt(bench, steps), bench.own.name
    commands = {
        PLAIN: program,
        own: [bench.own.prefix / "bin/calicore", "run", "--", *program],
        FLOOR: bench.at_the_floor(HERTZ, program),
    }
    first = number % len(commands)
    children: dict[tuple[int, str], subprocess.Popen[bytes]] = {}
    for cpu, name in product(cpus, [*commands][first:] + [*commands][:first]):
        with (bench.folder / f"{cpu}-{name}").open("w") as output:
            children[cpu, name] = subprocess.Popen(
                ["taskset", "--cpu-list", str(cpu), *commands[name]],
                cwd=bench.folder,
                env=bench.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
    seconds, statuses = {}, []
    for key, child in children.items():
        _, status, usage = os.wait4(child.pid, 0)
        seconds[key] = usage.ru_utime + usage.ru_stime
        statuses.append(status)
    expect(not any(statuses), f"LAMMPS ended with the statuses {statuses}")
    for cpu, (name, count) in product(cpus, {own: r"([\d,]+) samples? of", FLOOR: r"floor (\d+)"}.items()):
        text = (bench.folder / f"{cpu}-{name}").read_text()
        samples = sum(int(it.replace(",", "")) for it in re.findall(count, text))
        # The loader's work comes before the first sample.
        expect(samples >= 0.9 * HERTZ * (seconds[cpu, name] - 0.5), f"{name} has {samples} samples of LAMMPS")
        expect(HOTTEST in text or not steps or name != own, f"calicore's report lacks {HOTTEST}")
    return [{name: seconds[cpu, name] for name in commands} for cpu in cpus]


def overhead(bench: Bench) -> Iterator[Row]:
    if not is_there(bench, "LAMMPS's whole run"):
        return
    cpus = sorted(os.sched_getaffinity(0))[:2]

    def races(steps: int) -> list[list[float]]:
        results = [result for number in range(RACES) for result in race(bench, cpus, steps, number)]
        return [[result[name] for result in results] for name in (bench.own.name, PLAIN, FLOOR)]

    def percent(seconds: list[float]) -> list[float]:
        return [100 * added / bare for added, bare in zip(seconds, plain, strict=True)]

    own, plain, floor = races(RACE_STEPS)
    work = "LAMMPS, a whole run at 200 Hz"
    yield Row(work, own, PLAIN, plain, "s", percent(differences(own, plain)), "% more CPU", AtMost(0.5))
    yield Row(
        "Of that, the bare timer", floor, PLAIN, plain, "s", percent(differences(floor, plain)), "% more CPU"
    )
    own_ms, plain_ms, _ = ([1e3 * seconds for seconds in runs] for runs in races(0))
    fixed_ms = differences(own_ms, plain_ms)
    yield Row("Of that, once in a run", own_ms, PLAIN, plain_ms, "ms", fixed_ms, "ms more CPU")
    rest = [added - median(fixed_ms) / 1e3 for added in differences(own, floor)]
    yield Row("The rest", [], PLAIN, [], "s", percent(rest), "% more CPU")
