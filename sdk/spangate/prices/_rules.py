"""The user's own prices: for models that the table lacks, and for negotiated rates."""

import fnmatch
from datetime import date
from decimal import Decimal
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from spangate.prices._rates import LIST_TIERS, PICODOLLARS, Rates

Dollars = Annotated[Decimal, Field(ge=0, le=1_000_000)]


class PriceRule(BaseModel):
    """Either rates of its own, in dollars a million tokens, or a discount on the list price."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    model: str = Field(min_length=1)
    """A pattern for the served model, in which `*` stands for anything."""
    provider: str = "*"
    server: str = "*"
    tier: str | None = None
    since: date = date.min
    until: date = date.max

    input: Dollars | None = None
    output: Dollars | None = None
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    cache_write_12h: Dollars | None = None
    web_search: Dollars | None = None
    """In dollars a thousand searches."""
    discount_percent: Decimal | None = Field(None, ge=-1000, le=100)

    @model_validator(mode="after")
    def _is_one_kind_of_rule(self) -> Self:
        others = (self.output, self.cache_read, self.cache_write, self.cache_write_1h, self.web_search)
        if self.discount_percent is None and self.input is None:
            raise ValueError("give an `input` price, or a `discount_percent`")
        if self.discount_percent is not None and any(rate is not None for rate in (self.input, *others)):
            raise ValueError("give either prices or a `discount_percent`, not both")
        if self.cache_write is None and (self.cache_write_1h, self.cache_write_12h) != (None, None):
            raise ValueError("a price for longer cache writes needs a `cache_write` price too")
        if self.since >= self.until:
            raise ValueError("`since` must be before `until`")
        return self

    def applies(self, provider: str, server: str, model: str, tier: str, day: date) -> bool:
        if self.tier is not None:
            in_tier = self.tier in (tier, "*") or (self.tier in LIST_TIERS and tier in LIST_TIERS)
        else:
            # A discount holds for every tier, but one tier's rates are not another's.
            in_tier = self.discount_percent is not None or tier in LIST_TIERS
        patterns = ((model, self.model), (provider, self.provider), (server, self.server))
        matches = all(fnmatch.fnmatchcase(name.lower(), pattern.lower()) for name, pattern in patterns)
        return in_tier and matches and self.since <= day < self.until

    def rates(self) -> Rates:
        """A unit that the rule does not price is left out, so that a call which uses it is refused."""
        zero = Decimal(0)
        per_million = {
            "input_tokens": (self.input, zero),
            "cache_read_tokens": (self.cache_read, self.input),
            "cache_write_tokens": (self.cache_write, self.input),
            "cache_write_1h_tokens": (self.cache_write_1h, self.cache_write),
            "cache_write_12h_tokens": (self.cache_write_12h, self.cache_write),
            "output_tokens": (self.output, zero),
            "reasoning_tokens": (zero, zero),
            "web_searches": (self.web_search and self.web_search * 1000, zero),
        }
        per_unit = {
            unit: round((price - included) * PICODOLLARS / 10**6)
            for unit, (price, included) in per_million.items()
            if price is not None and included is not None
        }
        return Rates(0, per_unit)
