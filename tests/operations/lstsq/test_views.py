"""The report of `lstsq`, on synthetic times."""

from gpuperf.report.contents import Contents
from gpuperf.report.settings import ReportSettings
from gpuperf.store.runs import load_results
from tests.report.looking import findings_of, plot_of
from tests.report.synthetic import factored, write_run


def test_the_headline_is_the_eager_pair_on_normal_input(tmp_path):
    shapes = {"operation": "lstsq", "sizes": ["8192x128", "8192x256"]}
    hard = shapes | {"sizes": "8192x128", "condition": [1e5, 1e12]}
    results = load_results([write_run(tmp_path, shapes, hard, fate=factored)])
    contents = Contents(results, ReportSettings())
    assert set(contents.summary["launch"]) == {"queued", "eager"}
    found = findings_of(contents.summary, contents.operation_tables)
    (mean,) = [one.sentence for one in found if "geometric mean" in one.sentence]
    assert "has 8.0\u00d7 the speed of" in mean and "over 2 shapes" in mean
    plot = plot_of(contents, "lstsq_gflops")
    assert len(plot.plotted) == 4 and "; eager launch" in plot.caption
    (accuracy,) = [one for one in contents.tables if one.name == "lstsq_accuracy"]
    assert "condition 1e5 to 1e12" in accuracy.caption


def test_the_calls_from_python_are_compared_apart(tmp_path):
    named = ["cholesky_qr", "cupy", "linalg"]
    entry = {"operation": "lstsq", "sizes": ["8192x128", "8192x256"], "contenders": named}
    contents = Contents(load_results([write_run(tmp_path, entry, fate=factored)]), ReportSettings())
    assert set(plot_of(contents, "lstsq_gflops").plotted["series"]) == {"cusolver", "cholesky_qr"}
    assert list(plot_of(contents, "lstsq_python").plotted["y"].round()) == [5, 5]
