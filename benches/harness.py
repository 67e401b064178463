"""What the benchmarks share: installs, building and running programs, and taking turns."""

import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

SOURCES = Path(__file__).resolve().parent
STRICT = ["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]
# Caliper with MPI would otherwise start MPI for a report, and calicore would report within MPI_Finalize.
ALONE = "aggregate_across_ranks=false"
# It leaves out what `perf record` need not do for a report on the same machine.
PERF_RECORD = ["perf", "record", "-q", "--no-buildid", "--no-buildid-cache", "--no-bpf-event", "-etask-clock"]

FLOOR = "the bare timer"

Command = Sequence[str | Path]
Result = TypeVar("Result")


class Fault(Exception):
    """A run failed, or its result is wrong. It gives no figure."""


def expect(condition: object, fault: str) -> None:
    if not condition:
        raise Fault(fault)


def in_turn(rounds: int, cases: Mapping[str, Callable[[], Result]]) -> dict[str, list[Result]]:
    """Each round runs every case, forwards and backwards in turn, so that a drift in speed hits all alike."""
    results: dict[str, list[Result]] = {name: [] for name in cases}
    for number in range(rounds):
        for name in list(cases)[:: -1 if number % 2 else 1]:
            results[name].append(cases[name]())
    return results


@dataclass(frozen=True)
class Install:
    name: str
    prefix: Path
    library: Path

    @staticmethod
    def find(name: str, prefix: Path, remedy: str) -> "Install":
        prefix = prefix.resolve()
        libraries = sorted([*prefix.glob("lib*/libcaliper.so"), *prefix.glob("lib/*/libcaliper.so")])
        has_header = (prefix / "include/caliper/cali.h").exists()
        lack = "lib/libcaliper.so" if has_header else "include/caliper/cali.h"
        expect(
            has_header and libraries, f"{name} is not installed in {prefix}: it has no {lack}\nhelp: {remedy}"
        )
        return Install(name, prefix, libraries[0])

    @property
    def query(self) -> Path:
        return self.prefix / "bin/cali-query"

    @cached_property
    def defines(self) -> dict[str, str]:
        header = self.prefix / "include/caliper/caliper-config.h"
        text = header.read_text() if header.exists() else ""
        return dict(re.findall(r'^#define CALIPER_(\w+)[ "]*([^"\n]*)', text, re.MULTILINE))


@dataclass(frozen=True)
class Run:
    stdout: str
    stderr: str
    seconds: float
    end_ns: int

    def number(self, label: str) -> float:
        """The one that follows `label` at the start of a line."""
        found = re.search(rf"^{label} ([\d.]+)", self.stdout, re.MULTILINE)
        if not found:
            raise Fault(f"a run did not print {label!r}")
        return float(found[1])

    @property
    def mib(self) -> float:
        return self.number("peak") / 1024


@dataclass
class Bench:
    own: Install
    peer: Install | None
    lammps: str
    folder: Path
    notes: list[str] = field(default_factory=list)
    # Without the user's configs and preloads.
    environment: dict[str, str] = field(
        default_factory=lambda: {
            name: value for name, value in os.environ.items() if not re.match("CALI|LD_PRELOAD", name)
        }
    )

    def skip(self, what: str, cause: str) -> None:
        self.notes.append(f"SKIPPED {what}: {cause}")

    def installs(self, work: str, *features: str) -> list[Install]:
        """Ours, then the peer if it was built with `features`."""
        lacking = [name for name in features if self.peer and f"HAVE_{name}" not in self.peer.defines]
        if lacking:
            self.skip(f"Caliper's {work}", f"it was built without {', '.join(lacking).lower()}")
        return [self.own, self.peer] if self.peer and not lacking else [self.own]

    def has_perf(self, work: str) -> bool:
        try:
            expect(shutil.which("perf"), "perf is not installed")
            self.run([*PERF_RECORD, "--call-graph=dwarf", "true"])
        except Fault as fault:
            self.skip(f"perf's {work}", str(fault))
            return False
        return True

    def build(self, source: str, install: Install | None, *flags: str) -> Path:
        program = self.folder / f"{source}-{install.name if install else 'plain'}"
        if install:
            # LD_LIBRARY_PATH cannot override the older kind of run path.
            folder = install.library.parent
            flags += (f"-I{install.prefix}/include", f"-L{folder}", "-lcaliper")
            flags += (f"-Wl,--disable-new-dtags,-rpath,{folder}",)
        if not program.exists():
            compiler = shlex.split(os.environ.get("CC", "cc"))
            self.run([*compiler, *STRICT, SOURCES / f"{source}.c", "-o", program, *flags])
        return program

    def preloaded(self, install: Install | None, config: str, command: Command) -> Command:
        """An unmodified program under a profiler or none, with the stopwatch."""
        stopwatch = self.build("stopwatch", None, "-shared", "-fPIC", "-ldl")
        libraries = f"{stopwatch} {install.library if install else ''}"
        return ["env", f"LD_PRELOAD={libraries}", f"CALI_CONFIG={config}", *command]

    def at_the_floor(self, hertz: int, command: Command) -> Command:
        """A program that the kernel interrupts for samples, without a profiler."""
        library = self.build("floor", None, "-shared", "-fPIC")
        return ["env", f"LD_PRELOAD={library}", f"FLOOR_HERTZ={hertz}", *command]

    def run(self, command: Command, **variables: str) -> Run:
        """Output goes to files, so that this process sleeps meanwhile."""
        paths = self.folder / "stdout", self.folder / "stderr"
        environment = self.environment | variables
        with paths[0].open("w") as out, paths[1].open("w") as err:
            start_ns = time.monotonic_ns()
            status = subprocess.call(
                command, cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
            end_ns = time.monotonic_ns()
        stdout, stderr = (path.read_text(errors="replace") for path in paths)
        expect(status == 0, f"`{shlex.join(map(str, command))}` ended with {status}: {stderr[-600:].strip()}")
        return Run(stdout, stderr, (end_ns - start_ns) / 1e9, end_ns)

    def peak(self, command: Command, **variables: str) -> Run:
        return self.run([self.build("peak", None), *command], **variables)


def samples_in(report: str) -> int:
    """Adds up the tree of a `sample-report`, Caliper's or ours."""
    tree = re.split(r"^Path\b", report, maxsplit=1, flags=re.MULTILINE)[-1].split("\n\n")[0]
    return sum(int(count) for count in re.findall(r" (\d+) +\d+\.\d+(?: |$)", tree, re.MULTILINE))
