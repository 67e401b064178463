"""Groups a generated event trace by path. It has the lines that Caliper's event-trace writes."""

import json
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import Bench, Install, expect, in_turn
from table import AtLeast, AtMost, Row, less, times

RECORDS = 1_000_000
FILES = 200
ROUNDS = 5
QUERY = "SELECT *, count(), sum(time.duration.ns) GROUP BY path FORMAT json"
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


def rows(bench: Bench) -> Iterator[Row]:
    head, records, total_ns = make_trace()
    one, ten, many = (bench.folder / name for name in ("one.cali", "ten.cali", "many"))
    body = "".join(records)
    one.write_text(head + body + TAIL)
    with ten.open("w") as file:
        file.writelines([head, *[body] * 10, TAIL])
    many.mkdir()
    for start in range(0, RECORDS, RECORDS // FILES):
        (many / f"{start}.cali").write_text(head + "".join(records[start : start + RECORDS // FILES]) + TAIL)

    def query(install: Install, path: Path, *options: str) -> float:
        run = bench.run([install.query, "-q", QUERY, *options, path])
        groups, copies = json.loads(run.stdout), 10 if path == ten else 1
        sums = [sum(group[column] for group in groups) for column in ("count", "sum#time.duration.ns")]
        expect(sums == [copies * RECORDS, copies * total_ns], f"{install.name}'s query gave the sums {sums}")
        return run.seconds * 1e3

    cases: dict[str, Callable[[], float]] = {
        "md5sum": lambda: bench.run(["md5sum", one]).seconds * 1e3,
        "one": partial(query, bench.own, one),
        "on one thread": partial(query, bench.own, one, "--threads=1"),
        f"in {FILES} files": partial(query, bench.own, many),
        "ten": partial(query, bench.own, ten),
    }
    if bench.peer and bench.peer.query.exists():
        cases["peer"] = partial(query, bench.peer, one)
    elif bench.peer:
        bench.skip("Caliper's query", f"there is no {bench.peer.query}")
    ms, work = in_turn(ROUNDS, cases), "Query over a million records"
    yield times(work, ms["one"], "`md5sum`", ms["md5sum"], "ms", AtMost(1.5))
    if "peer" in ms:
        yield less(work, ms["one"], "Caliper", ms["peer"], "ms", AtLeast(4.5))
    for case in ("on one thread", f"in {FILES} files"):
        yield times(f"The same {case}", ms[case], "`md5sum`", ms["md5sum"], "ms")
    yield times("Query over ten million records", ms["ten"], "a million", ms["one"], "ms", AtMost(11))
    long, short = ([bench.peak([bench.own.query, "-q", QUERY, path]).mib] for path in (ten, one))
    yield times("Its peak memory", long, "a million", short, "MiB")
    ten.unlink()
