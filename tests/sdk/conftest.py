from collections import defaultdict

import orjson
import pytest

import spangate
from spangate.messages import add_tool_calls
from spangate.prices import PriceTable
from spangate_collector.ingest.otlp import PROTOBUF, TRACES, decode
from spangate_collector.ingest.rows import rows_of
from spangate_collector.queries.contents import content_of
from spangate_collector.queries.spans import _span
from spangate_collector.store.columns import SPANS

PRICES = PriceTable()


class Ingested:
    """Like `stored`, through delivery, the collector's ingest and its prices, but without the store's slow queries.

    Totals, repeats, scores and links need the store.
    """

    def __init__(self, sink):
        self.sink = sink

    def init(self, **settings):
        spangate.init(self.sink.url, **settings)

    def spans(self):
        assert spangate.flush(30)
        spans = {}
        for request in self.sink.accepted:
            rows, rejected = rows_of(TRACES, decode(TRACES, request.body, PROTOBUF), PRICES)
            assert not rejected
            contents = {digest: orjson.loads(body) for (_, digest), body in rows.contents.items()}
            for row in sorted(rows.spans, key=lambda row: row["duration_ns"]):
                row = as_read(row)
                spans[row["start_ns"], row["span_id"]] = _span(row).model_copy(update=content_of([row], contents))
        add_tool_calls(ordered := [spans[key] for key in sorted(spans)])
        return ordered

    def span(self):
        (span,) = self.spans()
        return span


def as_read(row):
    def encoded(value):
        return value.encode() if isinstance(value, str) else list(map(encoded, value)) if type(value) is list else value

    lists = {field.name: [] for field in SPANS if hasattr(field.type, "value_type")}
    numbers = {field.name: None for field in SPANS if field.type not in ("string", "binary")}
    read = defaultdict(bytes, numbers | lists | {name: encoded(value) for name, value in row.items()})
    model = read["served_model"] or read["request_model"]
    read.update(start_ns=row["start_time"], model=model, billed_picodollars=read["cost_picodollars"], repeat=False)
    return read


@pytest.fixture
def ingested(sink):
    ingested = Ingested(sink)
    ingested.init()
    return ingested
