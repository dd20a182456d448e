import gzip
import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from spangate_collector.ingest.compression import MAX_REQUEST_BYTES, zstd
from tests.support.otlp import PROTOBUF, SECOND, call, http, request, send, span


def post(collector, body, **headers):
    headers = PROTOBUF | {name.replace("_", "-"): value for name, value in headers.items()}
    return http.post(f"{collector.url}/v1/traces", content=body, headers=headers)


def test_a_standard_span_counts_the_cache_inside_its_input(collector, stored):
    response = send(collector.url, stored.service, call({"gen_ai.response.finish_reasons": ["length"]}))
    assert (response.content, response.headers["content-type"]) == (b"", "application/x-protobuf")
    found, totals = stored.span(), stored.totals()
    assert (found.input_tokens, found.cost_usd, found.stop_reason, found.finish) == (
        13_000,
        0.00115,
        "length",
        "truncated",
    )
    assert round(totals.cache_hit_rate, 2) == 0.92


def test_an_agent_span_that_repeats_its_childrens_usage_is_not_billed(collector, stored):
    agent = call({"gen_ai.operation.name": "invoke_agent"})
    send(collector.url, stored.service, call(parent=agent), agent)
    assert (stored.totals().model_calls, stored.totals().input_tokens) == (1, 13_000)


def test_the_stock_exporter(collector, stored):
    provider = TracerProvider(resource=Resource({"service.name": stored.service}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{collector.url}/v1/traces")))
    with pytest.raises(KeyError), provider.get_tracer("app").start_as_current_span("job", attributes={"n": [1, 2]}):
        raise KeyError("missing")
    found = stored.span()
    assert (found.kind, found.finish, found.attributes) == ("other", "error", {"n": [1, 2]})
    assert [(event.name, event.attributes["exception.type"]) for event in found.events] == [("exception", "KeyError")]
    assert "Traceback" in http.get(f"{collector.url}/traces/{found.trace_id}").text


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("GZIP", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:])),
        ("deflate", zlib.compress),
        ("zstd", zstd.compress),
    ],
)
def test_compression(collector, stored, encoding, compress):
    body = compress(request(stored.service, call()).SerializeToString())
    assert post(collector, body[:-3], content_encoding=encoding).status_code == 400
    assert post(collector, body, content_encoding=encoding).status_code == 200
    assert stored.span().input_tokens == 13_000


def test_json_with_hex_ids_in_either_case_and_integers_as_strings(collector, stored):
    one = {
        "traceId": "AB" * 16,
        "spanId": "cd" * 8,
        "parentSpanId": "",
        "startTimeUnixNano": "1799000000000000001",
        "endTimeUnixNano": 1799000001000000001,
        "attributes": [{"key": "n", "value": {"intValue": "7"}}],
        "somethingNew": True,
    }
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": stored.service}}]}
    body = json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [one]}]}]})
    assert post(collector, body, content_type="application/json; charset=utf-8").json() == {}
    found = stored.span()
    assert (found.trace_id, found.span_id, found.attributes) == ("ab" * 16, "cd" * 8, {"n": 7})
    assert (found.start_time, found.duration_s) == (datetime.fromtimestamp(1799000000, UTC), 1)


@pytest.mark.parametrize(
    ("body", "headers", "status", "reason"),
    [
        (b"\xff\xff", {}, 400, "not an OTLP traces request"),
        (b"x", {"content_type": "text/plain"}, 415, "Content-Type must be"),
        (b"x", {"content_encoding": "br"}, 415, "not supported"),
        (zstd.compress(bytes(MAX_REQUEST_BYTES + 1)), {"content_encoding": "zstd"}, 413, "at most 64 MiB"),
    ],
    ids=["garbage", "type", "encoding", "bomb"],
)
def test_bad_requests_get_a_status_that_says_why(collector, body, headers, status, reason):
    response = post(collector, body, **headers)
    assert response.status_code == status
    assert reason in Status.FromString(response.content).message


@pytest.mark.parametrize("body", ["[]", "{", '{"resourceSpans": 3}', '{"resourceSpans": [3]}', "[" * 5000])
def test_bad_json_gets_a_json_status(collector, body):
    response = post(collector, body, content_type="application/json")
    assert (response.status_code, "OTLP" in response.json()["message"]) == (400, True)


@pytest.mark.parametrize("fault", [{"trace_id": b"short"}, {"span_id": bytes(8)}, {"start": 0}, {"start": 2**63}])
def test_one_bad_span_among_512(collector, stored, fault):
    response = send(collector.url, stored.service, *(span() for _ in range(511)), span(**fault))
    partial = ExportTraceServiceResponse.FromString(response.content).partial_success
    assert (partial.rejected_spans, bool(partial.error_message), stored.totals().spans) == (1, True, 511)


def test_one_request_may_span_many_days(collector, stored):
    send(collector.url, stored.service, *(span(start=(1_000_000_000 + day * 86_400) * SECOND) for day in range(101)))
    assert stored.totals().spans == 101


def test_concurrent_senders_that_each_retry_are_all_stored_once(collector, stored):
    calls = [call() for _ in range(40)]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda one: send(collector.url, stored.service, one), calls * 2))
    totals = stored.totals()
    assert (totals.spans, totals.input_tokens, totals.cost_usd) == (40, 40 * 13_000, 0.046)


def test_no_address_under_v1_is_a_redirect_and_metrics_are_declined(collector, stored):
    body = request(stored.service, call()).SerializeToString()
    assert http.post(f"{collector.url}/v1/traces/", content=body, headers=PROTOBUF).status_code == 200
    assert stored.totals().spans == 1
    for method, path, status in (("GET", "traces", 405), ("POST", "spans", 404)):
        response = http.request(method, f"{collector.url}/v1/{path}", headers=PROTOBUF)
        assert (response.status_code, "/v1/traces" in Status.FromString(response.content).message) == (status, True)
    metrics = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"gauge": {"dataPoints": [{}, {}]}}]}]}]}
    declined = {"rejectedDataPoints": "2", "errorMessage": "metrics are not stored"}
    assert http.post(f"{collector.url}/v1/metrics", json=metrics).json() == {"partialSuccess": declined}
