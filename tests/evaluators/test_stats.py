import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import gate_errors
from spangate_evals.stats import paired, pareto, quality, rates


@pytest.mark.parametrize(("passes", "n"), [(5, 10), (0, 7), (30, 30), (579, 665)])
def test_wilson_is_scipys(passes, n):
    assert rates.wilson(passes, n) == pytest.approx(tuple(stats.binomtest(passes, n).proportion_ci(method="wilson")))


@given(st.lists(st.floats(0, 100), min_size=1, max_size=120))
def test_p95_is_nearest_rank(values):
    assert rates.p95(values) == min(x for x in values if 100 * sum(y <= x for y in values) >= 95 * len(values))


def test_p95_worked_values():
    assert (rates.p95(range(1, 21)), rates.p95(range(1, 20))) == (19, 19)


def test_pass_hat_k_is_the_share_of_subsets_that_all_pass():
    counts = [(4, 4), (3, 4), (2, 4), (0, 4)]
    for k in range(1, 5):
        subsets = [
            all(one) for passes, n in counts for one in itertools.combinations([t < passes for t in range(n)], k)
        ]
        assert rates.pass_hat_k(counts, k) == pytest.approx(np.mean(subsets))
    assert (rates.pass_hat_k(counts, 5), rates.flake_rate(counts), rates.majority_rate(counts)) == (None, 0.5, 0.5)
    assert rates.flake_rate([(1, 1)]) is None


@pytest.mark.parametrize(("cases", "a", "b"), [(10, 0.6, 0.5), (30, 0.6, 0.5), (30, 1, 0.05), (100, 20, 2)])
def test_the_pass_rates_interval_covers_clustered_trials(cases, a, b):
    random = np.random.default_rng(1)
    draws = random.binomial(5, random.beta(a, b, (1000, cases))).tolist()
    intervals = [rates.pass_rate_interval([(passes, 5) for passes in draw]) for draw in draws]
    assert np.mean([low <= a / (a + b) <= high for low, high in intervals]) >= 0.935


def test_one_case_is_fishers_exact_test():
    test = quality.permutation_test([(9, 10)], [(4, 10)], alpha=0.001)
    assert test.p_worse == pytest.approx(stats.fisher_exact([[9, 1], [4, 6]], "greater").pvalue, abs=0.002)
    assert test.p_better == pytest.approx(stats.fisher_exact([[9, 1], [4, 6]], "less").pvalue, abs=0.002)


def test_the_p_value_is_that_of_dealing_the_trials_in_every_way():
    before, after = [(3, 3), (3, 3), (2, 3), (1, 3)], [(0, 2), (1, 2), (2, 2), (1, 2)]

    def statistics(dealt):
        total = broke = 0
        for (old, _), (new, _), passes in zip(before, after, dealt, strict=True):
            left = old + new - passes
            total += (left / 3 - passes / 2) / (1.3 - (old + new) / 5)
            ratio = stats.binom.pmf(passes, 2, 0.03) / stats.betabinom.pmf(passes, 2, left + 0.5, 3.5 - left)
            broke += math.log(0.95 + 0.05 * ratio)
        return total, broke

    ways = [
        [sum(two) for two in itertools.combinations([t < old + new for t in range(5)], 2)]
        for (old, _), (new, _) in zip(before, after, strict=True)
    ]
    deals = list(itertools.product(*ways))
    known = {deal: statistics(deal) for deal in set(deals)}
    every = np.array([known[deal] for deal in deals])
    smaller = {deal: (every >= np.array(values) - 1e-9).mean(axis=0).min() for deal, values in known.items()}
    exact = np.mean([smaller[deal] <= smaller[tuple(new for new, _ in after)] for deal in deals])
    assert quality.permutation_test(before, after, alpha=0.001).p_worse == pytest.approx(exact, abs=0.005)


def test_the_order_of_cases_does_not_matter():
    before, after = [(3, 3), (2, 3), (1, 3)] * 9, [(2, 3), (2, 3), (0, 3)] * 9
    assert quality.permutation_test(before, after) == quality.permutation_test(before[::-1], after[::-1])


