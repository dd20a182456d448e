"""A collector that is open in this process."""

from starlette.testclient import TestClient

from spangate.models import UsageQuery
from spangate_collector.ingest.otlp import LOGS
from tests.support.otlp import PROTOBUF, request


def client_of(collector):
    return TestClient(collector.app, "http://localhost")


def post(collector, *spans, **options):
    return post_request(collector, request("shop", *spans, **options))


def post_request(collector, message):
    path = "/v1/logs" if isinstance(message, LOGS.request) else "/v1/traces"
    return client_of(collector).post(path, content=message.SerializeToString(), headers=PROTOBUF)


def count(collector, table):
    return collector.database.rows(f"SELECT count() AS n FROM {table}")[0]["n"]


def totals(collector):
    return collector.queries.usage(UsageQuery()).totals


def all_content(collector):
    return b"".join(row["body"] for row in collector.database.rows("SELECT body FROM contents"))
