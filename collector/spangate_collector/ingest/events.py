"""GenAI events as rows: content and evaluation results that arrive as log records, or as a span's events."""

import itertools
import time
from collections import Counter
from typing import Any

import orjson
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from xxhash import xxh3_128_digest

from spangate import names
from spangate.messages import parsed
from spangate_collector.errors import BadRecord
from spangate_collector.ingest.attributes import Attributes, Columns, Keeper
from spangate_collector.ingest.spans import EARLIEST_NS, LATEST_NS
from spangate_collector.ingest.values import attributes_of, value_of
from spangate_collector.store.columns import DAY_NS, Row

EVENT_COLUMNS: Columns = {
    names.RESPONSE_ID: ("response_id", str),
    names.SCORE_NAME: ("score_name", str),
    names.SCORE_LABEL: ("score_label", str),
}
BODY = "$body"
"""A log record's body is kept as if it were one more attribute."""

# Earlier conventions sent one event for each message, or one for the prompt and one for the completion.
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_OWN_CONTENT = frozenset((BODY, "content", "message", "gen_ai.prompt", "gen_ai.completion", "gen_ai.event.content"))


class EventRows:
    """For one request."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._positions = itertools.count()
        self._seen: Counter[bytes] = Counter()

    def of_log(self, record: LogRecord, shared: Row) -> Row:
        sent = attributes_of(record.attributes)
        name = record.event_name or str(sent.get("event.name", ""))
        if not name.startswith("gen_ai.") and not sent.keys() & {names.INPUT, names.OUTPUT, names.SCORE_NAME}:
            raise BadRecord("only GenAI events are kept from logs")
        if len(record.trace_id) not in (0, 16) or len(record.span_id) not in (0, 8):
            raise BadRecord("a log record's trace id must be 16 bytes, and its span id 8")
        if not any(record.span_id) and not sent.get(names.RESPONSE_ID):
            raise BadRecord("the event names neither a span nor a response id")
        if record.HasField("body"):
            sent[BODY] = value_of(record.body)
        moment = record.time_unix_nano or record.observed_time_unix_nano
        row = {name: shared[name] for name in ("service", "resource", "scope")} | {
            # With no time of its own, a retry gets another. Readers tell repeats by the digest.
            "time": moment if EARLIEST_NS <= moment < LATEST_NS else time.time_ns(),
            "trace_id": record.trace_id or bytes(16),
            "span_id": record.span_id or bytes(8),
        }
        rest = LogRecord()
        rest.CopyFrom(record)
        rest.ClearField("attributes")
        rest.ClearField("body")
        return self._row(row, name, sent, record.SerializeToString(), {"record": MessageToDict(rest)})

    def of_span(self, span: Span, span_row: Row) -> list[Row]:
        """The span keeps its events too, so these rows are marked as not to be exported."""
        shared = {name: span_row[name] for name in ("service", "trace_id", "span_id")}
        return [
            self._row(
                {**shared, "time": span_row["start_time"], "from_span": True},
                event.name,
                attributes_of(event.attributes),
                span.span_id + event.SerializeToString(),
                {},
            )
            for event in span.events
            if event.name.startswith("gen_ai.")
        ]

    def _row(self, row: Row, name: str, sent: Attributes, wire: bytes, details: dict[str, Any]) -> Row:
        # A conversation may say the same thing twice, and both are real. A retry repeats both.
        digest = xxh3_128_digest(wire)
        self._seen[digest] += 1
        row |= {"name": name, "digest": xxh3_128_digest(digest, self._seen[digest]), "position": next(self._positions)}
        standard = _translate(name, sent)
        if isinstance(value := standard.get(names.SCORE_VALUE), int | float):
            row["score_value"] = float(value)
        own_content = _OWN_CONTENT.intersection(sent)
        details |= self._keeper.keep(row, row["time"] // DAY_NS, sent, standard, own_content, EVENT_COLUMNS)
        row["details"] = orjson.dumps(details)
        return row


def _translate(name: str, sent: Attributes) -> Attributes:
    body = parsed(sent.get(BODY) or sent.get("gen_ai.event.content"))
    fields = body if isinstance(body, dict) else {"content": body} if body else sent
    found: Attributes = {}
    if name in _ROLES:
        message = {key: fields[key] for key in ("role", "content", "tool_calls") if key in fields}
        found[names.INPUT] = [{"role": _ROLES[name], **message, "tool_call_id": fields.get("id")}]
    elif name == "gen_ai.choice":
        said = parsed(fields.get("message"))
        found[names.OUTPUT] = [said if isinstance(said, dict) else {"content": said}]
    else:
        aliases = {"gen_ai.prompt": names.INPUT, "gen_ai.completion": names.OUTPUT}
        found = {aliases.get(key, key): value for key, value in (sent | fields).items() if key.startswith("gen_ai.")}
    return sent | {key: value for key, value in found.items() if key not in sent}
