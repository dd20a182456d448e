"""Totals: the one definition of each sum, and the usage report."""

from typing import Any

from spangate.models import Group, Totals, Usage, UsageQuery
from spangate.prices import PICODOLLARS
from spangate_collector.queries.values import in_period, text
from spangate_collector.store.database import Database
from spangate_collector.store.migrate import with_fragments

_TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")

TOTALS = f"""
    sum(spans) AS total_spans, sumIf(spans, billed) AS total_calls, sum(without_usage) AS total_without_usage,
    sum(priced) AS total_priced, toString(sum(picodollars)) AS total_picodollars,
    {", ".join(f"sum(billed_{name}) AS total_{name}" for name in _TOKENS)}
"""
FIGURES = with_fragments("$billing, $counts")
"""In a `WITH`, gives `spans FINAL` what `figures` has and `TOTALS` needs. It is planned faster than the view."""
LACKS_PRICE = """billed AND cost_picodollars IS NULL AND (
    finish != 'error' OR output_tokens IS NOT NULL OR first_chunk_s IS NOT NULL OR error_type = 'APITimeoutError'
)"""
"""Whether a call leaves its run's cost unknown. A request that the provider turned away costs nothing."""

_SCOPE = "WITH {since:Int64} AS since_ns, {until:Int64} AS until_ns, {grain:String} AS wanted_grain"
_FACTS = with_fragments(
    "($facts) WHERE source = {source:String} AND ({service:String} = '' OR service = {service:String})"
)
_TIME_KEYS = {
    "day": "toString(toDate(moment))",
    "hour": "formatDateTime(toStartOfHour(moment), '%FT%TZ')",
}


def totals_of(row: dict[str, Any]) -> Totals:
    calls = row["total_calls"]
    tokens = {name: row[f"total_{name}"] if calls else 0 for name in _TOKENS}
    sent, read = tokens["input_tokens"], tokens["cache_read_tokens"]
    return Totals(
        spans=row["total_spans"],
        model_calls=calls,
        calls_without_usage=row["total_without_usage"],
        cost_usd=int(row["total_picodollars"] or 0) / PICODOLLARS if row["total_priced"] or not calls else None,
        unpriced_calls=calls - row["total_priced"],
        cache_hit_rate=read / sent if sent and read is not None else None,
        **tokens,
    )


def read_usage(database: Database, query: UsageQuery) -> Usage:
    grain = "" if query.group_by in ("user_id", "session_id") else "minute"
    parameters = in_period(query)[1] | {"source": query.source, "grain": grain}
    if query.group_by is None:
        (row,) = database.rows(f"{_SCOPE} SELECT {TOTALS} FROM {_FACTS}", parameters)
        return Usage(totals=totals_of(row), groups=[], omitted_groups=0)
    # One pass gives the groups and, as the row that sorts first, their total. So the two always agree.
    key = _TIME_KEYS.get(query.group_by, query.group_by)
    order = "key DESC" if query.group_by in _TIME_KEYS else "toUInt128OrZero(total_picodollars) DESC NULLS LAST, key"
    rows = database.rows(
        f"""
        {_SCOPE}
        SELECT *, count() OVER () - 1 AS group_count FROM (
            SELECT {key} AS key, grouping(key) AS is_total, {TOTALS} FROM {_FACTS}
            GROUP BY GROUPING SETS ((key), ())
        )
        {"WHERE is_total OR total_calls > 0" if query.group_by in ("model", "provider") else ""}
        ORDER BY is_total DESC, {order} LIMIT {query.limit + 1}
        """,
        parameters,
    )
    if not rows:
        return read_usage(database, query.model_copy(update={"group_by": None}))
    groups = [Group(key=text(row["key"]), **dict(totals_of(row))) for row in rows[1:]]
    if query.group_by in _TIME_KEYS:
        groups.reverse()
    return Usage(totals=totals_of(rows[0]), groups=groups, omitted_groups=rows[0]["group_count"] - len(groups))
