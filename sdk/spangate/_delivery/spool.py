"""Batches on disk, waiting for their collector. Processes with the same destination share one folder."""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from spangate._delivery.otlp import Batch, Signal
from spangate._delivery.tally import Stats

MAX_SPOOL_BYTES = 256 << 20

# A file is one compressed OTLP request, named `<time>-<random>-<spans>` and the format's version.
_SUFFIXES: dict[Signal, str] = {"traces": ".v1.otlp.zst", "logs": ".v1.otlp-logs.zst"}
_ANY_SUFFIX = tuple(_SUFFIXES.values())
_PARTIAL = ".partial"
_BLOCK_BYTES = 4096
_RECOUNT_BYTES = 1 << 20


class Spool:
    def __init__(self, root: Path, url: str, stats: Stats) -> None:
        # One folder for each destination, so that one application's prompts never reach another's collector.
        self.folder = root / hashlib.sha256(url.encode()).hexdigest()[:24]
        self._stats = stats
        self._until_recount = 0

    def put(self, batch: Batch) -> None:
        """Raises `OSError` when the batch cannot be written."""
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        path = self.folder / f"{time.time_ns()}-{os.urandom(4).hex()}-{batch.spans}{_SUFFIXES[batch.signal]}"
        partial = path.with_suffix(_PARTIAL)
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(batch.body)
            partial.rename(path)
        except OSError:
            partial.unlink(missing_ok=True)
            raise
        self._stats.spooled += batch.spans
        self._until_recount -= len(batch.body) + _BLOCK_BYTES
        if self._until_recount <= 0:
            self._trim()

    def waiting(self) -> list[str]:
        """The names of the batches, oldest first."""
        try:
            return sorted(name for name in os.listdir(self.folder) if name.endswith(_ANY_SUFFIX))  # noqa: PTH208
        except OSError:
            return []

    @contextmanager
    def claim(self, name: str) -> Iterator[Batch | None]:
        """The batch, unless another process is sending it or has sent it."""
        try:
            file = (self.folder / name).open("rb")
        except OSError:
            yield None
            return
        with file, _locked(file) as ours:
            is_ours = ours and (self.folder / name).exists()
            yield Batch(file.read(), _spans_in(name), signal_of(name)) if is_ours else None

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def _trim(self) -> None:
        """Keep the newest batches that fit, with room for what is written before the next count."""
        self._until_recount = min(_RECOUNT_BYTES, MAX_SPOOL_BYTES // 8)
        room = MAX_SPOOL_BYTES - self._until_recount
        for path in sorted(self.folder.iterdir(), reverse=True):
            with suppress(FileNotFoundError):
                status = path.stat()
                if path.suffix == _PARTIAL and status.st_mtime < time.time() - 3600:
                    path.unlink()
                elif path.name.endswith(_ANY_SUFFIX) and (room := room - max(status.st_size, _BLOCK_BYTES)) < 0:
                    path.unlink()
                    self._stats.drop(_spans_in(path.name), "the spool is full (%s)", self.folder)


@contextmanager
def _locked(file: BinaryIO) -> Iterator[bool]:
    if sys.platform == "win32":
        yield True  # Two processes may then send one batch, which the collector stores once.
        return
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        yield not isinstance(error, BlockingIOError)
        return
    try:
        yield True
    finally:
        # Closing is not enough, if a child was forked in the meantime.
        fcntl.flock(file, fcntl.LOCK_UN)


def signal_of(name: str) -> Signal:
    return "logs" if name.endswith(_SUFFIXES["logs"]) else "traces"


def _spans_in(name: str) -> int:
    count = name.partition(".")[0].rpartition("-")[2]
    return int(count) if count.isdigit() else 1
