"""Calibration, against worked values, independent definitions and simulations."""

import itertools

import numpy as np
import pytest
from scipy import stats

from spangate_evals import EvalError, Rated, Scale, calibrate
from spangate_evals.stats.agreement import kappa


def items_of(both_pass, both_fail, false_accepts, false_rejects, **more):
    counts = {(True, True): both_pass, (False, False): both_fail, (False, True): false_accepts}
    counts[True, False] = false_rejects
    return [Rated({"a": human}, judge, **more) for (human, judge), count in counts.items() for _ in range(count)]


def found(items, **settings):
    return calibrate(items, provenance="independent", **settings)


def test_the_worked_values():
    small, large = found(items_of(39, 5, 5, 1)), found(items_of(676, 579, 86, 138))
    assert (small.verdict, round(small.kappa, 4), small.fail_recall) == ("rejected", 0.5588, 0.5)
    assert np.round(small.fail_recall_ci, 2).tolist() == [0.24, 0.76]
    assert (large.verdict, round(large.kappa, 4), round(large.fail_recall, 3)) == ("licensed", 0.6962, 0.871)
    assert np.round([large.kappa_ci, large.fail_recall_ci], 2).tolist() == [[0.66, 0.73], [0.84, 0.89]]
    assert (large.n, large.false_accepts, large.false_rejects) == (1479, 86, 138)
    assert large.fail_recall_ci == pytest.approx(stats.binomtest(579, 665).proportion_ci(method="wilson"))


@pytest.mark.parametrize("power", [0, 2])
def test_kappa_is_one_less_the_disagreement_over_that_of_every_pairing(power):
    random = np.random.default_rng(1)
    one = random.integers(0, 4, 60)
    other = np.where(random.random(60) < 0.6, one, random.integers(0, 4, 60))

    def apart(pairs):
        return np.mean([(a != b) * abs(a - b) ** power for a, b in pairs])

    wanted = 1 - apart(zip(one, other, strict=True)) / apart(itertools.product(one, other))
    assert kappa(stats.contingency.crosstab(one, other).count, quadratic=bool(power)).value == pytest.approx(wanted)


def test_the_weighted_interval_holds_the_truth_for_a_judge_that_is_never_far_off(monkeypatch):
    monkeypatch.setattr("spangate_evals.stats.agreement._DRAWS", 500)
    shares = np.exp(-(np.subtract.outer(*[np.arange(5)] * 2) ** 2) / 0.32)
    truth, tables = (
        kappa(shares, quadratic=True).value,
        np.random.default_rng(3).multinomial(50, shares.ravel() / shares.sum(), 100),
    )
    low, high = np.transpose([kappa(table.reshape(5, 5), quadratic=True).interval for table in tables])
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93


def test_a_judge_at_the_bar_is_seldom_licensed_and_its_interval_holds_the_truth():
    tables = np.random.default_rng(2).multinomial(60, [0.4, 0.1, 0.1, 0.4], 120).reshape(-1, 2, 2)
    low, high = np.transpose([kappa(table).interval for table in tables])
    assert np.mean((low <= 0.6) & (high >= 0.6)) >= 0.9
    assert np.mean(low >= 0.6) <= 0.05


def test_agreement_that_shows_nothing():
    everyone = found(items_of(200, 0, 0, 0))
    assert (everyone.verdict, everyone.kappa, everyone.fail_recall) == ("undecided", None, None)
    perfect = found(items_of(8, 2, 0, 0))
    assert (perfect.verdict, perfect.kappa, perfect.kappa_ci[0] < 0.6) == ("undecided", 1, True)
    assert "filtered out" in perfect.questions[0]
    always_pass = found(items_of(50, 0, 50, 0))
    assert (always_pass.verdict, always_pass.kappa, always_pass.false_accepts) == ("rejected", 0, 50)


