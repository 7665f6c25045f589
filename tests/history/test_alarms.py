"""Which nights alarm, on synthetic times."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import alarms
from gpuperf.history import render
from gpuperf.history.comparison import compare_runs
from gpuperf.history.medians import RunMedians
from gpuperf.sweep.config.cluster import Compare

ROWS = ["baseline", *"abcdefg"]


def night(number, factor, moved=("a",), launch="queued", time_s=1e-3):
    """`factor` is one for all three jobs of the `moved` rows, or one for each."""
    rows = np.repeat(ROWS, 3)
    noise = np.random.default_rng(number).lognormal(0, 0.002, len(rows))
    factors = np.where(np.isin(rows, moved), np.resize(factor, len(rows)), 1)
    same = {"point": "p", "baseline_row": "baseline", "status": "ok", "reason": "", "source": "s"}
    jobs = pd.DataFrame({"row": rows, "launch": launch, "time_s": time_s * factors * noise} | same)
    return RunMedians(f"night{number}", "GPU", {"driver": str(number)}, jobs)


def last_night(factors, settings=None, **keys):
    *earlier, last = (night(number, factor, **keys) for number, factor in enumerate(factors))
    return compare_runs(earlier, last, settings or Compare(), ignoring={})


@pytest.mark.parametrize("moved", [["a"], ROWS])
@pytest.mark.parametrize(
    "earlier",
    [
        [1, 0.7],
        [1, 0.8, 1],
        [1, 1, 1, 1, 1, 1, 0.8],
        [1, 1, 0.98, 1, 1, 1, 1],
        [1, 0.8, 1, 1, 0.9, 1, 1],
        [1, 1, 1, (1, 0.7, 1), 1, 1, 1],
        [1.3, 1, 1],
    ],
)
def test_an_unusual_night_or_job_hides_no_later_step(earlier, moved):
    assert last_night([*earlier, 1], moved=moved).alarms.empty
    found = last_night([*earlier, 1.03], moved=moved).alarms
    assert sorted(found["row"]) == sorted(moved)
    assert list(found["ratio"]) == pytest.approx([1.03] * len(moved), abs=0.005)


def test_a_step_in_a_short_row_alarms():
    assert list(last_night([1, 1, 1, 1.03], time_s=20e-6).alarms["row"]) == ["a"]


@pytest.mark.parametrize("window", [3, 7, 30])
@pytest.mark.parametrize("steady_nights", [0, 40])
@pytest.mark.parametrize("rate", [0.0005, 0.003, 0.005])
def test_a_drift_alarms_before_it_totals_five_percent(rate, steady_nights, window):
    factors = [1] * steady_nights + [*np.arange(1, 1.046, rate)]
    assert list(last_night(factors, Compare(window=window)).alarms["row"]) == ["a"]


@pytest.mark.parametrize(("moved", "scope"), [(["a"], "contender"), (ROWS, "everything")])
def test_a_drift_is_given_from_the_best_level_with_what_has_changed_since(moved, scope):
    comparison = last_night([1.01, 1.01, 1, 1, 1, *np.arange(1.006, 1.04, 0.002)], moved=moved)
    found = comparison.alarms.set_index("row").loc["a"]
    assert found["ratio"] == pytest.approx(1.038, abs=0.004)
    assert (found["drifted_since"], found["scope"]) == ("night4", scope)
    assert comparison.environment["driver"][0] == "4"
    assert f"drift since night4; {scope}" in render.markdown(comparison)


def test_a_lasting_shift_within_the_threshold_never_alarms():
    assert last_night([1] * 20 + [1.008] * 40).alarms.empty


@pytest.mark.parametrize(
    ("earlier", "tonight", "moved", "count"),
    [
        ([1], 1.2, ROWS, 0),  # Nothing says yet how far this host's clock moves.
        ([1], 1.5, ROWS, 8),
        ([1], 1.2, ["a"], 1),
        ([1] * 7, 1.15, ROWS, 8),
        ([1, 1.06, 0.98, 1.04, 0.95, 1.02, 1], 1.25, ROWS, 0),
    ],
)
def test_a_slow_host_is_one_observation_and_not_one_for_each_row(earlier, tonight, moved, count):
    assert len(last_night([*earlier, tonight], moved=moved, launch="eager").alarms) == count


def test_two_runs_are_compared_with_no_allowance_for_the_host():
    base, new = (night(0, factor, ROWS, "eager") for factor in (1, 1.15))
    assert len(compare_runs([base], new, Compare()).alarms) == len(ROWS)


def test_at_the_measured_noise_alarms_are_rare_and_slowdowns_are_caught():
    found = alarms.simulate("unsteady", seed=0, nights=1000, trials=12)
    assert found["nights_with_a_false_alarm"] <= 2
    for kind in ("steps", "outlier_steps", "drifts"):
        assert found[f"{kind}_caught"] >= 0.95
