"""On a fake clock and a simulated card: all times here are synthetic."""

import itertools
from dataclasses import replace
from statistics import median
from types import SimpleNamespace

import numpy as np
import pytest

from gpuperf.core.statistics import estimate
from gpuperf.core.timing import Sample, StoppingRule
from gpuperf.measuring.flags import sample_flags
from gpuperf.measuring.sampling import Clock, ClockWatch, Series, race, take_round
from gpuperf.measuring.sustained import sustain

RULE = StoppingRule(precision=0.005, min_samples=10, budget_s=0.2, limit_s=2.0)


class Card:
    """Runs at 2000 MHz, except for a while after `heat`."""

    def __init__(self):
        self.time_s, self.until_s, self.heated_mhz, self.order = 0.0, 0.0, 0, []

    def now(self):
        return self.time_s

    def read_mhz(self):
        self.time_s += 1e-4
        return self.heated_mhz if self.time_s < self.until_s else 2000

    def series(self, times_s, name="", heat_s=0.0, heated_mhz=1400):
        times_s = iter(times_s)

        def take():
            before = self.read_mhz()
            took_s = next(times_s) * 2000 / before
            self.time_s += took_s
            self.order.append(name)
            if heat_s:
                self.until_s, self.heated_mhz = self.time_s + heat_s, heated_mhz
            return Sample(took_s, 0, 0, before, self.read_mhz())

        return Series(take)

    def sample(self, *series):
        watch = ClockWatch(self.read_mhz, 2000, self.now)
        while series:
            series = take_round(series, RULE, watch, self.now)
        return watch


def evicting(card, name, time_s, is_host_timed=True):
    """Its call takes 30 us longer after another contender's, and 3 us longer after that."""

    def times_s():
        while True:
            since = next((i for i, x in enumerate(card.order[:-3:-1]) if x != name), 2)
            yield time_s + (30e-6, 3e-6, 0)[since if card.order else 0]

    return replace(card.series(times_s(), name), is_host_timed=is_host_timed)


def noisy(time_s, spread):
    return time_s * np.random.default_rng(0).lognormal(0, spread, 10_000)


def test_steady_samples_stop_at_the_minimum():
    card = Card()
    card.sample(series := card.series(itertools.repeat(1e-4)))
    assert len(series.samples) == 12


def test_a_host_timed_row_does_not_pay_for_the_turn_of_its_neighbour():
    card = Card()
    card.sample(*(rows := [evicting(card, name, 30e-6) for name in "abc"]))
    for series in rows:
        assert median(series.times_s) == pytest.approx(30e-6)
        assert max(series.times_s) < 34e-6
        assert sample_flags(series.samples, 2000, None) == []


@pytest.mark.parametrize(("time_s", "is_host_timed"), [(6e-3, True), (30e-6, False)])
def test_long_calls_and_those_timed_on_the_device_all_count(time_s, is_host_timed):
    card = Card()
    card.sample(series := evicting(card, "a", time_s, is_host_timed))
    assert len(series.samples) == len(card.order)


def test_noise_is_sampled_until_the_interval_is_tight():
    card = Card()
    card.sample(series := card.series(noisy(1e-4, 0.02)))
    assert 20 < len(series.samples) < 300
    assert estimate(series.times_s).half_width <= RULE.precision


def test_hopeless_noise_stops_at_the_budget_and_is_flagged():
    card = Card()
    card.sample(series := card.series(noisy(2e-3, 0.5)))
    assert RULE.budget_s <= card.time_s < 1.2 * RULE.budget_s
    assert sample_flags(series.samples, 2000, None) == ["noisy"]


def test_a_long_call_gets_few_samples():
    card = Card()
    card.sample(series := card.series(itertools.repeat(30.0)))
    assert len(series.samples) == 3
    assert sample_flags(series.samples, 2000, None) == ["few-samples"]


def test_contenders_take_turns():
    card = Card()
    card.sample(*(card.series(itertools.repeat(1e-4), name) for name in "abc"))
    assert "".join(card.order[::3]) == "abccbaabccba"


