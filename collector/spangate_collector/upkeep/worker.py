"""The background jobs, which only the leading collector runs."""

import logging
import threading
import time
from collections.abc import Callable

from spangate_collector.config import Retention
from spangate_collector.errors import Unavailable
from spangate_collector.store.cursors import read_cursors, write_cursors
from spangate_collector.store.database import Database
from spangate_collector.upkeep.billing import mark_repeats
from spangate_collector.upkeep.retention import apply_retention
from spangate_collector.upkeep.rollups import Roller
from spangate_collector.upkeep.roster import Alone

BILLING_SECONDS = 0.5
ROLLING_SECONDS = 5.0
RETENTION_SECONDS = 600.0

_RETRY_SECONDS = 2.0
# A pass costs much the same for many spans as for few, so under load a job rests longer than it worked.
_REST, _LONGEST_REST_SECONDS = 8, 3.0
_STEP_US = 30_000_000

_logger = logging.getLogger("spangate_collector")


class Follower:
    """Gives `job` every period of ingest time once, in order. It resumes after a restart, and sees late spans."""

    def __init__(self, name: str, job: Callable[[Database, int, int], bool], database: Database, roster: Alone) -> None:
        self._name, self._job, self._database, self._roster = name, job, database, roster
        self.position: int | None = None

    def catch_up(self) -> None:
        if self.position is not None and not self._roster.may_have_rows_after(self.position):
            return
        upkeep, settled = self._database.upkeep, self._roster.settled_us()
        position = max(read_cursors(self._database, self._name).get(self._name, 0), self.position or 0)
        sql = """
            SELECT toUnixTimestamp64Micro(minOrNull(ingested_at)) AS us FROM spans
            WHERE ingested_at > fromUnixTimestamp64Micro({after:Int64})
        """
        while position < settled:
            # A backlog is taken in steps, from where its rows begin, so that no step needs much memory.
            first = upkeep.rows(sql, {"after": position})[0]["us"] if settled - position > _STEP_US else position
            until = settled if first is None else min(first + _STEP_US, settled)
            if self._job(self._database, position, until):
                write_cursors(self._database, [self._name], until)
            self.position = position = until


class Worker:
    def __init__(self, database: Database, roster: Alone, retention: Retention) -> None:
        self._roster = roster
        self._stopped = threading.Event()
        self.billing = Follower("billing", mark_repeats, database, roster)
        jobs = [(self.billing.catch_up, BILLING_SECONDS), (Roller(database, self._stopped).roll, ROLLING_SECONDS)]
        if retention.days or retention.content_days:
            jobs.append((lambda: apply_retention(database, retention), RETENTION_SECONDS))
        self._threads = [threading.Thread(target=self._repeat, args=job, name="upkeep", daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join(30)

    def _repeat(self, job: Callable[[], None], seconds: float) -> None:
        pause, failing = 0.0, False
        while not self._stopped.wait(pause):
            pause = min(seconds, _RETRY_SECONDS)
            try:
                if self._roster.is_leader:
                    started = time.monotonic()
                    job()
                    rest = min(_REST * (time.monotonic() - started), _LONGEST_REST_SECONDS)
                    pause, failing = max(seconds, rest), False
            except Exception as error:
                if not failing:
                    _logger.error("background work failed: %s", error, exc_info=not isinstance(error, Unavailable))
                pause, failing = _RETRY_SECONDS, True
