"""Gives every kernel to every judge, and prints both error rates. The labels are model-labelled."""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.checker import summary
from benchmarks.checker.judges import JUDGES
from benchmarks.checker.operation import PARTS, operations
from benchmarks.checker.running import Job, measure_all

DTYPES = ("float32", "bfloat16", "float16")


def parse() -> tuple[argparse.Namespace, list[Job]]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checker", description=__doc__)
    add = parser.add_argument
    add("--part", choices=[*PARTS, "all"], default="design")
    add("--only", nargs="+", metavar="OPERATION")
    add("--dtype", nargs="+", choices=DTYPES, default=DTYPES)
    add("--device", default="cpu", help="cuda adds the Triton kernels")
    add("--triton-only", action="store_true", help="with --device cuda")
    add("--judges", nargs="*", choices=JUDGES, default=JUDGES)
    add("--seed", type=int, default=0, help="the judges' seed; the labels do not depend on it")
    add("--jobs", type=int, default=1, help="processes, of one thread each")
    add("--labels", type=Path, metavar="FILE.csv", help="reuse the labels of an earlier output")
    add("--output", type=Path, metavar="FILE.csv", help="write one row for each kernel")
    add("--verbose", action="store_true", help="list gpuperf's misses and false alarms")
    options = parser.parse_args()
    parts = list(PARTS) if options.part == "all" else [options.part]
    known = {name: part for part in parts for name in operations(part)}
    if unknown := [name for name in options.only or [] if name not in known]:
        parser.error(f"--only: no operation {unknown[0]}; choose from {', '.join(known)}")
    names = options.only or known
    return options, [(known[name], name, dtype) for name in names for dtype in options.dtype]


def main() -> None:
    options, jobs = parse()
    rows = pd.DataFrame([row for rows in measure_all(options, jobs) for row in rows]).fillna("")
    if options.output:
        rows.to_csv(options.output, index=False)
    if options.verbose and "gpuperf" in options.judges:
        print(*summary.gpuperf_mistakes(rows), sep="\n", end="\n\n")
    print(summary.tables(rows, options.judges))


if __name__ == "__main__":
    main()
