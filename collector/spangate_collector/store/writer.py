"""Committing requests to disk together: an insert costs about the same whatever its size."""

import logging
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

from spangate_collector.errors import Unavailable
from spangate_collector.store.columns import ContentKey, Row, contents_table, spans_table
from spangate_collector.store.database import Database
from spangate_collector.store.repeats import mark_repeated_results

_MAX_REMEMBERED_CONTENTS = 500_000

_logger = logging.getLogger("spangate_collector")


@dataclass
class Rows:
    spans: list[Row] = field(default_factory=list)
    contents: dict[ContentKey, bytes] = field(default_factory=dict)


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._stored: set[ContentKey] = set()
        self._waiting: list[tuple[Rows, Future[None]]] = []
        self._changed = threading.Condition()
        self._closed = False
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

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while self._commit_next():
            pass

    def _commit_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            group, self._waiting = self._waiting, []
        try:
            self._commit([rows for rows, _ in group])
        except Exception as error:
            _logger.error("could not store spans: %s", error, exc_info=not isinstance(error, Unavailable))
            for _, done in group:
                done.set_exception(Unavailable("the spans could not be stored; the collector's log says why"))
        else:
            for _, done in group:
                done.set_result(None)
        return bool(group)

    def _commit(self, group: list[Rows]) -> None:
        # Content goes first, so that a crash in between leaves no span pointing at nothing.
        stored = self._stored
        if contents := {key: body for rows in group for key, body in rows.contents.items() if key not in stored}:
            self._database.insert("contents", contents_table(contents))
            if len(stored) > _MAX_REMEMBERED_CONTENTS:
                stored.clear()
            stored.update(contents)
        if spans := [span for rows in group for span in rows.spans]:
            self._database.insert("spans", spans_table(spans))
            mark_repeated_results(self._database, {span["result_id"] for span in spans if span.get("result_id")})
