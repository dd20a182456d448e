"""Every reply that a judge was paid for, so that none is bought twice."""

import functools
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from spangate.jsontext import valid_text
from spangate_evals.calling import Reply
from spangate_evals.errors import EvalError, check_format

FORMAT = 1
VARIABLE = "SPANGATE_VERDICT_DIR"
WORDLESS_DAYS = 90

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS replies (
    request TEXT, model TEXT, judge TEXT, bought_at REAL, finish TEXT, text TEXT, PRIMARY KEY (request, model)
);
PRAGMA user_version = {FORMAT};
"""
_LOCK_DIGITS = 3


class Current(NamedTuple):
    """An alias moves from one model to the next. Another model's reply is out of date if it is from before `since`."""

    model: str | None = None
    since: float = 0.0


class Replies:
    """Keeps none: for a caller that has its own record of what was bought."""

    def reply(
        self, judge: str, request: str, current: Current, buy: Callable[[], Reply], wordless: Callable[[Reply], str]
    ) -> tuple[Reply, bool]:
        """The reply, and whether it was bought just now."""
        return buy(), True

    def latest_model(self, judge: str) -> str | None:
        return None


class VerdictCache(Replies):
    """Threads and processes may share one. It holds hashes of what was asked, and the replies, which may quote it.

    Erasure and retention cannot reach it. So for production's content, give `words=False`: then only a reply's levels
    are kept, in a file of their own, and for a limited time.
    """

    def __init__(self, folder: Path, *, words: bool = True) -> None:
        self._folder, self._words, self._using = folder, words, threading.Lock()
        with self._explained():
            if not folder.exists():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                (folder / ".gitignore").write_text("*\n")
            with self._locked("schema"):
                # Touching a database that this process has open would drop SQLite's locks on it.
                if not (file := folder / ("verdicts.sqlite" if words else "levels.sqlite")).exists():
                    file.touch(0o600)
                self._database = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
                check_format(file, found := self._row("PRAGMA user_version")[0], FORMAT)
                self._database.executescript(f"{'' if found else _SCHEMA} PRAGMA synchronous = NORMAL;")
        if not words:
            self._row("DELETE FROM replies WHERE bought_at < ?", time.time() - WORDLESS_DAYS * 86_400)

    def reply(
        self, judge: str, request: str, current: Current, buy: Callable[[], Reply], wordless: Callable[[Reply], str]
    ) -> tuple[Reply, bool]:
        """Whoever asks the same meanwhile waits for it."""
        if stored := self._stored(request, current):
            return stored, False
        with self._locked(request[:_LOCK_DIGITS]):
            if stored := self._stored(request, current):
                return stored, False
            reply = buy()
            if reply.finish != "error":
                text = valid_text(reply.text) if self._words else wordless(reply)
                row = (request, valid_text(reply.model), judge, time.time(), reply.finish, text)
                self._row("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?, ?, ?)", *row)
            return reply, True

    def latest_model(self, judge: str) -> str | None:
        row = self._row("SELECT model FROM replies WHERE judge = ? ORDER BY bought_at DESC LIMIT 1", judge)
        return row[0] if row else None

    def _stored(self, request: str, current: Current) -> Reply | None:
        row = self._row(
            "SELECT text, finish, model FROM replies WHERE request = ? AND (model = ? OR bought_at >= ?) "
            "ORDER BY model = ? DESC, bought_at DESC LIMIT 1",
            *(request, current.model, current.since, current.model),
        )
        return Reply(row[0], row[1], [], row[2]) if row else None

    def _row(self, statement: str, *values: Any) -> Any:
        with self._using, self._explained():
            return next(iter(self._database.execute(statement, values).fetchall()), None)

    @contextmanager
    def _locked(self, name: str) -> Iterator[None]:
        import filelock

        with filelock.FileLock(self._folder / "locks" / name):
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise EvalError(
                f"cannot keep verdicts in {self._folder}: {error}; set {VARIABLE} to another folder"
            ) from None


def cache_for(home: Path, *, words: bool = True) -> VerdictCache:
    """The cache of the judges that are defined in a folder."""
    return _opened(Path(os.environ.get(VARIABLE) or home / ".spangate" / "verdicts").resolve(), words, os.getpid())


@functools.cache
def _opened(folder: Path, words: bool, process: int) -> VerdictCache:
    """A connection must not cross a fork."""
    return VerdictCache(folder, words=words)
