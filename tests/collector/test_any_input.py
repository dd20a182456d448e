"""No input gives a 500, or harms another span. These run in this process, so that a logged fault is seen too."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spangate import names
from spangate.prices import PriceTable
from spangate_collector.app import Collector
from spangate_collector.config import Config
from spangate_collector.errors import BadInput
from spangate_collector.ingest import dialects, otlp
from spangate_collector.ingest.rows import MAX_ATTRIBUTES, rows_of
from spangate_collector.ingest.values import attributes_of
from spangate_collector.store.columns import EVENTS, SPANS, table_of
from spangate_collector.store.location import Folder
from spangate_dashboards.pages import add_pages
from tests.collector.test_dialects import CALLS, TOOLS
from tests.support.local import client_of, post, post_request
from tests.support.otlp import PROTOBUF, call, event, http, logs, request, span

SOURCE = "".join(path.read_text() for path in sorted(Path(dialects.__file__).parent.glob("*.py")))
KEYS = sorted(
    {key + ("0.message.role" if key.endswith(".") else "") for key in re.findall(r'"(\w+[._][\w.]+)"', SOURCE)}
    | {value for name, value in vars(names).items() if name.isupper() and name != "USAGE"}
    | set(names.USAGE.values())
)
WORDS = st.sampled_from(
    [
        "role",
        "parts",
        "content",
        "type",
        "text",
        "usage",
        "choices",
        "output",
        "messages",
        "input",
        "tool_calls",
        "name",
        "message",
    ]
)
DOCUMENTS = st.recursive(
    st.none() | st.integers(-5, 10**12) | WORDS | st.sampled_from(["tool_call", "tool-result", "user", "tool"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
VALUES = st.one_of(
    *(st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(), st.text(), st.binary()),
    *(DOCUMENTS, DOCUMENTS.map(json.dumps), st.just("[" * 240 + "]" * 240)),
)


@st.composite
def attributes(draw):
    """A real dialect's span with some values spoiled, and some keys of other dialects."""
    base = draw(st.sampled_from([*CALLS.values(), *TOOLS.values(), {}]))
    return base | draw(
        st.dictionaries(
            st.sampled_from([*base, *base, *KEYS[:: 1 + len(base) // 8]]) | st.sampled_from(KEYS), VALUES, max_size=12
        )
    )


@pytest.fixture
def local(tmp_path):
    with Collector(Folder(tmp_path), Config()) as collector:
        add_pages(collector.app, collector.queries, collector.status)
        yield collector


def convert(signal, body, media_type):
    try:
        accepted = rows_of(signal, otlp.decode(signal, body, media_type), PriceTable())
    except BadInput:
        return None
    assert not [reason for reason in accepted.rejected if "collector failed" in reason]
    for rows, schema in ((accepted.rows.spans, SPANS), (accepted.rows.events, EVENTS)):
        assert not rows or len(table_of(rows, schema)) == len(rows)
    return accepted


@settings(max_examples=400)
@given(attributes(), st.sampled_from(list(CALLS)))
def test_any_attributes_make_a_row(attributes, scope):
    body = request("shop", span("any", attributes), scope=scope).SerializeToString()
    assert len(convert(otlp.TRACES, body, otlp.PROTOBUF).rows.spans) == 1


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(attributes(), st.sampled_from(["gen_ai.choice", "gen_ai.user.message", "gen_ai.evaluation.result"]), VALUES)
def test_any_span_and_event_can_be_read_shown_and_exported_unchanged(local, attributes, name, body):
    one, neighbour = span("any", attributes), call()
    assert post(local, one, neighbour).content == b""
    assert post_request(local, logs("shop", event(name, one, attributes, body))).content == b""
    client = client_of(local)
    for path in (f"/api/traces/{one.trace_id.hex()}", f"/traces/{one.trace_id.hex()}"):
        assert client.get(path).status_code == 200
    assert local.queries.trace(neighbour.trace_id.hex()).totals.cost_usd == 0.00115
    lines = client.get("/api/export", params={"trace_id": one.trace_id.hex()}).content.splitlines()
    for signal, line in zip((otlp.TRACES, otlp.LOGS), lines, strict=True):
        ((_, _, (record,)),) = signal.scopes(otlp.decode(signal, line, otlp.JSON).request)
        assert attributes_of(record.attributes) == attributes_of(one.attributes)


@settings(max_examples=400)
@given(st.data(), st.sampled_from([otlp.TRACES, otlp.LOGS]), st.sampled_from([otlp.PROTOBUF, otlp.JSON]))
def test_damaged_bytes_are_refused_or_decoded(data, signal, media_type):
    one = span("call", CALLS["openinference"], trace_id=b"t" * 16, span_id=b"s" * 8, start=1_799_000_000 * 10**9)
    whole = request("shop", one) if signal is otlp.TRACES else logs("shop", event("gen_ai.choice", one, body={"a": 1}))
    body = bytearray(otlp.encode(whole, media_type))
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(body) - 1))
        body[start : start + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    convert(signal, bytes(body), media_type)


@settings(max_examples=200)
@given(
    st.sampled_from(["traceId", "kind", "status", "attributes", "events", "links", "endTimeUnixNano", "name"]),
    DOCUMENTS | st.floats() | st.text(st.characters()),
)
def test_any_json_in_one_span_spoils_only_that_span(field, value):
    document = json.loads(otlp.encode(request("shop", call(), call()), otlp.JSON))
    document["resourceSpans"][0]["scopeSpans"][0]["spans"][0][field] = value
    accepted = convert(otlp.TRACES, json.dumps(document).encode(), otlp.JSON)
    assert len(accepted.rows.spans) + accepted.rejected.total() == 2
    assert accepted.rows.spans[-1]["input_tokens"] == 13_000


def nested(depth):
    one = span()
    value = one.attributes.add(key="deep").value
    for _ in range(depth):
        value = value.kvlist_value.values.add(key="k").value
    value.int_value = 1
    return one


@pytest.mark.parametrize("media_type", [otlp.PROTOBUF, otlp.JSON])
def test_the_stated_limits(media_type):
    whole = request("shop", span(attributes=dict.fromkeys(map(str, range(MAX_ATTRIBUTES + 1)), 1)), nested(30))
    deep = whole.resource_spans[0].scope_spans[0].spans.add()
    deep.CopyFrom(nested(40))
    accepted = convert(otlp.TRACES, otlp.encode(whole, media_type), media_type)
    assert (len(accepted.rows.spans), sorted(accepted.rejected.values())) == (1, [1, 1])


def test_invalid_utf8_spoils_only_its_span():
    body = request("shop", span("spoiled"), call()).SerializeToString().replace(b"spoiled", b"\xff" * 7)
    accepted = convert(otlp.TRACES, body, otlp.PROTOBUF)
    assert (len(accepted.rows.spans), accepted.rejected.total()) == (1, 1)


def test_too_many_spans_are_refused(local):
    body = otlp._Outline(items=[{"items": [{"items": [b""] * 3_000_000}]}]).SerializeToString()
    response = client_of(local).post("/v1/traces", content=body, headers=PROTOBUF)
    assert (response.status_code, b"100,000 spans" in response.content) == (413, True)


@pytest.mark.parametrize("body", [rb'{"user_id": "\ud800"}', b'{"user_id": NaN}', b"\xff\xfe", rb'{"\ud800": 1}'])
@pytest.mark.parametrize("media_type", ["application/json", "text/plain"])
def test_an_unreadable_erasure_is_refused(embedded_collector, body, media_type):
    response = http.post(f"{embedded_collector.url}/api/erase", content=body, headers={"content-type": media_type})
    assert response.status_code in (400, 422)


def test_a_span_with_too_many_events_is_left_out():
    body = request("shop", span(events=[{"name": "gen_ai.choice"}] * (MAX_ATTRIBUTES + 1)), span()).SerializeToString()
    assert convert(otlp.TRACES, body, otlp.PROTOBUF).rejected == {"it has more than 20,000 events and links": 1}
