"""The collectors that share a store: which one does the background work, and up to when every write has landed.

Each writes a heartbeat once a second. The longest-serving leads. ClickHouse has no locks, so for a moment after a
pause two may lead; every job is therefore safe to run twice.
"""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spangate_collector.errors import Unavailable
from spangate_collector.store.database import QUERY_SECONDS, Database
from spangate_collector.store.writer import Writer

BEAT_SECONDS = 1.0
LEASE_SECONDS = 10.0

_BEAT = """
INSERT INTO collectors
SELECT {id:String}, {joined:Int64}, {seen:Int64}, {settled:Int64}, {erasing:Bool}, {gone:Bool}
"""
_LIVE = """
SELECT id, settled_us, erasing, toUnixTimestamp64Micro(now64(6)) AS now_us FROM (SELECT * FROM collectors FINAL)
WHERE NOT gone AND seen_us > {cutoff:Int64} ORDER BY joined_us, id
"""

_logger = logging.getLogger("spangate_collector")


class Alone:
    """An embedded store has one collector."""

    size = 1
    is_leader = True

    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    def settled_us(self) -> int:
        """Every row with an `ingested_at` up to this is already in the store."""
        return self._writer.settled_us()

    def may_have_rows_after(self, position_us: int) -> bool:
        return self._writer.last_commit_us > position_us

    def wait_for_writes(self) -> None:
        """Until every other collector has finished the commits that it had begun."""

    @contextmanager
    def erasing(self) -> Iterator[None]:
        yield

    def close(self) -> None:
        pass


class Roster(Alone):
    def __init__(self, database: Database, writer: Writer) -> None:
        super().__init__(writer)
        self._database = database
        self._id = os.urandom(8).hex()
        self._erasures = 0
        self._settled_us = 0
        self._stopped = threading.Event()
        self._set_clock(database.rows("SELECT toUnixTimestamp64Micro(now64(6)) AS now_us")[0]["now_us"])
        self._joined_us = self._beaten_us = writer.now_us()
        self._beat()
        self._thread = threading.Thread(target=self._run, name="heartbeat", daemon=True)
        self._thread.start()

    def settled_us(self) -> int:
        return self._settled_us

    def may_have_rows_after(self, position_us: int) -> bool:
        return True

    def wait_for_writes(self) -> None:
        now, deadline = self._writer.now_us(), time.monotonic() + QUERY_SECONDS
        while self.size > 1 and self._settled_us < now:
            if time.monotonic() > deadline:
                raise Unavailable("another collector's write has not finished")
            time.sleep(BEAT_SECONDS / 10)

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """Tell the others to stop assuming that content is stored, and give them time to hear."""
        self._erasures += 1
        try:
            if self.size > 1:
                time.sleep(3 * BEAT_SECONDS)
            yield
        finally:
            self._erasures -= 1

    def close(self) -> None:
        self._stopped.set()
        self._thread.join(5)
        with suppress(Unavailable):
            if not self._thread.is_alive():
                self._write(gone=True)

    def _run(self) -> None:
        while not self._stopped.wait(BEAT_SECONDS):
            try:
                self._beat()
            except Unavailable as error:
                if self._writer.remembers_content:
                    _logger.warning("lost touch with the store: %s", error)
                self.is_leader = self._writer.remembers_content = False

    def _beat(self) -> None:
        self._write(gone=False)
        live = self._database.upkeep.rows(_LIVE, {"cutoff": self._writer.now_us() - int(LEASE_SECONDS * 1e6)})
        if live:
            self._set_clock(live[0]["now_us"])
        self.size = len(live)
        self._settled_us = min((row["settled_us"] for row in live), default=0)
        self.is_leader = bool(live) and live[0]["id"].decode() == self._id
        remembers = not any(row["erasing"] for row in live)
        if not (remembers and self._writer.remembers_content):
            self._writer.forget_contents()
        self._writer.remembers_content = remembers

    def _write(self, *, gone: bool) -> None:
        now = self._writer.now_us()
        if now - self._beaten_us > LEASE_SECONDS * 1e6:
            self._joined_us = now  # Another has taken over by now, and need not hand back.
        beat = {"id": self._id, "joined": self._joined_us, "seen": now, "settled": self._writer.settled_us()}
        self._database.upkeep.execute(_BEAT, {**beat, "erasing": self._erasures > 0, "gone": gone})
        self._beaten_us = now

    def _set_clock(self, store_us: int) -> None:
        self._writer.clock_offset_us = store_us - time.time_ns() // 1000
