"""The thread that talks to the collector, and decides when a batch goes to the spool."""

import threading
import time
from collections import deque
from contextlib import ExitStack

from spangate._delivery.connection import Connection, Unreachable
from spangate._delivery.otlp import MAX_BATCH_BYTES, MAX_BATCH_SPANS, Batch, compress, decompress
from spangate._delivery.spool import Spool, signal_of
from spangate._delivery.tally import Stats
from spangate._log import report_fault, warn_once
from spangate._settings import Settings

MAX_OUTBOX_BYTES = 8 << 20

_FILES_A_REQUEST = 64
_POLL_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 5.0
_FLUSH_RETRY_SECONDS = 0.25


class Sender:
    def __init__(self, settings: Settings, stats: Stats) -> None:
        self._url = settings.url
        self._stats = stats
        self._connection = Connection(settings.url, settings.token)
        self._spool = Spool(settings.spool_dir, settings.url, stats)
        self._changed = threading.Condition()
        self._outbox: list[Batch] = []
        """Batches that exist only in memory. One stays here while it is being sent."""
        self._last_tried = ""
        self._failures = 0
        self._retry_at = 0.0
        self._rounds_started = self._rounds_ended = self._last_clear_round = 0
        self._wanted_round = 0
        self._stopped = False

    @property
    def is_failing(self) -> bool:
        return self._failures > 0

    @property
    def has_unsent(self) -> bool:
        return bool(self._outbox)

    def offer(self, batch: Batch, *, hold: bool) -> None:
        """Take a batch to send, or with `hold`, to spool."""
        with self._changed:
            self._outbox.append(batch)
            backlog = sum(len(waiting.body) for waiting in self._outbox)
            if hold or self._failures or backlog > MAX_OUTBOX_BYTES:
                self.spool_outbox()
            if not (hold or self._failures):
                self._wanted_round = self._rounds_started + 1
                self._changed.notify_all()

    def spool_outbox(self, *, last_chance: bool = False) -> None:
        """Move every batch to disk. If one is being sent and arrives after all, the collector stores it once."""
        with self._changed:
            try:
                while self._outbox:
                    self._spool.put(self._outbox[-1])
                    self._outbox.pop()
            except OSError as error:
                while sum(len(batch.body) for batch in self._outbox) > (0 if last_chance else MAX_OUTBOX_BYTES):
                    self._stats.drop(self._outbox.pop(0).spans, "the spool cannot be written (%s)", error)

    def deliver(self, deadline: float, *, persist: bool) -> bool:
        """Wait for a round that leaves nothing behind. Without `persist`, give up after the first round."""
        with self._changed:
            first = self._rounds_started + 1
            while True:
                wanted = self._wanted_round = self._rounds_started + 1
                self._changed.notify_all()
                self._changed.wait_for(
                    lambda wanted=wanted: self._rounds_ended >= wanted or self._last_clear_round >= first,  # type: ignore[misc]
                    deadline - time.monotonic(),
                )
                pause = min(_FLUSH_RETRY_SECONDS, deadline - time.monotonic()) if persist else 0
                if self._changed.wait_for(lambda: self._last_clear_round >= first, max(pause, 0)):
                    return True
                if not persist or time.monotonic() >= deadline:
                    return False

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def run(self) -> None:
        while True:
            with self._changed:
                # Waking by itself finds what other processes have left in the spool.
                pause = max(self._retry_at - time.monotonic(), _POLL_SECONDS)
                self._changed.wait_for(lambda: self._stopped or self._wanted_round > self._rounds_started, pause)
                if self._stopped:
                    self._connection.close()
                    return
                self._rounds_started += 1
            clear = self._round()
            with self._changed:
                self._rounds_ended = self._rounds_started
                if clear:
                    self._last_clear_round = self._rounds_ended
                self._changed.notify_all()

    def _round(self) -> bool:
        """Send all that is waiting now, and say whether the collector has it."""
        try:
            self._send_outbox()
            clear = True
            # Starting after the last one tried keeps a batch that always fails from blocking the rest.
            waiting = deque(sorted(self._spool.waiting(), key=lambda name: name <= self._last_tried))
            files = 1 if self._failures else _FILES_A_REQUEST
            while waiting:
                self._last_tried = waiting[0]
                clear &= self._send_spooled(waiting, files)
                files = _FILES_A_REQUEST
                self._send_outbox()  # New spans do not wait behind a backlog.
        except Unreachable as error:
            warn_once("cannot reach the collector at %s (%s); spans wait in %s", self._url, error, self._spool.folder)
        except Exception:
            report_fault("sending spans")
        else:
            self._failures, self._retry_at = 0, 0.0
            return clear
        self._failures += 1
        self._retry_at = time.monotonic() + min(0.25 * 2 ** min(self._failures, 8), _MAX_BACKOFF_SECONDS)
        self.spool_outbox()
        return False

    def _send_outbox(self) -> None:
        for batch in self._outbox.copy():
            if batch in self._outbox:
                self._send(batch)
                with self._changed:
                    self._outbox[:] = [waiting for waiting in self._outbox if waiting is not batch]

    def _send_spooled(self, waiting: deque[str], files: int) -> bool:
        """Send the first few as one request, since a pool's workers leave a small file for each task."""
        requests: dict[str, bytes] = {}
        spans, clear, signal = 0, True, signal_of(waiting[0])
        with ExitStack() as claims:
            while (
                waiting
                and signal_of(waiting[0]) == signal
                and len(requests) < files
                and sum(map(len, requests.values())) < MAX_BATCH_BYTES
                and spans < MAX_BATCH_SPANS
            ):
                batch = claims.enter_context(self._spool.claim(name := waiting.popleft()))
                if batch is None:
                    clear &= not (self._spool.folder / name).exists()
                elif request := decompress(batch):
                    requests[name], spans = request, spans + batch.spans
                else:
                    self._stats.drop(batch.spans, "a file in the spool is damaged")
                    self._spool.remove(name)
            if requests:
                self._send(compress(list(requests.values()), spans, signal))
            for name in requests:
                self._spool.remove(name)
        return clear

    def _send(self, batch: Batch) -> None:
        receipt = self._connection.post(batch)
        self._stats.sent += batch.spans - receipt.rejected
        if receipt.rejected:
            self._stats.drop(receipt.rejected, "the collector rejected them (%s)", receipt.reason)
