"""gpuperf.linalg beside CuPy's and PyTorch's own calls, on seeded random cases. Prints CSV.

    python -m benchmarks.drop_in.speed --count 240

A time is that of a call and its wait, by the host's clock. `planned_us` is for a shape that has
earned its plan, and `new_us` for one that gpuperf has never met.
"""

import argparse
import csv
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import islice
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks.drop_in.cases import Case, cases
from gpuperf import linalg
from gpuperf.linalg import earning

# Turns end after _TURNS_S, or if there have been few, after _MOST_S.
_FEW_TURNS, _MOST_TURNS, _TURNS_S, _MOST_S = 5, 41, 0.025, 0.12
Call = Callable[[], object]


def times_us(wait: Call, calls: dict[str, tuple[Call, Call]]) -> dict[str, float]:
    """Medians over turns. Each call comes with what prepares it, which is not timed."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    began = perf_counter()
    for turn in range(_MOST_TURNS):
        if perf_counter() > began + (_TURNS_S if turn >= _FEW_TURNS else _MOST_S):
            break
        for name, (prepare, call) in calls.items():
            prepare()
            wait()
            start = perf_counter()
            call()
            wait()
            samples[name].append(perf_counter() - start)
    return {name: 1e6 * median(found) for name, found in samples.items()}


def waiter(xp: Any) -> Call:
    wait: Call = (
        xp.cuda.synchronize if xp.__name__ == "torch" else xp.cuda.runtime.deviceSynchronize
    )
    return wait


def measured(xp: Any, case: Case) -> dict[str, float]:
    theirs, ours = case.calls(xp)
    nothing, wait, forget = lambda: None, waiter(xp), earning.forget
    forget()
    theirs(), ours()
    new = times_us(wait, {"library_us": (nothing, theirs), "new_us": (forget, ours)})
    with linalg.at_once():
        ours()
    planned = times_us(wait, {"library_us": (nothing, theirs), "planned_us": (nothing, ours)})
    return planned | {"new_us": new["new_us"], "library_beside_new_us": new["library_us"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drop_in.speed", description=__doc__)
    parser.add_argument("--count", type=int, default=240, help="cases for each library")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--libraries", nargs="+", default=["torch", "cupy"])
    options = parser.parse_args()
    table = csv.writer(sys.stdout, lineterminator="\n")
    has_header = False
    for xp in map(import_module, options.libraries):
        # CuPy's lstsq takes no stacks.
        each = (
            case
            for case in cases(options.seed)
            if xp.__name__ == "torch" or case.function != "lstsq" or len(case.shapes[0]) == 2
        )
        chosen = [*islice(each, options.count)]
        with linalg.at_once(), ThreadPoolExecutor(len(os.sched_getaffinity(0))) as compiling:
            for _ in compiling.map(lambda case, xp=xp: case.calls(xp)[1]() is None, chosen):
                pass
        for case in chosen:
            row = {"library": xp.__name__, "function": case.function, "mode": case.mode}
            row |= {"dtype": case.dtype, "layouts": " ".join(case.layouts)}
            row["shapes"] = " ".join("x".join(map(str, shape)) for shape in case.shapes)
            row |= {name: f"{value:.1f}" for name, value in measured(xp, case).items()}
            table.writerows([row, row.values()][has_header:])
            has_header = True
            sys.stdout.flush()


if __name__ == "__main__":
    main()
