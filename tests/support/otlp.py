"""Standard OTLP requests, as any sender might make them."""

import json
import os
import time

import grpc
import httpx2
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spangate_collector.ingest.values import any_value, key_values

SECOND = 10**9
PROTOBUF = {"content-type": "application/x-protobuf"}

http = httpx2.Client(trust_env=False, timeout=120)


def span(name="step", attributes=None, *, parent=None, start=None, seconds=1, **fields):
    start = time.time_ns() if start is None else start
    ids = {"trace_id": parent.trace_id, "parent_span_id": parent.span_id} if parent else {"trace_id": os.urandom(16)}
    times = {"start_time_unix_nano": start, "end_time_unix_nano": start + int(seconds * SECOND)}
    fields = {"span_id": os.urandom(8), **ids, **times, **fields}
    return Span(name=name, attributes=key_values(attributes or {}), **fields)


def call(attributes=None, *, ask="Hello", **options):
    standard = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.response.model": "gpt-5-mini",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": 13_000,
        "gen_ai.usage.cache_read.input_tokens": 12_000,
        "gen_ai.usage.output_tokens": 300,
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": ask}]}]),
    }
    return span("chat gpt-5-mini", standard | (attributes or {}), **options)


def request(service, *spans, release="", scope=""):
    resource = {"attributes": key_values({"service.name": service, "service.version": release})}
    return ExportTraceServiceRequest(
        resource_spans=[{"resource": resource, "scope_spans": [{"scope": {"name": scope}, "spans": spans}]}]
    )


def send(url, service, *spans, **options):
    body = request(service, *spans, **options).SerializeToString()
    response = http.post(f"{url}/v1/traces", content=body, headers=PROTOBUF)
    assert response.status_code == 200, response.content
    return response


def logs(service, *records):
    resource = {"attributes": key_values({"service.name": service})}
    return ExportLogsServiceRequest(resource_logs=[{"resource": resource, "scope_logs": [{"log_records": records}]}])


def event(name, about=None, attributes=None, body=None, **fields):
    ids = (
        {"trace_id": about.trace_id, "span_id": about.span_id, "time_unix_nano": about.start_time_unix_nano}
        if about
        else {}
    )
    body = None if body is None else any_value(body)
    return LogRecord(event_name=name, attributes=key_values(attributes or {}), body=body, **ids | fields)


def send_logs(url, service, *records):
    response = http.post(f"{url}/v1/logs", content=logs(service, *records).SerializeToString(), headers=PROTOBUF)
    assert response.status_code == 200, response.content
    return response


def export_over_grpc(address, body, service="trace.v1.Trace", **options):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        return channel.unary_unary(f"/opentelemetry.proto.collector.{service}Service/Export")(
            body, timeout=60, **options
        )
