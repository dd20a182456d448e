"""Libraries whose native code reaches a server or a file without an audit event. Each is wrapped when it is imported.

Drivers that use Python's sockets, such as asyncpg, PyMySQL, pymongo and redis, need nothing here.
"""

import asyncio
import functools
import sys
from collections.abc import Callable
from typing import Any

import wrapt

from spangate_evals.shadow.agent.guard import DATABASE, FILE, NATIVE, NETWORK, PASS, PROCESS, Guard, passing
from spangate_evals.shadow.agent.patching import patch

# Each module's functions and methods, and their effect. `*` is all the public ones but those that are `_LOCAL`.
_CALLS = {
    "psycopg.connection": (DATABASE, "Connection.wait"),
    "psycopg.connection_async": (DATABASE, "AsyncConnection.wait AsyncConnection.connect"),
    "psycopg2._psycopg": (
        DATABASE,
        "cursor.execute cursor.executemany cursor.callproc cursor.copy_from cursor.copy_to cursor.copy_expert "
        "connection.lobject connection.tpc_commit connection.tpc_rollback lobject.*",
    ),
    "MySQLdb._mysql": (DATABASE, "connection.query connection.send_query"),
    "_mysql_connector": (DATABASE, "MySQL.query MySQL.stmt_prepare MySQLPrepStmt.stmt_execute"),
    "pyodbc": (DATABASE, "Connection.execute Cursor.execute Cursor.executemany"),
    "pymssql._pymssql": (DATABASE, "Cursor.execute Cursor.executemany Cursor.callproc Connection.bulk_copy"),
    "oracledb": (DATABASE, "Cursor.execute Cursor.executemany Cursor.callproc Cursor.callfunc"),
    "duckdb": (DATABASE, "* DuckDBPyConnection.* DuckDBPyRelation.*"),
    "confluent_kafka.cimpl": (NETWORK, "Producer.* Consumer.* _AdminClientImpl.*"),
    "grpc._channel": (
        NETWORK,
        "_UnaryUnaryMultiCallable._prepare _UnaryStreamMultiCallable.__call__ "
        "_SingleThreadedUnaryStreamMultiCallable.__call__ _StreamUnaryMultiCallable._blocking "
        "_StreamUnaryMultiCallable.future _StreamStreamMultiCallable.__call__",
    ),
    "grpc.aio._channel": (
        NETWORK,
        "UnaryUnaryMultiCallable.__call__ UnaryStreamMultiCallable.__call__ StreamUnaryMultiCallable.__call__ "
        "StreamStreamMultiCallable.__call__",
    ),
    "pycurl": (NETWORK, "Curl.perform Curl.perform_rb Curl.perform_rs CurlMulti.add_handle"),
    "_posixsubprocess": (PROCESS, "fork_exec"),
    "_posixshmem": (FILE, "shm_open shm_unlink"),
    "os": (FILE, "mkfifo mknod"),
    "dbm.gnu": (FILE, "open"),
    "dbm.ndbm": (FILE, "open"),
}
_LOCAL = ("close", "cursor", "connect", "default_connection")
# Applications connect when they are imported. That changes nothing, and each use is still checked.
_CONNECTS = {
    "psycopg.connection": "Connection.connect",
    "psycopg2._psycopg": "_connect",
    "MySQLdb.connections": "Connection.__init__",
    "mysql.connector.abstracts": "MySQLConnectionAbstract.connect",
    "pymysql.connections": "Connection.connect",
    "pyodbc": "connect",
    "pymssql._pymssql": "connect",
}


def install(guard: Guard) -> None:
    def check(cause: str, detail: str, function: Callable[..., Any], _: object, args: Any, kwargs: Any) -> Any:
        if not ((given := PASS.get()) and given.is_open and given.server is None):
            guard.check(cause, detail)
        return function(*args, **kwargs)

    def connect(detail: str, function: Callable[..., Any], _: object, args: Any, kwargs: Any) -> Any:
        if not guard.is_importing:
            guard.check(DATABASE, detail)
        with passing():
            return function(*args, **kwargs)

    def wrap(paths: str, wrapper: Callable[..., Any], module: Any) -> None:
        library = module.__name__.partition(".")[0].lstrip("_")
        for path in paths.split():
            holder, _, name = path.rpartition(".")
            owner = getattr(module, holder, None) if holder else module
            if owner is None or not (name == "*" or hasattr(owner, name)):
                _refuse(guard, module.__name__, f"this version of {library} cannot be guarded: it has no {path}")
            for one in _functions(owner) if name == "*" else [name]:
                patch(owner, one, functools.partial(wrapper, f"{library}: {one.strip('_')}"))

    for module, (cause, paths) in _CALLS.items():
        wrapt.register_post_import_hook(functools.partial(wrap, paths, functools.partial(check, cause)), module)
    for module, path in _CONNECTS.items():
        wrapt.register_post_import_hook(functools.partial(wrap, path, connect), module)
    wrapt.register_post_import_hook(lambda module: patch(module, "connect", _duckdb_connect(guard)), "duckdb")
    # uvloop has sockets and subprocesses of its own.
    wrapt.register_post_import_hook(lambda module: setattr(module, "Loop", asyncio.SelectorEventLoop), "uvloop")


def _refuse(guard: Guard, module: str, why: str) -> None:
    """The import that is under way fails. So must each later one, for which nothing would be wrapped."""
    sys.addaudithook(lambda event, args: guard.block(NATIVE, why) if event == "import" and args[0] == module else None)
    guard.block(NATIVE, why, spoils=True)


def _functions(owner: Any) -> list[str]:
    return [
        name
        for name, value in vars(owner).items()
        if name[0] != "_" and name not in _LOCAL and not isinstance(value, type) and callable(value)
    ]


def _duckdb_connect(guard: Guard) -> Callable[..., Any]:
    def connect(function: Callable[..., Any], _: object, args: Any, kwargs: Any) -> Any:
        # Opening a file for writing makes it, locks it and replays its log.
        given = dict(zip(("database", "read_only"), args, strict=False)) | kwargs
        if not (given.get("read_only") or str(given.get("database") or ":memory:").startswith(":memory:")):
            guard.check(DATABASE, "duckdb: connect, without read_only")
        return function(*args, **kwargs)

    return connect
