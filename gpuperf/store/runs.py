"""Read runs from disk."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from gpuperf.core.columns import COMMON, STORED
from gpuperf.core.errors import UsageError
from gpuperf.core.study import Study
from gpuperf.store import manifest, rows
from gpuperf.store.format_1 import upgraded


@dataclass(frozen=True)
class Results:
    rows: pd.DataFrame  # as stored, and `job`, which numbers the files
    report_config: dict[str, Any] = field(default_factory=dict)  # of the first run
    left_out: tuple[str, ...] = ()  # a message for each file that is missing or unreadable
    operations: dict[str, dict[str, Any]] = field(default_factory=dict)  # as the manifests have it
    unreadable: tuple[Path, ...] = ()  # of the files left out, those that are there
    alerts: tuple[str, ...] = ()
    folders: dict[str, Path] = field(default_factory=dict)  # by run, as are the studies
    studies: dict[str, Sequence[Study]] = field(default_factory=dict)


def column(values: Sequence[Any]) -> pd.Series:
    """Two operations may give one name to axes of unlike types. Then each value keeps its own."""
    kinds = {type(value) for value in values if value is not None}
    dtypes = {int: "Int64", float: "float64", bool: "boolean", str: None}
    return pd.Series(values, dtype=dtypes.get(kinds.pop(), object) if len(kinds) == 1 else object)


def to_frame(tables: Sequence[pa.Table]) -> pd.DataFrame:
    tables = tables or [rows.SCHEMA.empty_table()]
    shared = [name for name in tables[0].column_names if name in STORED]
    whole = pa.concat_tables(table.select(shared) for table in tables)
    frame: pd.DataFrame = whole.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    names = [table.column_names for table in tables]
    for name in dict.fromkeys(name for own in names for name in own if name not in STORED):
        parts = (
            table[name].to_pylist() if name in own else [None] * len(table)
            for table, own in zip(tables, names, strict=True)
        )
        frame[name] = column([value for part in parts for value in part])
    frame["job"] = [number for number, table in enumerate(tables) for _ in range(len(table))]
    return upgraded(frame)


def _job_of(table: pa.Table) -> tuple[object, ...]:
    own = (table["size_names"][0].as_py(), table["axis_names"][0].as_py())
    names = dict.fromkeys(["operation", "repeat", *COMMON, *",".join(filter(None, own)).split(",")])
    return tuple(table[name][0].as_py() for name in names if name)


def load_results(
    folders: Sequence[Path],
    without: Collection[str] = (),
    only: Collection[str] | None = None,
    track: Callable[[Sequence[Path]], Iterable[Path]] = iter,
    manifests: Sequence[manifest.Manifest] = (),
) -> Results:
    """The files that each run's manifest names, or `only` some. `track` may show progress.

    A sweep gives its own `manifests`, which may not have replaced those in the folders yet.
    """
    manifests = manifests or [manifest.read(folder) for folder in folders]
    tables, run_of_row, left_out, unreadable = [], [], [], []
    names: dict[str, Path] = {}
    for folder, listed in zip(track(folders), manifests, strict=True):
        # Two runs are never pooled, even under one name.
        name, copy = listed.run, 1
        while name in names:
            name = f"{listed.run} ({(copy := copy + 1)})"
        names[name] = folder
        if listed.missing:
            left_out.append(f"{folder}: its card was missing in the latest sweep: {listed.missing}")
        model, jobs = None, dict[object, str]()
        for file in listed.files if only is None else filter(only.__contains__, listed.files):
            if not (folder / file).exists():
                left_out.append(f"{folder / file} is missing: its job has not finished")
                continue
            try:
                table = rows.read(folder / file, without)
            except UsageError as error:
                left_out.append(str(error))
                unreadable.append(folder / file)
                continue
            origin = manifest.Card(table["host"][0].as_py(), table["device_uuid"][0].as_py())
            if listed.card and origin != listed.card:
                left_out.append(f"{folder / file} is from another card than its run")
                continue
            # A cluster may hand out unlike cards under one type.
            found = table["device"][0].as_py(), table["sm_count"][0].as_py()
            if found != (model := model or found):
                left_out.append(f"{folder / file} is from {found[0]}, and the run from {model[0]}")
                continue
            # A file without a checksum does not know its name, so only its twin gives it away.
            if (job := _job_of(table)) in jobs:
                left_out.append(f"{folder / file} holds the same job as {jobs[job]}")
                continue
            jobs[job] = file
            tables.append(table)
            run_of_row += [name] * len(table)
    if not tables:
        where = ", ".join(map(str, folders))
        raise UsageError("\n".join([f"No result can be read in {where}.", *left_out[:5]]))
    frame = to_frame(tables).assign(run=run_of_row)
    tables.clear()
    pa.default_memory_pool().release_unused()
    described = [pair for listed in manifests for pair in listed.operations.items()]
    # Last, and so the one that counts, a user's operation that has a built-in one's name.
    described.sort(key=lambda pair: pair[1].get("origin") == "user")
    settings = manifests[0].config.get("report", {})
    alerts = tuple(
        f"{listed.run}: " * (len(folders) > 1) + line
        for folder, listed in zip(folders, manifests, strict=True)
        if (folder / manifest.ALERTS).exists()
        for line in (folder / manifest.ALERTS).read_text("utf-8", "replace").splitlines()
    )
    studies = {name: listed.studies for name, listed in zip(names, manifests, strict=True)}
    return Results(
        frame, settings, tuple(left_out), dict(described), tuple(unreadable), alerts, names, studies
    )
