"""Simulated raters at the random queue, and a simulated month of looks for a drop in quality."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np

from spangate.models import Draw
from spangate_evals.quality.chances import Frame, Words, queue_chances, thresholds
from spangate_evals.stats.corrected import LEAST_PROBABILITY, corrected_rate
from spangate_evals.stats.drops import LOOKS_A_WINDOW, chance_of_drop, level_of_a_look

START = datetime(2027, 1, 1, tzinfo=UTC)
DAY_US = 86_400 * 10**6


def labelled_days(random, rates, sittings, *, runs=3000, skips=0.0, stops_at_a_fail=False):
    """The rows of some days' traffic, with a pass rate for each day and so many labels given at the end of each.

    All flagged runs are judged, and a tenth of the rest. Raters skip a share `skips` of the failures and no pass.
    """
    day = np.repeat(np.arange(len(rates)), runs)
    good = random.random(len(day)) < np.array(rates)[day]
    probability = np.where(random.random(len(day)) < np.where(good, 0.05, 0.6), 1, 0.1)
    day, good, probability = (
        one[kept] for kept in [random.random(len(day)) < probability] for one in (day, good, probability)
    )
    judge = np.where(good, random.random(len(day)) >= 0.05, random.random(len(day)) >= 0.85)
    place, is_drawn, draws = random.exponential(probability), np.zeros(len(day), bool), []
    for today, size in enumerate(sittings):
        waiting = np.flatnonzero((day <= today) & ~is_drawn)
        queue = waiting[np.argsort(place[waiting])]
        size += int(np.argmin(good[queue[size - 1 :]])) if stops_at_a_fail and size else 0
        is_drawn[queue[:size]], when = True, START + timedelta(days=today + 0.9)
        scope = "", "", START, START + timedelta(days=99)
        draws += [Draw(str(at), when, "ann", *scope, place[after]) for at, after in pairwise(queue[: size + 1])]
    times, nameless = int(START.timestamp()) * 10**6 + day * DAY_US, Words(np.zeros(len(day), int), [""])
    frame = Frame(times, times, nameless, nameless, probability, {draw.item: int(draw.item) for draw in draws})
    chances = queue_chances(probability, thresholds(frame, draws)).clip(LEAST_PROBABILITY, 1)
    is_skipped = ~good & (random.random(len(day)) < skips)
    human = np.where(is_drawn & ~is_skipped, good, np.nan)
    return np.column_stack([judge, human, probability, chances, np.full(len(day), np.nan), is_drawn])


def queue_coverage(draws, rates, sittings, **how):
    """How often the interval holds the days' mean rate, the mean error, and the mean width."""
    random, found = np.random.default_rng(0), []
    for _ in range(draws):
        rate = corrected_rate(labelled_days(random, rates, sittings, **how))
        low, high = rate.rate_ci
        found.append((low <= np.mean(rates) <= high, rate.rate - np.mean(rates), high - low))
    return tuple(np.mean(found, axis=0))


def alarms(months, runs_an_hour, rate, *, after=None, hours=720, session=1, uneven=False, level=None, by=0.05):
    """The share of simulated spells of `hours` in which a 1 h window, against the week before it, ever fires.

    The rate falls to `after` as the spell begins. Runs come in sessions that pass or fail as one. With `uneven`, all
    flagged runs are sampled and a tenth of the rest, and the effective size is the one that the collector gives.
    """
    random, week, fired = np.random.default_rng(0), 168 * LOOKS_A_WINDOW, 0
    for _ in range(months):
        rates = np.r_[np.full(week, rate), np.full(hours * LOOKS_A_WINDOW, after or rate)]
        kinds = [(1, rates, 1.0), (0, 1 - rates, 1.0)]
        if uneven:
            kinds = [
                (1, rates * 0.05, 1.0),
                (1, rates * 0.95, 0.1),
                (0, (1 - rates) * 0.6, 1.0),
                (0, (1 - rates) * 0.4, 0.1),
            ]
        counts = [random.poisson(runs_an_hour / session / LOOKS_A_WINDOW * share * p).cumsum() for _, share, p in kinds]
        ends = np.arange(week + LOOKS_A_WINDOW, len(rates))
        edges = ends - LOOKS_A_WINDOW - week, ends - LOOKS_A_WINDOW, ends
        before, later = (_figures(kinds, [one[edges[at + 1]] - one[edges[at]] for one in counts]) for at in (0, 1))
        looks = np.flatnonzero(before[0] - later[0] > by)
        # The exact test is slow, and only the likeliest looks can fire.
        looks = looks[np.argsort((later[0] - before[0])[looks] * np.sqrt(later[1][looks]))[:10]]
        chances = chance_of_drop(*before[:, looks], *later[:, looks])
        fired += bool((chances <= (level or level_of_a_look(3600, tests=2))).any())
    return fired / months


def _figures(kinds, counts):
    passed, weights = np.array([[passes, 1 / p] for passes, _, p in kinds]).T[:, :, None]
    counts = np.array(counts)
    with np.errstate(invalid="ignore", divide="ignore"):
        total = (counts * weights).sum(0)
        rate = (counts * weights * passed).sum(0) / total
        even = (counts * weights**2).sum(0) / total**2
        weighted = (counts * (weights * (passed - rate)) ** 2).sum(0) / total**2 / (rate * (1 - rate))
        return np.array([rate, 1 / np.fmax(even, weighted)])
