"""When the next attempt may start: rate limits, the spend cap, and stopping."""

import threading
import time
from collections import Counter
from typing import NamedTuple

from spangate_evals.outcome import Outcome
from spangate_evals.pricing import CUT_OFF, Bill, tokens_in
from spangate_evals.suite.suite import Suite

_MOST_OUTAGES_IN_A_ROW = 30
_MOST_CUT_OFF = 3


class Ticket(NamedTuple):
    variant: str
    seconds: float
    """What was set aside for it of the rate limits."""


class Limits:
    """An attempt waits here before its clock starts, so queueing is never part of a latency.

    What an attempt will use is not known until it ends. So it is charged as much as the largest so far, and the
    difference is settled afterwards.
    """

    def __init__(self, suite: Suite, spent_usd: float) -> None:
        self._suite = suite
        self.spent_usd = spent_usd
        self.stopped: str | None = None
        self._changed = threading.Condition()
        self._running = Counter[str]()
        self._cut_off = Counter[str]()
        """Attempts that were billed an amount that is not known."""
        self._dearest: dict[str, float] = {}
        self._longest: dict[str, float] = {}
        self._next_start = 0.0
        self._outages = 0
        self._is_paced = bool(suite.requests_per_minute or suite.tokens_per_minute)

    def recall(self, variant: str, cost_usd: float) -> None:
        """What a trial cost before the run was resumed."""
        if not self._is_paced:  # Pacing has to learn from a first attempt all the same.
            self._dearest[variant] = max(self._dearest.get(variant, 0.0), cost_usd)

    def admit(self, variant: str) -> Ticket | None:
        """Waits for the attempt's turn. None means that the run is stopping."""
        with self._changed:
            while not self.stopped:
                wait = self._next_start - time.monotonic()
                if wait <= 0 and self._has_room(variant):
                    ticket = Ticket(variant, self._longest.get(variant, 0.0))
                    self._next_start = time.monotonic() + ticket.seconds
                    self._running[variant] += 1
                    return ticket
                if not self.stopped:
                    self._changed.wait(wait if wait > 0 else None)
            return None

    def settle(self, ticket: Ticket, outcome: Outcome, bills: list[Bill]) -> None:
        suite, variant, cost = self._suite, ticket.variant, sum(bill.known_usd for bill in bills)
        seconds = 60 * max(
            max(len(outcome.calls), 1) / (suite.requests_per_minute or float("inf")),
            tokens_in(outcome.calls, "input_tokens", "output_tokens") / (suite.tokens_per_minute or float("inf")),
        )
        with self._changed:
            self._running[variant] -= 1
            self.spent_usd += cost
            self._next_start += seconds - ticket.seconds
            self._longest[variant] = max(self._longest.get(variant, 0.0), seconds)
            if outcome.status != "outage" and (
                cost or not suite.max_spend_usd or not any(bill.unpriced for bill in bills)
            ):
                self._dearest[variant] = max(self._dearest.get(variant, 0.0), cost)
            self._outages = self._outages + 1 if outcome.status == "outage" else 0
            if self._outages >= max(_MOST_OUTAGES_IN_A_ROW, 2 * suite.concurrency):
                self.stop(f"{self._outages} attempts in a row met an outage, the last with {outcome.error}")
            unpriced = [bill.unpriced for bill in bills if bill.unpriced and not bill.unpriced.endswith(CUT_OFF)]
            if suite.max_spend_usd and unpriced:
                self.stop(f"the spend cap cannot be kept without a price ({unpriced[0]}); add one under `prices`")
            if suite.max_spend_usd and any(bill.unpriced for bill in bills):
                self._cut_off[variant] += 1
                if self._cut_off[variant] >= _MOST_CUT_OFF and not self._dearest.get(variant):
                    self.stop("the spend cap cannot be kept while every call is cut off; raise the timeout")
            self._changed.notify_all()

    def charge(self, bill: Bill) -> None:
        """For grading alone."""
        with self._changed:
            self.spent_usd += bill.known_usd
            if bill.known_usd and self.spent_usd >= (self._suite.max_spend_usd or float("inf")):
                self._stop_at_cap()

    def pause(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.stopped, seconds)

    def stop(self, reason: str) -> None:
        with self._changed:
            self.stopped = self.stopped or reason
            self._changed.notify_all()

    def _has_room(self, variant: str) -> bool:
        cap = self._suite.max_spend_usd
        if (cap or self._is_paced) and any(name not in self._dearest for name in +self._running):
            return False  # A variant's first attempt runs alone, to learn what one takes.
        if not cap:
            return True
        reserved = sum(self._dearest.get(name, 0.0) * count for name, count in (self._running + self._cut_off).items())
        if self.spent_usd < cap and self.spent_usd + reserved + self._dearest.get(variant, 0.0) <= cap + 1e-12:
            return True
        if not self._running.total():
            self._stop_at_cap()
        return False

    def _stop_at_cap(self) -> None:
        self.stop(f"it reached the spend cap of ${self._suite.max_spend_usd:g}")
