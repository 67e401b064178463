"""Checks what the guest's runs left: check.py CALI-QUERY FOLDER CPUS."""

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# As in team.c and init.sh.
FAULTS = {"small": 96, "large": 192}
PERIOD = 16
REFUSALS = "could not|cannot|descriptor|locked memory|unsampled|instead|so sampling has|a fault"


@dataclass
class Rank:
    """What one process said of itself, and its profile."""

    folder: Path
    facts: dict[str, list[str]]
    samples: Counter[tuple[str, int]]
    lost: int
    layout: str
    messages: list[str]

    @staticmethod
    def load(query: str, folder: Path) -> "Rank":
        def rows(*flags: str) -> list[dict[str, str]]:
            found: list[dict[str, str]] = json.loads(
                subprocess.check_output([query, *flags, folder / "samples.cali"])
            )
            return found

        facts: dict[str, list[str]] = {"busy": [], "collector": [], "locked": []}
        for line in (folder / "facts").read_text().splitlines():
            kind, value = line.split(maxsplit=1)
            facts[kind].append(value)
        samples: Counter[tuple[str, int]] = Counter()
        for row in rows("-q", "select * where count>0 format json"):
            samples[row.get("path", ""), int(row["cpuinfo.cpu"])] += int(row["count"])
        summary = rows("-G", "-j")[0]
        lost = int(summary["calicore.lost"])
        # Emulation distorts times, and the notes on that are right.
        said = (folder / "messages").read_text() + summary.get("calicore.problems", "")
        messages = [line for line in said.splitlines() if re.search(REFUSALS, line)]
        return Rank(folder, facts, samples, lost, summary["calicore.layout"], messages)


def members(cpu_list: str) -> set[int]:
    ranges = [[int(end) for end in part.split("-")] for part in cpu_list.split(",")]
    return {cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1)}


def check_collectors(ranks: list[Rank], plan: str, layout: str, is_bound: bool) -> Iterator[str]:
    planned = re.findall(r"pinned to CPUs (\S+)", plan)
    for rank in ranks:
        found = rank.facts["collector"]
        expected = len(planned) if layout == "core" else -(-len(planned) // len(ranks))
        if len(set(found)) != expected or not set(found) <= set(planned):
            yield f"rank {rank.folder.name} has collectors on {found}"
        elif is_bound and not any(members(cpus) & set(map(int, rank.facts["busy"])) for cpus in found):
            yield f"rank {rank.folder.name} has no collector near its CPUs: {found}"


def check_counters(ranks: list[Rank], threads: int) -> Iterator[str]:
    for rank in ranks:
        report = (rank.folder / "topdown").read_text()
        lines = [re.split(r"\s{2,}", line.strip()) for line in report.splitlines()]
        titles = next(cells for cells in lines if cells[0] == "Path")
        for region, faults in FAULTS.items():
            row = next(dict(zip(titles, cells, strict=False)) for cells in lines if cells[0] == region)
            # The first visit pages in code, and memory for the region.
            if not 0 <= int(row["faults"]) - threads * faults <= 10 * threads + 50:
                yield f"rank {rank.folder.name} counted {row['faults']} faults in {region}"
            if (row["Retiring"], row["Coverage"]) != ("40.0", "100.0"):
                yield f"rank {rank.folder.name} has {row}"
        if re.search(f"^note: .*({REFUSALS})", report, re.MULTILINE):
            yield f"rank {rank.folder.name} lacks counter groups:\n{report}"


def check(query: str, folder: Path, cpus: int) -> Iterator[str]:
    """Prints the run's figures, and yields what is wrong."""
    what, count, binding = folder.name.split("-")
    status, seconds = (folder / "outcome").read_text().split()
    if status != "0":
        yield "a rank failed"
        return
    ranks = [Rank.load(query, folder / str(rank)) for rank in range(int(count))]
    threads, is_bound = cpus // len(ranks), binding == "bound"
    busy, sampled = set[int](), set[int]()
    for rank in ranks:
        own = {int(cpu) for cpu in rank.facts["busy"]}
        seen = {cpu for region, cpu in rank.samples if region in FAULTS}
        busy, sampled = busy | own, sampled | (own & seen)
        if own - seen or (is_bound and (own != seen or len(own) != threads)):
            yield f"rank {rank.folder.name} ran on {sorted(own)}; its samples differ on {sorted(own ^ seen)}"
        yield from (f"rank {rank.folder.name} said: {message}" for message in rank.messages)
    samples = sum((rank.samples for rank in ranks), Counter())
    small, large = (sum(n for (name, _), n in samples.items() if name == region) for region in FAULTS)
    if what == "faults":
        for region, found in (("small", small), ("large", large)):
            if not 0.9 <= found / (cpus * FAULTS[region] / PERIOD) <= 1.2:
                yield f"{region} has {found} samples, not {cpus * FAULTS[region] // PERIOD}"
            for cpu in range(cpus) if is_bound else ():
                if abs(samples[region, cpu] - FAULTS[region] // PERIOD) > 2:
                    yield f"{region} has {samples[region, cpu]} samples on CPU {cpu}"
    elif not 1.5 * small <= large <= 2.6 * small:
        yield f"the regions have {small} and {large} samples, not 1 to 2"
    # The plan does not know of counter groups, which need a ring per thread.
    layout = "thread" if what == "groups" else re.findall(r"layout (\w+):", (folder / "share").read_text())[0]
    yield from (
        f"rank {rank.folder.name} has layout {rank.layout}" for rank in ranks if rank.layout != layout
    )
    yield from check_collectors(ranks, (folder / "plan").read_text(), layout, is_bound)
    if what == "groups":
        yield from check_counters(ranks, threads)
    locked = sum(int(size) for rank in ranks for size in rank.facts["locked"]) / 2**20
    print(
        f"{what:6} {len(ranks):3} x {threads:3} {binding:7} layout {layout:6} "
        f"{len(sampled)} of {len(busy)} busy CPUs sampled; regions {small} : {large}; "
        f"{sum(rank.lost for rank in ranks)} lost; {sum(len(rank.facts['collector']) for rank in ranks)} "
        f"collectors; {locked:.1f} MiB locked; {seconds} s"
    )


def main() -> int:
    query, results, cpus = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    some = 16 if cpus % 16 == 0 and cpus > 16 else 2
    kinds = ("faults-{}-bound", "faults-{}-unbound", "groups-{}-bound")
    failures = 0
    for name in ["clock-1-bound"] + [kind.format(ranks) for ranks in (1, some, cpus) for kind in kinds]:
        faults = list(check(query, results / name, cpus)) if (results / name).is_dir() else ["it did not end"]
        for fault in faults[:5]:
            print(f"FAILED {name}: {fault}")
        failures += len(faults)
    print(f"cores: {failures} failures")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
