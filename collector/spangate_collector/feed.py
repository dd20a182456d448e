"""The store as the alert watcher uses it, from inside the collector's process."""

from collections.abc import Sequence
from datetime import datetime

from spangate.models import Alert, AlertQuery, Metrics, MetricsQuery, PointT, PromptCall, Sight, Sighting
from spangate_collector.queries.alerts import read_alerts, write_alerts
from spangate_collector.queries.metrics import read_metrics
from spangate_collector.queries.prompt_calls import PromptCalls
from spangate_collector.queries.values import from_ns, moment, to_ns
from spangate_collector.store.database import Database
from spangate_collector.upkeep.roster import Alone
from spangate_collector.upkeep.worker import Follower

_MAX_GROUPS = 100_000

# For each sight: its name, its detail, and the spans that show it.
_SIGHTS: dict[Sight, tuple[str, str, str]] = {
    "service": ("''", "''", "true"),
    "tool": (
        "arrayJoin(if(kind = 'model', tool_calls, [tool]))",
        "if(kind = 'model', 'asked', 'ran')",
        "kind IN ('tool', 'retrieval') OR notEmpty(tool_calls)",
    ),
    "served_model": ("request_model", "served_model", "request_model != '' AND served_model != '' AND NOT repeat"),
    "unpriced_model": (
        "if(served_model = '', request_model, served_model)",
        "unpriced_reason",
        "kind = 'model' AND NOT repeat AND cost_picodollars IS NULL AND finish NOT IN ('error', 'abandoned')"
        " AND result_id = ''",
    ),
}


class Feed:
    def __init__(self, database: Database, roster: Alone, billing: Follower) -> None:
        self._database, self._roster, self._billing = database, roster, billing
        self._calls = PromptCalls(database)

    @property
    def is_leader(self) -> bool:
        return self._roster.is_leader

    def settled_us(self) -> int | None:
        """Up to this ingest time, every span is stored and its repeats are marked."""
        return self._billing.position

    def prompt_calls(self, after_us: int, until_us: int) -> list[PromptCall]:
        return self._calls.between(after_us, until_us)

    def metrics(self, kind: type[PointT], query: MetricsQuery) -> Metrics[PointT]:
        return read_metrics(self._database.upkeep, kind, query, _MAX_GROUPS)

    def sightings(self, sight: Sight, since: datetime) -> list[Sighting]:
        """By ingest time, so that a span which waited in a spool is still seen."""
        name, detail, condition = _SIGHTS[sight]
        # Only a price can change once stored. A service's own sighting needs no example, which spares reading ids.
        sql = f"""
            SELECT service, {name} AS sighted, {detail} AS detail, count() AS calls,
                toUnixTimestamp64Nano(min(ingested_at)) AS first, toUnixTimestamp64Nano(max(ingested_at)) AS last,
                toUnixTimestamp64Nano(min(start_time)) AS first_start,
                {"''" if sight == "service" else "lower(hex(argMax(trace_id, ingested_at)))"} AS trace
            FROM spans {"FINAL" if sight == "unpriced_model" else ""}
            WHERE ingested_at >= {moment("since")} AND start_time >= {moment("since")} - INTERVAL 1 DAY
                AND start_time > ingested_at - INTERVAL 1 DAY AND source = 'production' AND ({condition})
            GROUP BY service, sighted, detail LIMIT {_MAX_GROUPS}
        """
        return [
            Sighting(
                *(row["service"].decode(), row["sighted"].decode(), row["detail"].decode(), row["calls"]),
                *(from_ns(row["first"]), from_ns(row["last"]), row["trace"].decode(), row["first_start"]),
            )
            for row in self._database.upkeep.rows(sql, {"since": to_ns(since, 0)})
        ]

    def alerts(self, query: AlertQuery) -> list[Alert]:
        return read_alerts(self._database, query).alerts

    def save(self, alerts: Sequence[Alert]) -> None:
        write_alerts(self._database, alerts)
