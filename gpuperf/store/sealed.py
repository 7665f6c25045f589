"""Parquet files whose footer holds their own name and a checksum of all their bytes."""

import hashlib
import io
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gpuperf.core.errors import UsageError

_NAME_KEY, _CHECKSUM_KEY = "gpuperf.file", "gpuperf.checksum"
# The checksum is of the file with this in its place.
_MARK, _DIGITS = b"gpuperf-sha256:", 64
_BLANK = _MARK + b"0" * _DIGITS


def to_bytes(table: pa.Table, name: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    # Parquet's own schema says the same as Arrow's.
    with pq.ParquetWriter(buffer, table.schema, store_schema=False, **options) as writer:
        writer.write_table(table)
        footer = table.schema.metadata or {}
        writer.add_key_value_metadata({**footer, _NAME_KEY: name, _CHECKSUM_KEY: _BLANK})
    return _sealed(buffer.getvalue())


def _sealed(data: bytes) -> bytes:
    before, _, after = data.rpartition(_MARK)
    after = after[_DIGITS:]
    checksum = hashlib.sha256(before + _BLANK + after).hexdigest().encode()
    return before + _MARK + checksum + after


def read(path: Path, name: str, without: Collection[str] = ()) -> pa.Table:
    """Raises UsageError unless it is as it was written, under this name.

    A file with neither name nor checksum, such as the first release's, is taken as it is.
    """
    damaged = UsageError(f"{path} does not match its checksum: it has been damaged or edited")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    # Before parsing, since the damage may be in the footer itself.
    if (is_sealed := _MARK in data) and _sealed(data) != data:
        raise damaged
    try:
        file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
        wanted = [column for column in file.schema_arrow.names if column not in without]
        table = file.read(wanted, use_threads=False)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise UsageError(f"{path} is not a whole Parquet file ({error})") from None
    if (written_as := (file.metadata.metadata or {}).get(_NAME_KEY.encode())) is not None:
        if not is_sealed:
            raise damaged
        if written_as.decode() != name:
            raise UsageError(f"{path} is another job's file, {written_as.decode()}")
    return table.replace_schema_metadata(file.metadata.metadata)
