"""Reading a table from end to end in key order, a bounded page at a time."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from spangate_collector.store.database import Connections, Parameters

_PAGE_ROWS = 20_000
_PAGE_BYTES = 16 << 20


# Each table's time, and the rest of its key as text.
_KEYS = {"spans": ("start_time", "hex(concat(trace_id, span_id))"), "events": ("time", "hex(concat(trace_id, digest))")}
_KEYS |= dict.fromkeys(("verdicts", "reasonings"), ("start_time", "hex(concat(trace_id, judge))"))
_LARGE_COLUMNS = {"verdicts": "scores", "reasonings": "reasoning"}
START = (0, "")


def pages(
    connections: Connections,
    table: str,
    where: str = "true",
    parameters: Parameters | None = None,
    rows: int = _PAGE_ROWS,
) -> Iterator[pa.Table]:
    position: tuple[int, str] | None = START
    while position is not None:
        page, position = page_after(connections, table, position, where, parameters, rows)
        if len(page):
            yield page


def page_after(
    connections: Connections,
    table: str,
    position: tuple[int, str],
    where: str = "true",
    parameters: Parameters | None = None,
    rows: int = _PAGE_ROWS,
) -> tuple[pa.Table, tuple[int, str] | None]:
    """The rows after `position`, each once, and the position that follows them, unless they are the last."""
    values = {**(parameters or {}), "number": position[0], "tie": position[1]}
    if table == "contents":
        return _contents_after(connections, values)
    time, tie = _KEYS[table]
    number = f"toUnixTimestamp64Nano({time})"
    rest = (
        f"{time} >= fromUnixTimestamp64Nano({{number:Int64}}) AND ({where})"
        f" AND ({number}, {tie}) > ({{number:Int64}}, {{tie:String}})"
    )
    large = _LARGE_COLUMNS.get(table, "attributes, details, content_hashes")
    # The keys alone say where the page ends, so that FINAL then reads one narrow range.
    keys = connections.table(
        f"SELECT {number} AS number, {tie} AS tie, byteSize({large}) AS bytes"
        f" FROM {table} WHERE {rest} ORDER BY {time}, tie LIMIT {rows}",
        values,
    )
    end = _end_of(keys, rows)
    if end is not None:
        values |= {"last_number": end[0], "last_tie": end[1]}
        rest += (
            f" AND {time} <= fromUnixTimestamp64Nano({{last_number:Int64}})"
            f" AND ({number}, {tie}) <= ({{last_number:Int64}}, {{last_tie:String}})"
        )
    return connections.table(f"SELECT * FROM {table} FINAL WHERE {rest} ORDER BY {time}, {tie}", values), end


def _contents_after(connections: Connections, values: dict[str, Any]) -> tuple[pa.Table, tuple[int, str] | None]:
    """One day at a time, since only within a day are the pieces in order."""
    days = "SELECT DISTINCT toInt64(day) AS n FROM contents WHERE day >= toDate({number:UInt16}) ORDER BY n LIMIT 2"
    day, *later = [row["n"] for row in connections.rows(days, values)] or [0]
    values = {"number": day, "tie": values["tie"] if day == values["number"] else ""}
    rest = "day = toDate({number:UInt16}) AND hash > toFixedString(unhex({tie:String}), 16)"
    keys = connections.table(
        f"SELECT toInt64(day) AS number, hex(hash) AS tie, length(body) AS bytes FROM contents WHERE {rest}"
        f" ORDER BY hash LIMIT {_PAGE_ROWS}",
        values,
    )
    end = _end_of(keys, _PAGE_ROWS)
    if end is not None:
        values["last_tie"] = end[1]
        rest += " AND hash <= toFixedString(unhex({last_tie:String}), 16)"
    page = connections.table(f"SELECT * FROM contents FINAL WHERE {rest}", values)
    return page, end or ((later[0], "") if later else None)


def _end_of(keys: pa.Table, rows: int) -> tuple[int, str] | None:
    total = 0
    for index, size in enumerate(keys["bytes"].to_pylist()):
        if (total := total + size) >= _PAGE_BYTES or index == rows - 1:
            return keys["number"][index].as_py(), keys["tie"][index].as_py().decode()
    return None
