"""Reading one trace, or one span, with its content."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.trace.v1.trace_pb2 import Span as OtlpSpan

from spangate.messages import add_tool_calls
from spangate.models import Event, Score, Span, TraceDetail
from spangate.prices import PICODOLLARS
from spangate_collector.ingest.values import attributes_of
from spangate_collector.queries.contents import content_of, read_contents
from spangate_collector.queries.events import content_keys, events_of
from spangate_collector.queries.stamps import STAMPS
from spangate_collector.queries.summaries import IN_TRACES, add_previews, locate, read_summaries
from spangate_collector.queries.usage import FIGURES
from spangate_collector.queries.values import from_ns, is_id, moment, text, texts
from spangate_collector.store.database import Database

_TEXTS = (
    *("error_type", "error_message", "session_id", "user_id", "variant", "agent", "function", "provider", "api"),
    *("request_model", "model", "response_id", "tier", "price_source", "price_version", "unpriced_reason"),
    "content_state",
)
_NUMBERS = (
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens", "output_tokens"),
    *("reasoning_tokens", "web_searches", "first_chunk_s", "result_bytes", "repeat"),
)
_REQUIRED_TEXTS = ("name", "kind", "service", "finish")
_COLUMNS = f"""
    toUnixTimestamp64Nano(start_time) AS start_ns, trace_id, span_id, parent_span_id, duration_ns, tags, stop_reasons,
    tool_calls, scope_name, billed_picodollars, {", ".join((*_TEXTS, *_NUMBERS, *_REQUIRED_TEXTS, *STAMPS.values()))}
"""
_CONTENT = "attributes, details, content_fields, content_hashes"


def read_trace(database: Database, trace_id: str, *, content: bool) -> TraceDetail | None:
    if not is_id(trace_id, 16):
        return None
    located = locate(database, [trace_id])
    # Read again if spans arrived in between, so that the totals are those of the spans shown.
    for _ in range(3):
        with ThreadPoolExecutor(1) as beside:
            summary = beside.submit(lambda: add_previews(database, read_summaries(database, located)))
            rows = _rows(database, "", located, content=content)
            spans = _spans(database, rows) if content else list(map(_span, rows))
        if not (traces := summary.result()) or traces[0].totals.spans == len(spans):
            break
    return TraceDetail(**dict(traces[0]), spans=spans) if traces else None


def read_traces(database: Database, trace_ids: list[str]) -> list[TraceDetail]:
    """Several at once, with their content and without previews."""
    located = locate(database, trace_ids)
    spans: dict[str, list[Span]] = {}
    for span in _with_content(database, _rows(database, "", located)):
        spans.setdefault(span.trace_id, []).append(span)
    for own in spans.values():
        add_tool_calls(own)
    traces = (summary.trace for summary in read_summaries(database, located))
    return [TraceDetail(**dict(trace), spans=spans[trace.trace_id]) for trace in traces if trace.trace_id in spans]


def read_span(database: Database, trace_id: str, span_id: str) -> Span | None:
    if not (is_id(trace_id, 16) and is_id(span_id, 8)):
        return None
    located = locate(database, [trace_id])
    rows = _rows(database, "AND span_id = toFixedString(unhex({span_id:String}), 8)", located | {"span_id": span_id})
    if not rows:
        return None
    if rows[0]["tool_calls"]:
        # The next call by the same agent was sent the results.
        following = f"AND kind = 'model' AND start_time > {moment('after')} AND agent = {{agent:String}}"
        parameters = located | {"after": rows[0]["start_ns"], "agent": rows[0]["agent"].decode()}
        rows += _rows(database, following, parameters, limit=3)
    return _spans(database, rows)[0]


def read_last_calls(database: Database, located: dict[str, Any]) -> list[Span]:
    """The last call that each agent in these traces made to a chat model."""
    sql = f"""
        WITH {FIGURES}
        SELECT {_COLUMNS}, {_CONTENT} FROM spans FINAL
        WHERE {IN_TRACES} AND kind = 'model' AND operation != 'embeddings'
        ORDER BY start_time DESC LIMIT 1 BY trace_id, agent
    """
    return _spans(database, database.rows(sql, located)[::-1])


def _rows(
    database: Database, condition: str, parameters: dict[str, Any], *, content: bool = True, limit: int | None = None
) -> list[dict[str, Any]]:
    sql = f"""
        WITH {FIGURES}
        SELECT {_COLUMNS} {f", {_CONTENT}" if content else ""} FROM spans FINAL WHERE {IN_TRACES} {condition}
        ORDER BY start_time, duration_ns DESC, span_id {f"LIMIT {limit}" if limit else ""}
    """
    return database.rows(sql, parameters)


def _spans(database: Database, rows: list[dict[str, Any]]) -> list[Span]:
    add_tool_calls(spans := _with_content(database, rows))
    return spans


def _with_content(database: Database, rows: list[dict[str, Any]]) -> list[Span]:
    events = events_of(database, rows)
    keys = content_keys(rows, "start_ns") | content_keys([event for own in events for event in own], "time_ns")
    contents = read_contents(database, keys)
    spans = []
    for row, own in zip(rows, events, strict=True):
        # A sender may give the same content both ways. The span's own comes first.
        content = content_of([event for event in own if not event["score_name"]], contents) | content_of(
            [row], contents
        )
        content["scores"] = [_score(event, contents) for event in own if event["score_name"]]
        content.pop("explanation", None)
        if b'"events"' in row["details"] or b'"links"' in row["details"]:
            sent = ParseDict(orjson.loads(row["details"]), OtlpSpan(), ignore_unknown_fields=True)
            content["events"] = [
                Event(name=event.name, attributes=attributes_of(event.attributes)) for event in sent.events
            ]
            content["linked_trace_ids"] = [link.trace_id.hex() for link in sent.links]
        # Set without validation, which would copy each message once for every turn that repeats it.
        spans.append(_span(row).model_copy(update=content))
    return spans


def _score(event: dict[str, Any], contents: dict[bytes, Any]) -> Score:
    return Score(
        name=event["score_name"].decode(),
        value=event["score_value"],
        label=text(event["score_label"]),
        explanation=content_of([event], contents).get("explanation"),
    )


def _span(row: dict[str, Any]) -> Span:
    cost = row["billed_picodollars"]
    return Span.model_validate(
        {
            "trace_id": row["trace_id"].hex(),
            "span_id": row["span_id"].hex(),
            "parent_span_id": row["parent_span_id"].hex() or None,
            "start_time": from_ns(row["start_ns"]),
            "duration_s": row["duration_ns"] / 1e9,
            "scope": text(row["scope_name"]),
            "tags": texts(row["tags"]),
            "stop_reason": next(iter(texts(row["stop_reasons"])), None),
            "tool_calls": [{"name": name} for name in texts(row["tool_calls"])],
            "cost_usd": None if cost is None else cost / PICODOLLARS,
            "stamps": {stamp: text(row[column]) for stamp, column in STAMPS.items()},
            "attributes": orjson.loads(row.get("attributes") or b"{}"),
            **{name: row[name].decode() for name in _REQUIRED_TEXTS},
            **{name: text(row[name]) for name in _TEXTS},
            **{name: row[name] for name in _NUMBERS},
        }
    )
