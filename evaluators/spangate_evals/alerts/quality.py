"""The rule on a drop in quality: a window's pass rate against that of the time before it."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from spangate.models import Finding, OutcomeFigures, OutcomeQuery
from spangate_evals.alerts.rules import Breach
from spangate_evals.alerts.settings import QualityRule
from spangate_evals.durations import spoken
from spangate_evals.quality import Quality
from spangate_evals.quality.outcomes import Survey
from spangate_evals.stats.arrays import Integers
from spangate_evals.stats.drops import LOOKS_A_WINDOW, chance_of_drop, level_of_a_look

_MOST_SERVICES = 100
_FIX = "See what changed, and read the runs that failed. More labels will show whether people agree."


def drops(rule: QualityRule, quality: Quality, now: datetime) -> Iterator[Breach]:
    """The window moves in steps, so that the looks can be counted."""
    step = rule.window.total_seconds() / LOOKS_A_WINDOW
    until = datetime.fromtimestamp(now.timestamp() // step * step, UTC)
    for score in [rule.score] if rule.score else quality.judges:
        scope = {"service": rule.service, "variant": rule.variant, "since": until - rule.window - rule.baseline}
        query = OutcomeQuery.model_validate(scope | {"score": score, "by": "service", "until": until})
        survey = Survey(quality, query, costs=False)
        services, is_recent = survey.runs.key, survey.runs.frame.start_us >= (until - rule.window).timestamp() * 1e6
        for code in np.argsort(-np.bincount(services.codes))[:_MOST_SERVICES]:
            sides = [np.flatnonzero((services.codes == code) & part) for part in (~is_recent, is_recent)]
            if found := _worst(rule, survey, *sides):
                chance, before, after = found
                finding = _finding(rule, score, services.words[code], before, after, until)
                yield Breach(finding, chance <= level_of_a_look(rule.window.total_seconds(), tests=2))


def _worst(
    rule: QualityRule, survey: Survey, earlier: Integers, recent: Integers
) -> tuple[float, OutcomeFigures, OutcomeFigures] | None:
    """Like is set against like: a judge's own rate and a corrected one differ by its bias, with no drop at all."""
    found = []
    for use_labels in (True, False):
        before, after = (survey.figures(at, use_labels=use_labels) for at in (earlier, recent))
        if before.rate is None or after.rate is None or before.basis != after.basis:
            continue
        if before.rate - after.rate > rule.by:
            chance = chance_of_drop(before.rate, before.effective_runs or 0, after.rate, after.effective_runs or 0)
            found.append((float(chance), before, after))
    return min(found, key=lambda one: one[0], default=None)


def _finding(
    rule: QualityRule, score: str, service: str, before: OutcomeFigures, after: OutcomeFigures, until: datetime
) -> Finding:
    def said(one: OutcomeFigures) -> str:
        assert one.rate_ci
        return f"{one.rate:.1%} ({one.rate_ci[0]:.1%} to {one.rate_ci[1]:.1%}) of {one.runs:,} runs"

    basis = {"corrected": " Both are corrected by labels.", "licensed": " Both are the licensed judge's own rate."}
    summary = (
        f"{score} passed {said(after)} in the last {spoken(rule.window)}, down from {said(before)} before."
        + basis.get(after.basis, "")
        + " They rest on simulated labels." * (before.simulated or after.simulated)
    )
    return Finding(
        kind=rule.kind,
        service=service,
        subject=score + f" of {rule.variant}" * bool(rule.variant),
        summary=summary,
        fix=_FIX,
        last_seen=until,
        value=after.rate,
        threshold=before.rate,
        calls=after.runs,
    )
