"""The user's own prices as a table, with a row for each rule. It needs `[evals]`."""

from pathlib import Path

from pydantic import ValidationError

from spangate.prices import PriceRule
from spangate.tables import Column, TableError, read_table

_RATES = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "cache_write_12h", "web_search")
_COLUMNS = [
    Column("model", required=True),
    *map(Column, ("provider", "server", "tier", "since", "until")),
    *(Column(name, "number", units=("$", "usd")) for name in _RATES),
    Column("discount_percent", "number", units=("%",)),
]


def read_price_rules(path: Path) -> list[PriceRule]:
    """Raises `TableError`."""
    rules = []
    for line, values in read_table(path, _COLUMNS):
        try:
            rules.append(PriceRule(**{name: value for name, value in values.items() if value is not None}))
        except ValidationError as error:
            first = error.errors()[0]
            cause = " ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
            raise TableError(f"{path}, line {line}: {cause}") from None
    return rules
