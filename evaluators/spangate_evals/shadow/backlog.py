"""The recorded runs that a launch has yet to shadow."""

import time
from collections import deque
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from xxhash import xxh3_64_intdigest

from spangate import Client
from spangate_evals.shadow.settings import ShadowSettings

_CLOCK_SKEW = timedelta(minutes=1)


def is_sampled(trace_id: str, share: float) -> bool:
    """The same for every candidate, and a larger share holds every run of a smaller one."""
    return xxh3_64_intdigest(f"shadow {trace_id}".encode()) < share * 2**64


class Backlog:
    """It keeps no cursor between starts: a stored pair is the only sign that a run is finished, so none can be lost."""

    def __init__(self, client: Client, settings: ShadowSettings, since: datetime, finished: Collection[str]) -> None:
        self._client, self._settings, self._seen = client, settings, set(finished)
        # Without an end, traffic that came faster than it was shadowed would never let the worker finish.
        until = settings.until or (None if settings.follow else datetime.now(UTC) + _CLOCK_SKEW)
        self._query = {"service": settings.service, "since": since, "until": until, "quiet_s": settings.quiet_s}
        self._cursor, self._next_look = 0, 0.0
        self._horizon: float | None = None
        self.waiting: deque[str] = deque()
        self.has_ended = self._is_full
        self.has_more = False
        """Another page is ready."""

    @property
    def total(self) -> int:
        """The runs that are known so far, finished or not."""
        return len(self._seen)

    def refill(self) -> None:
        if self.waiting or self.has_ended or time.monotonic() < self._next_look:
            return
        settings = self._settings
        page = self._client.finished_runs(cursor=self._cursor, **self._query)
        for run in page.runs:
            if run.trace_id not in self._seen and is_sampled(run.trace_id, settings.sample) and not self._is_full:
                self._seen.add(run.trace_id)
                self.waiting.append(run.trace_id)
        self._cursor, self.has_more = page.cursor, page.has_more
        if not page.has_more:
            self._next_look = time.monotonic() + settings.pause_s
            # Runs that had only just arrived are waited for, once.
            self._horizon = self._horizon or page.cursor + settings.quiet_s * 1e6
        is_caught_up = self._horizon and not page.has_more and (not page.is_settling or page.cursor >= self._horizon)
        self.has_ended = self._is_full or bool(is_caught_up and not settings.follow)

    @property
    def _is_full(self) -> bool:
        return len(self._seen) >= (self._settings.limit or float("inf"))
