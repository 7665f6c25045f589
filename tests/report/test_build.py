"""Whole reports, with names that would break any format that did not escape them."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pypdf
import pytest

from gpuperf import UsageError
from gpuperf.report.build import build_only, build_report
from gpuperf.report.contents import Contents
from gpuperf.report.settings import ReportSettings
from gpuperf.store.manifest import ALERTS
from gpuperf.store.runs import load_results
from tests.helpers import ROOT, gpuperf, own
from tests.report.looking import plots_of, sentences, tables_of
from tests.report.synthetic import usual, write_run

NAMES = ["a_b$&<i>", "=1+1", "../x", "_under", "[%#~^\\{", "\u0141\u00df\u2019\u03b1\u2265\u4e2d"]
REASON = "</td><script>document.title='broken'</script>\n\\end{document} `x` |"
SWEPT = {"name": "swept", "operation": "sgemm", "cuda": str(ROOT / "examples/strips.cu")}
SWEPT |= {"parameters": {"T": [1, 2]}, "block": 1, "grid": 1}


def fate(job, entry):
    name = entry.contender.name
    if name.startswith("swept"):
        return 1e-3 if ("T=1" in name) == (job.point.m == 256) else 2e-3
    if (name, job.point.m) == (NAMES[0], 512):
        return "wrong", REASON
    return usual(job, entry) / (2 if name == NAMES[0] else 1)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    declared = [own("honest") | {"name": name} for name in NAMES] + [SWEPT]
    entry = {"operation": "sgemm", "sizes": [256, 512, 1024], "contenders": [*NAMES, "swept"]}
    views = [{"name": name, "operation": "sgemm", "caption": name} for name in NAMES[1:3]]
    settings = {"contenders": declared, "report": {"figures": views, "tables": views}}
    write_run(folder / "run", entry, name=NAMES[0], fate=fate, **settings)
    done = gpuperf("report", folder / "run", "--output", folder / "out")
    assert done.returncode == 1, done.stderr
    assert f"WRONG: {NAMES[0]}" in done.stderr
    return folder / "out"


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_the_same_data_gives_the_same_bytes_and_foreign_files_stay(report, tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/mine.pdf").write_text("mine")
    (tmp_path / "figures/stale.pdf").touch()
    (tmp_path / ".written.json").write_text(json.dumps(["figures/stale.pdf"]))
    gpuperf("report", report.parent / "run", "--output", tmp_path, env={"PYTHONHASHSEED": "7"})
    (tmp_path / "figures/mine.pdf").unlink()
    assert contents(tmp_path) == contents(report)


def test_alerts_are_in_the_verdict_and_among_the_faults(tmp_path):
    run = write_run(tmp_path / "run", {"operation": "memory", "sizes": 64})
    (run / ALERTS).write_text("SLOWER: <b> by 3%\n")
    build_report(Contents(load_results([run]), ReportSettings()), tmp_path)
    assert (tmp_path / "faults.txt").read_text() == "SLOWER: <b> by 3%\n"
    assert "SLOWER: &lt;b&gt; by 3%" in (tmp_path / "index.html").read_text().split("<h2")[0]


def test_only_the_named_figure_is_drawn_again_with_the_same_bytes(report, tmp_path):
    (tmp_path / "figures").mkdir()
    earlier = ["figures/other.pdf"]
    (tmp_path / ".written.json").write_text(json.dumps(earlier))
    for name in earlier:
        (tmp_path / name).touch()
    done = gpuperf("report", report.parent / "run", "-o", tmp_path, "--only", "sgemm_share,=1+1")
    assert done.returncode == 0, done.stderr
    written, whole = contents(tmp_path), contents(report)
    assert earlier[0] in json.loads(written.pop(Path(".written.json")))
    assert written.pop(Path(earlier[0])) == b""
    assert written == {
        x: data for x, data in whole.items() if x.name.startswith(("sgemm_share", "1_1"))
    }

    found = Contents(load_results([report.parent / "run"]), ReportSettings())
    with pytest.raises(UsageError, match="did you mean 'sgemm_share'"):
        build_only(found, tmp_path, ["sgem_share"])


def test_an_outrun_variant_is_never_the_best(tmp_path):
    def raced(job, entry):
        is_outrun = "T=1" in entry.contender.name
        return {"time_s": 1e-3 if is_outrun else 2e-3, "flags": ["outrun"] * is_outrun}

    entry = {"operation": "sgemm", "sizes": 256, "contenders": "swept"}
    results = load_results([write_run(tmp_path, entry, fate=raced, contenders=[SWEPT])])
    found = Contents(results, ReportSettings())
    shown = [plot.plotted.to_csv() for plot in plots_of(found).values()]
    shown += [*(table.csv() for table in tables_of(found).values()), *sentences(found, "sgemm")]
    assert "T=2" in "".join(shown) and "T=1" not in "".join(shown)


def test_names_make_no_file_elsewhere(report):
    assert {path.name for path in report.parent.iterdir()} == {"run", "out"}
    assert all(re.fullmatch(r"[\w.-]+", path.name) for path in report.rglob("*"))


def test_no_spreadsheet_cell_is_a_formula_and_parquet_is_exact(report):
    for file in report.rglob("*.csv"):
        cells = pd.read_csv(file, header=None, dtype=str, keep_default_na=False).to_numpy().ravel()
        assert not any(cell.startswith(("=", "+", "@")) for cell in cells), file
    assert set(NAMES) <= set(pd.read_parquet(report / "tables/summary.parquet")["contender"])


def test_a_table_names_the_best_parameters_at_each_size(report):
    best = pd.read_csv(report / "tables/sgemm_best_parameters.csv")
    assert list(best["Contender"]) == ["swept[T=1]", "swept[T=2]", "swept[T=2]"]


def pdflatex(source, folder, output):
    command = ["pdflatex", "-halt-on-error", "-output-directory", output, source]
    done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    return done.returncode, done.stdout.decode(errors="replace")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_a_key_gives_its_number_in_latex_and_an_unknown_one_is_an_error(report, tmp_path):
    def typeset(key):
        body = rf"\input{{paper/macros}}\begin{{document}}\section{{is \gpuperf{{{key}}} fast}}"
        (tmp_path / "p.tex").write_text(rf"\documentclass{{article}}{body}\end{{document}}")
        return pdflatex(tmp_path / "p.tex", report, tmp_path)

    assert typeset("sgemm/cublas/gflops/most")[0] == 0
    assert "is 2,147 fast" in pypdf.PdfReader(tmp_path / "p.pdf").pages[0].extract_text()
    status, log = typeset("sgemm/no_such/gflops/most")
    assert status and "Unknown key sgemm/no_such/gflops/most" in log


def test_the_page_shows_every_key_and_none_is_of_a_contender_that_is_wrong_somewhere(report):
    keys = re.findall(r"gpuperfdefine\{(.*?)\}", (report / "paper/macros.tex").read_text())
    page = (report / "index.html").read_text()
    assert len({*keys}) == len(keys) > 50 and all(f"<code>{key}</code>" in page for key in keys)
    assert not [key for key in keys if key.startswith("sgemm/a_b")]
    assert "has 1.00\u00d7" in (report / "findings.md").read_text()  # and not its 2.00


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize("which", ["awkward names", "reference"])
def test_the_sample_paper_is_short_and_every_float_compiles_and_nothing_sticks_out(
    report, which, tmp_path
):
    folder = report
    if which == "reference":
        folder = tmp_path / "reference"
        done = gpuperf("report", ROOT / "reports/reference/results", "--output", folder)
        assert done.returncode == 0, done.stderr
    sample = (folder / "paper/sample.tex").read_text()
    floats = [file for name in ("figures", "tables") for file in (folder / name).glob("*.tex")]
    inputs = "".join(rf"\input{{{file.relative_to(folder)}}}\clearpage" for file in floats)
    (tmp_path / "all.tex").write_text(sample.replace(r"\end{document}", inputs + r"\end{document}"))
    for source in ("paper/sample.tex", tmp_path / "all.tex"):
        status, log = pdflatex(source, folder, tmp_path)
        assert status == 0, log[-2000:]
        assert not [x for x in re.findall(r"Overfull .hbox \(([\d.]+)pt", log) if float(x) > 1]
    assert len(pypdf.PdfReader(tmp_path / "sample.pdf").pages) <= 6


PROBE = """<script>
const shown = column => [...document.querySelectorAll("#rows tbody tr")]
  .filter(row => !row.hidden).map(row => row.cells[column].textContent);
