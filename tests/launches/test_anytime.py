"""The anytime-valid intervals, against independent definitions and in simulation."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.special import rel_entr

from benchmarks import launches as simulation
from spangate.launches import LaunchDetail
from spangate_evals.launches.shadow import compare_launch
from spangate_evals.launches.units import by_unit
from spangate_evals.stats.anytime import (
    Bounded,
    Look,
    highest_sum,
    lowest_sum,
    paired_ratio,
    sample_ratio_p,
    unpaired_half_width,
)

LOOK = Look(200, 0.025)


def deviance(passes, n, rate):
    return 2 * n * (rel_entr(passes / n, rate) + rel_entr(1 - passes / n, 1 - rate))


def coin(passes, n):
    return Bounded.of([1] * passes + [0] * (n - passes), 0, 1)


def test_the_threshold_is_where_the_normal_mixture_reaches_one_over_alpha():
    total = math.sqrt(LOOK.threshold * 200)
    mixed, _ = integrate.quad(
        lambda bet: math.exp(bet * total - 100 * bet**2) * stats.norm.pdf(bet, 0, 0.05**0.5), -1, 2
    )
    assert mixed == pytest.approx(1 / 0.025)


@pytest.mark.parametrize("passes", [0, 1, 60, 199])
def test_a_rate_has_the_binomial_likelihood_ratio_limit(passes):
    assert deviance(passes, 200, highest_sum([coin(passes, 200)], LOOK)) == pytest.approx(LOOK.threshold, rel=1e-4)


@pytest.mark.parametrize(("one", "other"), [((30, 150), (20, 50)), ((0, 20), (3, 180))])
def test_two_rates_have_the_profile_likelihood_limits(one, other):
    terms = [coin(*one), coin(*other).negated()]
    for limit in (lowest_sum(terms, LOOK), highest_sum(terms, LOOK)):
        rates = np.linspace(max(0, -limit), min(1, 1 - limit), 100_001)
        profile = (deviance(*one, np.clip(rates + limit, 0, 1)) + deviance(*other, rates)).min()
        assert profile == pytest.approx(LOOK.threshold, rel=1e-3)


def test_a_paired_limit_is_where_the_best_bet_against_it_wins_enough():
    differences = np.random.default_rng(0).choice([-1, -0.5, 0, 0.25, 1], 200, p=[0.1, 0.1, 0.5, 0.2, 0.1])
    limit = lowest_sum([Bounded.of(differences, -1, 1)], LOOK)
    best = optimize.minimize_scalar(
        lambda bet: -np.log1p(bet * (differences - limit)).sum(), bounds=(0, 1 / (1 + limit))
    )
    assert -2 * best.fun == pytest.approx(LOOK.threshold, rel=1e-4)


def test_no_spread_is_not_certainty_and_one_huge_unit_decides_nothing():
    ones = np.ones(200)
    assert highest_sum([Bounded.of(ones * 0, -1, 1)], LOOK) > 0.02
    assert paired_ratio(ones, ones, LOOK)[1] > 1.01
    assert unpaired_half_width(ones, ones, LOOK) > 0.01
    assert paired_ratio(np.r_[ones[1:], 1e6], ones, LOOK)[0] < 1


def test_long_tailed_costs_are_covered_at_every_look():
    random, missed = np.random.default_rng(0), np.zeros(2)
    for _ in range(100):
        old = random.lognormal(0, 1.5, 1000)
        new, other = old * random.lognormal(-1, 1, 1000), random.lognormal(0, 1.5, 100)
        misses = np.zeros(2, bool)
        for n in range(20, 1001, 20):
            low, high = paired_ratio(new[:n], old[:n], Look(n, 0.003))
            few, many = other[: n // 10], old[:n]
            half = unpaired_half_width(few / few.mean(), many / many.mean(), Look(n, 0.003))
            misses |= [not low < math.exp(-0.5) < high, abs(math.log(few.mean() / many.mean())) > half]
        missed += misses
    assert missed.max() <= 2


def test_the_sample_ratio_check_is_a_bayes_factor_that_can_be_watched():
    assert sample_ratio_p([140, 60], [1, 1]) == pytest.approx(
        stats.binom.pmf(60, 200, 0.5) / stats.betabinom.pmf(60, 200, 10, 10)
    )
    paths = (np.random.default_rng(0).random((100, 2000)) < 0.1).cumsum(1)
    looks = range(9, 2000, 40)
    assert sum(min(sample_ratio_p([n + 1 - one[n], one[n]], [9, 1]) for n in looks) < 0.05 for one in paths) <= 5


@pytest.mark.parametrize("traffic", simulation.IDENTICAL[1::2] + simulation.IDENTICAL[-1:], ids=lambda one: one.name)
def test_identical_variants_watched_after_every_run_seldom_get_a_false_verdict(traffic):
    assert simulation.false_verdicts(traffic, 100, 500) <= 5


def test_the_simulations_shortcut_misses_no_verdict():
    traffic = simulation.Traffic("broken", turns=3, drop=0.6, shared=0)
    verdict, runs = simulation.first_finding(traffic, 150, np.random.default_rng(1))
    units, values = simulation.simulate(traffic, 150, np.random.default_rng(1))
    assert simulation.running_sums(units, values[:, 0])[1][-1, 0] == pytest.approx(
        by_unit(units, values[:, 0, 0]).sum()
    )
    pairs = [simulation.record(traffic, at, units[at], values[at], 0) for at in range(runs)]
    said = [compare_launch(LaunchDetail(launch=simulation.LAUNCH, pairs=pairs[:n])).verdict for n in (runs - 1, runs)]
    assert said == ["not yet known", verdict] == ["not yet known", "worse"]
