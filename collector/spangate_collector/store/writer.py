"""Committing requests to disk together: an insert costs about the same whatever its size."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import pyarrow as pa

from spangate_collector.errors import Unavailable
from spangate_collector.store import columns
from spangate_collector.store.columns import ContentKey
from spangate_collector.store.columns import Rows as Rows
from spangate_collector.store.database import Database
from spangate_collector.store.repeats import mark_repeated_results

_MAX_REMEMBERED_CONTENTS = 500_000
_LONGEST_WAIT_SECONDS = 0.25

_logger = logging.getLogger("spangate_collector")


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._stored: set[ContentKey] = set()
        self._waiting: list[tuple[Rows, Future[None]]] = []
        self._expected = 0
        self._changed = threading.Condition()
        self._committing = threading.Lock()
        self._clock = threading.Lock()
        self._latest_us = 0
        self._in_flight_us: int | None = None
        self._closed = False
        self.clock_offset_us = 0
        """What to add to this machine's clock to get the store's."""
        self.remembers_content = True
        """False while another collector erases, since content that was stored may be stored no longer."""
        self.last_commit_us = 0
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def write(self, rows: Rows) -> Future[None]:
        """The future is done when the rows are on disk, or fails with `Unavailable`."""
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()
        with self._changed:
            if self._closed:
                raise Unavailable("the collector is stopping")
            self._waiting.append((rows, done))
            self._changed.notify()
        return done

    @contextmanager
    def expecting(self) -> Iterator[None]:
        """Around the decoding of a request. A commit waits a moment for those that are nearly ready."""
        with self._changed:
            self._expected += 1
        try:
            yield
        finally:
            with self._changed:
                self._expected -= 1
                self._changed.notify()

    def now_us(self) -> int:
        """The store's time. It never repeats or goes back."""
        with self._clock:
            return self._tick()

    def settled_us(self) -> int:
        """No row that this writer has yet to commit will have an `ingested_at` this early."""
        with self._clock:
            return self._tick() if self._in_flight_us is None else self._in_flight_us - 1

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For deleting content. Nothing is committed meanwhile, and afterwards no content is taken to be stored."""
        with self._committing:
            self._stored.clear()
            yield

    def forget_contents(self) -> None:
        self._stored = set()

    def insert_rows(self, table: str, data: pa.Table) -> None:
        """Insert rows that have been stored before, as if they were new."""
        with self._stamping() as stamp:
            self._insert_stamped(table, data.drop_columns("ingested_at"), stamp)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(30)

    def _tick(self) -> int:
        self._latest_us = max(self._latest_us + 1, time.time_ns() // 1000 + self.clock_offset_us)
        return self._latest_us

    def _run(self) -> None:
        while self._commit_next():
            pass

    def _commit_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            # For most of them and not all, so that the decoders have work while this group is written.
            self._changed.wait_for(lambda: self._expected < len(self._waiting) or self._closed, _LONGEST_WAIT_SECONDS)
            group, self._waiting = self._waiting, []
        try:
            with self._stamping() as stamp:
                self._commit([rows for rows, _ in group], stamp)
        except Exception as error:
            _logger.error("could not store spans: %s", error, exc_info=not isinstance(error, Unavailable))
            full = "NOT_ENOUGH_SPACE" in str(error) or "No space left" in str(error) or "Cannot reserve" in str(error)
            for _, done in group:
                done.set_exception(
                    Unavailable(
                        "the store's disk is full" if full else "the store is failing; the collector's log says why"
                    )
                )
        else:
            for _, done in group:
                done.set_result(None)
        return bool(group)

    def _commit(self, group: list[Rows], stamp: pa.Scalar) -> None:
        # Content goes first, so that a crash in between leaves no span pointing at nothing.
        stored = self._stored if self.remembers_content else set()
        if contents := {key: body for rows in group for key, body in rows.contents.items() if key not in stored}:
            self._database.ingest.insert("contents", columns.contents_table(contents))
            if len(stored) > _MAX_REMEMBERED_CONTENTS:
                stored.clear()
            stored.update(contents)
        if events := [event for rows in group for event in rows.events]:
            self._insert_stamped("events", columns.table_of(events, columns.EVENTS), stamp)
        if drops := [drop for rows in group for drop in rows.drops]:
            self._database.ingest.insert("drops", columns.table_of(drops, columns.DROPS))
        if spans := columns.spans_table(group):
            self._insert_stamped("spans", spans, stamp)
            if "result_id" in spans.column_names:
                mark_repeated_results(self._database, set(filter(None, spans["result_id"].to_pylist())))

    @contextmanager
    def _stamping(self) -> Iterator[pa.Scalar]:
        """One commit at a time. Gives its `ingested_at`."""
        with self._committing:
            with self._clock:
                self._in_flight_us = stamp = self._tick()
            try:
                yield pa.scalar(stamp, pa.timestamp("us", "UTC"))
            finally:
                self._in_flight_us, self.last_commit_us = None, stamp

    def _insert_stamped(self, table: str, data: pa.Table, stamp: pa.Scalar) -> None:
        self._database.ingest.insert(table, data.append_column("ingested_at", pa.repeat(stamp, len(data))))
