"""A build replaces only what gpuperf wrote, and all of that or nothing."""

import errno
import json
import os
import time

import pytest

from gpuperf import UsageError
from gpuperf.report import written
from tests.report.test_build import contents

FIRST = {"index.html": "1", "paper/methods.tex": "1", "figures/old.pdf": "1", "faults.txt": ""}
SECOND = {"index.html": "2", "paper/methods.tex": "2", "faults.txt": ""}


@pytest.mark.parametrize("whose", ["the user's", "edited", "a link", "a folder"])
def test_a_file_that_is_not_gpuperfs_stops_the_build_before_anything_is_written(tmp_path, whose):
    written.write(tmp_path, FIRST if whose == "edited" else {"paper/other.tex": "1"}, ())
    file = tmp_path / "paper/methods.tex"
    {"a link": lambda: file.symlink_to("draft.tex"), "a folder": file.mkdir}.get(
        whose, lambda: file.write_text("mine")
    )()
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=f"would replace {file}, which gpuperf did not write"):
        written.write(tmp_path, SECOND, ())
    assert contents(tmp_path) == before


def test_an_edited_file_that_the_report_no_longer_has_stays(tmp_path):
    written.write(tmp_path, FIRST | {"figures/gone.pdf": "1"}, ())
    (tmp_path / "figures/old.pdf").write_text("mine")
    written.write(tmp_path, SECOND, ())
    assert [(x.name, x.read_text()) for x in tmp_path.glob("figures/*")] == [("old.pdf", "mine")]


def test_a_full_disk_leaves_the_earlier_report_and_nothing_else(tmp_path, monkeypatch):
    def fsync(descriptor):
        if os.fstat(descriptor).st_size > 1000:
            raise OSError(errno.ENOSPC, "No space left on device")

    written.write(tmp_path, FIRST, ())
    before = contents(tmp_path)
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(UsageError, match=r"No space left on device: .*last\.csv"):
        written.write(tmp_path, SECOND | {"last.csv": "x" * 2000}, ())
    assert contents(tmp_path) == before


def test_a_build_that_was_killed_between_two_files_is_built_over(tmp_path, monkeypatch):
    def commit_one(staged):
        (tmp_path / "index.html").write_text("2")
        raise KeyboardInterrupt

    written.write(tmp_path, FIRST, ())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(written, "Staged", type("Killed", (written.Staged,), {"commit": commit_one}))
        written.write(tmp_path, SECOND, ())
    (tmp_path / f"paper/.{'0' * 32}.partial").touch()
    written.write(tmp_path, dict.fromkeys(SECOND, "3"), ())
    found = {str(name): data for name, data in contents(tmp_path).items()}
    assert found == dict.fromkeys(SECOND, b"3") | {".written.json": found[".written.json"]}


def test_a_report_with_a_fault_takes_the_mark_of_a_pass_away(tmp_path):
    (mark := tmp_path / ".passed").touch()
    written.write(tmp_path, FIRST, ())
    assert mark.exists()
    written.write(tmp_path, SECOND | {"faults.txt": "WRONG"}, ())
    assert not mark.exists()


def test_an_earlier_releases_report_is_built_over_unless_a_file_is_newer_than_it(tmp_path):
    def dated(name, ago_s):
        os.utime(tmp_path / name, (time.time() - ago_s,) * 2)

    written.write(tmp_path, FIRST, ())
    (tmp_path / ".written.json").write_text(json.dumps([*FIRST]))
    for name in (*FIRST, ".written.json"):
        dated(name, 3600)
    dated("paper/methods.tex", 60)
    with pytest.raises(UsageError, match=r"methods\.tex"):
        written.write(tmp_path, SECOND, ())
    dated("paper/methods.tex", 3599)
    written.claim(tmp_path, SECOND)
    (tmp_path / "index.html").touch()  # as Snakemake does
    written.write(tmp_path, SECOND, ())
    assert (tmp_path / "index.html").read_text() == "2" and not [*tmp_path.glob("figures/*")]
