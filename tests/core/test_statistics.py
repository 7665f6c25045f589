import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from gpuperf.core.statistics import Estimate, estimate


@pytest.mark.parametrize(
    ("count", "expected"),
    [(1, (1, 1, 1)), (6, (3.5, 1, 6)), (10, (5.5, 2, 9)), (100, (50.5, 40, 61))],
)
def test_the_interval_takes_the_textbook_order_statistics(count, expected):
    assert estimate(range(count, 0, -1)) == Estimate(*expected)


@given(st.integers(6, 400))
def test_it_is_the_narrowest_that_covers_95_percent(count):
    rank = estimate(range(1, count + 1)).low
    assert 2 * binom.cdf(rank - 1, count, 0.5) <= 0.05 < 2 * binom.cdf(rank, count, 0.5)


def test_it_covers_the_true_median_of_skewed_samples():
    draws = np.random.default_rng(0).lognormal(size=(2000, 25))
    covered = [found.low <= 1 <= found.high for found in map(estimate, draws)]
    assert 0.94 < np.mean(covered) < 0.98