const heads = [...document.querySelectorAll("#rows th")];
const at = name => heads.findIndex(head => head.textContent === name);
addEventListener("load", () => {
  const seen = {title: document.title, injected: document.querySelectorAll("i").length};
  seen.overflows = document.documentElement.scrollWidth > innerWidth;
  seen.images = [...document.images].map(image => image.naturalWidth > 0);
  seen.requests = performance.getEntriesByType("resource").length;
  seen.reason = document.querySelector("#faulty .reason").textContent;
  seen.folded = rows.closest("details") !== null;
  seen.verdict = verdict.textContent;
  seen.lead = [findings.children.length, lead.getBoundingClientRect().bottom <= 800];
  const mark = document.querySelector("#lead circle");
  mark.dispatchEvent(new Event("pointerover", {bubbles: true}));
  seen.tip = !tip.hidden && tip.textContent;
  heads[at("GFLOP/s")].querySelector("button").click();
  heads[at("GFLOP/s")].querySelector("button").click();
  seen.sorted = shown(at("GFLOP/s"));
  filter.value = "=1+1 512x512";
  filter.dispatchEvent(new Event("input"));
  seen.filtered = shown(at("Contender"));
  document.body.innerHTML = "<pre id=seen></pre>";
  document.getElementById("seen").textContent = JSON.stringify(seen);
});
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
@pytest.mark.parametrize("width", [1280, 500])
def test_the_page_works_alone_in_a_browser(report, tmp_path, width):
    page = (report / "index.html").read_text()
    assert not re.findall(r'src="(?!data:)', page)
    assert all((report / link).is_file() for link in re.findall(r'href="((?!data:|#)[^"]*)', page))
    (tmp_path / "index.html").write_text(page + PROBE)
    quiet = "gpu quic background-networking component-update sync".split()  # noqa: SIM905
    command = ["chromium", "--headless", "--no-first-run", *(f"--disable-{x}" for x in quiet)]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    command += [f"--user-data-dir={tmp_path}/profile", f"--window-size={width},900", "--dump-dom"]
    dom = subprocess.check_output([*command, (tmp_path / "index.html").as_uri()], text=True)
    seen = json.loads(html.unescape(re.search('<pre id="seen">(.*?)</pre>', dom, re.DOTALL)[1]))

    assert (seen["title"], seen["reason"]) == (f"gpuperf: {NAMES[0]}", REASON)
    assert (seen["injected"], seen["requests"], seen["overflows"]) == (0, 0, False)
    assert seen["verdict"].startswith("1 wrong, 0 failed") and seen["lead"] == [1, True]
    assert "1.00\u00d7" in seen["tip"] and not seen["folded"]
    assert seen["images"] and all(seen["images"])
    rates = [float(cell.replace(",", "")) for cell in seen["sorted"][:-1]]
    assert (rates, seen["sorted"][-1]) == (sorted(rates, reverse=True), "")
    assert seen["filtered"] == ["=1+1"]
