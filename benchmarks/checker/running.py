"""Labels and judges the kernels of each operation and dtype."""

import argparse
import functools
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import torch

from benchmarks.checker import oracle
from benchmarks.checker.inputs import Draw
from benchmarks.checker.judges import judge
from benchmarks.checker.operation import operations, triton_kernels

Job = tuple[str, str, str]  # part, operation, dtype
# Some input shows it wrong, yet libraries ship it as a fused form. It is counted apart.
DISPUTED = {"one-pass variance"}


@functools.cache
def stored_labels(path: Path) -> dict[tuple[str, str, str], oracle.Label]:
    rows = pd.read_csv(path, keep_default_na=False).itertuples()
    return {(r.operation, r.dtype, r.kernel): oracle.Label(r.label, r.shown_by) for r in rows}


def measure(options: argparse.Namespace, job: Job) -> list[dict[str, str]]:
    torch.set_num_threads(1)
    # PyTorch lets cuDNN use TF32 by default, which is among the faults here.
    torch.backends.cudnn.allow_tf32 = False
    part, name, dtype = job
    operation, draw = operations(part)[name], Draw(getattr(torch, dtype), options.device)
    kernels = [] if options.triton_only else operation.kernels(draw)
    if options.device.startswith("cuda"):
        kernels += triton_kernels(part, name)
    if not kernels:
        return []
    stored = stored_labels(options.labels) if options.labels else {}
    if all((name, dtype, kernel.name) in stored for kernel in kernels):
        labels = {kernel.name: stored[name, dtype, kernel.name] for kernel in kernels}
    else:
        labels = oracle.labels(operation, kernels, draw)
    rows = []
    for kernel in kernels:
        label = labels[kernel.name]
        row = {"part": part, "operation": name, "dtype": dtype, "kernel": kernel.name}
        row |= {"fault": kernel.fault, "label": label.label, "shown_by": label.shown_by}
        if label.label == "mutant" and kernel.name in DISPUTED:
            row["label"] = "disputed"
        for each in options.judges:
            if label.label != "discarded":
                row |= judge(each, operation, kernel, draw, options.seed)
        rows.append(row)
    return rows


def measure_all(options: argparse.Namespace, jobs: list[Job]) -> Iterator[list[dict[str, str]]]:
    work = functools.partial(measure, options)
    if options.jobs == 1:
        yield from map(work, jobs)
        return
    # CUDA does not survive a fork.
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as processes:
        yield from processes.map(work, jobs)
