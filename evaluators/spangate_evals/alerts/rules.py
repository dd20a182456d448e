"""The rules from the config file.

A measured rule fires when its whole 95% interval is past the limit, and resolves when the estimate is back within it.
So a few unlucky calls wake nobody, and a figure that hovers at the limit does not flap.
"""

import fnmatch
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from spangate.models import CallMetrics, Finding, MetricsQuery, Point, RunMetrics, Sight, Sighting, ToolMetrics
from spangate_evals.alerts.feed import Feed
from spangate_evals.alerts.settings import LimitRule, ModelRule, RateRule, Rule, SilenceRule, SpanRule, ToolRule
from spangate_evals.durations import spoken
from spangate_evals.stats.rates import LEAST_FOR_MEAN, mean_interval, wilson

MEMORY = timedelta(days=7)
"""How long a silent service, or the model that an alias used to serve, is remembered."""

_FEWEST = 10
_FIXES = {
    "truncation_rate": "Raise the limit on output tokens, or ask for shorter answers.",
    "refusal_rate": "Read the refused runs, and see what changed in the prompt or the model.",
    "tool_error_rate": "Open the example to see the tool's arguments and its error.",
    "cost_per_run": "Open the dearest run, and look at the cache hit rate and the steps a run.",
    "p95_latency": "Open the slowest run to see where its time went.",
    "forbidden_tool": "Open the run, undo what the tool did, and take the tool away from this agent.",
    "model_alias": "Run your suite on the new model, or ask for the old one by its full name.",
    "unpriced_model": "Add the model under `prices` in the config file, restart, and run `spangate reprice`.",
    "service_silent": "Check that the service is running, and that its log shows no error from its exporter.",
}


class Breach(NamedTuple):
    finding: Finding
    is_certain: bool = True
    """If not, it keeps an alert firing, but starts none."""


def check(rule: SpanRule, feed: Feed, now: datetime, watching_since: datetime) -> Iterator[Breach]:
    if isinstance(rule, RateRule):
        return _rates(rule, feed, now)
    if isinstance(rule, LimitRule):
        return _limits(rule, feed, now)
    if isinstance(rule, ToolRule):
        return _forbidden(rule, feed, now)
    if isinstance(rule, SilenceRule):
        return _silences(rule, feed, now, watching_since)
    return (_aliases if rule.kind == "model_alias" else _unpriced)(rule, feed, now)


def _rates(rule: RateRule, feed: Feed, now: datetime) -> Iterator[Breach]:
    query = MetricsQuery(service=rule.service, since=now - rule.window, by="service")
    found: list[tuple[Point, int, int, str | None]]
    if rule.kind == "tool_error_rate":
        what = "tool calls failed"
        found = [(one, one.calls, one.errors, one.failed_trace_id) for one in feed.metrics(ToolMetrics, query).groups]
    else:
        finish = "truncated" if rule.kind == "truncation_rate" else "refused"
        what = f"model calls were {finish}"
        found = [
            (one, one.calls, getattr(one, f"{finish}_calls"), getattr(one, f"{finish}_trace_id"))
            for one in feed.metrics(CallMetrics, query).groups
        ]
    for group, calls, count, trace_id in found:
        if count > rule.above * calls:
            low, high = wilson(count, calls)
            summary = (
                f"{count:,} of {calls:,} {what} in the last {spoken(rule.window)}: {count / calls:.1%} "
                f"({low:.1%} to {high:.1%}), against a limit of {100 * rule.above:g}%."
            )
            figures = {"value": count / calls, "threshold": rule.above, "calls": calls, "trace_id": trace_id}
            yield Breach(_finding(rule, group.key, summary, now, **figures), low > rule.above and calls >= _FEWEST)


