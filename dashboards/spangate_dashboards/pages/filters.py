"""The filters in a page's address."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from fastapi import Request

from spangate.models import Period

PERIODS = {
    "5m": ("Last 5 minutes", timedelta(minutes=5)),
    "15m": ("Last 15 minutes", timedelta(minutes=15)),
    "1h": ("Last hour", timedelta(hours=1)),
    "24h": ("Last 24 hours", timedelta(days=1)),
    "7d": ("Last 7 days", timedelta(days=7)),
    "30d": ("Last 30 days", timedelta(days=30)),
}

_DAY = timedelta(days=1)
_Query = TypeVar("_Query", bound=Period)


def given_in(request: Request) -> dict[str, str]:
    return {name: value.strip() for name, value in request.query_params.items() if value.strip()}


def query_of(kind: type[_Query], given: Mapping[str, str]) -> _Query:
    """Raises pydantic's `ValidationError`."""
    filters: dict[str, Any] = {name: value for name, value in given.items() if name in kind.model_fields}
    if period := PERIODS.get(given.get("period", "")):
        filters.setdefault("since", datetime.now(UTC) - period[1])
    return kind(**filters)


def with_period(given: dict[str, str], last_span: datetime | None = None) -> dict[str, str]:
    """Where none is chosen: a day, or more for a store that has gone quiet."""
    if given.get("period") in PERIODS or "since" in given:
        return given
    reach = max(_DAY, datetime.now(UTC) - last_span) if last_span else _DAY
    return given | {"period": next((name for name, (_, length) in PERIODS.items() if length >= reach), "30d")}
