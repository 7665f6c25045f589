"""A result's dependencies, in its Parquet footer. Planning finds them there without a reader."""

import json
from dataclasses import asdict
from pathlib import Path

from gpuperf.core.dependencies import Dependencies

_KEY, _MARK = "gpuperf.dependencies", "gpuperf-dependencies:"


def footer(used: Dependencies) -> dict[str, str]:
    return {_KEY: f"{_MARK}{json.dumps(asdict(used), separators=(',', ':'))}\n"}


def read(path: Path) -> Dependencies | None:
    """None for a whole file that has none. A damaged one has empty ones: a report names it."""
    try:
        data = path.read_bytes()
        _, mark, rest = data.rpartition(_MARK.encode())
        if not mark and data.endswith(b"PAR1"):
            return None
        return Dependencies(**json.loads(rest.partition(b"\n")[0]))
    except (OSError, ValueError, TypeError):
        return Dependencies()
