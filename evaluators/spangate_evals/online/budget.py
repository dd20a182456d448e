"""A judge's daily caps. What a call costs is known only afterwards, so each is admitted on an estimate."""

import time
from collections.abc import Sequence
from typing import Literal
from urllib.parse import urlsplit

from spangate import names
from spangate.models import Spending
from spangate.prices import PICODOLLARS, PriceTable, usage_of
from spangate_evals.calling import server_of
from spangate_evals.judges.definition import Judge
from spangate_evals.pricing import Call

Admission = Literal["now", "later", "cap", "unpriced"]

_MOST_BLIND_CALLS = 3
"""In a day in which no call has had a price, and nothing else limits them."""


def price_of(call: Call, prices: PriceTable) -> float | None:
    picodollars = prices.price_of(call, usage_of(call), time.time_ns()).picodollars
    return None if picodollars is None else picodollars / PICODOLLARS


def list_price(judge: Judge, prices: PriceTable, input_tokens: int, output_tokens: int) -> float | None:
    call = {
        names.PROVIDER: judge.api,
        names.SERVER: urlsplit(server_of(judge) or f"https://api.{judge.api}.com").hostname,
        names.REQUEST_MODEL: judge.model,
        names.USAGE["input_tokens"]: input_tokens,
        names.USAGE["output_tokens"]: output_tokens,
    }
    return price_of(call, prices)


class Budget:
    """For one day. A call with no price, such as one that timed out, is taken to have cost as much as the dearest."""

    def __init__(self, daily_usd: float, daily_calls: int | None, spent: Spending) -> None:
        self._usd, self._calls, self._spent = daily_usd, daily_calls, spent

    def admit(self, least_usd: float, most_usd: float, running: Sequence[float]) -> Admission:
        """Whether a call may start, beside those that are running, each of which may cost up to the amount given."""
        spent, dearest = self._spent, self._spent.dearest_usd
        left = self._usd - spent.cost_usd - spent.unpriced_calls * (dearest or 0) + 1e-12
        has_calls = self._calls is None or spent.calls + len(running) < self._calls
        is_blind = dearest is None and self._calls is None
        if running:
            # Calls overlap only while the most that they could cost fits, so only one can ever go over.
            fits = sum(max(usd, dearest or 0) for usd in (*running, most_usd)) <= left
            return "now" if has_calls and fits and spent.calls and not is_blind else "later"
        if is_blind and spent.unpriced_calls >= _MOST_BLIND_CALLS:
            return "unpriced"
        return "now" if has_calls and max(least_usd, dearest or 0) <= left else "cap"

    def charge(self, costs: Sequence[float | None]) -> None:
        spent = self._spent
        for cost in costs:
            spent.calls += 1
            spent.unpriced_calls += cost is None
            if cost is not None:
                spent.cost_usd, spent.dearest_usd = spent.cost_usd + cost, max(spent.dearest_usd or 0, cost)
