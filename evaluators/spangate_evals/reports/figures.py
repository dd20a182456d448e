"""How figures are written."""

import math
from collections.abc import Callable
from urllib.parse import quote

from spangate_evals.reports.document import Link
from spangate_evals.results.summary import Summary
from spangate_evals.stats.rates import Interval

UNKNOWN = "unknown"


def percent(share: float) -> str:
    return f"{share:.1%}"


def dollars(amount: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"${amount:,.{max(2, 2 - math.floor(math.log10(amount)))}f}" if amount > 0 else "$0"


def seconds(value: float) -> str:
    return f"{value:,.2f} s" if value >= 1 else f"{value * 1000:.3g} ms" if value < 0.1 else f"{value * 1000:.0f} ms"


def points(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + " points"


def signed_points(share: float) -> str:
    return f"{100 * share:+.1f}"


def signed_percent(share: float) -> str:
    return f"{share:+,.1%}"


def written(form: Callable[[float], str], value: float | None, interval: Interval | None = None) -> str:
    if value is None:
        return UNKNOWN
    return form(value) + (f" ({form(interval[0])} to {form(interval[1])})" if interval else "")


def change_of(form: str, value: float | None, interval: Interval | None = None) -> str:
    """In points for a `rate`, and otherwise as a share."""
    shown = UNKNOWN if value is None else f"{signed_points(value)} points" if form == "rate" else signed_percent(value)
    return f"{shown} ({span_of(form, interval)})" if interval else shown


def span_of(form: str, interval: Interval) -> str:
    if interval == (-1, math.inf):
        return "too wide to say"
    low, high = map(signed_points if form == "rate" else signed_percent, interval)
    return f"{low} to {high}" if math.isfinite(interval[1]) else f"{low} or more"


def margin_of(form: str, margin: float) -> str:
    return f"{100 * margin:.4g}{' points' if form == 'rate' else '%'}"


def trace(trace_id: str | None, collector: str | None) -> str | Link:
    if trace_id and collector:
        return Link(trace_id[:8], f"{collector.rstrip('/')}/traces/{quote(trace_id, safe='')}")
    return trace_id or ""


RELIABILITY = ("majority", "flaky", "pass^k", "cache hits", "failed by", "missing")


def reliability(one: Summary) -> list[str]:
    """The cells under `RELIABILITY`."""
    repeated = len(one.pass_k) > 1
    return [
        written(percent, one.majority) if repeated else "",
        written(percent, one.flake_rate) if repeated else "",
        " ".join(f"{chance:.3f}" for chance in one.pass_k[:5]) if repeated else "",
        "" if one.cache_hit_rate is None else percent(one.cache_hit_rate),
        ", ".join(f"{status} {count:,}" for status, count in sorted(one.failures.items())),
        f"{one.missing:,}" if one.missing else "",
    ]
