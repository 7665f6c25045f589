"""A folder that cannot be written, or a damaged night's file, is one line and exit 2."""

import json
import os
import subprocess
import sys

import pytest

from gpuperf.core.errors import UsageError
from gpuperf.sweep.night import Night, Record
from tests.helpers import ROOT, gpuperf, write_config
from tests.report.synthetic import write_run

ENTRY = {"operation": "sgemm", "sizes": 8}
# Without this, root writes anywhere.
AS_A_USER = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override"]


@pytest.mark.parametrize(
    ("folder", "command"),
    [
        (".", "sweep"),
        ("reports", "sweep"),
        ("reports/cpu", "sweep"),
        ("reports", "nightly"),
        ("results/run", "accept run --note meant"),
        ("reports", "history results/run --output reports/trends"),
    ],
)
def test_an_unwritable_folder_is_named_before_anything_is_measured(tmp_path, folder, command):
    write_config(tmp_path, ENTRY)
    write_run(tmp_path / "results/run", ENTRY)
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / "reports/other" if "/cpu" in folder else tmp_path).mkdir(exist_ok=True)
    (tmp_path / folder).chmod(0o555)
    done = subprocess.run(
        [*AS_A_USER, sys.executable, "-m", "gpuperf", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    (tmp_path / folder).chmod(0o755)
    *before, said = done.stderr.splitlines()
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert not before or folder == "reports/cpu"  # Snakemake's list of jobs
    assert said.startswith("gpuperf: ") and said.endswith(": Permission denied")
    assert folder.strip(".") in said
    assert len(list(tmp_path.rglob("*.parquet"))) == 1


def test_an_unknown_key_in_a_nights_file_is_named(tmp_path):
    (file := tmp_path / "results/.nights/2030-01-01.json").parent.mkdir(parents=True)
    file.write_text(
        json.dumps({"date": "2030-01-01", "started_s": 0, "config": {}, "a": 1, "b": 2})
    )
    done = gpuperf("nightly", cwd=tmp_path)
    (said,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert all(part in said for part in (file.name, "unknown key 'a'", "unknown key 'b'"))


@pytest.mark.parametrize("content", ["", "[1]", '{"alarms": 1}', '{"date": "x"}'])
def test_any_other_damage_to_those_files_is_one_line(tmp_path, content):
    (file := tmp_path / "nightly.json").write_text(content)
    for read in (lambda: Night.read(file), lambda: Record.read(tmp_path)):
        with pytest.raises(UsageError, match=r"\A.*nightly.json cannot be read.*\Z"):
            read()
