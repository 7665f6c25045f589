"""No file of a report names the machine, the home folder or the project's place."""

import base64
import re
import shutil
import socket
from pathlib import Path

import pandas as pd
import pypdf
import pytest

from gpuperf.report import private
from gpuperf.report.build import build_only, build_report
from gpuperf.store.manifest import ALERTS
from gpuperf.store.runs import load_results
from gpuperf.sweep.config.reporting import contents_of
from tests.helpers import DATA
from tests.report.synthetic import usual, write_run

HOST = "node417.lab.example"


def everything_in(report):
    """Also what is compressed or encoded."""
    for file in filter(Path.is_file, report.rglob("*")):
        text = file.read_bytes().decode(errors="replace")
        if file.suffix == ".parquet":
            text += pd.read_parquet(file).to_csv()
        if file.suffix == ".pdf":
            text += pypdf.PdfReader(file).pages[0].extract_text()
        for data in re.findall(r"base64,([\w+/=]+)", text):
            text += base64.b64decode(data).decode(errors="replace")
        yield file.name, text


def test_no_file_of_a_report_has_a_host_or_an_absolute_path(tmp_path, monkeypatch):
    project = tmp_path / "Secret Project"
    reason = f"No file '{project}/data/w.npy' on node417, nor /home/alice-a/lib/w.npy"

    def fate(job, entry):
        return ("failed", reason) if entry.contender.step == 1 else usual(job, entry)

    monkeypatch.setattr(socket, "gethostname", lambda: HOST)
    entry = {"operation": "sgemm", "sizes": [64, 128, 256], "contenders": 1}
    run = write_run(project / "results/new", entry, fate=fate)
    next(run.glob("sgemm/*-256x*")).write_text("damaged")
    (run / ALERTS).write_text(f"REGRESSION: host node3 to {HOST}\n")
    old = shutil.copytree(DATA / "format_1", project / "results/old")
    for file in old.glob("*/*.parquet"):
        if file.parent.name != "geqrf":
            file.unlink()
            continue
        said = "/home/bobby-b/thesis/k.cu(3): error, on oldbox"
        pd.read_parquet(file).assign(host="oldbox", status="failed", reason=said).to_parquet(file)

    contents = contents_of(load_results([run, old]))
    build_report(contents, report := tmp_path / "out")
    secrets = "node417", "lab.example", "oldbox", "alice-a", "bobby-b", "Secret", tmp_path.name
    assert [(x, y) for x, text in everything_in(report) for y in secrets if y in text] == []
    faults = (report / "faults.txt").read_text()
    assert "No file 'data/w.npy' on HOST, nor .../w.npy\n" in faults
    assert ".../k.cu(3): error, on HOST\n" in faults and "\nresults/new/sgemm/float32-256" in faults
    assert {*contents.results.rows["host"]} == {HOST, "oldbox"}


def test_a_table_that_asks_for_the_host_gets_each_rows_own(tmp_path, monkeypatch):
    hosts = iter(["first", "second"])
    monkeypatch.setattr(socket, "gethostname", lambda: next(hosts))
    view = {"name": "where", "operation": "sgemm", "series": "host", "filter": {"contender": 0}}
    entry = {"operation": "sgemm", "sizes": [64, 128], "contenders": 1}
    run = write_run(tmp_path / "run", entry, report={"tables": [view]})
    build_only(contents_of(load_results([run])), tmp_path, ["where"])
    table = pd.read_csv(tmp_path / "tables/where.csv", index_col=0)
    assert list(table) == ["host first", "host second"]
    assert table.notna().to_numpy().tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ('File "/p/mine/a/b.py", line 3', 'File "a/b.py", line 3'),
        ("in /p/mine, not /p/mine2/c.py", "in ., not .../c.py"),
        ("/home/Ann Lee/My Files/k.cu(3): error", ".../k.cu(3): error"),
        ("/a/one.cu needs /b/two.h and x/y", ".../one.cu needs .../two.h and x/y"),
        ("/v/lib/python3.12/site-packages/torch/x.py:7", ".../torch/x.py:7"),
        ("-I/home/ann/inc file:///home/ann/x /home/ann", "-I.../inc file://.../x ~"),
        ("PATH=/home/ann/bin:/opt/ann/bin", "PATH=.../bin:.../bin"),
        ("n1 is not n12, but log_n1.txt is", "HOST is not n12, but log_HOST.txt is"),
        *((x, x) for x in ("3 GB/s, m / n / k", "https://x.org/a/b", "</td></tr>", "../a/b.py")),
    ],
)
def test_paths_start_at_the_project_or_keep_only_their_end(text, public):
    assert private.remover(["n1"], [Path("/p/mine/results/r")])(text) == public
