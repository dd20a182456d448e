"""Pairs and preferences as OTLP events on the recorded run's trace, so that whatever deletes the run deletes them.

An event's span id is its launch's id, which no span has, and its time is the recorded run's start.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from spangate import names
from spangate.launches._models import Launch, Pair, Winner
from spangate.recording import without_secrets

SOURCE = "shadow"
"""The `spangate.source` of a candidate's spans."""
LAUNCH = "spangate.shadow.launch"
SHADOW_OF = "spangate.shadow.of"
"""On a candidate's spans and its graders', the recorded run's trace id. Erasure follows it."""

# The collector keeps only events whose name starts like this. The number is the format's version.
PAIR_EVENT = "gen_ai.spangate.pair.v1"
PREFERENCE_EVENT = "gen_ai.spangate.preference.v1"
RECORD = "spangate.shadow.record"
SAVED = "spangate.shadow.saved_us"

_MAX_DETAIL_BYTES = 64 << 10
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def marks_of(launch: Launch, trace_id: str, source: str = SOURCE) -> dict[str, str]:
    """For the `Recording` of anything that is done with a recorded run's content."""
    return {names.SOURCE: source, LAUNCH: launch.id, SHADOW_OF: trace_id}


def pair_events(launch: Launch, pairs: Iterable[Pair]) -> bytes:
    """An OTLP request."""
    request, records = _request({names.SERVICE: launch.service, LAUNCH: launch.model_dump_json()})
    for pair in pairs:
        record = pair.model_dump_json(exclude={"detail", "preferred"})
        saved = _microseconds(pair.finished_at)
        _add(records, PAIR_EVENT, launch, pair, {RECORD: record, SAVED: saved, names.EXPLANATION: _detail(pair)})
    return request.SerializeToString()


def preference_event(launch: Launch, pair: Pair, winner: Winner) -> bytes:
    request, records = _request({names.SERVICE: launch.service})
    # It names the candidate's trace, so that it lapses if the run is shadowed again.
    record = orjson.dumps({"winner": winner, "of": pair.candidate.trace_id}).decode()
    _add(records, PREFERENCE_EVENT, launch, pair, {RECORD: record, SAVED: _microseconds(datetime.now(UTC))})
    return request.SerializeToString()


def _detail(pair: Pair) -> str | None:
    if pair.detail is None:
        return None
    detail = without_secrets(dict(pair.detail))
    if len(orjson.dumps(detail["arguments"])) > _MAX_DETAIL_BYTES:
        detail["arguments"] = orjson.dumps(detail["arguments"]).decode()[: _MAX_DETAIL_BYTES // 4] + "..."
    return orjson.dumps(detail).decode()


def _request(resource: Mapping[str, str]) -> tuple[ExportLogsServiceRequest, Any]:
    request = ExportLogsServiceRequest()
    holder = request.resource_logs.add()
    _set(holder.resource.attributes, resource)
    return request, holder.scope_logs.add(scope={"name": "spangate"}).log_records


def _add(records: Any, name: str, launch: Launch, pair: Pair, fields: Mapping[str, str | int | None]) -> None:
    ids = {"trace_id": bytes.fromhex(pair.trace_id), "span_id": bytes.fromhex(launch.id)}
    _set(records.add(event_name=name, time_unix_nano=_microseconds(pair.started_at) * 1000, **ids).attributes, fields)


def _set(attributes: Any, fields: Mapping[str, str | int | None]) -> None:
    for key, value in fields.items():
        if value is not None:
            attributes.add(key=key, value={"string_value" if isinstance(value, str) else "int_value": value})


def _microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
