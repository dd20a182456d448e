"""Suite runs, put together again from their trials' spans and scores."""

from itertools import groupby
from typing import Any

from spangate import score_names
from spangate.models import Period, StoredTrial, SuiteRun, SuiteRunDetail, SuiteRuns, VariantTally
from spangate_collector.errors import TooLarge
from spangate_collector.queries.stamps import RUN_STAMPS, stamps_of
from spangate_collector.queries.usage import LACKS_PRICE
from spangate_collector.queries.values import WITHOUT_TRACE_INDEX, from_ns, in_period, moment, text, texts
from spangate_collector.store.database import Database

MAX_RUNS = 200
MAX_TRIALS = 200_000

_MARKS = {
    "suite": score_names.SUITE,
    "task": score_names.CASE,
    "trial": score_names.TRIAL,
    "attempt": score_names.ATTEMPT,
    "confirms": score_names.CONFIRMS,
    "planned": score_names.PLANNED,
}
_RUN_ID = (
    f"substring(arrayFirst(tag -> startsWith(tag, '{score_names.RUN_TAG}'), tags), {len(score_names.RUN_TAG) + 1})"
)
_OFFLINE = f"source = '{score_names.OFFLINE}'"
_IN_RUNS = (
    f"{_OFFLINE} AND start_time BETWEEN {moment('first')} AND {moment('last')} AND {_RUN_ID} IN {{ids:Array(String)}}"
)
_OF_TOP_SPAN = ", ".join(
    f"max(if(parent_span_id = '', JSONExtractString(attributes, '{key}'), '')) AS {name}"
    for name, key in _MARKS.items()
)
_ATTEMPTS = f"""
SELECT * FROM (
    SELECT trace_id, any({_RUN_ID}) AS run_id, toUnixTimestamp64Nano(min(start_time)) AS start_ns,
        argMin((service, variant, tags, duration_ns, release), (parent_span_id != '', start_time)) AS top,
        {_OF_TOP_SPAN}, {RUN_STAMPS},
        countIf(billed) AS calls, sum(ifNull(billed_picodollars, 0)) / 1e12 AS known_usd,
        sum(billed_cache_read_tokens) AS read, sum(billed_input_tokens) AS sent,
        max({LACKS_PRICE}) AS is_unpriced
    FROM figures WHERE {_IN_RUNS} GROUP BY trace_id HAVING task != ''
) AS attempts
LEFT JOIN (
    SELECT trace_id, groupArray((name, value, label)) AS scores FROM (
        SELECT trace_id, toString(score_name) AS name, argMax(tuple(score_value), time).1 AS value,
            argMax(score_label, time) AS label
        FROM events
        WHERE score_name != '' AND time >= {moment("first")}
            AND trace_id IN (SELECT trace_id FROM spans WHERE {_IN_RUNS})
        GROUP BY trace_id, name
    ) GROUP BY trace_id
) AS scored USING (trace_id)
"""
_TALLIES = f"""
SELECT run_id, top.2 AS variant, any(suite) AS suite_name, any(top.1) AS service, max(top.5) AS release,
    min(start_ns) AS first_ns, any(confirms) AS confirmed, max(toUInt64OrNull(planned)) AS trials_planned,
    uniqExact(task) AS cases, uniqExact(task, trial) AS trials, if(max(is_unpriced), NULL, sum(known_usd)) AS cost_usd,
    sum(read) / nullIf(sum(sent), 0) AS cache_hit_rate,
    uniqExactIf((task, trial), arrayExists(one -> one.1 = '{score_names.SUCCESS}', scores)) AS scored,
    uniqExactIf((task, trial), arrayExists(one -> one.1 = '{score_names.SUCCESS}' AND one.2 >= 0.5, scores)) AS passed,
    uniqExactIf((task, trial), arrayExists(one -> one.1 = '{score_names.VIOLATIONS}' AND one.2 > 0, scores))
        AS violations
FROM ({_ATTEMPTS}) GROUP BY run_id, variant ORDER BY run_id, variant {WITHOUT_TRACE_INDEX}
"""
_TRIALS = f"""
SELECT * FROM ({_ATTEMPTS}) ORDER BY top.2, task, toUInt32OrZero(trial), start_ns DESC
LIMIT 1 BY top.2, task, trial LIMIT {MAX_TRIALS + 1} {WITHOUT_TRACE_INDEX}
"""


def list_suite_runs(database: Database, period: Period) -> SuiteRuns:
    runs = _runs(database, _located(database, *in_period(period)))
    return SuiteRuns(runs=sorted(runs, key=lambda run: run.started_at, reverse=True))


def read_suite_run(database: Database, run_id: str) -> SuiteRunDetail | None:
    located = _located(database, "id = {id:String}", {"id": run_id})
    for run in _runs(database, located):
        rows = database.rows(_TRIALS, located)
        if len(rows) > MAX_TRIALS:
            raise TooLarge(f"the run has more than {MAX_TRIALS:,} trials; read its folder instead")
        return SuiteRunDetail(**dict(run), trials=list(map(_trial, rows)))
    return None


def _located(database: Database, where: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """The newest runs with a span that matches, and when they ran in all, since a run may have been resumed."""
    sql = f"""
        SELECT groupArray(id) AS ids, toUnixTimestamp64Nano(min(began)) AS first,
            toUnixTimestamp64Nano(max(ended)) AS last
        FROM (
            SELECT {_RUN_ID} AS id, min(start_time) AS began, max(start_time) AS ended FROM spans
            WHERE {_OFFLINE} AND id != '' GROUP BY id HAVING max({where}) ORDER BY began DESC LIMIT {MAX_RUNS}
        )
    """
    (row,) = database.rows(sql, parameters)
    return row | {"ids": texts(row["ids"])}


def _runs(database: Database, located: dict[str, Any]) -> list[SuiteRun]:
    runs = []
    for run_id, group in groupby(database.rows(_TALLIES, located) if located["ids"] else (), lambda row: row["run_id"]):
        rows = list(group)
        runs.append(
            SuiteRun(
                run_id=run_id,
                suite=rows[0]["suite_name"],
                service=rows[0]["service"],
                started_at=from_ns(min(row["first_ns"] for row in rows)),
                release=text(rows[0]["release"]),
                confirms=text(rows[0]["confirmed"]),
                cases=max(row["cases"] for row in rows),
                planned=rows[0]["trials_planned"],
                variants=list(map(VariantTally.model_validate, rows)),
            )
        )
    return runs


def _trial(row: dict[str, Any]) -> StoredTrial:
    _, variant, tags, duration_ns, _ = row["top"].values()
    scores = [tuple(score.values()) for score in row["scores"]]
    return StoredTrial(
        variant=variant,
        case=row["task"],
        trial=int(row["trial"]) if row["trial"].isdigit() and len(row["trial"]) < 10 else 0,
        trace_id=row["trace_id"].hex(),
        tags=[tag for tag in texts(tags) if not tag.startswith(score_names.RUN_TAG)],
        scores={name: value for name, value, _ in scores if value is not None},
        labels={name: label for name, _, label in scores if label},
        calls=row["calls"],
        cost_usd=None if row["is_unpriced"] else row["known_usd"],
        duration_s=duration_ns / 1e9,
        stamps=stamps_of(row),
    )
