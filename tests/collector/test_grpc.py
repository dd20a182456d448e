import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from spangate_collector.ingest.compression import MAX_REQUEST_BYTES
from spangate_collector.ingest.otlp import TRACES
from tests.support.otlp import call, event, export_over_grpc, logs, request, span


@pytest.mark.parametrize("compression", list(grpc.Compression))
def test_the_stock_exporter(collector, stored, compression):
    provider = TracerProvider(resource=Resource({"service.name": stored.service}), shutdown_on_exit=False)
    provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(f"http://{collector.grpc}", compression=compression))
    )
    for _ in range(600):
        provider.get_tracer("app").start_span("job").end()
    provider.shutdown()
    assert stored.totals().spans == 600


def test_a_large_request_a_partial_success_and_logs(collector, stored):
    one = call(ask="word " * 1_500_000)
    reply = export_over_grpc(collector.grpc, request(stored.service, one, span(start=0)).SerializeToString())
    assert TRACES.response.FromString(reply).partial_success.rejected_spans == 1
    result = logs(stored.service, event("gen_ai.evaluation.result", one, {"gen_ai.evaluation.name": "long"}))
    assert export_over_grpc(collector.grpc, result.SerializeToString(), "logs.v1.Logs") == b""
    assert export_over_grpc(collector.grpc, b"") == b""
    assert stored.span().scores[0].name == "long"


@pytest.mark.parametrize(
    ("size", "compression", "code"),
    [
        (2, None, grpc.StatusCode.INVALID_ARGUMENT),
        (MAX_REQUEST_BYTES + 1, None, grpc.StatusCode.RESOURCE_EXHAUSTED),
        (MAX_REQUEST_BYTES + 1, grpc.Compression.Gzip, grpc.StatusCode.RESOURCE_EXHAUSTED),
    ],
)
def test_bad_requests(embedded_collector, size, compression, code):
    with pytest.raises(grpc.RpcError) as raised:
        export_over_grpc(embedded_collector.grpc, b"\xff" * size, compression=compression)
    assert raised.value.code() == code
