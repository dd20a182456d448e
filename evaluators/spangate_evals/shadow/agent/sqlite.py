"""SQLite, which writes its files from C. Reading one is allowed anywhere, as reading any file is."""

import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from spangate.recording import Stopped
from spangate_evals.shadow.agent.effects import Effects
from spangate_evals.shadow.agent.guard import DATABASE, Guard
from spangate_evals.shadow.agent.patching import patch

_READS = ("SELECT", "READ", "FUNCTION", "RECURSIVE", "TRANSACTION", "SAVEPOINT", "DETACH")
_WRITES = ("INSERT", "UPDATE", "DELETE", "ALTER_TABLE", "ATTACH", "PRAGMA", "ANALYZE", "REINDEX")
_ACTIONS = {
    code: name.removeprefix("SQLITE_")
    for name, code in vars(sqlite3).items()
    if name.removeprefix("SQLITE_") in (*_READS, *_WRITES) or name.startswith(("SQLITE_CREATE_", "SQLITE_DROP_"))
}
_LASTING_PRAGMAS = ("user_version", "application_id", "schema_version", "auto_vacuum", "writable_schema")
# Applications run these at each start. They would change the file, and leaving them out changes no answer.
_IDLE_PRAGMAS = ("journal_mode", "wal_checkpoint", "optimize", "incremental_vacuum", "default_cache_size")

_is_wrapped: ContextVar[bool] = ContextVar("spangate_sqlite_connect", default=False)


class Sqlite:
    def __init__(self, guard: Guard, effects: Effects) -> None:
        self._guard, self._effects = guard, effects

    def install(self) -> None:
        sys.addaudithook(self._audit)
        for module in (sqlite3, sqlite3.dbapi2):
            patch(module, "connect", self._connect)
        for name in ("blobopen", "backup", "set_authorizer"):  # Each goes round the authorizer.
            patch(sqlite3.Connection, name, self._guard.checking(DATABASE, f"sqlite3 {name}"))

    def _audit(self, event: str, args: Any) -> None:
        file = self._shared_file(args[0]) if event == "sqlite3.connect" else None
        if file and not (_is_wrapped.get() and (file.exists() or "mode=ro" in str(args[0]))):
            self._guard.check(DATABASE, f"sqlite3: {'create' if _is_wrapped.get() else 'open'} {file}")

    def _connect(self, connect: Callable[..., Any], _: object, args: Any, kwargs: Any) -> Any:
        # A statement is authorised when it is prepared, so one that a read-only tool prepared must not be kept.
        args, kwargs = (
            ((*args[:6], 0, *args[7:]), kwargs) if len(args) > 6 else (args, kwargs | {"cached_statements": 0})
        )
        token = _is_wrapped.set(True)
        try:
            connection = connect(*args, **kwargs)
        finally:
            _is_wrapped.reset(token)
        is_shared = self._shared_file(args[0] if args else kwargs["database"]) is not None
        tables: set[str] = set()
        with suppress(sqlite3.Error):
            cursor = sqlite3.Cursor(connection)
            tables = {row[0] for row in cursor.execute("SELECT name FROM sqlite_master")}
        _set_authorizer(connection, lambda *asked: self._authorize(is_shared, tables, *asked))
        return connection

    def _authorize(self, is_shared: bool, tables: set[str], code: int, name: Any, value: Any, *place: Any) -> int:
        action, database = _ACTIONS.get(code, "change"), place[0] or "main"
        if action == "ALTER_TABLE":
            database, name = name, value
        if action == "ATTACH":
            is_harmless = name is not None and not (is_shared and name == "") and not self._shared_file(name)
        elif action == "PRAGMA":
            is_idle = name.lower() in _IDLE_PRAGMAS and (value is not None or name.lower() != "journal_mode")
            is_harmless = not (is_idle or (name.lower() in _LASTING_PRAGMAS and value is not None))
        else:
            # The schema's table is asked about before each real change, and when a virtual table is first read.
            is_harmless = action in _READS or database == "temp" or name == "sqlite_master"
        is_private = not is_shared and action != "ATTACH" and database.partition("_")[0] in ("main", "vacuum")
        if is_harmless or is_private or self._guard.is_allowed():
            return sqlite3.SQLITE_OK
        if (action == "PRAGMA" and is_idle) or (action in ("CREATE_TABLE", "CREATE_VIEW") and name in tables):
            return sqlite3.SQLITE_IGNORE
        with suppress(Stopped):  # It cannot pass through SQLite, which raises its own error.
            self._guard.block(DATABASE, f"sqlite3: {action.replace('_', ' ')} {name}")
        return sqlite3.SQLITE_DENY

    def _shared_file(self, database: Any) -> Path | None:
        name = database.decode() if isinstance(database, bytes) else str(database)
        if name.startswith("file:"):
            name = "" if "mode=memory" in name else unquote(urlsplit(name).path)
        return None if name in ("", ":memory:") or self._effects.is_private(name) else Path(name)


_set_authorizer = sqlite3.Connection.set_authorizer
