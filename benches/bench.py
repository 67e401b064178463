#!/usr/bin/env -S python3 -B
"""Measures an install of calicore beside baselines, perf and Caliper. docs/performance.md has the methods.

It prints Markdown. It fails if a run fails or has a wrong result, and not if an aim is missed.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import footprint
import lammps
import pairs
import queries
import samples
from harness import SOURCES, Bench, Fault, Install, expect
from table import Row, markdown

TABLE: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "pairs": pairs.rows,
    "samples": samples.rows,
    "report": lammps.report,
    "overhead": lammps.overhead,
    "query": queries.rows,
    "start": footprint.start,
    "growth": footprint.growth,
    "shapes": pairs.shapes,
}
# Each takes the prefix, and prints figures of its own.
SCRIPTS = {script.stem: script for script in sorted(SOURCES.glob("*.sh"))}


def machine(bench: Bench) -> str:
    facts = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", facts, re.MULTILINE)
    kind = "virtual CPUs" if " hypervisor" in facts else "CPUs"
    kernel = platform.release().split("-")[0]
    peer = f" Caliper {bench.peer.defines.get('VERSION', 'of unknown version')}." if bench.peer else ""
    cpus = f"{len(os.sched_getaffinity(0))} {kind} of {model[1] if model else platform.machine()}"
    return f"{cpus}, Linux {kernel}, load {os.getloadavg()[0]:.1f} at the start.{peer}"


def output_of(bench: Bench, script: Path) -> str:
    command = [script, bench.own.prefix]
    done = subprocess.run(
        command, cwd=SOURCES.parent, env=bench.environment, stdout=subprocess.PIPE, text=True, check=False
    )
    expect(done.returncode == 0, f"it ended with {done.returncode}\n{done.stdout}")
    return textwrap.indent(done.stdout.rstrip(), "    ")


def measure(bench: Bench, names: list[str]) -> bool:
    """Prints the figures, and says whether all results were right."""
    head, faults = machine(bench), []
    rows: list[Row] = []
    blocks: list[str] = []
    for name in names:
        start = time.monotonic()
        print(f"{name}...", end=" ", file=sys.stderr, flush=True)
        try:
            if name in TABLE:
                rows.extend(TABLE[name](bench))
            else:
                blocks.append(output_of(bench, SCRIPTS[name]))
        except (Fault, OSError, ValueError) as fault:
            faults.append(f"FAILED {name}: {fault}")
        print(f"{time.monotonic() - start:.0f} s", file=sys.stderr)
    print("", head, *[markdown(rows)][: len(rows)], *blocks, *bench.notes, *faults, sep="\n\n")
    return not faults


def main() -> None:
    known = [*TABLE, *SCRIPTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where calicore is installed")
    parser.add_argument("only", nargs="*", help=f"some of: {', '.join(known)}")
    parser.add_argument("--peer", type=Path, help="where Caliper is installed")
    parser.add_argument("--lammps", default="lmp", help="the program of LAMMPS, best built with -g")
    args = parser.parse_intermixed_args()
    try:
        for name in args.only:
            expect(name in known, f"there is no benchmark {name!r}\nhelp: choose among {', '.join(known)}")
        own = Install.find("calicore", args.prefix, "run `make install PREFIX=DIR`")
        remedy = "give the CMAKE_INSTALL_PREFIX of a build with BUILD_SHARED_LIBS=ON"
        peer = Install.find("Caliper", args.peer.expanduser(), remedy) if args.peer else None
    except Fault as fault:
        sys.exit(f"bench: {fault}")
    program = os.path.abspath(os.path.expanduser(args.lammps)) if "/" in args.lammps else args.lammps
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not measure(Bench(own, peer, program, Path(folder)), args.only or known))


if __name__ == "__main__":
    main()