def _limits(rule: LimitRule, feed: Feed, now: datetime) -> Iterator[Breach]:
    query = MetricsQuery(service=rule.service, since=now - rule.window, by="service", slow_s=rule.above)
    for runs in feed.metrics(RunMetrics, query).groups:
        if rule.kind == "p95_latency":
            # The p95 is past the limit exactly when more than 5% of runs are.
            value, count, trace_id = runs.p95_s, runs.runs, runs.slowest_trace_id
            is_certain = count >= 2 * _FEWEST and wilson(runs.slow_runs or 0, count)[0] > 0.05
            said = f"The p95 of {count:,} runs is {value or 0:,.2f} s, against a limit of {rule.above:g} s"
        else:
            value, count, trace_id = runs.cost_per_run_usd, runs.runs - runs.unpriced_runs, runs.dearest_trace_id
            interval = mean_interval(value, runs.cost_deviation_usd, count)
            # Too few runs for an interval are still certain if they have spent what 30 would be allowed.
            is_certain = interval[0] > rule.above if interval else (value or 0) * count > LEAST_FOR_MEAN * rule.above
            said = f"{count:,} priced runs cost ${value or 0:,.4f} each, against a limit of ${rule.above:g}"
        if value is not None and value > rule.above:
            figures = {"value": value, "threshold": rule.above, "calls": count, "trace_id": trace_id}
            yield Breach(
                _finding(rule, runs.key, f"{said}, in the last {spoken(rule.window)}.", now, **figures), is_certain
            )


def _forbidden(rule: ToolRule, feed: Feed, now: datetime) -> Iterator[Breach]:
    for (_, tool), sightings in _seen(rule, feed, "tool", now - rule.window).items():
        if any(fnmatch.fnmatchcase(tool, pattern) for pattern in rule.tools):
            one = max(sightings, key=lambda one: one.detail == "ran")
            did = "ran" if one.detail == "ran" else "was asked for by a model"
            yield _breach(
                rule, one, f"The forbidden tool {tool} {did} {_times(one.calls)} in the last {spoken(rule.window)}."
            )


def _aliases(rule: ModelRule, feed: Feed, now: datetime) -> Iterator[Breach]:
    for (_, alias), served in _seen(rule, feed, "served_model", now - rule.window - MEMORY).items():
        *earlier, newest = sorted(served, key=lambda one: one.first_start_ns)
        if earlier and newest.first > now - rule.window:
            old = max(earlier, key=lambda one: one.last)
            yield _breach(
                rule,
                newest,
                f"{alias} is now served by {newest.detail}. Before, it was {old.detail}.",
                f"{alias} > {newest.detail}",
            )


def _unpriced(rule: ModelRule, feed: Feed, now: datetime) -> Iterator[Breach]:
    for (_, model), reasons in _seen(rule, feed, "unpriced_model", now - rule.window).items():
        one = max(reasons, key=lambda one: one.calls)
        yield _breach(rule, one, f"{model or 'A model'} was called {_times(one.calls)} with no price: {one.detail}.")


def _silences(rule: SilenceRule, feed: Feed, now: datetime, watching_since: datetime) -> Iterator[Breach]:
    last: dict[str, datetime | None] = {rule.service: None} if rule.service else {}
    last |= {
        service: one.last for (service, _), (one,) in _seen(rule, feed, "service", now - rule.window - MEMORY).items()
    }
    for service, moment in last.items():
        if moment is None or now - moment > rule.window:
            summary = f"No span has arrived since {moment:%Y-%m-%d %H:%M:%S} UTC." if moment else "No span has arrived."
            # While the collector was away, nothing could arrive.
            yield Breach(_finding(rule, service, summary, moment or watching_since), now - watching_since > rule.window)


def _seen(rule: Rule, feed: Feed, sight: Sight, since: datetime) -> dict[tuple[str, str], list[Sighting]]:
    found = defaultdict(list)
    for one in feed.sightings(sight, since):
        if rule.service in (None, one.service):
            found[one.service, one.name].append(one)
    return found


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def _breach(rule: Rule, one: Sighting, summary: str, subject: str | None = None) -> Breach:
    figures = {"subject": subject or one.name, "calls": one.calls, "trace_id": one.trace_id}
    return Breach(_finding(rule, one.service, summary, one.last, **figures))


def _finding(rule: Rule, service: str | None, summary: str, last_seen: datetime, **figures: Any) -> Finding:
    return Finding(
        kind=rule.kind, service=service or "", summary=summary, fix=_FIXES[rule.kind], last_seen=last_seen, **figures
    )
