import logging
import os
import uuid

import pytest
from hypothesis import settings

import spangate
from spangate import _log
from spangate._delivery import active
from tests.support.processes import FAR_FROM_UTC, TOKENS, Bridge, Server
from tests.support.sink import Sink

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

REAL_CLICKHOUSE = os.environ.get("SPANGATE_TEST_CLICKHOUSE")

for name in list(os.environ):
    if name.startswith(("SPANGATE_", "OTEL_", "ANTHROPIC_", "OPENAI_")) and name != "SPANGATE_TEST_CLICKHOUSE":
        del os.environ[name]


def pytest_configure(config):
    config.addinivalue_line("markers", "any_store: a test of the collector that also runs on a ClickHouse server")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, caplog):
    """Each test has its own spool and pipeline. A fault that the SDK would only log fails the test."""
    monkeypatch.setenv("SPANGATE_SPOOL_DIR", str(tmp_path / "spool"))
    _log._said.clear()
    caplog.set_level(logging.WARNING)
    yield
    pipeline, active.pipeline = active.pipeline, None
    active.unfinished.clear()
    if pipeline:
        pipeline.retire()
    faults = [record for record in caplog.get_records("call") if "internal error" in record.getMessage()]
    assert not faults, caplog.text


@pytest.fixture(scope="session")
def embedded_collector(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("store"), TZ=FAR_FROM_UTC) as server:
        yield server


@pytest.fixture
def collector(embedded_collector):
    return embedded_collector


@pytest.fixture
def api(collector):
    return collector.client


@pytest.fixture(scope="session")
def clickhouse(tmp_path_factory):
    """A ClickHouse server's URL: the one in `SPANGATE_TEST_CLICKHOUSE`, or else a bridge to the embedded engine."""
    if REAL_CLICKHOUSE:
        yield REAL_CLICKHOUSE.rstrip("/")
    else:
        with Bridge(tmp_path_factory.mktemp("bridge")) as bridge:
            yield bridge.url


@pytest.fixture
def database_url(clickhouse):
    return f"{clickhouse}/test_{uuid.uuid4().hex}"


@pytest.fixture
def service():
    return f"test-{uuid.uuid4().hex[:8]}"


class Stored:
    """What the collector holds for one test's service."""

    def __init__(self, api, service):
        self.api, self.service = api, service

    def init(self, **settings):
        spangate.init(self.api.url, service=self.service, **settings)

    def traces(self):
        assert spangate.flush(30)
        listed = self.api.traces(service=self.service, limit=1000).traces
        return [self.api.trace(trace.trace_id) for trace in reversed(listed)]

    def spans(self):
        return [span for trace in self.traces() for span in trace.spans]

    def span(self):
        (span,) = self.spans()
        return span

    def totals(self):
        assert spangate.flush(30)
        return self.api.usage(service=self.service).totals


@pytest.fixture
def stored(api, service):
    stored = Stored(api, service)
    stored.init()
    return stored


@pytest.fixture
def sink():
    with Sink() as sink:
        yield sink


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A collector with a token for each role."""
    tokens = {f"SPANGATE_{role.upper()}_TOKENS": token for role, token in TOKENS.items()}
    with Server(tmp_path_factory.mktemp("guarded"), **tokens) as server:
        yield server
