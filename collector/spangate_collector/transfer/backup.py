"""The collector's half of backup and restore: tables as Parquet pages."""

import io
import re

import pyarrow as pa
import pyarrow.parquet as parquet

from spangate_collector.errors import BadInput
from spangate_collector.store import scan
from spangate_collector.store.database import Database
from spangate_collector.store.repeats import mark_repeated_results
from spangate_collector.store.writer import Writer
from spangate_collector.transfer.backup_file import Table


def read_page(database: Database, table: Table, cursor: str) -> tuple[bytes, str]:
    """The page, and the cursor of the next one if there is one."""
    match = re.fullmatch(r"([0-9]{1,19})-([0-9A-F]*)", cursor or "0-")
    if match is None:
        raise BadInput("the cursor is not one that this route gave")
    if table in ("drops", "alerts", "labels", "label_draws", "licences"):
        page, following = database.upkeep.table(f"SELECT * FROM {table} FINAL"), None
    else:
        page, following = scan.page_after(database.upkeep, table, (int(match[1]), match[2]))
    file = io.BytesIO()
    if len(page):
        parquet.write_table(page, file, compression="zstd")
    return file.getvalue(), f"{following[0]}-{following[1]}" if following else ""


def write_page(database: Database, writer: Writer, table: Table, page: bytes) -> int:
    """Columns are matched by name, so a page from an earlier schema gets the defaults of the columns added since."""
    try:
        rows = parquet.read_table(io.BytesIO(page))
    except (pa.ArrowException, OSError) as error:
        raise BadInput(f"the page is not Parquet: {error}") from None
    sql = "SELECT name FROM system.columns WHERE database = currentDatabase() AND table = {table:String}"
    known = {row["name"].decode() for row in database.rows(sql, {"table": table})}
    if unknown := set(rows.column_names) - known:
        raise BadInput(f"{table} has no column {sorted(unknown)[0][:64]!r}")
    if "ingested_at" in rows.column_names:
        writer.insert_rows(table, rows)
    else:
        database.upkeep.insert(table, rows)
    if "result_id" in rows.column_names:
        mark_repeated_results(database, {result.decode() for result in rows["result_id"].to_pylist() if result})
    return len(rows)
