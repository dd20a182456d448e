"""Tokens and cost, by group."""

from spangate.models import Totals, Usage
from spangate_cli.screens.cells import NOTHING_YET, at_least
from spangate_cli.terminal import aligned, dim, line
from spangate_dashboards import figures

_HEAD = ("calls", "input", "cache read", "cache write", "output", "cache hits", "cost")


def usage_table(usage: Usage, by: str, source: str) -> str:
    totals = usage.totals
    if not totals.model_calls:
        return f"No {source} model call matches. {NOTHING_YET}"
    rows = [[*_cells(group), line(group.key, 100) if group.key else dim("none")] for group in usage.groups]
    notes = [
        (usage.omitted_groups, "Groups that are only in the total: {:,}. --limit lists more."),
        (totals.unpriced_calls, "Calls with no price: {:,}. A + marks a sum without them; see `spangate unpriced`."),
        (totals.calls_without_usage, "Calls that did not report their tokens: {:,}. A + marks a sum without them."),
    ]
    lines = aligned((*_HEAD, line(by)), [*rows, [*_cells(totals), dim("in all")]])
    return "\n".join([*lines, *(dim(words.format(count)) for count, words in notes if count)])


def _cells(totals: Totals) -> list[str]:
    counts = (totals.input_tokens, totals.cache_read_tokens, totals.cache_write_tokens, totals.output_tokens)
    return [
        figures.count(totals.model_calls),
        *(at_least(figures.count(count), count, totals.calls_without_usage) for count in counts),
        figures.percent(totals.cache_hit_rate) if totals.model_calls else "-",
        at_least(figures.dollars(totals.cost_usd), totals.cost_usd, totals.unpriced_calls),
    ]
