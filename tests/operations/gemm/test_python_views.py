"""The calls from Python in a report, on synthetic times."""

import pytest

from gpuperf.report.contents import Contents
from gpuperf.report.findings import macros
from gpuperf.report.settings import ReportSettings
from gpuperf.store.runs import load_results
from tests.report.looking import flaws, plot_of
from tests.report.synthetic import write_run

SWEEP = [
    {"operation": "sgemm", "sizes": [256, 1024], "contenders": "stream_k"},
    {"operation": "gemm", "dtype": "complex64", "sizes": [256, 1024]},
    {"operation": "batched_gemm", "sizes": [8, 16], "streams": 1},
]
CALLS = [
    SWEEP[0] | {"contenders": ["cupy", "linalg"]},
    SWEEP[1] | {"contenders": ["cupy", "linalg"], "sizes": 1024},
    SWEEP[2] | {"contenders": ["cupy", "linalg"], "dtype": "float32", "launch": "eager"},
]


def fate(job, entry):
    name = entry.contender.name
    time_s = {"cupy": 4e-3, "linalg": 2e-3 if job.point.m > 256 else 8e-3}.get(name, 1e-3)
    is_added = name == "cublas" and entry.mode.launch == "eager"
    return {"time_s": time_s, "partner": is_added}


def contents(folder, *sweep):
    return Contents(load_results([write_run(folder, *sweep, fate=fate)]), ReportSettings())


def numbers(report):
    return {
        y: one.values[x] for one, names in macros(report.findings[1:]) for x, y in names.items()
    }


def test_they_get_figures_and_macros_of_their_own_and_change_no_other(tmp_path):
    without, both = contents(tmp_path / "a", *SWEEP), contents(tmp_path / "b", *SWEEP, *CALLS)
    before, after = ({x.name: x.plotted.to_csv() for x in y.plots} for y in (without, both))
    assert after.keys() - before.keys() == {f"{x['operation']}_python" for x in SWEEP}
    assert before.items() <= after.items()
    assert numbers(without).items() <= numbers(both).items()
    ends = [numbers(both)[f"gpuperfSgemmPython{end}"] for end in ("Least", "Mean", "Most")]
    assert ends == ["0.50", "1.0", "2.0"]
    plot = plot_of(both, "sgemm_python")
    assert (list(plot.plotted["y"]), flaws(plot.draw())) == (pytest.approx([0.5, 2]), [])


def test_a_run_of_nothing_else_has_a_report(tmp_path):
    report = contents(tmp_path, *({**x, "launch": "eager"} for x in CALLS))
    assert {"sgemm_gflops", "gemm_python", "batched_gemm_python"} <= {x.name for x in report.plots}
    assert "gpuperfGemmPythonMean" in numbers(report)
