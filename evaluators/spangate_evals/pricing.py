"""The cost of a trial's model calls. Their usage is stored, so that any two runs can be priced alike."""

import functools
import importlib.metadata
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import AfterValidator

from spangate import names
from spangate_evals.errors import reading_files

if TYPE_CHECKING:
    from spangate.models import Span
    from spangate.prices import PriceTable

Call = dict[str, Any]
"""The attributes of a model span that its price depends on."""

PRICED_BY = frozenset(
    (
        *(names.OPERATION, names.PROVIDER, names.SERVER, names.API, names.REQUEST_MODEL, names.RESPONSE_MODEL),
        *(names.TIER, names.SPEED, names.GEOGRAPHY, names.ITERATIONS, names.REPORTED_COST, names.UNPRICED_REASON),
        *names.USAGE.values(),
    )
)
CUT_OFF = "the call was cut off before its usage was known"


def _checked(rules: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if not rules:
        return rules
    from spangate.price_files import checked_rules

    return [rule.model_dump(mode="json", exclude_defaults=True) for rule in checked_rules(rules)]


PriceRules = Annotated[list[dict[str, Any]], AfterValidator(_checked)]
"""The fields of each `spangate.prices.PriceRule`."""


class Bill(NamedTuple):
    known_usd: float
    """Of the calls that have a price."""
    unpriced: str | None = None
    """Why one has none."""

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced else self.known_usd


class Pricer:
    """One price table, as it stands at one moment."""

    def __init__(self, rules: Sequence[Mapping[str, Any]] = ()) -> None:
        self._rules, self._now_ns = rules, time.time_ns()

    @classmethod
    def from_table(cls, path: Path) -> "Pricer":
        from spangate.price_files import read_price_rules

        with reading_files():
            return cls([rule.model_dump() for rule in read_price_rules(path)])

    @property
    def version(self) -> str:
        return self._table.version if self._rules else f"genai-prices {importlib.metadata.version('genai-prices')}"

    @functools.cached_property
    def _table(self) -> "PriceTable":
        # The table takes a quarter of a second to load, which a run with no model call is spared.
        from spangate.prices import PriceRule, PriceTable

        return PriceTable([PriceRule(**rule) for rule in self._rules])

    def bill(self, calls: Sequence[Call]) -> Bill:
        if not calls:
            return Bill(0.0)
        from spangate.prices import PICODOLLARS, usage_of

        total, unpriced = 0, None
        for call in calls:
            price = self._table.price_of(call, usage_of(call), self._now_ns)
            if price.picodollars is not None:
                total += price.picodollars
            elif unpriced is None or unpriced.endswith(CUT_OFF):
                model = call.get(names.RESPONSE_MODEL) or call.get(names.REQUEST_MODEL)
                unpriced = f"{model}: {price.unpriced_reason}"
        return Bill(total / PICODOLLARS, unpriced)


def call_of(span: "Span") -> Call:
    """Of a stored model span. It does not say which server answered, so an open model may get no price."""
    fields = {names.PROVIDER: span.provider, names.API: span.api, names.TIER: span.tier}
    fields |= {names.REQUEST_MODEL: span.request_model, names.RESPONSE_MODEL: span.model}
    fields |= {attribute: getattr(span, count, None) for count, attribute in names.USAGE.items()}
    given = {name: value for name, value in fields.items() if value is not None}
    return {name: value for name, value in span.attributes.items() if name in PRICED_BY} | given


def was_turned_away(error_type: str | None, first_chunk_s: float | None) -> bool:
    """Of a call that failed with no usage. Then it cost nothing; one that was cut off may have cost anything."""
    return not first_chunk_s and error_type not in (None, "APITimeoutError")


def total_of(amounts: Iterable[float | None]) -> float | None:
    """Unknown if any of them is."""
    each = list(amounts)
    return None if None in each else sum(filter(None, each), 0.0)


def tokens_in(calls: Sequence[Call], *counts: str) -> int:
    """The sum of the counts that are known, by the keys of `names.USAGE`."""
    return sum(call.get(names.USAGE[count], 0) for call in calls for count in counts)
