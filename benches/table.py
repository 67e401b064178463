"""Comparisons of paired rounds, and their table."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

Rounds = Sequence[float]

HEAD = ("Work", "calicore", "Against", "Which takes", "Result", "Aim", "Holds")


@dataclass(frozen=True)
class AtMost:
    limit: float

    def holds(self, value: float) -> bool:
        return value <= self.limit

    def __str__(self) -> str:
        return f"≤ {self.limit:g}"


@dataclass(frozen=True)
class AtLeast:
    limit: float

    def holds(self, value: float) -> bool:
        return value >= self.limit

    def __str__(self) -> str:
        return f"≥ {self.limit:g}"


Aim = AtMost | AtLeast | None


def figure(value: float) -> str:
    """Three digits, or two decimals."""
    return f"{value:,.{sum(abs(value) < bound for bound in (9.995, 99.95))}f}"


def interval(values: Rounds) -> tuple[float, float]:
    """Where the true median is with 95 % confidence, whatever the distribution; for up to 8 values, their range."""
    count, dropped = len(values), 0
    while 2 * sum(math.comb(count, below) for below in range(dropped + 2)) <= 0.05 * 2**count:
        dropped += 1
    return sorted(values)[dropped], sorted(values)[-1 - dropped]


@dataclass(frozen=True)
class Row:
    work: str
    own: Rounds
    against: str
    theirs: Rounds
    unit: str
    results: Rounds
    result_unit: str
    aim: Aim = None

    def verdict(self) -> str:
        if self.aim is None:
            return ""
        holds = self.aim.holds(median(self.results))
        is_clear = all(self.aim.holds(end) == holds for end in interval(self.results))
        return ("yes" if holds else "no") + ("" if is_clear else ", within noise")

    def cells(self) -> list[str]:
        own, theirs = (f"{figure(median(it))} {self.unit}" if it else "" for it in (self.own, self.theirs))
        spread = f" ({' to '.join(map(figure, interval(self.results)))})" if len(self.results) > 1 else ""
        result = f"{figure(median(self.results))} {self.result_unit}{spread}"
        return [self.work, own, self.against, theirs, result, str(self.aim or ""), self.verdict()]


def times(work: str, own: Rounds, against: str, theirs: Rounds, unit: str, aim: Aim = None) -> Row:
    ratios = [one / other for one, other in zip(own, theirs, strict=True)]
    return Row(work, own, against, theirs, unit, ratios, "times", aim)


def less(work: str, own: Rounds, against: str, theirs: Rounds, unit: str, aim: Aim = None) -> Row:
    ratios = [other / one for one, other in zip(own, theirs, strict=True)]
    return Row(work, own, against, theirs, unit, ratios, "times less", aim)


def differences(own: Rounds, theirs: Rounds) -> list[float]:
    return [one - other for one, other in zip(own, theirs, strict=True)]


def markdown(rows: Iterable[Row]) -> str:
    """The work and its cost stand once for rows that share them."""
    lines, last = [list(HEAD)], None
    for row in rows:
        lines.append(["", "", *row.cells()[2:]] if (row.work, row.own) == last else row.cells())
        last = (row.work, row.own)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
