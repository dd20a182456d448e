"""Standard OTLP requests, as any sender might make them."""

import json
import os
import time

import httpx2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

SECOND = 10**9
PROTOBUF = {"content-type": "application/x-protobuf"}

http = httpx2.Client(trust_env=False, timeout=120)


def any_value(value):
    if isinstance(value, list):
        return AnyValue(array_value={"values": map(any_value, value)})
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": key_values(value)})
    fields = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value", bytes: "bytes_value"}
    return AnyValue() if value is None else AnyValue(**{fields[type(value)]: value})


def key_values(attributes):
    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items()]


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


def request(service, *spans, release=""):
    resource = {"attributes": key_values({"service.name": service, "service.version": release})}
    return ExportTraceServiceRequest(resource_spans=[{"resource": resource, "scope_spans": [{"spans": spans}]}])


def send(url, service, *spans, **options):
    body = request(service, *spans, **options).SerializeToString()
    response = http.post(f"{url}/v1/traces", content=body, headers=PROTOBUF)
    assert response.status_code == 200, response.content
    return response
