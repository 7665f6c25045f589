"""Synthetic runs of a few ladder steps."""

import numpy as np

from tests.report.synthetic import usual, write_run

ENTRY = {"operation": "sgemm", "sizes": [256, 512], "contenders": [1, 2, 3]}


def run(folder, change=lambda job, entry: 1, entry=ENTRY, noise=0.001, **keys):
    random = np.random.default_rng(len(folder.name))

    def fate(job, entry):
        factor = change(job, entry)
        is_status = isinstance(factor, tuple)
        return factor if is_status else usual(job, entry) * factor * random.lognormal(0, noise)

    return write_run(folder, entry, name=folder.name, fate=fate, **{"repeats": 3} | keys)


def by_step(changes):
    return lambda job, entry: changes.get(entry.contender.step, 1)
