"""Corrected rates and the cost of an outcome. `benchmarks/judges.py` has the longer simulations."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from spangate_evals import (
    EvalError,
    Observation,
    apparent_cost,
    corrected_rate,
    economics,
    labelled_rate,
    tolerable_error,
)
from tests.support.data import needs_data
from tests.support.judging import coverage, nq301_systems, relabelled, traffic, true_cost


def test_labels_alone_give_the_exact_binomial_interval():
    for passes in (0, 37, 50):
        sample = [Observation(n % 2, n < passes) for n in range(50)] + [Observation(True)] * 100
        assert labelled_rate(sample).rate_ci == pytest.approx(stats.binomtest(passes, 50).proportion_ci())


def test_with_many_labels_it_is_the_regression_estimate_and_its_normal_interval():
    sample = traffic(np.random.default_rng(0), 0.6, labels=4000, items=20_000)
    judge, human = np.transpose([one[:2] for one in sample if one.human is not None]).astype(float)
    line = stats.linregress(judge, human)
    variance = human.var() / 20_000 + (1 / 4000 - 1 / 20_000) * (human - line.slope * judge).var()
    found = corrected_rate(sample)
    assert found.rate == pytest.approx(line.intercept + line.slope * np.mean([one.judge for one in sample]), abs=1e-4)
    assert np.ptp(found.rate_ci) == pytest.approx(2 * 1.96 * variance**0.5, rel=0.02)


@pytest.mark.parametrize(
    "scene",
    [{"rate": 0.7}, {"rate": 0.98}, {"rate": 0.7, "catches": 0, "false_alarms": 0.9}, {"rate": 0.9, "flagged": 0.8}],
)
def test_the_interval_holds_the_truth_with_50_labels(scene):
    draw = partial(traffic, np.random.default_rng(1), items=300, **scene)
    assert coverage(draw, scene["rate"], 300, alone=False)[0] >= 0.93


@needs_data
@pytest.mark.parametrize("judge", ["judge_gpt4", "judge_davinci003"])
def test_on_nq301_it_covers_and_is_narrower_than_the_labels_alone(judge):
    random, systems = np.random.default_rng(2), nq301_systems(judge)
    assert len(systems) == 12
    for pairs in systems.values():
        covered, width, alone = coverage(partial(relabelled, random, pairs, 100), np.mean([y for _, y in pairs]), 40)
        assert (covered >= 0.93, width < alone) == (True, True)


def test_weights_undo_a_sample_of_the_suspicious():
    # Of about 10,000 runs 1,000 fail. All of the 1,243 that are flagged are judged, and 1% of the rest.
    sample = [Observation(n >= 900, n >= 900) for n in range(1243)]
    sample += [Observation(n >= 1, n >= 1, probability=0.01) for n in range(88)]
    assert round(1 - np.mean([one.judge for one in sample]), 2) == 0.68
    assert round(1 - corrected_rate(sample).rate, 2) == 0.10


def test_labels_of_the_flagged_alone_do_not_speak_for_the_rest():
    flagged = [Observation(True, n % 4 == 0 if n < 50 else None) for n in range(1000)]
    found = corrected_rate(flagged + [Observation(True, probability=0.01)] * 90)
    assert (found.unrepresented, found.rate_ci[1] > 0.925) == (pytest.approx(0.9), True)


def test_an_unscored_verdict_is_not_a_fail():
    sample = [Observation(n % 4 > 0, n % 4 > 0) for n in range(100)] + [Observation(None)] * 900
    assert corrected_rate(sample).rate == pytest.approx(0.75)


@pytest.mark.parametrize(
    "sample",
    [
        [],
        [Observation(True)],
        [Observation(4, 1)],
        [Observation(1, 1, 0)],
        [Observation(1, 1, None)],
        [Observation(1, 1, cost_usd=-1)],
    ],
)
def test_bad_observations_are_an_error(sample):
    with pytest.raises(EvalError):
        corrected_rate(sample)


def test_the_worked_values_of_label_error():
    assert round(tolerable_error(0.70, 1.0, 1.1), 4) == 0.0636
    assert apparent_cost(1.0, 0.70, false_rejects=tolerable_error(0.70, 1.0, 1.1)) == pytest.approx(1.1)
    inflation = [round(apparent_cost(1, rate, false_rejects=0.05) - 1, 3) for rate in (0.9, 0.5, 0.2, 0.1)]
    assert inflation == [0.059, 0.111, 0.333, 1.0]
    assert apparent_cost(3, 0.5, false_accepts=0.3, false_rejects=0.05) == pytest.approx(2)
    assert (tolerable_error(0.7, 1.2, 1.1), apparent_cost(1, 0.05, false_rejects=0.05)) == (None, None)


def test_false_accepts_do_not_bring_a_dear_system_within_its_limit():
    found = economics([Observation(True, n % 2 if n < 200 else None, cost_usd=1.0) for n in range(2000)])
    assert [found.against_limit(limit) for limit in (1.2, 2.0, 3.0)] == ["over", "undecided", "within"]
    low, high = stats.binomtest(100, 200).proportion_ci()
    assert found.cost_per_acceptable() == (pytest.approx(2), pytest.approx((1 / high, 1 / low)))
    assert found.net_value(10) == (pytest.approx(4), pytest.approx((10 * low - 1, 10 * high - 1)))


def test_the_cost_interval_holds_the_truth_where_failures_cost_more():
    random = np.random.default_rng(3)
    intervals = [economics(traffic(random, 0.7, items=200)).cost_per_acceptable().interval for _ in range(300)]
    assert np.mean([low <= true_cost(0.7) / 0.7 <= high for low, high in intervals]) >= 0.93


def test_an_unknown_cost_is_never_free():
    def sample(unknown, passes=True):
        return [Observation(True, passes, cost_usd=None if n < unknown else 2.0) for n in range(100)]

    assert (economics(sample(5)).cost_usd.value, economics(sample(5)).unpriced) == (pytest.approx(2), 5)
    assert economics(sample(0, passes=False)).cost_per_acceptable() is None
    with pytest.raises(EvalError, match=r"6\.0% of the attempts have no cost"):
        economics(sample(6))
    with pytest.raises(EvalError, match="needs 30"):
        economics(sample(0)[:10])
