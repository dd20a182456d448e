"""Playing simulated traffic to the cache watch, on the traffic's own clock."""

import itertools

from spangate.models import AlertQuery
from spangate.prices import PriceTable
from spangate_evals.alerts.cache import CacheWatch
from tests.support import traffic

PRICES = PriceTable()


def findings(calls):
    """Each finding that starts an alert, and None for each end."""
    watch, firing, now = CacheWatch(PRICES, 1.0), False, 0
    seconds = itertools.groupby(calls, lambda call: call.end_ns // 10**9)
    for second, batch in itertools.chain(seconds, [(None, [])]):
        second = second or now + 3
        for moment, arrived in ((min(now + 3, second), []), (second, batch)):
            for finding in watch.observe(arrived, moment).values():
                if firing != (firing := finding is not None):
                    yield finding
        now = second


def first_cause(kind, provider, seed):
    calls = traffic.as_calls(traffic.broken(kind, provider, seed), seed, lost=0.05, sessions=seed % 2)
    return next((finding.cause for finding in findings(calls)), None)


def false_alerts(kind, provider, seed, calls):
    change, shape = traffic.HEALTHY[kind]
    played = traffic.as_calls(traffic.turns(provider, change, calls, seed, shape), seed, lost=0.1, sessions=seed % 2)
    return [finding for finding in findings(played) if finding]


def alerts_of(collector, **query):
    return collector.queries.alerts(AlertQuery(**query)).alerts
