"""Connections to ClickHouse. Each client is serial, so reads, ingest and long changes have their own."""

import queue
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import pyarrow as pa
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError

from spangate_collector.errors import CannotStart, Unavailable
from spangate_collector.store import cluster
from spangate_collector.store.location import Folder, Location
from spangate_collector.store.migrate import migrate

QUERY_SECONDS = 30

_READERS = 4
_UPKEEP_SECONDS = 3600
_SETTINGS = {
    "session_timezone": "UTC",
    # A key never spans two partitions.
    "do_not_merge_across_partitions_select_final": 1,
    "max_memory_usage": 1 << 30,
    "max_bytes_before_external_group_by": 384 << 20,
    "max_query_size": 4 << 20,
    "output_format_arrow_string_as_string": 0,
    "output_format_arrow_compression_method": "none",
    "async_insert": 0,
    "max_partitions_per_insert_block": 0,
    "mutations_sync": 2,
}

Parameters = Mapping[str, Any]


class Connections:
    """A few clients, of which each statement takes one. Every failure is `Unavailable`."""

    def __init__(self, clients: list[Client], location: Location) -> None:
        self._location = location
        self._idle: queue.LifoQueue[Client] = queue.LifoQueue()
        for client in clients:
            self._idle.put(client)

    def table(self, sql: str, parameters: Parameters | None = None) -> pa.Table:
        with self._client() as client:
            return client.query_arrow(sql, dict(parameters or {}))

    def rows(self, sql: str, parameters: Parameters | None = None) -> list[dict[str, Any]]:
        """Text comes back as bytes, since ids are binary."""
        rows: list[dict[str, Any]] = self.table(sql, parameters).to_pylist()
        return rows

    def insert(self, table: str, data: pa.Table) -> None:
        """Returns once the rows are on disk."""
        with self._client() as client:
            client.insert_arrow(table, data)

    def execute(self, sql: str, parameters: Parameters | None = None) -> None:
        name, database = self._location.cluster, self._location.database
        with self._client() as client:
            for statement in cluster.on_cluster(sql.strip(), name, database) if name else [sql.strip()]:
                # Unlike `command`, this sends long parameters in the body and not in the URL.
                client.raw_query(statement, dict(parameters or {}))

    @contextmanager
    def _client(self) -> Iterator[Client]:
        try:
            client = self._idle.get(timeout=QUERY_SECONDS)
        except queue.Empty:
            raise Unavailable("the store is busy with other queries") from None
        try:
            yield client
        except (ClickHouseError, OSError, pa.ArrowInvalid) as error:
            raise Unavailable(f"the store failed: {str(error)[:500]}") from error
        finally:
            self._idle.put(client)


class Database(Connections):
    """Opens and migrates the store. Its own methods are for reads, and have a time limit."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.is_shared = not isinstance(location, Folder)
        self.parts = f"cluster('{location.cluster}', system.parts)" if location.cluster else "system.parts"
        """The table that lists every shard's parts."""
        settings = _SETTINGS | (cluster.SETTINGS if location.cluster else {})
        with ExitStack() as opened:

            def connect(count: int, seconds: int, database: str | None = location.database, **own: int) -> list[Client]:
                clients = []
                for _ in range(count):
                    clients.append(location.connect(settings | own | {"max_execution_time": seconds}, seconds + 5))
                    opened.callback(clients[-1].close)
                    clients[-1].database = database
                return clients

            opened.enter_context(location.claim())
            try:
                outside = Connections(connect(1, QUERY_SECONDS, None), location)
                outside.execute(f"CREATE DATABASE IF NOT EXISTS {location.database}")
                self.ingest = Connections(connect(1, QUERY_SECONDS), location)
                # These poll all day, and would fill a server's query log.
                self.upkeep = Connections(connect(4, _UPKEEP_SECONDS, log_queries=0), location)
                """For background work, and for changes that take as long as the history that they cover."""
                self.schema_version = migrate(self.upkeep)
                super().__init__(connect(_READERS, QUERY_SECONDS), location)
            except (ClickHouseError, Unavailable) as error:
                raise CannotStart(f"cannot open the store at {location}: {error}") from error
            self._opened = opened.pop_all()
        self.rewriting = threading.Lock()
        """Held by whatever reads rows and writes them back, so that it cannot bring back what is being erased."""

    def close(self) -> None:
        self._opened.close()
