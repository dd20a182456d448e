"""Where the store is: an embedded engine's folder, or a ClickHouse server."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import chdb  # noqa: F401 - so that a missing engine is reported like any other missing package
import clickhouse_connect
import filelock
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.httputil import get_pool_manager

from spangate_collector.errors import CannotStart

DATABASE = "spangate"


@dataclass(frozen=True)
class Folder:
    path: Path
    database = DATABASE
    cluster = None

    def __str__(self) -> str:
        return str(self.path)

    def connect(self, settings: dict[str, Any], seconds: int) -> Client:
        client = clickhouse_connect.get_client(interface="chdb", path=str(self.path.absolute() / "clickhouse"))
        client.command("SET " + ", ".join(f"{name} = {value!r}" for name, value in settings.items()))
        return client

    @contextmanager
    def claim(self) -> Iterator[None]:
        if "?" in str(self.path.absolute()):  # The engine would read the rest as options.
            raise CannotStart(f"the data folder's path cannot contain a question mark: {self}")
        lock = filelock.FileLock(self.path / "spangate.lock", blocking=False, thread_local=False)
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / "clickhouse").mkdir(mode=0o700, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise CannotStart(
                f"another spangate is using {self}. Stop it, or give another folder with --data."
            ) from None
        except OSError as error:
            raise CannotStart(f"cannot use {self} as the data folder: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()


@dataclass(frozen=True)
class Server:
    url: str = field(repr=False)
    cluster: str | None = None

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.query
        except ValueError:
            is_valid = False
        if not is_valid or not re.fullmatch(r"[A-Za-z_]\w*", self.database, re.ASCII):
            raise CannotStart("the ClickHouse URL should look like http://user:password@host:8123/spangate")
        if self.cluster is not None and not re.fullmatch(r"[\w.{}-]+", self.cluster, re.ASCII):
            raise CannotStart("a cluster's name may hold only letters, digits, dots, hyphens and underscores")

    def __str__(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{self.database}"

    @property
    def database(self) -> str:
        return urlsplit(self.url).path.strip("/") or DATABASE

    def connect(self, settings: dict[str, Any], seconds: int) -> Client:
        parts = urlsplit(self.url)
        return clickhouse_connect.get_client(
            interface=parts.scheme,
            host=parts.hostname,
            port=parts.port,
            username=unquote(parts.username or "default"),
            password=unquote(parts.password or ""),
            settings=settings,
            connect_timeout=3,
            send_receive_timeout=seconds,
            # No session, so that a load balancer may send each query anywhere.
            autogenerate_session_id=False,
            # A pool of our own follows no proxy variable.
            pool_mgr=get_pool_manager(),
        )

    def claim(self) -> AbstractContextManager[None]:
        return nullcontext()


Location = Folder | Server
