"""Deleting what is older than the user wants kept. Days are UTC, and one goes once all of it is past the period."""

from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

from spangate_collector.config import Retention
from spangate_collector.store.database import Database
from spangate_collector.upkeep.labels import expire_labels
from spangate_collector.upkeep.rollups import deleting_spans

_TIMES = {"spans": "start_time", "events": "time", "contents": "day"}
_TIMES |= dict.fromkeys(("verdicts", "reasonings"), "start_time")


def _kept(column: str, condition: str) -> str:
    """SQL for a JSON object with only those of its members, `kv`, that meet the condition."""
    members = f"arrayFilter(kv -> {condition}, JSONExtractKeysAndValuesRaw({column}))"
    return (
        f"concat('{{', arrayStringConcat(arrayMap(kv -> concat(toJSONString(kv.1), ':', kv.2), {members}), ','), '}}')"
    )


# An attribute that we do not know may be anybody's words, so only numbers and our own figures stay.
_FIGURES = _kept(
    "attributes", "match(kv.2, '^[-0-9tf]') OR match(kv.1, '^spangate[.](usage|prefix|cache|result|shadow)[.]')"
)
_NO_CONTENT = f"content_fields = [], content_hashes = [], attributes = {_FIGURES}"
_EXPIRE = {
    "spans": (
        f"{_NO_CONTENT}, content_state = 'expired', error_message = '', "
        f"""details = {_kept("details", "kv.1 = 'corrected'")}""",
        "content_state != 'expired'",
    ),
    "events": (_NO_CONTENT, f"notEmpty(content_hashes) OR (attributes != '' AND attributes != {_FIGURES})"),
}


def apply_retention(database: Database, retention: Retention) -> None:
    expire_labels(database, retention)
    if retention.days is not None:
        for table in _TIMES:
            _drop_days(database, table, retention.days)
        old = f"resolved_at < '{datetime.now(UTC).date() - timedelta(retention.days)}'"
        if ids := [row["id"].decode() for row in database.upkeep.rows(f"SELECT id FROM alerts WHERE {old} LIMIT 5000")]:
            database.upkeep.execute("ALTER TABLE alerts DELETE WHERE id IN {ids:Array(String)}", {"ids": ids})
    if retention.content_days is not None:
        for table, (changes, unexpired) in _EXPIRE.items():
            for day in _days_past(database, table, retention.content_days, unexpired):
                with database.rewriting:
                    database.upkeep.execute(
                        f"ALTER TABLE {table} UPDATE {changes} IN PARTITION ID '{day}' WHERE {unexpired}"
                    )
        for table in ("contents", "reasonings"):
            _drop_days(database, table, retention.content_days)


def _drop_days(database: Database, table: str, days: int) -> None:
    for day in _days_past(database, table, days, "true"):
        with database.rewriting, deleting_spans(database, day) if table == "spans" else nullcontext():
            database.upkeep.execute(f"ALTER TABLE {table} DROP PARTITION ID '{day}'")


def _days_past(database: Database, table: str, days: int, condition: str) -> list[int]:
    """As partition ids, which are the numbers `YYYYMMDD`."""
    time = _TIMES[table]
    sql = f"SELECT DISTINCT toYYYYMMDD({time}) AS id FROM {table} WHERE {time} < {{cutoff:Date}} AND ({condition})"
    return [row["id"] for row in database.upkeep.rows(sql, {"cutoff": datetime.now(UTC).date() - timedelta(days)})]
