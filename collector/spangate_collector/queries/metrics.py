"""Reading the metric views. Grafana reads the same ones, so each metric is defined there and nowhere else."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any

from spangate.models import (
    Metrics,
    MetricsQuery,
    Period,
    PointT,
    RunMetrics,
    RunSample,
)
from spangate_collector.errors import BadInput
from spangate_collector.store.database import Connections

MAX_GROUPS = 100
MAX_SERIES = 8
MAX_STEPS = 2000
SAMPLED_A_KEY, SAMPLED = 10_000, 100_000

_TYPES = {int: "Int64", float: "Float64", str: "String"}
_EVERYTHING, _GROUP = 3, 1


def scope_of(period: Period) -> dict[str, Any]:
    """The parameters that every view takes. Bounds are whole seconds, as Grafana's are."""
    until = period.until or datetime.now(UTC) + timedelta(seconds=1)
    since = period.since or until - timedelta(days=1)
    bounds = {"since": math.floor(since.timestamp()), "until": math.floor(until.timestamp())}
    # The views reach a week either side, within ClickHouse's 32-bit times.
    bounded = {name: min(max(seconds, 10**6), 42 * 10**8) for name, seconds in bounds.items()}
    return {**bounded, "services": choice_of(period.service)}


def call_of(view: str, parameters: dict[str, Any]) -> str:
    """SQL for a view with these parameters."""
    return f"{view}({', '.join(f'{name} = {{{name}:{_TYPES[type(value)]}}}' for name, value in parameters.items())})"


def read_metrics(
    connections: Connections, kind: type[PointT], query: MetricsQuery, max_groups: int = MAX_GROUPS
) -> Metrics[PointT]:
    parameters = _filters(query, of_runs=kind is RunMetrics) | {"step": query.step_s}
    if kind is RunMetrics:
        parameters["slow"] = -1.0 if query.slow_s is None else query.slow_s
    if query.step_s and (parameters["until"] - parameters["since"]) / query.step_s > MAX_STEPS:
        raise BadInput(f"a series has at most {MAX_STEPS:,} steps; give a longer step_s or a shorter period")
    sql = f"""
        SELECT * FROM (
            SELECT *, dense_rank() OVER (PARTITION BY level = {_EVERYTHING} ORDER BY size DESC, key) AS place,
                countIf(level = {_GROUP}) OVER () AS group_count
            FROM (
                SELECT level, {", ".join(kind.model_fields)},
                    maxIf(ifNull({kind.size}, -1), level = {_GROUP}) OVER (PARTITION BY key) AS size
                FROM {call_of(kind.view, parameters)} WHERE level > 0 OR {{step:Int64}} > 0
            )
        )
        WHERE place <= if(level = 0, {MAX_SERIES}, {max_groups}) ORDER BY level DESC, time, place
    """
    rows = connections.rows(sql, parameters)
    groups = [_point(kind, row) for row in rows if row["level"] == _GROUP and query.by]
    return Metrics[kind](  # type: ignore[valid-type]
        total=_point(kind, rows[0] if rows else {}),
        groups=groups,
        omitted_groups=rows[0]["group_count"] - len(groups) if groups else 0,
        series=[_point(kind, row) for row in rows if row["level"] == 0],
    )


def read_run_sample(connections: Connections, query: MetricsQuery) -> RunSample:
    parameters = _filters(query, of_runs=True) | {"by": query.by or "variant"}
    sql = f"""
        SELECT lower(hex(run_trace_id)) AS trace_id, key, hex(unit_hash) AS unit, is_clean, succeeded, cost_usd,
            duration_s
        FROM (SELECT *, trace_id AS run_trace_id FROM {call_of("runs", parameters)}) WHERE key != ''
        ORDER BY unit_hash LIMIT {SAMPLED_A_KEY} BY key LIMIT {SAMPLED}
    """
    return RunSample.model_validate({"runs": connections.rows(sql, parameters)})


def _filters(query: MetricsQuery, *, of_runs: bool) -> dict[str, Any]:
    chosen = {"models": choice_of(query.model), "variants": choice_of(query.variant), "by": query.by or ""}
    return scope_of(query) | chosen | ({"score": query.score.encode().hex()} if of_runs else {})


def choice_of(name: str | None) -> str:
    """A filter, as the views take it."""
    return name.encode().hex() if name else "*"


def _point(kind: type[PointT], row: dict[str, Any]) -> PointT:
    """With no row, nothing happened: counts are zero, and the rest is unknown."""
    values = {name: row.get(name, 0 if field.annotation is int else None) for name, field in kind.model_fields.items()}
    return kind.model_validate(
        {name: value or None if isinstance(value, bytes) else value for name, value in values.items()}
        | {"time": row["time"] if row.get("level") == 0 else None}
    )
