"""Decoding on every core. One interpreter uses only one, so under load large requests go to other processes."""

import gc
import multiprocessing
import os
import signal as signals
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from spangate.prices import PriceRule, PriceTable
from spangate_collector.errors import Unavailable
from spangate_collector.ingest import otlp
from spangate_collector.ingest.compression import inflate
from spangate_collector.ingest.rows import Accepted, rows_of

_LARGE_BYTES, _LARGE_COMPRESSED_BYTES = 96 << 10, 16 << 10
_SIGNALS = {signal.name: signal for signal in otlp.SIGNALS}
_own_prices: PriceTable


def is_large(size: int, encoding: str) -> bool:
    """Of a body as it was sent. A smaller one costs less to decode than to hand over."""
    return size >= (_LARGE_COMPRESSED_BYTES if encoding else _LARGE_BYTES)


class Decoders:
    """The processes start when large requests first have to wait for one another."""

    def __init__(self, prices: PriceTable, processes: int) -> None:
        self._prices, self._processes = prices, processes
        self._pool: ProcessPoolExecutor | None = None
        self._started: Future[int] = Future()
        self._changing, self._here = threading.Lock(), threading.Lock()

    def decode(self, signal: otlp.Signal, body: bytes, media_type: str, encoding: str) -> tuple[Accepted, int]:
        """The rows, and the size of the body once inflated."""
        if is_large(len(body), encoding) and self._processes and (pool := self._ready_pool()):
            try:
                return pool.submit(_decode_there, signal.name, body, media_type, encoding).result()
            except BrokenProcessPool:
                with self._changing:
                    self._pool = None if self._pool is pool else self._pool
                raise Unavailable("a decoder has stopped") from None
        with self._here:
            return _decode(self._prices, signal, body, media_type, encoding)

    def close(self) -> None:
        with self._changing:
            pool, self._pool, self._processes = self._pool, None, 0
        if pool:
            pool.shutdown(cancel_futures=True)

    def _ready_pool(self) -> ProcessPoolExecutor | None:
        with self._changing:
            if self._pool is None and self._processes and self._here.locked():
                context = multiprocessing.get_context("spawn")
                self._pool = ProcessPoolExecutor(self._processes, context, _prepare, (self._prices.rules,))
                # The pool starts a process for each task that finds none idle.
                self._started = [self._pool.submit(os.getpid) for _ in range(self._processes)][-1]
            return self._pool if self._started.done() and not self._started.exception() else None


def _decode(
    prices: PriceTable, signal: otlp.Signal, body: bytes, media_type: str, encoding: str
) -> tuple[Accepted, int]:
    data = inflate(body, encoding)
    return rows_of(signal, otlp.decode(signal, data, media_type), prices), len(data)


def _decode_there(signal: str, body: bytes, media_type: str, encoding: str) -> tuple[Accepted, int]:
    accepted, size = _decode(_own_prices, _SIGNALS[signal], body, media_type, encoding)
    accepted.rows.pack()
    return accepted, size


def _prepare(rules: Sequence[PriceRule]) -> None:
    global _own_prices
    _own_prices = PriceTable(rules)
    # Ctrl-C reaches every process, and the collector still has requests to finish.
    signals.signal(signals.SIGINT, signals.SIG_IGN)
    # When the cores are all busy, whoever is waiting for a page goes first.
    os.nice(10)
    threading.Thread(target=_end_with_collector, daemon=True).start()
    gc.freeze()
    gc.set_threshold(50_000)


def _end_with_collector() -> None:
    if collector := multiprocessing.parent_process():
        collector.join()
        os._exit(0)
