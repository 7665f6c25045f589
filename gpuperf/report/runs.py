"""Read runs from disk."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from gpuperf.core.errors import UsageError
from gpuperf.store import manifest, rows


@dataclass(frozen=True)
class Results:
    rows: pd.DataFrame  # as stored, and `job`, which numbers the files
    report_config: dict[str, Any] = field(default_factory=dict)  # of the first run
    left_out: tuple[str, ...] = ()  # a message for each file that is missing or unreadable


def to_frame(tables: Sequence[pa.Table]) -> pd.DataFrame:
    whole = pa.concat_tables(tables) if tables else rows.SCHEMA.empty_table()
    frame: pd.DataFrame = whole.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    frame["job"] = [number for number, table in enumerate(tables) for _ in range(len(table))]
    return frame


def load_results(
    folders: Sequence[Path], columns: Sequence[str] = (*rows.SCHEMA.names,)
) -> Results:
    """The files that each run's manifest names, and no others."""
    manifests = [manifest.read(folder) for folder in folders]
    tables, run_of_row, left_out, names = [], [], [], set()
    for folder, listed in zip(folders, manifests, strict=True):
        # Two runs are never pooled, even under one name.
        name, copy = listed.run, 1
        while name in names:
            name = f"{listed.run} ({(copy := copy + 1)})"
        names.add(name)
        model = None
        for file in listed.files:
            if not (folder / file).exists():
                left_out.append(f"{folder / file} is missing: its job has not finished")
                continue
            try:
                table = rows.read(folder / file, columns)
            except UsageError as error:
                left_out.append(str(error))
                continue
            # A cluster may hand out unlike cards under one type.
            found = table["device"][0].as_py(), table["sm_count"][0].as_py()
            if found != (model := model or found):
                left_out.append(f"{folder / file} is from {found[0]}, and the run from {model[0]}")
                continue
            tables.append(table)
            run_of_row += [name] * len(table)
    if not tables:
        where = ", ".join(map(str, folders))
        raise UsageError("\n".join([f"No result can be read in {where}.", *left_out[:5]]))
    frame = to_frame(tables).assign(run=run_of_row)
    return Results(frame, manifests[0].config.get("report", {}), tuple(left_out))