def test_the_labels_still_needed_are_enough_and_half_as_many_are_not():
    needed = found(items_of(16, 8, 1, 1)).labels_needed
    times = 1 + -(-needed // 26)
    verdicts = [found(items_of(16 * n, 8 * n, n, n)).verdict for n in (times // 2, times)]
    assert verdicts == ["undecided", "licensed"]
    assert found(items_of(60, 40, 10, 0)).labels_needed is None


@pytest.mark.parametrize("settings", [{}, {"provenance": "assisted"}, {"provenance": "simulated"}])
def test_labels_that_are_not_independent_give_no_figure(settings):
    refused = calibrate(items_of(676, 579, 86, 138), **settings)
    assert (refused.verdict, refused.n, refused.kappa, refused.false_accepts) == ("refused", 1479, None, None)


def test_unscored_verdicts_are_counted_and_too_many_stop_a_licence():
    lost = [Rated({"a": False}, None, why_unscored="truncated")]
    few, many = (found(items_of(100, 100, 2, 2) + lost * count) for count in (5, 50))
    assert (few.verdict, few.n, few.both_fail, few.unscored_by) == ("licensed", 204, 100, {"truncated": 5})
    assert (many.verdict, many.unscored, many.kappa) == ("refused", 50, None)


def test_the_reference_is_the_majority_and_raters_must_agree():
    steady = [Rated({"a": n % 2 == 0, "b": n % 2 == 0, "c": n % 2 == (n % 11 == 0)}, n % 2 == 0) for n in range(200)]
    assert (found(steady).kappa, round(found(steady).raters.kappa, 1)) == (1, 0.9)
    coins = (np.random.default_rng(3).random((300, 3)) < 0.5).tolist()
    refused = found([Rated(dict(zip("abc", row, strict=True)), sum(row) > 1) for row in coins])
    assert (refused.verdict, "do not agree" in refused.reasons[0]) == ("refused", True)


def test_dropping_what_two_raters_dispute_earns_no_licence():
    easy = [Rated({"a": n % 2 == 0, "b": n % 2 == 0}, n % 2 == 0) for n in range(100)]
    split = found(easy + [Rated({"a": n % 2 == 0, "b": n % 2 == 1}, True) for n in range(40)])
    assert (split.verdict, split.no_majority, "settle" in split.reasons[0]) == ("undecided", 40, True)


def test_items_weigh_by_how_unlikely_they_were_to_be_drawn():
    weighted = found(items_of(0, 90, 0, 10) + items_of(90, 0, 5, 0, probability=0.1))
    whole = found(items_of(900, 90, 50, 10))
    assert (weighted.kappa, weighted.fail_recall) == pytest.approx((whole.kappa, whole.fail_recall))
    assert np.ptp(weighted.fail_recall_ci) > 2 * np.ptp(whole.fail_recall_ci)


def test_an_ordinal_judge_is_licensed_on_its_cut():
    scores = [(1, 1), (2, 2), (3, 4), (4, 4), (5, 5)] * 60
    items = [Rated({"a": float(human)}, float(judge)) for human, judge in scores]
    at_3, at_4 = (found(items, scale=Scale(1, 5, cut)) for cut in (3, 4))
    assert (at_3.verdict, at_4.verdict, at_4.false_accepts) == ("licensed", "rejected", 60)
    human, judge = np.transpose(scores)
    concordance = 2 * np.cov(human, judge, ddof=0)[0, 1] / (human.var() + judge.var() + (human - judge).mean() ** 2)
    assert at_4.weighted_kappa == pytest.approx(concordance)


def test_a_pair_is_one_observation_and_its_biases_are_measured():
    orders = [("first", "first")] * 417 + [("first", "second")] * 189 + [("second", "second")] * 394
    pairs = [
        Rated({"a": "second" if n < 100 else one}, one, other, lengths=(9, 1)) for n, (one, other) in enumerate(orders)
    ]
    result = found(pairs)
    biases = result.orders
    assert biases.first_picked == pytest.approx((0.606, 0.583))
    assert (biases.positional_excess, biases.flip_rate) == pytest.approx((0.189, 0.189))
    assert biases.length_bias == pytest.approx((100 - 189 / 2) / 1000)
    assert biases.positional_excess_ci == pytest.approx(stats.binomtest(189, 1000).proportion_ci(), abs=0.003)
    assert (result.n, result.fail_recall) == (1000, None)
    assert result.kappa == pytest.approx(kappa([[317, 0, 189], [100, 394, 0], [0, 0, 0]]).value)


@pytest.mark.parametrize(
    "items",
    [
        [],
        [Rated({}, True)],
        [Rated({"a": True}, "first")],
        [Rated({"a": 3.0}, 4.0)],
        items_of(1, 1, 1, 1, probability=0),
    ],
)
def test_bad_items_are_an_error(items):
    with pytest.raises(EvalError):
        found(items)
