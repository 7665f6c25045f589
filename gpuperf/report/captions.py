"""How the numbers were made, in words that come from the rows themselves."""

import json
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from gpuperf.core.axes import wording
from gpuperf.core.libraries import AND, VENDOR_NAMES
from gpuperf.core.rows import EXTERNAL, UNMEASURED, Row, distinct, grouped
from gpuperf.report.names import Names, contender_name, names_of, value_name
from gpuperf.report.rows import MOST_RUNS, axes_of, doubts, records, sizes_of, varying
from gpuperf.report.text import listing

_LIBRARY_NAMES = VENDOR_NAMES | {"nvrtc": "NVRTC", "cupy": "CuPy", "cudart": "CUDA runtime"}
_LIBRARY_NAMES |= {"numpy": "NumPy", "scipy": "SciPy", "python": "Python"}
_IN_CAPTIONS = ("NVRTC", "cuBLAS", "cuSOLVER")
EVERY_LIBRARY = ("NVRTC", *VENDOR_NAMES.values())
_FACTS = [
    *("device", "device_uuid", "capability", "sm_count", "memory_bytes", "max_sm_clock_mhz"),
    *("memory_clock_mhz", "power_limit_w", "driver_version", "driver_cuda_version"),
    *("host_threads", "gpuperf_version", "commit", "seed"),
]
Machines = dict[str, list[Row]]  # by run, the different things that its files recorded


def machines_of(raw: pd.DataFrame) -> Machines:
    facts = raw[["run", "device_kind", "libraries", *_FACTS]].drop_duplicates()
    return grouped(records(facts), "run")


def libraries(stored: Iterable[str]) -> dict[str, str]:
    """From values of the column `libraries`."""
    versions: dict[str, list[str]] = {}
    for text in dict.fromkeys(stored):
        for name, version in json.loads(text).items():
            versions.setdefault(_LIBRARY_NAMES.get(name, name), []).extend(version.split(AND))
    return {name: AND.join(dict.fromkeys(found)) for name, found in versions.items()}


def hardware(machines: Machines, names: Names, of_a_gpu: Collection[str] = _IN_CAPTIONS) -> str:
    """Each run's device with the libraries that decide its speed."""
    runs: dict[str, list[str]] = {}
    for run, rows in machines.items():
        on_gpu, device = rows[0]["device_kind"] == "cuda", rows[0]["device"]
        facts = [names.chosen(device) or device]
        facts += (
            [] if on_gpu else [f"{count} thread(s)" for count in distinct(rows, "host_threads")]
        )
        facts += [f"driver {version}" for version in distinct(rows, "driver_version")]
        facts += [
            f"{name} {version}"
            for name, version in libraries(distinct(rows, "libraries")).items()
            if (name in of_a_gpu if on_gpu else name not in (*EVERY_LIBRARY, "Python"))
        ]
        runs.setdefault(", ".join(facts), []).append(names.chosen(run) or run)
    return "; ".join(
        f"{listing(own) if len(own) <= MOST_RUNS else f'{len(own)} runs'}: " * (len(machines) > 1)
        + facts
        for facts, own in runs.items()
    )


def sampling(rows: Sequence[Row]) -> str:
    if not (counts := distinct((row for row in rows if row["status"] == "ok"), "samples")):
        return "No row was measured."
    kinds = {
        "Student's t over repeated jobs" if repeats > 1 else "order statistics of the samples"
        for repeats in distinct(rows, "repeats")
    }
    count = " to ".join(map(str, dict.fromkeys((min(counts), max(counts)))))
    return f"Medians of {count} samples, with 95% intervals from {listing(sorted(kinds))}."


def _spelt(rows: Sequence[Row], key: str) -> list[str]:
    return [value_name(own[0], key) for x, own in grouped(rows, key).items() if x is not None]


def _values(rows: Sequence[Row], key: str) -> str:
    """An axis's values in words, or nothing if they go without saying."""
    words, found = wording(key), distinct(rows, key)
    if found in ([], [words.usual]):
        return ""
    if any(isinstance(value, str | bool) for value in found):
        return words.template.format(listing(_spelt(rows, key)))
    ends = dict.fromkeys(map(words.spell, (min(found), max(found))))
    return words.template.format(" to ".join(ends))


def sentence(words: str) -> str:
    return words if words.endswith((".", "?", "!")) else f"{words}."


def details(shown: Sequence[Row], machines: Machines) -> str:
    """What follows a caption's first sentence."""
    theirs = [*grouped((x for x in shown if x["origin"] == EXTERNAL), "contender").values()]
    others = listing([contender_name(own[0] | {"origin": ""}) for own in theirs])
    quoted = f"The numbers of {others} were not measured here." * bool(theirs)
    if not (rows := [row for row in shown if row["origin"] != EXTERNAL]):
        return quoted
    fixed = [f"{listing(_spelt(rows, 'dtype'))} data"]
    if not varying(rows, ["operation"]):
        sides = sizes_of(rows)
        same = [f"{side} {rows[0][side]}" for side in sides if not varying(rows, [side])]
        fixed += same if len(same) < len(sides) else [f"shape {rows[0]['shape']}"]
        fixed += filter(None, (_values(rows, key) for key in axes_of(rows)[1:]))
    if len(streams := [count for count in distinct(rows, "streams") if count > 1]) == 1:
        fixed.append(f"loops on {streams[0]} streams")
    flags = sorted({flag for own in grouped(rows, "flags").values() for flag in doubts(own[0])})
    lacking = _spelt([row for row in rows if row["status"] in UNMEASURED], "contender")
    sentences = [
        f"Not measured at every point: {listing(lacking)}." * bool(lacking),
        f"{hardware({run: machines[run] for run in distinct(rows, 'run')}, names_of(rows[0]))}.",
        f"{listing([x.upper() for x in distinct(rows, 'arithmetic')])} arithmetic on "
        f"{', '.join(fixed)}; {listing(_spelt(rows, 'launch'))} launch, "
        f"{listing(_spelt(rows, 'cache'))} cache.",
        sampling(rows),
        f"Some rows are flagged {listing(flags)}." * bool(flags),
        quoted,
    ]
    return " ".join(filter(None, sentences))


def environment(raw: pd.DataFrame, machines: Machines) -> dict[str, dict[str, str]]:
    """For each run, what its files recorded."""
    created = raw.groupby("run")["created"].agg(["min", "max"])
    return {
        run: {
            **{key: ", ".join(map(str, distinct(rows, key))) or "unknown" for key in _FACTS},
            **libraries(distinct(rows, "libraries")),
            "measured": " to ".join(created.loc[run]),
        }
        for run, rows in machines.items()
    }
