"""`gpuperf fleet` and `gpuperf history` on seeded synthetic fleets. Needs no GPU. Prints CSV.

No time here was measured on a card. Good cards differ by one factor on all rows, and each job adds
noise of its own. The rates come from the statistics alone, and the wall time from stored runs.
"""

import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import pyarrow as pa

from gpuperf.core.device import DeviceInfo
from gpuperf.core.job import Job, Measurement, Outcome
from gpuperf.core.timing import Sample
from gpuperf.history.fleet.speed import Speeds
from gpuperf.history.steps import find_shifts, find_steps
from gpuperf.store import manifest, rows
from gpuperf.sweep.config import load
from gpuperf.sweep.config.cluster import Compare
from gpuperf.sweep.planning import file_stem, plan_jobs

CARDS, CARDS_A_NODE, ROWS = 256, 8, 14  # The preset `health` has that many, with the sustained.
SLOW, SLOW_ROW, JOB_NOISE, NIGHT_NOISE = 1.03, 1.2, 0.002, 0.001
NIGHTS, SAMPLES = 3000, 100
_SETTINGS = Compare()
_MODEL = DeviceInfo("cuda", "Synthetic GPU", 0, 80 * 2**30, 132, "9.0")


@dataclass(frozen=True)
class Synthetic:
    name: str
    cards: int = CARDS
    spread: float = 0.005  # the standard deviation between good cards on a night, with its noise
    earlier: int = 0  # nights
    job_degrees: float = np.inf  # of Student's distribution, with the same standard deviation
    card_degrees: float = np.inf

    def named(self, random: np.random.Generator, factors: np.ndarray | float = 1.0) -> np.ndarray:
        """Which cards are slow on a night whose times, as cards by rows, have these factors."""

        def noise(sigma: float, degrees: float, *shape: int) -> np.ndarray:
            if np.isinf(degrees):
                return random.normal(0, sigma, shape)
            return sigma * math.sqrt(1 - 2 / degrees) * random.standard_t(degrees, shape)

        shape = 1 + self.earlier, self.cards, ROWS
        lasting = math.sqrt(self.spread**2 - NIGHT_NOISE**2 - JOB_NOISE**2 / ROWS)
        logs = noise(lasting, self.card_degrees, self.cards, 1)
        logs = logs + noise(NIGHT_NOISE, np.inf, *shape[:2], 1)
        logs = logs + noise(JOB_NOISE, self.job_degrees, *shape)
        logs[0] += np.log(factors)
        age, card, row = np.indices(shape).reshape(3, -1)
        launch = pd.Categorical.from_codes(0 * row, ["queued"])
        lines = pd.DataFrame(
            {"age": age, "card": card, "row": row, "kind": row // 4, "point": row // 2}
            | {"launch": launch, "time_s": 1e-3 * np.exp(logs.ravel()), "noise": 0.0}
        )
        speeds = Speeds(lines, np.arange(self.cards) // CARDS_A_NODE, _SETTINGS)
        both = speeds.against_peers().is_slow | speeds.against_history().is_slow
        return np.asarray(both.any(axis=1))

    def rates(self, nights: int, seed: int = 1) -> dict[str, float]:
        """Each night draws a new fleet. A slow node or row is tried on a tenth as many."""
        random, few = np.random.default_rng(seed), nights // 10

        def caught(trials: int, cards: int, factor: float, of_rows: int = ROWS) -> float:
            factors = np.ones((self.cards, ROWS))
            factors[:cards, :of_rows] = factor
            return fmean(self.named(random, factors)[:cards].all() for _ in range(trials))

        return {
            "nights": nights,
            "false_alarms": fmean(self.named(random).any() for _ in range(nights)),
            "card_named": caught(nights, 1, SLOW),
            "node_named": caught(few, CARDS_A_NODE, SLOW) if self.cards > CARDS_A_NODE else np.nan,
            "row_named": caught(few, 1, SLOW_ROW, of_rows=1),
        }


FLEETS = (
    Synthetic("256 cards"),
    Synthetic("256 cards, 7 earlier nights", earlier=7),
    Synthetic("256 cards, heavy-tailed jobs", job_degrees=3),
    Synthetic("256 cards, heavy-tailed jobs, 7 earlier nights", earlier=7, job_degrees=3),
    Synthetic("16 cards", cards=16),
    Synthetic("4 cards", cards=4),
    Synthetic("1 card, 3 earlier nights", cards=1, earlier=3),
    Synthetic("256 cards that spread by 0.6%", spread=0.006),
    Synthetic("256 cards that spread by 2%", spread=0.02),
    Synthetic("256 cards that spread by 2%, 7 earlier nights", spread=0.02, earlier=7),
    Synthetic("16 cards that spread by 2%", cards=16, spread=0.02),
    Synthetic("256 cards with a heavy-tailed spread", card_degrees=5),
)


def steps(histories: int, seed: int = 1) -> Iterator[dict[str, object]]:
    """Of one row over 90 nights on cards that spread by 2%, with and without a real step of 3%."""
    random, smallest = np.random.default_rng(seed), np.log1p(_SETTINGS.threshold)
    for cards, nights in ((2, 1), (4, 1), (8, 1), (256, 1), (8, 5), (256, 5)):
        unaware = false = found = 0
        for _ in range(histories):
            order = random.integers(cards, size=90 // nights).repeat(nights)
            logs = random.normal(0, 0.02, cards)[order] + random.normal(0, JOB_NOISE, len(order))
            unaware += len(find_steps(logs, smallest))
            false += len(find_shifts(logs, order, order // CARDS_A_NODE, smallest))
            logs[47:] += np.log(SLOW)
            shifts = find_shifts(logs, order, order // CARDS_A_NODE, smallest)
            found += any(one.ratio > 1 and abs(one.edge - 47) <= 7 for one in shifts)
        counts = {"steps_ignoring_cards": unaware, "false_steps": false, "found": found / histories}
        yield {"cards": cards, "nights_a_turn": nights, "histories": histories, **counts}


def _write_run(folder: Path, jobs: list[Job], card: int, factor: float) -> None:
    random, host = np.random.default_rng(card), f"node{card // CARDS_A_NODE:02}"
    device = replace(_MODEL, uuid=f"GPU-{random.bytes(16).hex()}")
    level_s, files = 1e-3 * factor * random.lognormal(0, 0.005), []
    for job in jobs:
        outcomes = []
        for entry in job.entries:
            time_s = level_s * random.lognormal(0, JOB_NOISE)
            times_s = time_s * random.lognormal(0, JOB_NOISE, SAMPLES)
            samples = [Sample(x, 0, 0, 1980 / factor, 1980 / factor) for x in times_s]
            details = {"sustained_time_s": [1.1 * time_s]} if job.sustained_s else {}
            outcomes.append(Outcome(entry, error=0.0, samples=samples, details=details))
        table = rows.to_table(folder.name, job, Measurement(device, outcomes, {"libraries": {}}))
        table = table.set_column(
            table.column_names.index("host"), "host", pa.repeat(host, len(table))
        )
        files.append(f"{file_stem(job)}.parquet")
        rows.write(folder / files[-1], table)
    listed = manifest.Manifest(folder.name, device.model, {}, files, sweep="synthetic")
    manifest.write(folder, replace(listed, card=manifest.Card(host, device.uuid)))


def write_fleet(folder: Path) -> int:
    """With the files of the preset `health`, and card 77 10% slow. Returns how many a card has."""
    jobs = plan_jobs(load.load([load.preset_layer("health")]), _MODEL)
    for card in range(CARDS):
        _write_run(folder / f"synthetic-{card}", jobs, card, 1.1 if card == 77 else 1)
    return len(jobs)


def times() -> Iterator[dict[str, object]]:
    with tempfile.TemporaryDirectory() as folder:
        files = write_fleet(Path(folder, "results"))
        for medians in ("not yet made", "kept"):
            command, began = [sys.executable, "-m", "gpuperf", "fleet", "results"], time.monotonic()
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            time_s = time.monotonic() - began
            if "1 slow, 255 ok" not in done.stdout:
                sys.exit(done.stdout + done.stderr)
            yield {"runs": CARDS, "files_a_run": files, "medians": medians, "time_s": time_s}


def rates() -> Iterator[dict[str, object]]:
    with ProcessPoolExecutor() as pool:
        found = pool.map(Synthetic.rates, FLEETS, [NIGHTS] * len(FLEETS))
        yield from ({"fleet": x.name, **own} for x, own in zip(FLEETS, found, strict=True))


PARTS = {
    "rates": rates,
    "steps": lambda: steps(1000),
    "time": times,
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in PARTS:
        sys.exit(f"usage: python -m benchmarks.fleet {'|'.join(PARTS)}")
    pd.DataFrame(PARTS[sys.argv[1]]()).to_csv(sys.stdout, index=False, float_format="%.4g")
