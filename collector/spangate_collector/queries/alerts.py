"""Keeping alerts, and reading them back with their diffs."""

import time
from collections.abc import Sequence

import pyarrow as pa

from spangate.models import Alert, AlertQuery, Alerts
from spangate_collector.queries.diffs import Wanted, read_diffs
from spangate_collector.queries.values import END_OF_TIME_NS, moment, to_ns
from spangate_collector.store.database import Database

_FILTERS = {
    "id": "id = {id:String}",
    "kind": "kind = {kind:String}",
    "service": "service = {service:String}",
    "state": "(resolved_at IS NULL) = ({state:String} = 'firing')",
}


def read_alerts(database: Database, query: AlertQuery) -> Alerts:
    given = {name: value for name in _FILTERS if (value := getattr(query, name))}
    sql = f"""
        SELECT body FROM alerts FINAL
        WHERE fired_at < {moment("until")} AND (resolved_at IS NULL OR resolved_at >= {moment("since")})
            {"".join(f" AND {_FILTERS[name]}" for name in given)}
        ORDER BY resolved_at IS NULL DESC, fired_at DESC, id LIMIT {query.limit}
    """
    rows = database.rows(sql, given | {"since": to_ns(query.since, 0), "until": to_ns(query.until, END_OF_TIME_NS)})
    alerts = [Alert.model_validate_json(row["body"]) for row in rows]
    compared = [(alert, alert.comparison) for alert in alerts if alert.comparison and query.diffs]
    diffs = read_diffs(database, [Wanted(one.spans, one.field, one.index) for _, one in compared])
    for (alert, _), diff in zip(compared, diffs, strict=True):
        alert.diff = diff
    return Alerts(alerts=alerts)


def write_alerts(database: Database, alerts: Sequence[Alert]) -> None:
    revision = time.time_ns()
    table = {name: [getattr(alert, name) for alert in alerts] for name in ("id", "fired_at", "kind", "service")}
    resolved = pa.array([alert.resolved_at for alert in alerts], pa.timestamp("us", "UTC"))
    bodies = [alert.model_dump_json(exclude={"diff"}) for alert in alerts]
    database.upkeep.insert(
        "alerts", pa.table(table | {"revision": [revision] * len(alerts), "resolved_at": resolved, "body": bodies})
    )
