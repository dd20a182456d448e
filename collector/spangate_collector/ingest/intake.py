"""From a request's bytes to rows on disk, in bounded memory, for both HTTP and gRPC."""

import asyncio
import threading
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from spangate import models
from spangate.prices import PriceTable
from spangate_collector.errors import TooLarge, Unavailable
from spangate_collector.ingest import otlp
from spangate_collector.ingest.compression import MAX_REQUEST_BYTES, TOO_LARGE
from spangate_collector.ingest.decoders import Decoders, is_large
from spangate_collector.ingest.otlp import Signal
from spangate_collector.ingest.rows import Accepted
from spangate_collector.store.writer import Writer

MAX_PENDING_BYTES = 256 << 20
"""Of requests that are being read, decoded or written. Past it, senders are asked to come back."""
WRITE_SECONDS = 8.0
"""Under the stock exporter's ten, so that a sender hears 503 before it gives up."""
RETRY_SECONDS = 1

_ROW_BYTES = 2048


class Intake:
    def __init__(self, writer: Writer, prices: PriceTable, processes: int) -> None:
        self._writer = writer
        self._decoders = Decoders(prices, processes)
        self._pending_bytes = 0
        self._lock = threading.Lock()
        # Each process has one request in hand and one on its way. Small requests do not wait behind them.
        self._large, self._small = ThreadPoolExecutor(2 * processes or 1, "decoder"), ThreadPoolExecutor(1, "decoder")
        self._accepted = Counter({otlp.TRACES.name: 0, otlp.LOGS.name: 0})
        self._rejected: Counter[str] = Counter()
        self._refused: Counter[str] = Counter()

    async def accept(self, signal: Signal, chunks: AsyncIterator[bytes], media_type: str, encoding: str = "") -> Any:
        """The OTLP response, once the records are on disk. Raises `CollectorError`."""
        body: list[bytes] = []
        size = 0
        try:
            async for chunk in chunks:
                if size + len(chunk) > MAX_REQUEST_BYTES:
                    raise TooLarge(TOO_LARGE)
                self._check_room(len(chunk))
                self._hold(len(chunk))
                size += len(chunk)
                body.append(chunk)
            loop, threads = asyncio.get_running_loop(), self._large if is_large(size, encoding) else self._small
            with self._writer.expecting():
                accepted, written = await loop.run_in_executor(
                    threads, self._submit, signal, body, media_type, encoding
                )
        finally:
            self._hold(-size)
        try:
            await asyncio.wait_for(asyncio.wrap_future(written), WRITE_SECONDS)
        except TimeoutError:
            raise Unavailable("the store is slow") from None
        if stored := accepted.rows.span_count if signal is otlp.TRACES else len(accepted.rows.events):
            self._accepted[signal.name] += stored
        self._rejected.update(accepted.rejected)
        response = signal.response()
        if accepted.rejected:
            setattr(response.partial_success, signal.rejected, accepted.rejected.total())
            response.partial_success.error_message = "; ".join(accepted.rejected)
        return response

    def close(self) -> None:
        self._decoders.close()

    def count_refusal(self, status: int) -> None:
        self._refused[str(status)] += 1

    def counts(self) -> models.Intake:
        return models.Intake(
            accepted=dict(self._accepted), rejected=dict(self._rejected), refused_requests=dict(self._refused)
        )

    def _submit(
        self, signal: Signal, body: list[bytes], media_type: str, encoding: str
    ) -> tuple[Accepted, Future[None]]:
        self._check_room(0)
        data = b"".join(body)
        body.clear()
        accepted, size = self._decoders.decode(signal, data, media_type, encoding)
        written = self._writer.write(accepted.rows)
        # Held until the write ends, even if the sender has been told to try again by then.
        size += _ROW_BYTES * (accepted.rows.span_count + len(accepted.rows.events))
        self._hold(size)
        written.add_done_callback(lambda _: self._hold(-size))
        return accepted, written

    def _check_room(self, size: int) -> None:
        if self._pending_bytes + size > MAX_PENDING_BYTES:
            raise Unavailable("the collector is busy")

    def _hold(self, size: int) -> None:
        with self._lock:
            self._pending_bytes += size
