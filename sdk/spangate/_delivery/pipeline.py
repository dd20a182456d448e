"""The queue of ended spans, and the thread that turns them into batches."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable

from spangate import names
from spangate._content.blocks import Blocks
from spangate._content.policy import Policy
from spangate._delivery.otlp import BatchBuilder, log_batches
from spangate._delivery.sender import Sender
from spangate._delivery.tally import Stats
from spangate._log import report_fault, warn_once
from spangate._settings import Settings
from spangate._tracing.scope import ACTIVE, NOWHERE
from spangate._tracing.span import Attributes, Record

MAX_QUEUE_BYTES = 64 << 20
"""Past this, spans lose their content. Past twice this, they are dropped."""
EXIT_SECONDS = 2.0

_RECORD_BYTES = 1024
_TICK_SECONDS = 0.25
_IDLE_STREAM_NS = 5_000_000_000


class Pipeline:
    def __init__(self, settings: Settings, report_idle_streams: Callable[[int], None]) -> None:
        self.settings = settings
        self.stats = Stats()
        self._report_idle_streams = report_idle_streams
        self._policy = Policy(settings)
        self._blocks = Blocks(self._policy)
        self._sender = Sender(settings, self.stats)
        self._instance = os.urandom(8).hex()
        # No lock guards the queue: a span may end in the garbage collector, on a thread that would hold that lock.
        self._queue: deque[Record] = deque()
        self._bytes_in = self._bytes_out = 0
        self._encoding = threading.RLock()
        self._wake = threading.Event()
        self._hurried = self._stopped = False
        self._unstarted = [self._encode_in_background, self._sender.run]
        self._dropped_at_flush = self._dropped_reported = 0

    def start(self) -> None:
        # Outside any run, or the threads would inherit it.
        token = ACTIVE.set(NOWHERE)
        try:
            while self._unstarted:
                job = self._unstarted.pop()
                threading.Thread(target=job, name="spangate", daemon=True).start()
        except (RuntimeError, IndexError):
            pass  # The interpreter is exiting and `close` will spool the spans, or another thread got here first.
        finally:
            ACTIVE.reset(token)

    def put(self, record: Record) -> None:
        if self._unstarted:
            self.start()
        waiting = self._bytes_in - self._bytes_out
        if waiting > MAX_QUEUE_BYTES:
            record.shed()
            warn_once("spans are ending faster than they can be encoded, so some lose their content")
            if waiting > 2 * MAX_QUEUE_BYTES:
                self.stats.drop(1, "the queue is full")
                return
        self._bytes_in += record.size + _RECORD_BYTES
        self._queue.append(record)
        if waiting > MAX_QUEUE_BYTES // 8 and not self._hurried:
            self._hurried = True
            self._wake.set()

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        self.start()
        delivered = self._encode_by(deadline) and self._sender.deliver(deadline, persist=True)
        if not delivered:
            # A serverless runtime may freeze or kill the process next.
            self._sender.spool_outbox()
            return False
        dropped, self._dropped_at_flush = self.stats.dropped - self._dropped_at_flush, self.stats.dropped
        return not dropped

    def spool_everything(self) -> None:
        self._report_idle_streams(0)
        with self._encoding:
            self._encode(hold=True)
        self._sender.spool_outbox()

    def close(self) -> None:
        """Make one attempt to send, and spool what is left."""
        self._report_idle_streams(0)
        with self._encoding:
            self._encode(closing=True)
        is_late = not (self._unstarted or self._sender.deliver(time.monotonic() + EXIT_SECONDS, persist=False))
        if is_late and self._sender.has_unsent:
            warn_once("the collector was slow, so the last spans wait in the spool for the next start")
        self._sender.spool_outbox(last_chance=True)

    def retire(self) -> None:
        """Stop, because other settings have replaced these. With nothing recorded there is nothing to wait for."""
        if self._bytes_in:
            self.close()
        self._stopped = True
        self._wake.set()
        self._sender.stop()

    def _encode_by(self, deadline: float) -> bool:
        """Have the background thread encode all that is queued now; a slow redactor must not hold the caller."""
        self._report_idle_streams(0)
        marker = _Marker()
        self._queue.append(marker)
        self._wake.set()
        return marker.reached.wait(max(deadline - time.monotonic(), 0))

    def _encode_in_background(self) -> None:
        while not self._stopped:
            self._wake.wait(_TICK_SECONDS)
            self._wake.clear()
            self._hurried = False
            try:
                self._report_idle_streams(_IDLE_STREAM_NS)
                with self._encoding:
                    self._encode()
            except Exception:
                report_fault("encoding spans")

    def _encode(self, *, hold: bool = False, closing: bool = False) -> None:
        # Every batch carries the count of drops. With no spans to send, the count goes alone, but never into a
        # full spool again and again.
        owes_count = self.stats.dropped > self._dropped_reported and (closing or not self._sender.is_failing)
        if not (self._queue or owes_count):
            return
        builder, markers, events = self._builder(), [], []
        for _ in range(len(self._queue)):
            record = self._queue.popleft()
            if isinstance(record, _Marker):
                markers.append(record)
                continue
            self._bytes_out += record.size + _RECORD_BYTES
            try:
                for rendered in record.render(self._policy, self._blocks):
                    if rendered.is_log:
                        events.append(rendered)
                        continue
                    builder.add(rendered)
                    if builder.is_full:
                        self._sender.offer(builder.build(), hold=hold)
                        builder = self._builder()
            except Exception:
                report_fault("encoding a span")
                self.stats.drop(1, "they could not be encoded")
        if builder or owes_count:
            self._sender.offer(builder.build(), hold=hold)
        for batch in log_batches(events, self._resource()) if events else ():
            self._sender.offer(batch, hold=hold)
        for marker in markers:
            marker.reached.set()

    def _builder(self) -> BatchBuilder:
        self._dropped_reported = self.stats.dropped
        return BatchBuilder(self._policy, self._resource())

    def _resource(self) -> Attributes:
        return {
            names.SERVICE: self.settings.service,
            names.RELEASE: self.settings.release,
            names.INSTANCE: self._instance,
            names.DROPPED_SPANS: self.stats.dropped or None,
        }


class _Marker(Record):
    def __init__(self) -> None:
        self.reached = threading.Event()
