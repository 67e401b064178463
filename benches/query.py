#!/usr/bin/env python3
"""Times cali-query on a generated event trace, against md5sum of the same file.

    benches/query.py [CALI_QUERY] [--peer CALIPERS_CALI_QUERY]

The trace has the lines that Caliper's event-trace writes: one million records, 54 MB. Commands take
turns, and each time is the best of its runs. It needs 650 MB in the temporary folder.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

Command = list[str | Path]

RECORDS = 1_000_000
FILES = 200
RUNS = 5
QUERY = "SELECT count(), sum(time.duration.ns) GROUP BY path FORMAT json"
HEAD = """\
__rec=node,id=18,attr=10,data=276,parent=3
__rec=node,id=20,attr=8,data=region,parent=18
__rec=node,id=79,attr=10,data=84,parent=3
__rec=node,id=80,attr=8,data=event.begin#region,parent=79
__rec=node,id=86,attr=8,data=event.end#region,parent=79
__rec=node,id=40,attr=10,data=2133,parent=2
__rec=node,id=41,attr=8,data=region.count,parent=40
__rec=node,id=92,attr=8,data=time.offset.ns,parent=40
__rec=node,id=94,attr=8,data=time.duration.ns,parent=40
__rec=node,id=98,attr=10,data=1612,parent=3
__rec=node,id=99,attr=8,data=cali.channel,parent=98
__rec=node,id=105,attr=99,data=event-trace
__rec=node,id=110,attr=20,data=main
"""
TAIL = "__rec=globals,ref=105\n"


def make_trace() -> tuple[str, list[str], int]:
    """The definitions, the records, and the sum of their durations."""
    rng, head, nodes = random.Random(1), [HEAD], iter(range(111, 999))
    events: list[str] = []

    def define(attr: int, name: str, parent: int) -> int:
        node = next(nodes)
        head.append(f"__rec=node,id={node},attr={attr},data={name},parent={parent}\n")
        return node

    def call(name: str, parent: int, callees: list[str]) -> None:
        region = define(20, name, parent)
        events.append(f"ref=105={define(80, name, parent)},attr=92=94,data=")
        for callee in callees:
            call(callee, region, [])
        events.append(f"ref=105={define(86, name, region)},attr=41=92=94,data=1=")

    for phase in ("solve", "exchange", "update", "output"):
        call(phase, 110, [f"{phase}_{kernel}" for kernel in range(4)])
    records, now = [], 0
    for index in range(RECORDS):
        duration = rng.randint(100, 1500)
        now += duration
        records.append(f"__rec=ctx,{events[index % len(events)]}{now}={duration}\n")
    return "".join(head), records, now


def timed(command: Command) -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - start, output


def slowdown(short: Command, long: Command) -> float:
    """One long run against ten short ones around it, so that a change in the machine's speed hits both."""
    seconds = [timed(command)[0] for command in [*[short] * 5, long, *[short] * 5]]
    return seconds.pop(5) / statistics.mean(seconds)


def peak_megabytes(command: Command) -> float:
    """Polls the child's own high-water mark: rusage would count this script's memory from before exec."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                peak = int(line.split()[1]) if line.startswith("VmHWM") else peak
            time.sleep(0.002)
    return peak / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tool", nargs="?", default="target/release/cali-query")
    parser.add_argument("--peer", help="also time Caliper's cali-query")
    args = parser.parse_args()

    head, records, total = make_trace()
    with tempfile.TemporaryDirectory() as folder:
        one, ten, many = (Path(folder, name) for name in ("one.cali", "ten.cali", "many"))
        body = "".join(records)
        one.write_text(head + body + TAIL)
        with ten.open("w") as file:
            file.writelines([head, *[body] * 10, TAIL])
        many.mkdir()
        for index, start in enumerate(range(0, RECORDS, RECORDS // FILES)):
            (many / f"{index}.cali").write_text(
                head + "".join(records[start : start + RECORDS // FILES]) + TAIL
            )

        # Each command, and how many times it reads the records.
        query = [args.tool, "-q", QUERY]
        cases: dict[str, tuple[Command, int]] = {
            "md5sum": (["md5sum", one], 0),
            "one file": ([*query, one], 1),
            "one file, one thread": ([*query, "--threads=1", one], 1),
            f"split into {FILES} files": ([*query, many], 1),
            "ten times the records": ([*query, ten], 10),
        }
        if args.peer:
            cases["Caliper, one file"] = ([args.peer, "-q", QUERY.replace("SELECT", "SELECT *,"), one], 1)
        best = dict.fromkeys(cases, float("inf"))
        for _ in range(RUNS):
            for name, (command, copies) in cases.items():
                seconds, output = timed(command)
                best[name] = min(best[name], seconds)
                rows = json.loads(output) if copies else []
                sums = [sum(row[column] for row in rows) for column in ("count", "sum#time.duration.ns")]
                if sums != [copies * RECORDS, copies * total]:
                    sys.exit(f"{name}: wrong result {sums}")
        growth = statistics.median(slowdown([*query, one], [*query, ten]) for _ in range(RUNS + 2))
        memory = [peak_megabytes([*query, path]) for path in (one, ten)]
        print(f"cali-query: {RECORDS:,} records, {one.stat().st_size / 1e6:.0f} MB, grouped by path")

    for name, seconds in best.items():
        print(f"  {name:<26}{seconds * 1e3:8.0f} ms {seconds / best['md5sum']:6.2f} x md5sum")
    print(f"  one file / md5sum         {best['one file'] / best['md5sum']:8.2f} (target: at most 1.5)")
    print(f"  time, ten times / once    {growth:8.2f} (target: at most 11)")
    print(
        f"  memory, ten times / once  {memory[1] / memory[0]:8.2f} ({memory[1]:.0f} MB / {memory[0]:.0f} MB)"
    )


if __name__ == "__main__":
    main()
