"""The store's own figures, and the calls that it could not price."""

from spangate.models import Period, StoreStatus, Unpriced, UnpricedModel
from spangate_collector.queries.values import from_ns, in_period, text
from spangate_collector.store.database import Database

_MAX_ROWS = 1000


def read_store_status(database: Database, collectors: int) -> StoreStatus:
    (size,) = database.rows(
        f"SELECT sumIf(rows, startsWith(table, 'spans')) AS span_rows, sum(bytes_on_disk) AS bytes_on_disk"
        f" FROM {database.parts} WHERE active AND database = {{database:String}}",
        {"database": database.location.database},
    )
    drops = database.rows(
        f"SELECT service, sum(spans) AS lost FROM drops FINAL GROUP BY service ORDER BY lost DESC LIMIT {_MAX_ROWS}"
    )
    return StoreStatus(
        mode="cluster" if database.location.cluster else "server" if database.is_shared else "embedded",
        schema_version=database.schema_version,
        collectors=collectors,
        sdk_dropped_spans={row["service"].decode(): row["lost"] for row in drops},
        **size,
    )


def read_unpriced(database: Database, period: Period) -> Unpriced:
    where, parameters = in_period(period)
    sql = f"""
        SELECT provider, server, model, unpriced_reason, count() AS calls,
            toUnixTimestamp64Nano(max(start_time)) AS last
        FROM figures WHERE {where} AND billed AND billed_picodollars IS NULL AND finish != 'error'
            -- Most hours have none, and finding that out takes no FINAL.
            AND toStartOfHour(start_time) IN (
                SELECT DISTINCT toStartOfHour(start_time) FROM spans
                WHERE {where} AND kind = 'model' AND cost_picodollars IS NULL AND finish != 'error'
            )
        GROUP BY provider, server, model, unpriced_reason ORDER BY calls DESC, model LIMIT {_MAX_ROWS}
    """
    models = [
        UnpricedModel(
            provider=text(row["provider"]),
            server=text(row["server"]),
            model=text(row["model"]),
            reason=row["unpriced_reason"].decode(),
            calls=row["calls"],
            last_seen=from_ns(row["last"]),
        )
        for row in database.rows(sql, parameters)
    ]
    return Unpriced(models=models)
