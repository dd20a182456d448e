"""Connections to ClickHouse. Each client is serial, so there is one for writing and a few for reading."""

import queue
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import chdb  # noqa: F401 - so that a missing engine is reported like any other missing package
import clickhouse_connect
import filelock
import pyarrow as pa
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

from spangate_collector.errors import CannotStart, Unavailable
from spangate_collector.store.migrate import migrate

DATABASE = "spangate"
QUERY_SECONDS = 30

_READERS = 4
_SHARED_SETTINGS = {
    # A key never spans two partitions.
    "do_not_merge_across_partitions_select_final": 1,
    "session_timezone": "UTC",
}
_READ_SETTINGS = {
    "max_execution_time": QUERY_SECONDS,
    "max_memory_usage": 1 << 30,
    "max_bytes_before_external_group_by": 384 << 20,
    "output_format_arrow_string_as_string": 0,
    "output_format_arrow_compression_method": "none",
}
_WRITE_SETTINGS = {"async_insert": 0, "max_partitions_per_insert_block": 0}

Parameters = Mapping[str, Any]


class Database:
    """The embedded engine, on one folder."""

    def __init__(self, folder: Path) -> None:
        self._readers: queue.LifoQueue[Client] = queue.LifoQueue()
        with ExitStack() as opened:
            opened.enter_context(_exclusive(folder))

            def connect(settings: dict[str, Any]) -> Client:
                client = clickhouse_connect.get_client(interface="chdb", path=str(folder.absolute() / "clickhouse"))
                opened.callback(client.close)
                client.command("SET " + ", ".join(f"{name} = {value!r}" for name, value in settings.items()))
                client.command(f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
                client.database = DATABASE
                return client

            try:
                self._writer = connect(_SHARED_SETTINGS | _WRITE_SETTINGS)
                migrate(self._writer)
                for _ in range(_READERS):
                    self._readers.put(connect(_SHARED_SETTINGS | _READ_SETTINGS))
            except ClickHouseError as error:
                raise CannotStart(f"cannot open the store in {folder}: {error}") from error
            self._opened = opened.pop_all()

    def rows(self, sql: str, parameters: Parameters | None = None) -> list[dict[str, Any]]:
        """Run a query. Text comes back as bytes, since ids are binary."""
        try:
            client = self._readers.get(timeout=QUERY_SECONDS)
        except queue.Empty:
            raise Unavailable("the store is busy with other queries") from None
        try:
            with _failures():
                rows: list[dict[str, Any]] = client.query_arrow(sql, dict(parameters or {})).to_pylist()
                return rows
        finally:
            self._readers.put(client)

    def insert(self, table: str, data: pa.Table) -> None:
        """Returns once the rows are on disk."""
        with _failures():
            self._writer.insert_arrow(table, data)

    def execute(self, sql: str, parameters: Parameters | None = None) -> None:
        with _failures():
            self._writer.command(sql, dict(parameters or {}))

    def close(self) -> None:
        self._opened.close()


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except (ClickHouseError, OSError) as error:
        raise Unavailable(f"the store failed: {str(error)[:500]}") from error


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    if "?" in str(folder.absolute()):  # The engine would read the rest as options.
        raise CannotStart(f"the data folder's path cannot contain a question mark: {folder}")
    lock = filelock.FileLock(folder / "spangate.lock", blocking=False, thread_local=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "clickhouse").mkdir(mode=0o700, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise CannotStart(f"another spangate is using {folder}. Stop it, or give another folder with --data.") from None
    except OSError as error:
        raise CannotStart(f"cannot use {folder} as the data folder: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
