#!/usr/bin/env python3
"""Runs generated queries through Caliper's cali-query and ours, and shows where the output differs.

    cali_query_compare.py CALIPERS_CALI_QUERY OUR_CALI_QUERY FILE... [--queries N] [--seed N]

Read the result beside the list of differences in docs/queries.md.
"""

import argparse
import difflib
import json
import math
import random
import re
import subprocess

NUMERIC = ("int", "uint", "double")
AS_VALUE, HIDDEN, GLOBAL = 1, 128, 512
FUNCTIONS = """
    count() scale_count(0.5) sum(A) min(A) max(A) avg(A) any(A) scale(A,1e-3) ratio(A,B) ratio(A,B,100)
    percent_total(A) variance(A) inclusive_sum(A) inclusive_min(A) inclusive_max(A) inclusive_scale(A,2)
    inclusive_ratio(A,B) inclusive_percent_total(A)
"""
OPERATORS = "ratio(A,B) ratio(A,B,3) scale(A,0.25) truncate(A) truncate(A,10) first(none,A) sum(A,A)"
FORMATS = """
    tree tree tree table table expand json json(pretty) json(quote-all) json(split) json(separate-nested)
    json(object) json(object,pretty) json-split json-split tree(column-width=30) table(column-width=30)
    tree(print-globals) table(print-globals)
"""


def run(tool, *args):
    result = subprocess.run([tool, *args], capture_output=True, text=True, check=False)
    return result.stdout if result.returncode == 0 else None


def quoted(text):
    return '"' + str(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


class Generator:
    """Makes queries from the attributes and values of one file."""

    def __init__(self, tool, path, rng):
        self.rng = rng
        self.records = json.loads(run(tool, "-q", "format json(separate-nested)", path))
        used = {name for record in self.records for name in record}
        listed = json.loads(run(tool, "--list-attributes", "-j", path))
        types = {a["cali.attribute.name"]: a["cali.attribute.type"] for a in listed}
        flags = {a["cali.attribute.name"]: a["cali.attribute.prop"] for a in listed}
        self.names = [name for name in types if name in used and not flags[name] & (HIDDEN | GLOBAL)]
        self.metrics = [name for name in self.names if types[name] in NUMERIC and flags[name] & AS_VALUE]
        self.keys = [name for name in self.names if types[name] != "double"]

    def call(self, templates, metrics):
        operands = {"A": self.rng.choice(metrics), "B": self.rng.choice(metrics)}
        return re.sub(r"\b[AB]\b", lambda m: operands[m[0]], self.rng.choice(templates.split()))

    def condition(self):
        name = self.rng.choice(self.names)
        value = self.rng.choice([record[name] for record in self.records if name in record])
        value = value.split("/")[-1] if isinstance(value, str) else value
        test = self.rng.choice(["", "=", "=", "<", ">"]) if value != "" else ""
        return self.rng.choice(["", "", "not "]) + name + (test and test + quoted(value))

    def query(self):
        rng, clauses, metrics, keys = self.rng, [], list(self.metrics), list(self.keys)
        if rng.random() < 0.3:
            condition = " if " + self.condition() if rng.random() < 0.3 else ""
            clauses.append(f"let x={self.call(OPERATORS, metrics)}{condition}, y=leaf()")
            metrics += ["x"] * len(metrics)
            keys += ["y"]
        if rng.random() < 0.4:
            clauses.append("where " + ",".join(self.condition() for _ in range(rng.randint(1, 2))))
        formatter = rng.choice(FORMATS.split())
        columns = []
        if rng.random() < 0.7:
            calls = (self.call(FUNCTIONS, metrics) for _ in range(rng.randint(1, 3)))
            calls = {call.split("(")[0]: call for call in calls}.values()
            calls = [
                call + rng.choice(["", "", f' as "Title {n}"', f" as T{n} unit sec"])
                for n, call in enumerate(calls)
            ]
            columns = rng.sample(keys, min(len(keys), rng.randint(0, 2)))
            group = columns + (["path"] if rng.random() < 0.8 or not columns else [])
            clauses.append("select " + ",".join(rng.choice([["*"], columns]) + calls))
            if rng.random() < 0.9:
                clauses.append("group by " + ",".join(group))
        elif rng.random() < 0.7:
            columns = rng.sample(self.names, min(len(self.names), rng.randint(1, 4)))
            clauses.append("select " + ",".join(columns))
        if formatter.startswith(("tree", "table")) and columns and rng.random() < 0.6:
            picked = rng.sample(columns, rng.randint(1, min(2, len(columns))))
            clauses.append("order by " + ",".join(n + rng.choice(["", " asc", " desc"]) for n in picked))
        clauses.append("format " + formatter)
        rng.shuffle(clauses)
        return " ".join(clauses)


def same_but_for_rounding(theirs, ours):
    number = re.compile(r"-?\d+\.\d{6}")
    pairs = zip(number.findall(theirs), number.findall(ours))
    return number.sub("#", theirs) == number.sub("#", ours) and all(
        math.isclose(float(a), float(b), rel_tol=1e-12, abs_tol=1.1e-6) for a, b in pairs
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("theirs")
    parser.add_argument("ours")
    parser.add_argument("files", nargs="+")
    parser.add_argument("--queries", type=int, default=100, help="per file")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    rng = random.Random(args.seed)
    counts = dict.fromkeys(["identical", "rounding", "different", "Caliper failed"], 0)
    for path in args.files:
        generator = Generator(args.ours, path, rng)
        for _ in range(args.queries):
            query = generator.query()
            theirs, ours = run(args.theirs, "-q", query, path), run(args.ours, "-q", query, path) or ""
            if theirs is None:
                outcome = "Caliper failed"
            elif theirs == ours:
                outcome = "identical"
            else:
                outcome = "rounding" if same_but_for_rounding(theirs, ours) else "different"
            counts[outcome] += 1
            if outcome == "different":
                diff = list(difflib.unified_diff(theirs.splitlines(), ours.splitlines(), n=0))[2:]
                shown = [[line[:200] for line in diff if line[0] == side][:1] for side in "-+"]
                print(f"{path}: {query}", *shown[0], *shown[1], sep="\n", end="\n\n")
    print(counts)


if __name__ == "__main__":
    main()
