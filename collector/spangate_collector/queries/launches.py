"""Shadow launches, put together again from their pairs' events."""

from contextlib import suppress
from typing import Any, get_args

import orjson
from pydantic import ValidationError

from spangate import launches
from spangate.launches import (
    MAX_RUNS,
    Detail,
    ExperimentDetail,
    ExperimentQuery,
    Experiments,
    Finished,
    Launch,
    LaunchDetail,
    Launches,
    LaunchTally,
    Pair,
    PairQuery,
    PairStatus,
)
from spangate.models import Period
from spangate_collector.queries.contents import read_contents
from spangate_collector.queries.experiments import in_seconds, list_experiments, read_experiment
from spangate_collector.queries.values import from_ns, in_period, is_id
from spangate_collector.store.columns import DAY_NS
from spangate_collector.store.database import Database

MAX_LAUNCHES = 200

_PAIRS = "launch_pairs(since = {first:Int64}, until = {last:Int64}, launch = {launch:String})"


class LaunchQueries:
    """Whoever may ingest can send these events, so one that is not a pair is passed over."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self, period: Period) -> Launches:
        sql = f"""
            SELECT * EXCEPT updated_at, toUnixTimestamp64Micro(updated_at) AS last_us
            FROM launch_metrics(since = {{first:Int64}}, until = {{last:Int64}})
            WHERE ({{service:String}} = '' OR service = {{service:String}}) ORDER BY last_us DESC LIMIT {MAX_LAUNCHES}
        """
        tallies = []
        for row in self._database.rows(sql, in_seconds(period)):
            counts = {status: row[status] for status in get_args(PairStatus) if row[status]}
            with suppress(ValidationError, OverflowError):
                known = {"launch": Launch.model_validate_json(row["definition"]), "counts": counts}
                tallies.append(LaunchTally.model_validate(row | known | {"updated_at": from_ns(row["last_us"] * 1000)}))
        return Launches(launches=tallies)

    def finished(self, launch_id: str, period: Period) -> Finished:
        pairs, parameters = _pairs(launch_id, period)
        known = "status IN ('completed', 'diverged', 'blocked', 'skipped', 'failed')"
        rows = self._database.rows(f"SELECT trace_id, status FROM {pairs} AND {known}", parameters)
        return Finished(runs={row["trace_id"].hex(): row["status"].decode() for row in rows})

    def one(self, launch_id: str, query: PairQuery) -> LaunchDetail | None:
        if not is_id(launch_id, 8):
            return None
        pairs, parameters = _pairs(launch_id, query)
        if query.trace_id:
            pairs += " AND trace_id = toFixedString(unhex({trace_id:String}), 16)"
            parameters["trace_id"] = query.trace_id
        sql = f"SELECT argMax(described, saved_us) AS launch, count() AS pairs FROM {pairs}"
        (head,) = self._database.rows(sql, parameters)
        try:
            launch = Launch.model_validate_json(head["launch"])
        except ValidationError:
            return None
        sql = f"""
            SELECT record, toUnixTimestamp64Nano(started_at) AS ns, latest.5 AS hashes FROM {pairs}
            ORDER BY started_at DESC, trace_id DESC LIMIT {MAX_RUNS}
        """
        found, preferred = [], self._preferences(parameters)
        for row in reversed(self._database.rows(sql, parameters)):
            try:
                pair = Pair.model_validate_json(row["record"])
                pair.preferred = preferred.get((pair.trace_id, pair.candidate.trace_id))
                if query.trace_id:
                    keys = [(row["ns"] // DAY_NS, digest) for digest in row["hashes"]]
                    pair.detail = next(map(Detail.model_validate, read_contents(self._database, keys).values()), None)
            except ValidationError:
                continue
            found.append(pair)
        return LaunchDetail(launch=launch, pairs=found, omitted=max(head["pairs"] - MAX_RUNS, 0))

    def experiments(self, period: Period) -> Experiments:
        return list_experiments(self._database, period)

    def experiment(self, query: ExperimentQuery) -> ExperimentDetail | None:
        return read_experiment(self._database, query)

    def _preferences(self, parameters: dict[str, Any]) -> dict[tuple[str, str | None], Any]:
        """The first for each pair, since a later one may have been given after the sides were shown."""
        sql = f"""
            SELECT trace_id, JSONExtractString(attributes, '{launches.RECORD}') AS record FROM events
            WHERE name = '{launches.PREFERENCE_EVENT}' AND lower(hex(span_id)) = {{launch:String}}
                AND time >= toDateTime64({{first:Int64}}, 0) AND time < toDateTime64({{last:Int64}}, 0)
                AND JSONExtractString(record, 'winner') IN ('production', 'candidate', 'tie')
            ORDER BY JSONExtractInt(attributes, '{launches.SAVED}') DESC
        """
        records = ((row["trace_id"].hex(), orjson.loads(row["record"])) for row in self._database.rows(sql, parameters))
        return {(trace_id, str(record.get("of"))): record["winner"] for trace_id, record in records}


def _pairs(launch_id: str, period: Period) -> tuple[str, dict[str, Any]]:
    where, parameters = in_period(period, "started_at")
    where = where.replace("service =", "service_name =")
    return f"{_PAIRS} WHERE {where}", parameters | in_seconds(period) | {"launch": launch_id.lower()}
