"""Experiments: the production runs that carry an assignment, each with its figures, scores and verdicts."""

from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError

from spangate import score_names
from spangate.launches import (
    MAX_RUNS,
    AssignedRun,
    Assignment,
    Design,
    ExperimentDetail,
    ExperimentQuery,
    Experiments,
    ExperimentTally,
    RunVerdict,
)
from spangate.models import Period
from spangate_collector.queries.stamps import RUN_STAMPS, stamps_of
from spangate_collector.queries.usage import LACKS_PRICE
from spangate_collector.queries.values import IS_TOP, WITHOUT_TRACE_INDEX, from_ns, in_period, moment, to_ns
from spangate_collector.store.database import Database

MAX_EXPERIMENTS = 200
MAX_RUNS_A_UNIT = 1000

_ENTRY = TypeAdapter(tuple[str, str, str, dict[str, float], str])
_ASSIGNED = "FROM spans ARRAY JOIN assignments AS entry WHERE source = 'production'"
_UNIT = """cityHash64(substring(splitByString('","', entry, 3)[3], 1, 17))"""
_LAST_SECOND = 7_258_118_400  # In 2200.
_AROUND = f"{{time}} >= {moment('first')} - INTERVAL 1 DAY AND trace_id IN (SELECT trace_id FROM chosen)"


def in_seconds(period: Period) -> dict[str, Any]:
    """The parameters for a view, which takes whole seconds."""
    until = to_ns(period.until, _LAST_SECOND * 10**9)
    return {"first": to_ns(period.since, 0) // 10**9, "last": -(-until // 10**9), "service": period.service or ""}


def list_experiments(database: Database, period: Period) -> Experiments:
    sql = f"""
        SELECT experiment AS name, arraySort(groupUniqArray(20)(variant)) AS names, sum(runs) AS runs,
            toUnixTimestamp64Nano(max(last_run)) AS last_ns
        FROM experiment_variants(since = {{first:Int64}}, until = {{last:Int64}})
        WHERE {{service:String}} = '' OR service = {{service:String}}
        GROUP BY name ORDER BY last_ns DESC LIMIT {MAX_EXPERIMENTS}
    """
    return Experiments(
        experiments=[
            ExperimentTally(name=row["name"], variants=row["names"], runs=row["runs"], last_run=from_ns(row["last_ns"]))
            for row in database.rows(sql, in_seconds(period))
        ]
    )


def read_experiment(database: Database, query: ExperimentQuery) -> ExperimentDetail | None:
    where, parameters = in_period(query)
    parameters["head"] = orjson.dumps([query.name]).decode()[:-1] + ","
    assigned = f"{_ASSIGNED} AND {where} AND startsWith(entry, {{head:String}})"
    sql = f"""
        SELECT uniq(trace_id) AS runs, toUnixTimestamp64Nano(min(start_time)) AS first,
            toUnixTimestamp64Nano(max(start_time)) AS last
        {assigned}
    """
    (extent,) = database.rows(sql, parameters)
    if not extent["runs"]:
        return None
    share = min(MAX_RUNS / extent["runs"], 1.0)
    parameters |= extent | {"share": share, "down": list(score_names.THUMBS_DOWN)}
    designs: dict[bytes, tuple[int, Design]] = {}
    runs = [run for row in database.rows(_runs(assigned), parameters) if (run := _run(row, designs))]
    found = [design for _, design in designs.values()]
    return ExperimentDetail(name=query.name, designs=found, runs=runs, sampled=share) if runs else None


def _runs(assigned: str) -> str:
    spans, events = (_AROUND.replace("{time}", time) for time in ("start_time", "time"))
    return f"""
        WITH chosen AS (
            SELECT trace_id, min({_UNIT}) AS unit {assigned} AND {_UNIT} / pow(2, 64) <= {{share:Float64}}
            GROUP BY trace_id ORDER BY unit, min(start_time) DESC LIMIT {MAX_RUNS_A_UNIT} BY unit LIMIT {2 * MAX_RUNS}
        )
        SELECT trace_id, * EXCEPT trace_id FROM (
            SELECT trace_id, toUnixTimestamp64Nano(min(start_time)) AS start_ns, {RUN_STAMPS},
                groupUniqArrayArray(20)(arrayFilter(one -> startsWith(one, {{head:String}}), assignments)) AS entries,
                max({IS_TOP}) OR max(ingested_at) < now64(6) - 3600 AS is_finished,
                if(max({LACKS_PRICE}), NULL, sum(ifNull(billed_picodollars, 0)) / 1e12) AS cost_usd,
                sumIfOrNull(duration_ns, billed AND result_id = '') / 1e9 AS model_s,
                max(billed AND finish = 'truncated') AS truncated, max(billed AND finish = 'refused') AS refused,
                argMin(finish, (parent_span_id != '', start_time)) = 'error' AS errored
            FROM figures WHERE {spans} AND start_time < {moment("last")} + INTERVAL 1 DAY GROUP BY trace_id
        ) AS finished
        LEFT JOIN (
            SELECT trace_id, groupArray(50)((name, value)) AS scores FROM (
                SELECT trace_id, toString(score_name) AS name, argMax(
                    ifNull(score_value, toFloat64(lower(score_label) NOT IN {{down:Array(String)}})),
                    (time, ingested_at)
                ) AS value
                FROM events
                WHERE {events} AND score_name != '' AND (score_value IS NOT NULL OR score_name = '{score_names.THUMBS}')
                GROUP BY trace_id, name HAVING isFinite(value)
            ) GROUP BY trace_id
        ) AS scored USING (trace_id)
        LEFT JOIN (
            SELECT trace_id, groupArray((toString(judge), kind = 'code', toString(binding), toString(model), passed,
                probability)) AS verdicts
            FROM sampled_runs WHERE {spans} AND state != 'waiting' GROUP BY trace_id
        ) AS judged USING (trace_id)
        ORDER BY start_ns, trace_id {WITHOUT_TRACE_INDEX}
    """


def _run(row: dict[str, Any], designs: dict[bytes, tuple[int, Design]]) -> AssignedRun | None:
    """None if no entry is one that `assign` wrote, since any sender can set the attribute."""
    assignments = []
    for entry in sorted(row["entries"]):
        try:
            _, variant, unit, weights, salt = _ENTRY.validate_json(entry)
            if (key := orjson.dumps([weights, salt], option=orjson.OPT_SORT_KEYS)) not in designs:
                designs[key] = len(designs), Design(weights=weights, salt=salt)
        except ValidationError:
            continue
        if weights.get(variant):
            assignments.append(Assignment(design=designs[key][0], variant=variant, unit=unit))
    if not assignments:
        return None
    fields = row | {
        "trace_id": row["trace_id"].hex(),
        "started_at": from_ns(row["start_ns"]),
        "assignments": assignments,
        "stamps": stamps_of(row),
        "scores": dict(score.values() for score in row["scores"]),
        "verdicts": [dict(zip(RunVerdict.model_fields, one.values(), strict=True)) for one in row["verdicts"]],
    }
    return AssignedRun.model_validate(fields)
