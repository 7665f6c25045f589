import ast
import re
import subprocess
import sys
import textwrap

import pytest

from gpuperf.core.columns import SUMMARY as COLUMNS
from gpuperf.store import manifest
from gpuperf.store.rows import SCHEMA
from gpuperf.sweep.config import load
from gpuperf.sweep.config.text import parse_yaml
from tests.helpers import ROOT, compiler, device_info, gpuperf, measure_here, plan_jobs

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def block(page, language):
    text = (ROOT / "docs" / page).read_text()
    return textwrap.dedent(re.search(f"```{language}\n(.*?)```", text, re.DOTALL)[1])


def test_measured_figures_are_the_reference_runs():
    subprocess.run([sys.executable, ROOT / "scripts/update_docs.py", "--check"], check=True)


def test_the_reference_run_has_the_studies_of_the_preset_full():
    planned = load.load([load.read_layer(ROOT / "config.yaml"), load.preset_layer("full")])
    assert manifest.read(ROOT / "reports/reference/results").studies == planned.studies


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().replace("'", ""), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_parse(page):
    for language, code in re.findall(r"```(yaml|python)\n(.*?)```", page.read_text(), re.DOTALL):
        parse = parse_yaml if language == "yaml" else ast.parse
        parse(textwrap.dedent(code), page.name)


def test_the_example_of_studies_is_a_config(tmp_path):
    (file := tmp_path / "config.yaml").write_text(block("config.md", "yaml"))
    assert [study.name for study in load.load([load.read_layer(file)]).studies] == ["sgemm", "tall"]


def test_every_column_is_described():
    described = re.findall(r"`(\w+)`", (ROOT / "docs/results.md").read_text())
    assert {*COLUMNS, *SCHEMA.names} <= set(described)


def test_the_walk_to_a_figure_works(tmp_path):
    (tmp_path / "figures.yaml").write_text(block("figures.md", "yaml"))
    (tmp_path / "reports").symlink_to(ROOT / "reports")
    command = [sys.executable, "-m", *block("figures.md", "sh").split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert [file.name for file in tmp_path.glob("mine/figures/*.png")] == ["lead.png"]
    assert "Ours (3xFP16)" in (tmp_path / "mine/figures/lead.csv").read_text()
    assert r"of order $n$." in (tmp_path / "mine/figures/lead.tex").read_text()


@pytest.fixture
def walked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.cu").write_text(block("own-kernels.md", "cuda"))
    (tmp_path / "config.yaml").write_text(block("own-kernels.md", "yaml"))
    return tmp_path


def test_the_walk_throughs_kernel_builds_for_its_launch(walked):
    compiler()
    done = gpuperf("compile", "--keep", "out", cwd=walked)
    assert done.returncode == 0, done.stdout + done.stderr
    assert list(walked.glob("out/*.cubin"))


@pytest.mark.gpu
def test_the_walk_through_works(walked):
    for job in plan_jobs(load.load([load.default_layer()]), device_info("cuda"), False):
        found = {one.entry.contender.name: one.status for one in measure_here(job)}
        assert found == {"cublas": "ok", "mine": "ok"}
