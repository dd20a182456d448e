"""A judge's daily caps. What a call costs is known only afterwards, so each is admitted on the most that it could."""

import time
from collections.abc import Sequence
from typing import Literal
from urllib.parse import urlsplit

from spangate import names
from spangate.models import Spending
from spangate.prices import PICODOLLARS, PriceTable, usage_of
from spangate_evals.calling import server_of
from spangate_evals.judges.definition import Judge
from spangate_evals.pricing import CUT_OFF, Call

Admission = Literal["now", "later", "cap", "unpriced"]

_MOST_BLIND_CALLS = 3
"""Replies with no price, in a day in which none has had one and nothing else limits them."""
_TRIES = 3
"""The providers' clients send a request so many times before they report a timeout, and each may be billed."""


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
    """For one day. A call with no price is taken to have cost as much as the dearest.

    If it timed out and there is no dearest yet, it is taken to have cost the most that a call can.
    """

    def __init__(self, daily_usd: float, daily_calls: int | None, spent: Spending) -> None:
        self._usd, self._calls, self._spent = daily_usd, daily_calls, spent

    def admit(self, least_usd: float, most_usd: float, running: Sequence[float]) -> Admission:
        """Whether a call may start, beside those that are running, each of which may cost up to the amount given.

        One that runs alone needs only `least_usd`, since its reply is then held to what is left.
        """
        spent, dearest = self._spent, self._spent.dearest_usd
        blind_calls = spent.unpriced_calls - spent.cut_off_calls
        left = self.left_usd(most_usd)
        has_calls = self._calls is None or spent.calls + len(running) < self._calls
        is_blind = dearest is None and self._calls is None
        if running:
            fits = sum(max(usd, dearest or 0) for usd in (*running, most_usd)) <= left
            return "now" if has_calls and fits and spent.calls and not is_blind else "later"
        if is_blind and blind_calls >= _MOST_BLIND_CALLS:
            return "unpriced"
        return "now" if has_calls and max(least_usd, dearest or 0) <= left else "cap"

    def left_usd(self, most_usd: float) -> float:
        spent, dearest = self._spent, self._spent.dearest_usd
        blind_usd = (spent.unpriced_calls - spent.cut_off_calls) * (dearest or 0)
        return self._usd - spent.cost_usd - blind_usd - spent.cut_off_calls * _TRIES * (dearest or most_usd) + 1e-12

    def charge(self, calls: Sequence[Call], costs: Sequence[float | None]) -> None:
        spent = self._spent
        for call, cost in zip(calls, costs, strict=True):
            spent.calls += 1
            spent.unpriced_calls += cost is None
            spent.cut_off_calls += cost is None and call.get(names.UNPRICED_REASON) == CUT_OFF
            if cost is not None:
                spent.cost_usd, spent.dearest_usd = spent.cost_usd + cost, max(spent.dearest_usd or 0, cost)
