"""Writing into a folder that may be the user's: all files or none, and only over gpuperf's own.

A record in the folder has a digest of each file that a build wrote, so an edited one is the user's.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from gpuperf.core.errors import UsageError
from gpuperf.core.files import Staged, remove_partial_files, write_atomically

FAULTS, PASSED = "faults.txt", ".passed"  # A sweep leaves the second while the first is empty.
_RECORD = ".written.json"
_TOUCHED_WITHIN_S = 60  # Snakemake gives a rule's outputs a new date when the rule has ended.
_MOST_NAMED = 5
Digests = dict[str, list[str]]  # by name; two while a build is between the old file and the new


def files(output: Path) -> list[Path]:
    return [output / name for name in _record(output)]


def claim(output: Path, names: Iterable[str]) -> None:
    """Raises UsageError now if `write` may not replace these. Their dates may change afterwards."""
    if output.is_dir():
        with _alone_in(output):
            _require_ours(output, ours := _ours(output), names)
            if ours and isinstance(_record(output), list):
                _keep(output, ours)


def write(output: Path, new: Mapping[str, str | bytes], kept: Collection[str] | None) -> None:
    """If these and the `kept` ones make the whole report, what else a build wrote is removed."""
    contents = {name: x.encode() if isinstance(x, str) else x for name, x in new.items()}
    digests = {name: [_digest(data)] for name, data in contents.items()}
    try:
        output.mkdir(parents=True, exist_ok=True)
        with _alone_in(output), Staged() as staged:
            ours = _ours(output)
            _require_ours(output, ours, (x for x in new if _found(output / x) != digests[x]))
            for folder in {(output / name).parent for name in (_RECORD, *ours, *new)}:
                remove_partial_files(folder)
            for name, data in contents.items():
                staged.add(output / name, data)
            _keep(output, ours | {name: ours.get(name, []) + digests[name] for name in new})
            if new.get(FAULTS):
                (output / PASSED).unlink(missing_ok=True)
            staged.commit()
            for name in set() if kept is None else ours.keys() - {*new, *kept}:
                del ours[name]
                if (output / name).parent.resolve().is_relative_to(output.resolve()):
                    (output / name).unlink()
            _keep(output, ours | digests)
    except OSError as error:
        raise UsageError(f"Cannot write to {output}: {error}") from None


@contextmanager
def _alone_in(output: Path) -> Iterator[None]:
    """Two builds would each forget the other's files. Not every file system locks a folder."""
    descriptor = os.open(output, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _found(file: Path) -> list[str]:
    return [_digest(file.read_bytes())] if file.is_file() else []


def _record(output: Path) -> Digests | list[str]:
    with suppress(OSError, ValueError):
        if isinstance(record := json.loads((output / _RECORD).read_bytes()), dict | list):
            return record
    return {}


def _keep(output: Path, digests: Digests) -> None:
    write_atomically(output / _RECORD, json.dumps(digests, indent=0, sort_keys=True).encode())


def _ours(output: Path) -> Digests:
    """The files that are as a build left them."""
    record = _record(output)
    there = {name: found for name in map(str, record) if (found := _found(output / name))}
    if isinstance(record, dict):
        return {name: found for name, found in there.items() if found[0] in str(record[name])}
    # Earlier releases listed only the names, so just its date can give an edit away.
    latest_s = (output / _RECORD).stat().st_mtime + _TOUCHED_WITHIN_S
    return {x: found for x, found in there.items() if (output / x).stat().st_mtime <= latest_s}


def _require_ours(output: Path, ours: Digests, names: Iterable[str]) -> None:
    if theirs := [str(output / x) for x in names if x not in ours and os.path.lexists(output / x)]:
        more = f" and {len(theirs) - _MOST_NAMED} more" * (len(theirs) > _MOST_NAMED)
        raise UsageError(
            f"Nothing was written, since it would replace {', '.join(theirs[:_MOST_NAMED])}{more}, "
            "which gpuperf did not write or which someone has edited since. Move or delete that, "
            "or choose another folder."
        )
