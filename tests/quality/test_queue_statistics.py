"""The random queue gives a sample that can be trusted, and the alert does not cry wolf."""

import numpy as np
import pytest
from scipy.stats import fisher_exact

from spangate_evals import Observation, corrected_rate
from spangate_evals.stats.drops import chance_of_drop
from tests.support.quality import alarms, labelled_days, queue_coverage


@pytest.mark.parametrize(
    ("rates", "sittings", "how"),
    [
        ([0.8], [50], {}),
        ([0.8], [40], {"stops_at_a_fail": True}),
        ([0.95, 0.6], [80, 20], {}),
        ([0.7], [100], {"skips": 0.3}),
    ],
    ids=["uneven sampling", "stopping early", "a short sitting on a bad day", "skipping failures"],
)
def test_the_corrected_interval_covers_however_people_label(rates, sittings, how):
    held, error, _ = queue_coverage(120, rates, sittings, runs=1500, **how)
    assert held >= 0.94
    assert abs(error) < (0.05 if how.get("skips") else 0.015)


def test_the_queue_is_an_even_sample_of_the_traffic_and_not_of_what_was_judged():
    rows = labelled_days(np.random.default_rng(1), [0.9], [400], runs=50_000)
    assert (rows[:, 0].mean() < 0.7, np.nanmean(rows[:, 1])) == (True, pytest.approx(0.9, abs=0.04))


def test_traffic_that_came_after_the_last_label_is_unrepresented():
    rate = corrected_rate(labelled_days(np.random.default_rng(1), [0.9, 0.3], [100, 0]))
    assert (rate.unrepresented, rate.rate_ci[0] < 0.6) == (pytest.approx(0.5, abs=0.08), True)


def test_an_interval_holds_whatever_the_skipped_items_were():
    answered = [Observation(None, n % 5 > 0) for n in range(100)]
    low, high = corrected_rate([*answered, *[Observation(None, is_skipped=True)] * 10]).rate_ci
    ends = [corrected_rate([*answered, *[Observation(None, label)] * 10]).rate_ci for label in (False, True)]
    assert (low, high) == pytest.approx((ends[0][0], ends[1][1]))


def test_a_look_is_fishers_exact_test():
    expected = fisher_exact([[70, 30], [900, 100]], alternative="less").pvalue
    assert chance_of_drop(0.9, 1000, 0.7, 100) == pytest.approx(expected)
    assert chance_of_drop(0.9, 0.5, 0.0, 0.5) == 1


def test_a_month_of_looks_raises_no_false_alarm_and_a_real_drop_is_seen():
    assert alarms(20, 100, 0.8, level=0.025) == 1
    assert max(alarms(40, 100, 0.8), alarms(40, 1000, 0.8, uneven=True)) <= 0.025
    assert alarms(40, 200, 0.9, after=0.7, hours=2) >= 0.9