@pytest.mark.parametrize(
    ("suite", "cases", "trials"), [("all 0.98", 25, 3), ("mixed", 40, 3), ("Beta(0.6, 0.5)", 150, 1)]
)
def test_the_detectable_drop_is_detected(suite, cases, trials):
    random = np.random.default_rng(2)
    chances = gate_errors.SUITES[suite](random, cases)

    def draw(kept=1.0):
        return [(passes, trials) for passes in random.binomial(trials, chances * kept).tolist()]

    drop = np.mean([quality.Sensitivity(draw(), draw(), 0.03).smallest_drop() for _ in range(20)])
    power = np.mean(
        [quality.permutation_test(draw(), draw(1 - drop / chances.mean())).p_worse <= 0.03 for _ in range(120)]
    )
    assert 0.75 <= power <= 0.97


def test_the_sizes_that_are_asked_for_would_do():
    small = quality.Sensitivity([(3, 3)] * 5, [(3, 3)] * 5, 0.03)
    cases, trials = small.cases_needed(0.2), small.trials_needed(0.2)
    for counts, is_enough in (
        ([(3, 3)] * cases, True),
        ([(3, 3)] * (cases - 1), False),
        ([(trials, trials)] * 5, True),
        ([(trials - 1, trials - 1)] * 5, False),
    ):
        assert (quality.Sensitivity(counts, counts, 0.03).smallest_drop() <= 0.2) == is_enough


def test_on_the_grid_the_gate_keeps_its_budget_and_beats_the_noise_band():
    random = np.random.default_rng(3)
    blocked = {
        change: np.mean(
            [
                gate_errors.one_draw(random, 30, suite, change, False)[:2]
                for suite in gate_errors.SUITES
                for _ in range(n)
            ],
            axis=0,
        )
        for change, n in zip(gate_errors.CHANGES, (80, 15, 15), strict=True)
    }
    band_missed, gate_missed = 1 - (blocked["a few cases break"] + blocked["all slip by a tenth"]) / 2
    assert blocked["none"][1] <= 0.05
    assert gate_missed <= band_missed / 2


def test_paired_changes_are_students_t():
    random = np.random.default_rng(4)
    before = random.lognormal(0, 1, 12)
    after = before * random.lognormal(0.2, 0.2, 12)
    logs = stats.ttest_rel(np.log(after), np.log(before))
    change = paired.latency_change(before, after)
    assert change.p_value == pytest.approx(logs.pvalue / 2)
    assert change.interval == pytest.approx(tuple(np.expm1(logs.confidence_interval())))
    change = paired.cost_change(before, after)
    assert change.estimate == pytest.approx(after.sum() / before.sum() - 1)
    assert change.p_value == pytest.approx(stats.ttest_rel(after, before).pvalue / 2)


def test_the_costs_interval_covers_and_noise_is_seldom_blocked():
    random = np.random.default_rng(5)
    typical = random.lognormal(0, 0.5, (1500, 1, 30))
    changes = [paired.cost_change(*sides) for sides in typical * random.lognormal(0, 0.4, (1500, 2, 30))]
    assert np.mean([one.interval[0] <= 0 <= one.interval[1] for one in changes]) >= 0.93
    assert np.mean([one.direction(0.05, 0.0025) == "worse" for one in changes]) <= 0.004


def test_a_cost_from_nothing_is_worse_and_nothing_twice_is_the_same():
    assert paired.cost_change([0] * 10, [0.1, 0.11] * 5).direction(0.05, 0.0025) == "worse"
    assert paired.cost_change([0] * 10, [0] * 10).direction(0.05, 0.0025) == "same"


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=8))
def test_dominance_is_its_definition(points):
    expected = [[a != b and all(x <= y for x, y in zip(a, b, strict=True)) for b in points] for a in points]
    assert pareto.dominance(np.array(points, float)).tolist() == expected


def test_a_resamples_figures_are_those_of_the_cases_that_it_drew():
    random = np.random.default_rng(6)
    latencies = [random.lognormal(0, 1, size).tolist() for size in random.integers(1, 9, 25)]
    resamples = pareto.Resamples(25)
    weights = resamples.totals(np.eye(25)).astype(int).T
    for draw, p95, mean in list(zip(weights, resamples.p95s(latencies), resamples.means(range(25)), strict=True))[:50]:
        assert p95 == rates.p95([x for values, times in zip(latencies, draw, strict=True) for x in values * times])
        assert mean == pytest.approx(np.average(range(25), weights=draw))
