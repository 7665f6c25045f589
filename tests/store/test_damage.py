"""A file that is not as its job wrote it is named and left out. On synthetic runs."""

import shutil

import pytest

from gpuperf.core.errors import UsageError
from gpuperf.store import rows
from gpuperf.store.runs import load_results
from tests.helpers import DATA, gpuperf
from tests.report.synthetic import write_run

ENTRY = {"operation": "sgemm", "sizes": 8, "contenders": 1}


def test_a_flipped_bit_in_any_byte_is_found(tmp_path):
    (file,) = write_run(tmp_path, ENTRY).rglob("*.parquet")
    whole = file.read_bytes()
    with file.open("r+b", buffering=0) as stream:
        for place, byte in enumerate(whole):
            stream.seek(place), stream.write(bytes([byte ^ 1 << place % 8]))
            with pytest.raises(UsageError, match=f"{file.name} does not match its checksum"):
                rows.read(file)
            stream.seek(place), stream.write(bytes([byte]))
    assert len(rows.read(file)) == 2


@pytest.mark.parametrize("other", [{"sizes": [8, 9]}, {"beta": [0, 1]}, {"repeats": 2}])
def test_a_file_copied_over_another_jobs_is_left_out(tmp_path, other):
    entry, settings = (ENTRY, other) if "repeats" in other else (ENTRY | other, {})
    kept, lost = write_run(tmp_path, entry, **settings).rglob("*.parquet")
    shutil.copy(kept, lost)
    results = load_results([tmp_path])
    assert results.left_out == (f"{lost} is another job's file, sgemm/{kept.name}",)
    assert len(results.rows) == 2


def test_a_copy_without_a_checksum_is_no_second_repeat(tmp_path):
    first, second = sorted(
        (shutil.copytree(DATA / "format_1", tmp_path / "run") / "sgemm").iterdir()
    )
    shutil.copy(first, second)
    done = gpuperf("compare", tmp_path / "run", tmp_path / "run")
    assert done.returncode == 1
    assert all(part in done.stderr for part in ("holds the same job as", first.name, second.name))


def test_a_run_may_be_renamed(tmp_path):
    moved = write_run(tmp_path / "one", ENTRY).rename(tmp_path / "other")
    assert load_results([moved]).left_out == ()
