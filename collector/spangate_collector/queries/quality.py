"""The runs that a score's figures and queues rest on. The statistics are the evaluators', so these give rows."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from spangate.models import OutcomeQuery, QueueQuery, TraceDetail
from spangate_collector.queries.labels import LabelStore
from spangate_collector.queries.metrics import call_of, choice_of, scope_of
from spangate_collector.queries.spans import read_traces
from spangate_collector.queries.values import is_id, moment, to_ns

MAX_SCORED_RUNS = 1_000_000

# A run that has only just been drawn for its judge is not yet unscored.
_SAMPLE = """
    judge = {name:String} AND start_time >= toDateTime({since:Int64}) AND start_time < toDateTime({until:Int64})
    AND {service:String} IN ('', service) AND {variant:String} IN ('', variant)
    AND (state != 'waiting' OR updated_at < now() - INTERVAL 5 MINUTE)
"""
_DRAWN = "SELECT trace_id FROM label_draws WHERE name = {name:String}"
_LABELLED = "SELECT trace_id FROM labels WHERE name = {name:String}"
# Exponential with rate 1 / probability, so the lowest places are a sample in proportion to that, wherever it stops
# (Efraimidis and Spirakis, 2006). The hash has nothing to do with the one that sampled the run.
_PLACE = "-log((bitShiftRight(sipHash64('label', trace_id), 11) + 1) / exp2(53)) * probability"
_COST = "finished.cost_usd + ifNull(reported.reported_usd, 0)"


class QualityStore(LabelStore):
    def traces(self, trace_ids: list[str]) -> list[TraceDetail]:
        return read_traces(self._database, [one for one in trace_ids if is_id(one, 16)])

    def undrawn(self, query: QueueQuery, count: int) -> list[tuple[str, float]]:
        """The first runs of the random queue, with their places."""
        sql = f"""
            SELECT lower(hex(trace_id)) AS item, {_PLACE} AS place FROM sampled_runs
            WHERE {_SAMPLE} AND trace_id NOT IN ({_DRAWN}) ORDER BY place LIMIT {count:d}
        """
        return [(row["item"].decode(), row["place"]) for row in self._reads.rows(sql, _sample(query.name, query))]

    def drawn(self, query: QueueQuery) -> set[str]:
        """Those of the queue's runs that it has served."""
        sql = f"SELECT lower(hex(trace_id)) AS item FROM sampled_runs WHERE {_SAMPLE} AND trace_id IN ({_DRAWN})"
        return {row["item"].decode() for row in self._reads.rows(sql, _sample(query.name, query))}

    def most_suspicious(self, query: QueueQuery) -> str | None:
        """Of the runs that no one has labelled, and that this rater has not skipped."""
        sql = f"""
            SELECT lower(hex(trace_id)) AS item FROM sampled_runs
            WHERE {_SAMPLE} AND trace_id NOT IN ({_DRAWN}) AND trace_id NOT IN (
                SELECT trace_id FROM labels FINAL
                WHERE name = {{name:String}} AND NOT is_withdrawn AND (label != 'null' OR rater = {{rater:String}})
            )
            ORDER BY 2 * ifNull(NOT passed, 0) + (sampled_for != 'random') + (state = 'unscored') DESC, start_time DESC
            LIMIT 1
        """
        rows = self._reads.rows(sql, _sample(query.name, query) | {"rater": query.rater})
        return rows[0]["item"].decode() if rows else None

    def is_sampled(self, name: str, item: str) -> bool:
        sql = (
            "SELECT 1 FROM verdicts WHERE judge = {name:String} AND trace_id = toFixedString(unhex({item:String}), 16)"
        )
        return bool(self._reads.rows(sql, {"name": name, "item": item}))

    def latest_model(self, name: str, binding: str | None, after: datetime | None = None) -> str | None:
        """That which judged the newest run, of those that this definition has judged since then."""
        sql = f"""
            SELECT model FROM verdicts WHERE judge = {{name:String}} AND binding = {{binding:String}} AND model != ''
                AND updated_at > {moment("after")} ORDER BY start_time DESC LIMIT 1
        """
        rows = self._reads.rows(sql, {"name": name, "binding": binding or "", "after": to_ns(after, 0)})
        return rows[0]["model"].decode() if rows else None

    def labelled_runs(self, name: str) -> dict[str, dict[str, Any]]:
        """By item, the verdict on each run that was drawn or labelled, at any time."""
        sql = f"""
            SELECT lower(hex(trace_id)) AS item, toUnixTimestamp64Micro(start_time) AS start_us, service, variant,
                toUnixTimestamp64Micro(updated_at) AS updated_us, probability, binding, model, state, reason, passed,
                scores
            FROM sampled_runs WHERE judge = {{name:String}} AND trace_id IN ({_DRAWN} UNION ALL {_LABELLED})
        """
        rows = _as_text(self._reads.table(sql, {"name": name})).to_pylist()
        return {row["item"]: row for row in rows}

    def sampled(self, query: OutcomeQuery, *, costs: bool) -> pa.Table:
        """A row for each run that was sampled for a judge. `item` is empty unless it was drawn or labelled."""
        parameters = _sample(query.score, query)
        sql = f"""
            SELECT trace_id, toUnixTimestamp64Micro(start_time) AS start_us,
                toUnixTimestamp64Micro(updated_at) AS updated_us, service, variant, {query.by} AS key, probability,
                toFloat64(passed) AS passed, binding, model,
                cityHash64(if(session_id = '', toString(trace_id), session_id)) AS unit,
                if(trace_id IN ({_DRAWN} UNION ALL {_LABELLED}), lower(hex(trace_id)), '') AS item
            FROM sampled_runs WHERE {_SAMPLE}
        """
        if costs:
            runs = _of_runs(query) | {"by": "", "score": "", "variants": "*"}
            parameters |= runs
            sql = f"""
                SELECT sample.* EXCEPT trace_id, {_COST} AS cost FROM ({sql}) AS sample
                LEFT JOIN (
                    SELECT trace_id, cost_usd FROM {call_of("runs", runs)}
                    WHERE trace_id IN (SELECT trace_id FROM verdicts WHERE {_SAMPLE})
                ) AS finished ON finished.trace_id = sample.trace_id
                LEFT JOIN run_costs(since = {{since:Int64}}) AS reported ON reported.trace_id = sample.trace_id
            """
        else:
            sql = f"SELECT * EXCEPT trace_id, CAST(NULL, 'Nullable(Float64)') AS cost FROM ({sql})"
        return _as_text(self._reads.table(sql, parameters))

    def scored(self, query: OutcomeQuery) -> pa.Table:
        """The same columns, for the runs that have a score from feedback. Past the limit, a random part of them."""
        runs = _of_runs(query)
        sql = f"""
            SELECT toUnixTimestamp64Micro(started_at) AS start_us, start_us AS updated_us, '' AS service,
                '' AS variant, key, 1.0 AS probability, toFloat64(succeeded) AS passed, '' AS binding, '' AS model,
                unit_hash AS unit, '' AS item, {_COST} AS cost
            FROM {call_of("runs", runs)} AS finished
            LEFT JOIN run_costs(since = {{since:Int64}}) AS reported USING (trace_id)
            WHERE succeeded IS NOT NULL ORDER BY unit_hash LIMIT {MAX_SCORED_RUNS}
        """
        return _as_text(self._reads.table(sql, runs))

    def models_by_key(self, query: OutcomeQuery) -> dict[str, list[str]]:
        calls = {name: value for name, value in _of_runs(query).items() if name != "score"}
        sql = f"""
            SELECT label, groupUniqArray(100)(toString(model)) AS used FROM {call_of("production", calls)}
            WHERE kind = 'model' AND operation != 'embeddings' AND in_services AND in_variants GROUP BY label
        """
        rows = self._reads.rows(sql, calls)
        return {row["label"].decode(): [model.decode() for model in row["used"]] for row in rows}

    def revisions(self) -> tuple[int, int]:
        """Numbers that change with the labels and licences, and with the rest of what outcomes rest on.

        Any write or erasure renames a part, so this reads no table.
        """
        sql = f"""
            SELECT sumIf(cityHash64(table, name), match(table, '^(labels|licences)(_local)?$')) AS papers,
                sumIf(cityHash64(table, name), match(table, '^(spans|events|verdicts|label_draws)(_local)?$')) AS runs
            FROM {self._database.parts}
            WHERE active AND database = {{database:String}}
        """
        (row,) = self._reads.rows(sql, {"database": self._database.location.database})
        return row["papers"], row["runs"]

    def publish(self, score: str, periods: Sequence[str], body: bytes) -> None:
        """Replaces what Grafana shows."""
        rows = [{"score": score, "period": one, "computed_at": datetime.now(UTC), "body": body} for one in periods]
        self._database.upkeep.insert("outcome_reports", pa.Table.from_pylist(rows))

    def published(self) -> list[str]:
        sql = "SELECT DISTINCT score FROM outcome_reports FINAL WHERE body != '[]'"
        return [row["score"].decode() for row in self._reads.rows(sql)]


def _sample(name: str, query: OutcomeQuery | QueueQuery) -> dict[str, Any]:
    return scope_of(query) | {"name": name, "service": query.service or "", "variant": query.variant or ""}


def _of_runs(query: OutcomeQuery) -> dict[str, Any]:
    variants = choice_of(query.variant)
    return scope_of(query) | {"models": "*", "variants": variants, "by": query.by, "score": query.score.encode().hex()}


def _as_text(table: pa.Table) -> pa.Table:
    types = {field.name: pa.string() if pa.types.is_binary(field.type) else field.type for field in table.schema}
    return table.cast(pa.schema(types))
