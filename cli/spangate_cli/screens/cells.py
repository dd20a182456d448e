"""The figures that runs, spans and usage have in common."""

from collections.abc import Mapping

import click

from spangate.finish import Finish
from spangate.models import Span, Totals
from spangate_dashboards import figures

HEAD = ("in → out", "cache", "cost")
NOTHING_YET = "`spangate doctor` says why traces do not arrive."


def usage_cells(totals: Totals) -> list[str]:
    """Under `HEAD`. A sum that lacks some calls ends in a plus."""
    if not totals.model_calls:
        return ["-"] * len(HEAD)
    return [
        at_least(tokens(totals), totals.input_tokens, totals.calls_without_usage),
        figures.percent(totals.cache_hit_rate),
        at_least(figures.dollars(totals.cost_usd), totals.cost_usd, totals.unpriced_calls),
    ]


def at_least(written: str, value: float | None, left_out: int) -> str:
    return f"{written}+" if left_out and value is not None else written


def tokens(usage: Totals | Span) -> str:
    if usage.input_tokens is None and usage.output_tokens is None:
        return figures.UNKNOWN
    return f"{figures.count(usage.input_tokens)} → {figures.count(usage.output_tokens)}"


def marks(problems: Mapping[Finish, int]) -> str:
    return "".join(
        "  " + click.style(f"{finish} x{times}" if times > 1 else finish, "red" if finish == "error" else "yellow")
        for finish, times in problems.items()
    )
