"""The store's tests run embedded. Those marked `any_store` also run through clickhouse-connect's HTTP client.

With a real server in `SPANGATE_TEST_CLICKHOUSE`, all of them do.
"""

import uuid

import pytest

from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.store import location as locations
from tests.conftest import REAL_CLICKHOUSE
from tests.support.processes import FAR_FROM_UTC, Server

# A cluster is a server with more to go wrong, so it stands for both.
SHARED = {"collector": "server", "location": "server" if REAL_CLICKHOUSE else "cluster"}


def pytest_generate_tests(metafunc):
    if REAL_CLICKHOUSE or metafunc.definition.get_closest_marker("any_store"):
        for fixture in SHARED.keys() & metafunc.fixturenames:
            metafunc.parametrize(fixture, ["embedded", SHARED[fixture]], indirect=True)


@pytest.fixture(scope="module")
def server_collector(clickhouse):
    with Server(f"{clickhouse}/test_{uuid.uuid4().hex}", TZ=FAR_FROM_UTC) as server:
        yield server


@pytest.fixture
def collector(request):
    return request.getfixturevalue(f"{getattr(request, 'param', 'embedded')}_collector")


@pytest.fixture
def location(request, tmp_path):
    if (kind := getattr(request, "param", "embedded")) == "embedded":
        return locations.Folder(tmp_path / "store")
    return locations.Server(request.getfixturevalue("database_url"), "one" if kind == "cluster" else None)


@pytest.fixture
def local(location):
    with Collector(location, Config()) as collector:
        yield collector
