"""Traces that other people's instrumentations really emitted."""

import csv
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from spangate_collector.ingest import otlp
from spangate_collector.ingest.values import attributes_of
from tests.support.data import DATA, needs_data
from tests.support.otlp import PROTOBUF, http
from tests.support.processes import Server, eventually, spangate_command

pytestmark = needs_data

OTLP = DATA / "otlp"
INDEX = (
    {row["file"]: row for row in csv.DictReader((OTLP / "index.csv").read_text().splitlines())} if OTLP.is_dir() else {}
)
TRUE_INPUT_TOKENS = {
    "any-agent": 1020,
    "autogen": 0,
    "google-adk": 379,
    "openinference-langchain-rag": 629,
    "openinference-openai-agents": 1228,
    "openinference-openai-research-agent": 17_952,
    "pydantic-ai": 1251,
    "spec-example-trace": 0,
    "tempo-kagent-adk-openllmetry": 4648,
    "vercel-ai-sdk-v6": 152,
}
ONE_CALL = sorted(str(path.relative_to(OTLP)) for path in OTLP.glob("one-call*/*.pb"))


def name_of(file):
    return file.rpartition("/")[2].partition(".")[0]


def requests_in(path):
    if path.suffix == ".pb":
        return [otlp.decode(otlp.TRACES, path.read_bytes(), otlp.PROTOBUF).request]
    bodies = path.read_bytes().splitlines() if path.suffix == ".jsonl" else [path.read_bytes()]
    return [otlp.decode(otlp.TRACES, body, otlp.JSON).request for body in bodies]


def send(collector, service, file, *, one_at_a_time):
    """Under a new service and new trace ids, so that one store serves every case."""
    draw, salt, requests = random.Random(file), random.Random(service).getrandbits(128), []
    for whole in requests_in(OTLP / file):
        for resource, scope, spans in otlp.TRACES.scopes(whole):
            resource.resource.attributes.add(key="service.name").value.string_value = service
            for span in spans:
                span.trace_id = (int.from_bytes(span.trace_id) ^ salt).to_bytes(16)
                inner = {"resource": resource.resource, "scope_spans": [{"scope": scope.scope, "spans": [span]}]}
                requests += [otlp.TRACES.request(resource_spans=[inner])] * one_at_a_time
        requests += [whole] * (not one_at_a_time)
    draw.shuffle(requests)

    def post(request):
        response = http.post(f"{collector.url}/v1/traces", content=request.SerializeToString(), headers=PROTOBUF)
        return response.status_code, response.content

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(post, requests)) == {(200, b"")}


@pytest.mark.any_store
@pytest.mark.parametrize("file", INDEX)
def test_span_counts_and_true_token_totals(collector, embedded_collector, stored, file):
    """Span by span and shuffled into the embedded store, and whole into a server."""
    is_embedded = collector is embedded_collector
    send(collector, stored.service, file, one_at_a_time=is_embedded)
    eventually(lambda: stored.totals().input_tokens == TRUE_INPUT_TOKENS[name_of(file)])
    totals, traces = stored.totals(), stored.traces()
    assert (totals.spans, len(traces)) == (int(INDEX[file]["spans"]), int(INDEX[file]["traces"]))
    assert totals.calls_without_usage == 0
    has_content = any(span.input and span.output for trace in traces for span in trace.spans)
    assert has_content == bool(TRUE_INPUT_TOKENS[name_of(file)])
    if "research" in file:
        assert totals.cache_read_tokens == 5504
    for trace in traces[:2] if is_embedded else ():
        for span in {span.kind: span for span in trace.spans}.values():
            assert http.get(f"{collector.url}/traces/{trace.trace_id}?span={span.span_id}&part=span").status_code == 200


@pytest.mark.parametrize("file", ONE_CALL)
def test_one_call_lands_in_the_same_columns_from_every_instrumentation(collector, stored, file):
    send(collector, stored.service, file, one_at_a_time=True)
    eventually(lambda: stored.totals().model_calls == 1)
    totals, spans = stored.totals(), stored.spans()
    figures = (totals.input_tokens, totals.cache_read_tokens, totals.cache_write_tokens or 0, totals.cost_usd)
    assert figures == ((13_500, 12_000, 500, 0.021625) if "anthropic" in file else (13_000, 12_000, 0, 0.00115))
    assert totals.output_tokens == 300
    assert {span.finish for span in spans} == {"unknown" if "langfuse" in file else "truncated"}
    if "native" not in file:
        span = next(span for span in spans if span.input)
        assert span.input[-1]["role"] == "user"
        assert span.input[-1]["parts"][0]["content"] == "Where is my refund for order 1234?"
        assert span.output[0]["parts"][0]["content"].startswith("Your refund for order 1234 was approved")


def records_in(signal, requests):
    """Each record with its resource and scope, in a form that ignores only the order of attributes."""
    found = {}
    for request in requests:
        for resource, scope, records in signal.scopes(request):
            for record in records:
                attributes = json.dumps(attributes_of(record.attributes), sort_keys=True)
                record.ClearField("attributes")
                if signal is otlp.TRACES and not record.status.ByteSize():
                    record.ClearField("status")
                where = (
                    attributes_of(resource.resource.attributes),
                    scope.scope,
                    resource.schema_url,
                    scope.schema_url,
                )
                found[record.trace_id, record.span_id] = (record, attributes, *where)
    return found


@pytest.mark.parametrize("folders", [("as-exported", "rewrapped"), ("protobuf",)], ids="+".join)
def test_import_and_export_lose_nothing(tmp_path, folders):
    files = [path for folder in (*folders, "one-call", "one-call-twice") for path in sorted((OTLP / folder).iterdir())]
    log = OTLP / "logs" / "openlit-anthropic.pb"
    with Server(tmp_path / "store") as server:
        imported = spangate_command("import", *files, log, "--json", SPANGATE_URL=server.url)
        exported = spangate_command("export", tmp_path / "out.jsonl", "--json", SPANGATE_URL=server.url)
        true_total = sum(TRUE_INPUT_TOKENS.values()) + 6 * 13_500 + 3 * 13_000
        eventually(lambda: server.client.usage().totals.input_tokens == true_total)
    assert (
        json.loads(imported.stdout) == json.loads(exported.stdout) == {"spans": 173, "log_records": 1, "rejected": {}}
    )
    *spans, logs = (tmp_path / "out.jsonl").read_bytes().splitlines()
    again = records_in(otlp.TRACES, [otlp.decode(otlp.TRACES, line, otlp.JSON).request for line in spans])
    for key, sent in records_in(otlp.TRACES, [request for path in files for request in requests_in(path)]).items():
        assert again[key] == sent
    sent, again = (
        otlp.decode(otlp.LOGS, *body).request for body in ((log.read_bytes(), otlp.PROTOBUF), (logs, otlp.JSON))
    )
    assert records_in(otlp.LOGS, [again]) == records_in(otlp.LOGS, [sent])


@pytest.mark.parametrize("file", [file for file in INDEX if file.startswith("as-exported")])
def test_real_json_exports_decode_to_the_same_spans_as_their_protobuf(file):
    def ids(path):
        return sorted(
            (span.trace_id, span.span_id, span.parent_span_id, span.kind, span.start_time_unix_nano)
            for request in requests_in(path)
            for _, _, spans in otlp.TRACES.scopes(request)
            for span in spans
        )

    assert ids(OTLP / file) == ids(OTLP / "protobuf" / f"{name_of(file)}.pb")
