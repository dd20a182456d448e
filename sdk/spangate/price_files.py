"""The user's own prices, as a suite, the config or a file of their own has them. It needs `[evals]`."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any

from dateutil.parser import parse
from pydantic import BeforeValidator, TypeAdapter, ValidationError

from spangate.mistakes import FileError, Place, listing, mistakes_in
from spangate.prices import PriceRule
from spangate.tables import Column, read_table
from spangate.yaml_files import YAML_SUFFIXES, YamlFile

_RATES = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "cache_write_12h", "web_search")
_COLUMNS = [
    Column("model", required=True),
    *map(Column, ("provider", "server", "tier", "since", "until")),
    *(Column(name, "number", units=("$", "usd")) for name in _RATES),
    Column("discount_percent", "number", units=("%",)),
]


def _with_dates(rule: Any) -> Any:
    """A rule without its empty fields, and with its dates read however they are spelled."""
    if not isinstance(rule, dict):
        return rule
    given = {name: value for name, value in rule.items() if value not in (None, "")}
    return given | {
        name: _date(name, given[name]) for name in ("since", "until") if isinstance(given.get(name), str | int)
    }


def _date(name: str, written: str | int) -> date:
    text = str(written)
    # Two defaults show up a missing part, and both orders an ambiguous one. After a year, the month comes first.
    orders = (False,) if text[:4].isdigit() else (False, True)
    try:
        readings = {
            parse(text, dayfirst=order, default=datetime(2000 + n, n, n, tzinfo=UTC)).date()
            for order in orders
            for n in (1, 3)
        }
    except (ValueError, OverflowError):
        readings = set()
    if len(readings) != 1:
        raise ValueError(f"{name}: {text!r} is not clearly one date; write it like 2027-01-31")
    return readings.pop()


WrittenRule = Annotated[PriceRule, BeforeValidator(_with_dates)]
_RULES = TypeAdapter(list[WrittenRule])


def checked_rules(rules: Any) -> list[PriceRule]:
    """Raises `ValidationError`."""
    return _RULES.validate_python(rules)


def read_price_rules(path: Path) -> list[PriceRule]:
    """From a table, or from YAML that is a list of rules or has one under `prices`. Raises `FileError`."""
    rules, where = _in_yaml(YamlFile(path)) if path.suffix.lower() in YAML_SUFFIXES else _in_table(path)
    try:
        return checked_rules(rules)
    except ValidationError as error:
        raise FileError(listing([(where(place), words) for place, words in mistakes_in(error, PriceRule)])) from None


def _in_yaml(file: YamlFile) -> tuple[Any, Callable[[Place], str]]:
    rules = file.data.get("prices") if isinstance(file.data, dict) else file.data
    if not isinstance(rules, list):
        raise FileError(f"{file.where(('prices',))}: prices are a list of rules, each of which starts with `- model:`")
    return rules, lambda place: file.where(("prices", *place))


def _in_table(path: Path) -> tuple[Any, Callable[[Place], str]]:
    rows = read_table(path, _COLUMNS)
    return [row.values for row in rows], lambda place: f"{path}, line {rows[int(place[0])].line}"
