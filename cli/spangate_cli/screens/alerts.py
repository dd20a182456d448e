"""Alerts. Those that are firing are shown in full."""

from collections.abc import Iterator, Sequence

import click

from spangate.models import Alert
from spangate_cli.terminal import dim, inert, line, wrapped
from spangate_dashboards import figures

_DIFF_LINES = 30
_DIFF_COLOURS = {"+": "green", "-": "red"}


def alert_list(alerts: Sequence[Alert], url: str, limit: int) -> str:
    blocks = ["\n".join(_lines(alert, url)) for alert in alerts]
    return "\n\n".join([*blocks, *[dim("--limit may list more.")] * (len(alerts) == limit)]) or "No alert matches."


def _lines(alert: Alert, url: str) -> Iterator[str]:
    is_firing = alert.state == "firing"
    where = line(" > ".join(filter(None, (alert.service, alert.subject))), 200)
    when = figures.ago(alert.resolved_at or alert.fired_at)
    yield f"{click.style(alert.state, 'red' if is_firing else 'green')}  {alert.kind}  {where}  {dim(when)}"
    yield f"  {wrapped(alert.summary, 2)}"
    facts = _facts(alert) if is_firing else []
    facts += [("webhook", f"not told that it is {one.state}: {one.error}") for one in alert.undelivered if one.error]
    if is_firing and alert.diff:
        lines = inert(alert.diff).splitlines()
        yield from (f"    {click.style(text, _DIFF_COLOURS.get(text[:1]))}" for text in lines[:_DIFF_LINES])
        if len(lines) > _DIFF_LINES:
            yield dim("    … --json has the whole diff")
    for name, text in [*facts, ("page", f"{url}/alerts/{alert.id}")]:
        if text:
            yield f"  {dim(f'{name:7}')}  {wrapped(text, 11)}"


def _facts(alert: Alert) -> list[tuple[str, str | None]]:
    facts: list[tuple[str, str | None]] = []
    if alert.kind == "cache_break":
        saving = figures.UNKNOWN if alert.usd_per_day is None else f"{figures.dollars(alert.usd_per_day)} a day"
        facts += [
            ("cause", ", ".join(filter(None, (alert.cause, alert.block, alert.provider_reason)))),
            ("cost", f"{saving}. {alert.basis}." if alert.basis else saving),
        ]
    changed = "; ".join(f"{one.stamp} {one.before or 'none'} → {one.after or 'none'}" for one in alert.stamps)
    example = alert.trace_id and f"spangate trace {alert.trace_id}"
    return [*facts, ("changed", changed), ("fix", alert.fix), ("example", example)]
