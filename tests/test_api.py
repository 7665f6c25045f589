import pytest

import gpuperf
from gpuperf.core.columns import SUMMARY as COLUMNS
from tests.helpers import own


def test_measure_returns_a_summary_that_can_be_drawn():
    mine = own("plain", plain=True)
    summary = gpuperf.measure("sgemm", (8, 6, 4), contenders=mine, device="cpu", cache="hot")
    assert summary[["contender", "n", "cache", "status"]].to_numpy().tolist() == [
        ["host_blas", 6, "hot", "ok"],
        ["plain", 6, "hot", "ok"],
    ]
    figure = gpuperf.figure(summary, "sgemm", x="contender", kind="bar", style="acm")
    assert figure.get_figwidth() == 3.34
    assert figure.axes[0].get_title("left") == "CPU"


def test_measure_takes_a_condition():
    summary = gpuperf.measure("qr", (30, 8), condition=1e12, device="cpu")
    found = summary[["input", "condition", "status"]].drop_duplicates()
    assert found.to_numpy().tolist() == [["conditioned", 1e12, "ok"]]
    assert list(summary.columns) == [*COLUMNS, "orthogonality", "path", "passes"]
    assert list(summary["path"]) == ["householder", "shifted"]
    assert summary["passes"].iloc[1] >= 3
    assert (summary["orthogonality"] < 1e-14).all()


def test_bad_input_raises_usage_error():
    with pytest.raises(gpuperf.UsageError, match="did you mean 'dtype'"):
        gpuperf.measure("geqrf", 8, dtpye="f64")
    with pytest.raises(gpuperf.UsageError, match="at least one"):
        gpuperf.load_runs()
