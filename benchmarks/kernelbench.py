"""Whether KernelBench's problems pass against themselves, and fail when they are 0.1% off.

    python -m benchmarks.kernelbench KernelBench/level1 KernelBench/level2 --sample 60

Prints CSV. Each problem has its own size, and PyTorch its default settings.
"""

import argparse
import csv
import gc
import random
import runpy
import sys
import time
from pathlib import Path
from typing import Any

import torch

import gpuperf

OFF = 1.001
COLUMNS = ("problem", "itself", "off", "error", "flags", "sets", "check_s", "peak_gib", "reason")


def _off(module: Any, inputs: Any, output: Any) -> Any:
    return output * OFF if output.is_floating_point() else (output * OFF).to(output.dtype)


def verdicts(file: Path, device: str) -> dict[str, object]:
    problem = runpy.run_path(str(file))

    def draw() -> tuple[Any, ...]:
        with torch.device(device):
            return tuple(problem["get_inputs"]())

    torch.manual_seed(0)
    with torch.device(device):
        # With weights of its own, which the check replaces.
        reference, mine = (problem["Model"](*problem["get_init_inputs"]()) for _ in range(2))
    began = time.perf_counter()
    itself = gpuperf.check(mine, reference, draw)
    row: dict[str, object] = {"itself": "ok" if itself else "wrong", "reason": itself.reason}
    row |= {"error": itself.error and f"{itself.error:.1e}", "flags": " ".join(itself.flags)}
    row |= {"sets": itself.cases, "check_s": f"{time.perf_counter() - began:.1f}"}
    del itself
    mine.register_forward_hook(_off)
    return row | {"off": "ok" if gpuperf.check(mine, reference, draw) else "wrong"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernelbench", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="problems, or folders of them")
    parser.add_argument("--sample", type=int, help="so many of them, drawn with --seed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    files = [x for path in options.paths for x in sorted(path.glob("*.py")) or [path]]
    if options.sample:
        random.Random(options.seed).shuffle(files)
    table = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    table.writeheader()
    for file in files[: options.sample]:
        try:
            row = verdicts(file, options.device)
        except (gpuperf.UsageError, torch.OutOfMemoryError) as error:
            row = {"itself": "refused", "reason": str(error)[:200]}
        if options.device != "cpu":
            row["peak_gib"] = f"{torch.cuda.max_memory_allocated() / 2**30:.0f}"
            gc.collect()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        table.writerow({"problem": f"{file.parent.name}/{file.stem}"} | row)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