@pytest.mark.parametrize("heated_mhz", [1400, 2100])
def test_nobody_pays_for_or_gains_from_anothers_heat(heated_mhz):
    card = Card()
    heater = card.series(itertools.repeat(0.05), heat_s=0.5, heated_mhz=heated_mhz)
    card.sample(heater, victim := card.series(itertools.repeat(0.003)))
    assert set(victim.times_s) == {0.003}
    assert sample_flags(victim.samples, 2000, None) == []
    assert ("throttled" in sample_flags(heater.samples, 2000, None)) == (heated_mhz < 2000)


def test_a_clock_that_never_returns_is_measured_and_flagged():
    card = Card()
    series = card.series(itertools.repeat(0.01), heat_s=1e9)
    watch = card.sample(series)
    assert card.time_s < ClockWatch.WAIT_S + 1
    assert median(series.times_s) == pytest.approx(0.01 / 0.7)
    assert "throttled" in sample_flags(series.samples, watch.clock.best_mhz, None)


def test_sampling_ends_even_if_every_sample_begins_slow():
    card = Card()
    card.sample(series := Series(lambda: Sample(1e-3, 0, 0, 1000, 1000)))
    assert len(series.samples) >= RULE.min_samples
    assert card.time_s < ClockWatch.PATIENCE_S + 1


def test_spoilt_samples_end_a_series():
    Card().sample(series := Series(lambda: None))
    assert series.abandoned


def test_a_time_under_the_hardwares_floor_is_flagged():
    samples = [Sample(1.0, 0, 0)] * 10
    assert sample_flags(samples, 0, floor_s=1.1) == ["above-peak"]
    assert sample_flags(samples, 0, floor_s=0.9) == []


@pytest.mark.parametrize("has_counter", [True, False])
def test_sustained_figures_come_from_the_second_half(has_counter):
    card = Card()

    def run_calls(count):
        for _ in range(count):
            card.time_s += 0.01 if card.time_s < 1 else 0.02

    telemetry = SimpleNamespace(
        energy_j=lambda: 700 * card.time_s if has_counter else None,
        under_load=lambda: {"sustained_temperature_c": 40 if card.time_s < 1 else 80},
    )
    found = sustain(run_calls, 0.01, 4, telemetry, card.now)
    assert found.pop("sustained_temperature_c") == 80
    power = {"sustained_power_w": 700} if has_counter else {}
    assert found == pytest.approx({"sustained_time_s": 0.02, **power})


def test_rows_that_were_sampled_before_the_clock_rose_are_flagged():
    card = Card()
    card.until_s, card.heated_mhz = 0.1, 1800
    early, late = card.series(itertools.repeat(1e-4)), card.series(noisy(2e-3, 0.5))
    best_mhz = card.sample(early, late).clock.best_mhz
    assert (median(early.times_s), best_mhz) == (pytest.approx(1e-4 / 0.9), 2000)
    assert sample_flags(early.samples, best_mhz, None) == ["throttled"]


def test_a_point_waits_out_the_heat_of_the_one_before():
    card = Card()
    card.until_s, card.heated_mhz = 0.5, 1800
    watch = ClockWatch(card.read_mhz, 2000, card.now, Clock(expected_mhz=2000))
    take_round([series := card.series(itertools.repeat(1e-4))], RULE, watch, card.now)
    assert series.times_s == [1e-4] * 3


def raced(times_s, spread=0.0):
    card, rng = Card(), np.random.default_rng(0)
    series = [card.series(one * (1 + spread * rng.standard_normal(1000))) for one in times_s]
    winner = race(series, RULE, ClockWatch(card.read_mhz, now=card.now), card.now)
    return series.index(winner), [len(one.samples) for one in series]


def test_clear_losers_leave_a_race_after_three_samples():
    winner, counts = raced([2e-4, 1.2e-4, 1.01e-4, 1e-4], spread=0.002)
    assert (winner, counts[:2]) == (3, [3, 3])
    assert min(counts[2:]) >= RULE.min_samples


def test_a_race_of_near_equals_is_short_and_ends_near_the_best():
    times_s = np.linspace(1e-4, 1.04e-4, 200)
    winner, counts = raced(times_s, spread=0.003)
    assert times_s[winner] < 1.003e-4
    assert sum(counts) < 7 * len(times_s)
