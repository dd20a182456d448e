"""Turning a request into rows. Each record is checked here, because one bad value would fail a whole insert."""

import logging
from collections import Counter
from typing import Any, NamedTuple

import orjson

from spangate import names
from spangate.prices import PriceTable
from spangate_collector.errors import BadRecord, TooLarge
from spangate_collector.ingest.attributes import Keeper
from spangate_collector.ingest.events import EventRows
from spangate_collector.ingest.otlp import MAX_RECORDS, METRICS, TOO_MANY, TRACES, Decoded, Signal
from spangate_collector.ingest.spans import span_row
from spangate_collector.ingest.values import attributes_of
from spangate_collector.store.columns import Row, Rows

MAX_ATTRIBUTES = 20_000
MAX_SHARED_BYTES = 64 << 10

_LABELS = {"enduser.id": names.USER, names.USER: names.USER, "session.id": names.SESSION, names.SESSION: names.SESSION}

_logger = logging.getLogger("spangate_collector")


class Accepted(NamedTuple):
    rows: Rows
    rejected: Counter[str]
    """How many records were left out, for each reason."""


def rows_of(signal: Signal, decoded: Decoded, prices: PriceTable) -> Accepted:
    rows = Rows()
    rejected = +Counter({"it cannot be decoded: a bad id or value, or nesting past 30 levels": decoded.unreadable})
    keeper = Keeper(rows.contents)
    events = EventRows(keeper)
    for resource, scope, records in signal.scopes(decoded.request):
        if signal is METRICS:
            kinds = ((metric, metric.WhichOneof("data")) for metric in records)
            rejected["metrics are not stored"] += sum(
                len(getattr(one, kind).data_points) for one, kind in kinds if kind
            )
            continue
        shared, labels = _shared(resource, scope, rows)
        if len(shared["resource"]) + len(shared["scope"]) > MAX_SHARED_BYTES:
            rejected[f"its resource and scope are larger than {MAX_SHARED_BYTES >> 10} KiB"] += len(records)
            continue
        for record in records:
            try:
                if len(record.attributes) > MAX_ATTRIBUTES:
                    raise BadRecord(f"it has more than {MAX_ATTRIBUTES:,} attributes")
                if signal is TRACES:
                    if len(record.events) + len(record.links) > MAX_ATTRIBUTES:
                        raise BadRecord(f"it has more than {MAX_ATTRIBUTES:,} events and links")
                    row = span_row(record, shared, labels, keeper, prices)
                    if record.events:
                        rows.events += events.of_span(record, row)
                    rows.spans.append(row)
                else:
                    rows.events.append(events.of_log(record, shared))
            except BadRecord as reason:
                rejected[str(reason)] += 1
            except Exception:
                if not rejected[fault := "the collector failed on it; its log has the details"]:
                    _logger.exception("could not read a record from %s", shared["scope_name"])
                rejected[fault] += 1
            if len(rows.events) > MAX_RECORDS:
                raise TooLarge(TOO_MANY)
    return Accepted(rows, +rejected)


def _shared(resource_holder: Any, scope_holder: Any, rows: Rows) -> tuple[Row, dict[str, str]]:
    """The columns that a scope's records have in common, and the user and session that their resource names."""
    resource, scope = attributes_of(resource_holder.resource.attributes), scope_holder.scope
    service = str(resource.get(names.SERVICE) or "unknown_service")
    if type(dropped := resource.get(names.DROPPED_SPANS)) is int and dropped > 0:
        rows.drops.append({"service": service, "instance": str(resource.get(names.INSTANCE)), "spans": dropped})
    described = {"name": scope.name, "version": scope.version, "attributes": attributes_of(scope.attributes)}
    labels = {standard: str(resource[key]) for key, standard in _LABELS.items() if key in resource}
    return {
        "source": "production",
        "service": service,
        "release": str(resource.get(names.RELEASE) or ""),
        "resource": orjson.dumps({"attributes": resource, "schema_url": resource_holder.schema_url}),
        "scope_name": scope.name,
        "scope": orjson.dumps({**described, "schema_url": scope_holder.schema_url}),
    }, labels
