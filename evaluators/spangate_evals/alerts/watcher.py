"""Running the cache watch, the rules and the deliveries beside a collector. Only the leader does the work."""

import json
import threading
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial

from spangate.models import Finding
from spangate.prices import PriceTable
from spangate_evals.alerts import rules
from spangate_evals.alerts.cache import CacheWatch, quiet_period
from spangate_evals.alerts.feed import Feed
from spangate_evals.alerts.ledger import Ledger
from spangate_evals.alerts.schedule import Schedule
from spangate_evals.alerts.settings import QUALITY_RULES, AlertSettings, QualityRule, Rule
from spangate_evals.alerts.webhooks import Courier
from spangate_evals.background import Background
from spangate_evals.quality import Quality

TICK_SECONDS = 0.5

_DAY_US = 86_400 * 10**6
# The cache watch rests for so many times as long as it worked, up to a limit, so that it leaves the machine to ingest.
_REST, _LONGEST_REST_SECONDS = 8, 2.5


class _Term:
    """The state of one spell as the leader. It is rebuilt from the store, so a restart loses nothing."""

    def __init__(self, feed: Feed, settings: AlertSettings, prices: PriceTable) -> None:
        self.ledger = Ledger(feed, [webhook.id for webhook in settings.webhooks])
        self.cache = CacheWatch(prices, settings.cache.worthwhile_usd_per_day, self.ledger.firing().values())
        self.began = datetime.now(UTC)
        self.position_us: int | None = None
        self.unrecorded: dict[str, Finding | None] = {}


_Job = Callable[[_Term], float | None]


class Watcher(Background):
    """`pages` is the address that links start with, unless the settings name another."""

    def __init__(
        self, feed: Feed, settings: AlertSettings, prices: PriceTable, pages: str, quality: Quality | None = None
    ) -> None:
        super().__init__("alerts", "spangate_alerts")
        self._feed, self._settings, self._prices, self._quality = feed, settings, prices, quality
        self._rules = list(settings.rules)
        if (
            quality
            and quality.judges
            and settings.quality
            and not any(isinstance(one, QualityRule) for one in self._rules)
        ):
            self._rules += QUALITY_RULES
        self._term: _Term | None = None
        self._starting = threading.Lock()
        self._schedule = Schedule(self._rules)
        self._couriers = [Courier(webhook, str(settings.link or pages)) for webhook in settings.webhooks]

    def _jobs(self) -> list[Callable[[], None]]:
        jobs: list[_Job] = [self._watch_cache, self._check_rules, *(partial(_deliver, one) for one in self._couriers)]
        return [partial(self._repeat, partial(self._turn, job)) for job in jobs]

    def _turn(self, job: _Job) -> float:
        with self._starting:
            is_leader = self._feed.is_leader
            term = self._term = (self._term or _Term(self._feed, self._settings, self._prices)) if is_leader else None
        return max((job(term) if term else None) or 0, TICK_SECONDS)

    def _watch_cache(self, term: _Term) -> float | None:
        started, settled = time.monotonic(), self._feed.settled_us()
        if settled is None or not self._settings.cache.enabled:
            return None
        after = settled - _DAY_US if term.position_us is None else term.position_us
        calls = self._feed.prompt_calls(after, settled) if settled > after else []
        term.position_us = max(after, settled)
        term.unrecorded |= term.cache.observe(calls, time.monotonic())
        now = datetime.now(UTC)
        firing = {key: alert for key, alert in term.ledger.firing().items() if alert.kind == "cache_break"}
        for key, finding in (firing | term.unrecorded).items():
            if finding and now - finding.last_seen > quiet_period(finding.cause):
                term.unrecorded[key] = None
        term.ledger.record(term.unrecorded)
        term.unrecorded = {}
        return min(_REST * (time.monotonic() - started), _LONGEST_REST_SECONDS)

    def _check_rules(self, term: _Term) -> None:
        term.ledger.refresh()
        # The alerts of a rule that is no longer in the config file end with it.
        known = {*(rule.id for rule in self._rules), *(["cache_break"] if self._settings.cache.enabled else ())}
        term.ledger.record({key: None for key in term.ledger.firing() if _rule_of(key) not in known})
        for rule in self._schedule.due(self._feed.settled_us()):
            if not self._stopped.is_set():
                with self._schedule.checking(rule):
                    self._check(rule, term)

    def _check(self, rule: Rule, term: _Term) -> None:
        states: dict[str, Finding | None] = {key: None for key in term.ledger.firing() if _rule_of(key) == rule.id}
        for finding, is_certain in self._breaches(rule, term):
            key = json.dumps([rule.id, finding.service, finding.subject])
            if is_certain or key in states:
                states[key] = finding
        term.ledger.record(states)

    def _breaches(self, rule: Rule, term: _Term) -> Iterable[rules.Breach]:
        if not isinstance(rule, QualityRule):
            return rules.check(rule, self._feed, datetime.now(UTC), term.began)
        from spangate_evals.alerts.quality import drops  # It needs scipy, which the other rules are spared.

        return drops(rule, self._quality.in_background(), datetime.now(UTC)) if self._quality else ()


def _rule_of(key: str) -> str:
    """A key is a JSON list that starts with its rule's id."""
    return key[2:].partition('"')[0]


def _deliver(courier: Courier, term: _Term) -> None:
    courier.deliver(term.ledger)
