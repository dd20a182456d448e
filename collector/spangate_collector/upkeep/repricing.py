"""Pricing stored calls again, each at its own date, by the present table and rules."""

import pyarrow as pa

from spangate.models import Repriced, Repricing
from spangate.prices import PICODOLLARS, Price, PriceTable, usage_of
from spangate_collector.ingest.attributes import CALL_COLUMNS, standard_attributes
from spangate_collector.queries.values import in_period
from spangate_collector.store import scan
from spangate_collector.store.columns import SPANS
from spangate_collector.store.database import Database

_PRICE_COLUMNS = ("cost_picodollars", "price_source", "unpriced_reason", "cost_parts")
_READ = [*(name for name, _ in CALL_COLUMNS.values()), *_PRICE_COLUMNS, "attributes", "repeat"]


def reprice(database: Database, prices: PriceTable, repricing: Repricing) -> Repriced:
    where, parameters = in_period(repricing)
    before: list[int] = [0, 0]
    after: list[int] = [0, 0]
    calls = changed = 0
    position: tuple[int, str] | None = scan.START
    while position is not None:
        with database.rewriting:
            page, position = scan.page_after(
                database.upkeep, "spans", position, f"{where} AND kind = 'model'", parameters
            )
            new: dict[int, Price] = {}
            starts = page["start_time"].cast(pa.int64()).to_pylist()
            for index, row in enumerate(page.select(_READ).to_pylist()):
                attributes = standard_attributes(row, CALL_COLUMNS)
                price = prices.price_of(attributes, usage_of(attributes), starts[index])
                texts = row["price_source"].decode(), row["unpriced_reason"].decode()
                if price != (row["cost_picodollars"], *texts, row["cost_parts"] or ()):
                    new[index] = price
                if not row["repeat"]:
                    calls += 1
                    changed += price.picodollars != row["cost_picodollars"]
                    for tally, cost in ((before, row["cost_picodollars"]), (after, price.picodollars)):
                        tally[0] += cost or 0
                        tally[1] += cost is None
            if new and not repricing.dry_run:
                # The same key and revision, so these rows replace the old ones.
                database.upkeep.insert("spans", _with_prices(page.take(list(new)), list(new.values()), prices.version))
    return Repriced(
        calls=calls,
        changed=changed,
        cost_usd_before=before[0] / PICODOLLARS,
        cost_usd_after=after[0] / PICODOLLARS,
        unpriced_before=before[1],
        unpriced_after=after[1],
        price_version=prices.version,
    )


def _with_prices(rows: pa.Table, prices: list[Price], version: str) -> pa.Table:
    columns = {
        **dict(zip(_PRICE_COLUMNS, zip(*prices, strict=True), strict=True)),
        "price_version": [version] * len(prices),
    }
    for name, values in columns.items():
        rows = rows.drop_columns(name).append_column(name, pa.array(values, SPANS.field(name).type))
    return rows
