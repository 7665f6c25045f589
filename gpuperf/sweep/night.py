"""What `gpuperf nightly` remembers: each night's frozen plan, and each run's alarms."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import TypeAdapter, ValidationError

from gpuperf.core import values
from gpuperf.core.errors import UsageError
from gpuperf.core.files import write_atomically
from gpuperf.core.sections import explain

NIGHTS = Path("results", ".nights")
RECORD = "nightly.json"
EXPORTS = ("junit", "prometheus")
_DATE = "[0-9]" * 4 + "-[0-9][0-9]" * 2  # for both glob and re


_Stored = TypeVar("_Stored")


def _read(path: Path, kind: type[_Stored]) -> _Stored:
    try:
        content = dict(json.loads(path.read_bytes()))
        known = values.named_once("key", content, kind.__annotations__)
        return TypeAdapter(kind).validate_python(known)
    except ValidationError as error:
        cause = str(explain(error, ""))
    except (OSError, ValueError, TypeError) as error:
        cause = str(error)
    raise UsageError(f"{path} cannot be read; fix or delete it: {'; '.join(cause.splitlines())}")


def _write(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=1, ensure_ascii=False).encode())


@dataclass
class Night:
    date: str
    started_s: float
    config: dict[str, Any]
    recheck: dict[str, list[str]] = field(default_factory=dict)  # points, by run
    finished: bool = False
    # Once nothing is left to measure: the Markdown of each run, and whether it alarmed.
    digests: list[tuple[str, bool]] = field(default_factory=list)

    @property
    def path(self) -> Path:
        return NIGHTS / f"{self.date}.json"

    def export(self, form: str) -> Path:
        """Its verdicts in one of EXPORTS."""
        return self.path.with_suffix(f".{form}")

    @classmethod
    def read(cls, path: Path) -> Self:
        return _read(path, cls)

    def save(self) -> None:
        _write(self.path, asdict(self))


@dataclass
class Record:
    """A run's place in its target's history."""

    alarms: list[str] = field(default_factory=list)  # rows that later nights must not learn from
    wrong: list[str] = field(default_factory=list)  # rows of a card's run, which keep it in view
    accepted: str | None = None  # the note with which it became the new normal
    retired: str | None = None  # the note with which its card left the fleet

    @classmethod
    def read(cls, run: Path) -> Self:
        return _read(run / RECORD, cls) if (run / RECORD).exists() else cls()

    def save(self, run: Path) -> None:
        _write(run / RECORD, asdict(self))


def runs_of(pattern: str, results: Path = Path("results")) -> list[Path]:
    """The nightly runs whose name after the date matches, oldest first."""
    return sorted(path.parent for path in results.glob(f"{_DATE}-{pattern}/manifest.json"))


def date_of(name: str) -> str:
    """That the name of a run or a sweep starts with, if any."""
    return found[0] if (found := re.match(_DATE, name)) else ""


def target_of(run: Path) -> str:
    return run.name.removeprefix(f"{date_of(run.name)}-")
