"""Erasure and retention of labels. Licences hold no content and name no run, so they stay."""

from datetime import UTC, datetime, timedelta

from spangate_collector.config import Retention
from spangate_collector.store.database import Database


def erase_labels(database: Database, trace_ids: list[str]) -> None:
    """`trace_ids` are in upper case."""
    for table in ("labels", "label_draws"):
        _change(database, table, "DELETE", "hex(trace_id) IN {ids:Array(String)}", ids=trace_ids)


def expire_labels(database: Database, retention: Retention) -> None:
    """A label's age is from when it was last written."""
    today = datetime.now(UTC).date()
    if retention.days is not None:
        for table, time in (("labels", "revised_at"), ("label_draws", "drawn_at")):
            _change(database, table, "DELETE", f"{time} < '{today - timedelta(retention.days)}'")
    if retention.content_days is not None:
        old = f"revised_at < '{today - timedelta(retention.content_days)}' AND content != ''"
        _change(database, "labels", "UPDATE content = ''", old)


def _change(database: Database, table: str, change: str, condition: str, **parameters: list[str]) -> None:
    # A mutation is slow even when it finds nothing.
    if database.upkeep.rows(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1", parameters):
        database.upkeep.execute(f"ALTER TABLE {table} {change} WHERE {condition}", parameters)
