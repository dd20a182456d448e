"""Here, the store's tests run embedded and through clickhouse-connect's HTTP client."""

import uuid

import pytest

from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.store import location as locations
from tests.conftest import REAL_CLICKHOUSE
from tests.support.processes import FAR_FROM_UTC, Server


@pytest.fixture(scope="session")
def server_collector(clickhouse):
    with Server(f"{clickhouse}/test_{uuid.uuid4().hex}", TZ=FAR_FROM_UTC) as server:
        yield server


@pytest.fixture(params=["embedded", "server"])
def collector(request):
    return request.getfixturevalue(f"{request.param}_collector")


@pytest.fixture(params=["embedded", "server", *([] if REAL_CLICKHOUSE else ["cluster"])])
def location(request, tmp_path):
    if request.param == "embedded":
        return locations.Folder(tmp_path / "store")
    return locations.Server(request.getfixturevalue("database_url"), "one" if request.param == "cluster" else None)


@pytest.fixture
def local(location):
    with Collector(location, Config()) as collector:
        yield collector
