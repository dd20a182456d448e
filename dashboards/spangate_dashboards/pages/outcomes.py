"""The outcomes at the top of the Quality dashboard."""

import html
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from fastapi import Request

from spangate import score_names
from spangate.models import OutcomeFigures, OutcomeQuery, Outcomes
from spangate_dashboards.boards import BASES, SIMULATED_NOTE
from spangate_dashboards.pages.filters import query_of
from spangate_evals.errors import EvalError
from spangate_evals.quality import Quality

# Each step stands on its own labels, so there are few: the most steps of each width.
_STEPS = ((60, 16), (300, 13), (1800, 13), (7200, 13), (86_400, 62), (604_800, 106), (31_536_000, 400))


def quality_in(request: Request) -> Quality:
    """What `add_quality` left."""
    quality: Quality | None = getattr(request.app.state, "quality", None)
    if quality is None:
        raise EvalError("this application serves no labels or outcomes")
    return quality


def sampled_scores(request: Request) -> list[str]:
    return list(quality_in(request).judges) if hasattr(request.app.state, "quality") else []


def outcomes_shown(
    quality: Quality, given: Mapping[str, str], by: str | None, since: datetime, until: datetime
) -> dict[str, Any]:
    from spangate_evals.quality.outcomes import outcomes_of
    from spangate_evals.quality.papers import status_of

    scores = list(dict.fromkeys([*quality.judges, *quality.settings, score_names.SUCCESS]))
    query = query_of(OutcomeQuery, {"score": scores[0], **given, "by": by or "variant"})
    step = next(step for step, most in _STEPS if (until - since).total_seconds() <= step * most)
    found = outcomes_of(quality, query.model_copy(update={"since": since, "until": until, "step_s": step}))
    times = range(int(since.timestamp()) // step * step, int(until.timestamp()), step)
    return {
        "outcomes": found,
        "scores": scores,
        "bases": BASES,
        "simulated_note": SIMULATED_NOTE,
        "status": status_of(quality, found.score) if found.kind == "model" else None,
        "outcome_chart": _chart(found, times),
    }


def _chart(found: Outcomes, times: range) -> dict[str, Any]:
    """A line for each variant and basis, since a judge's own rate and a corrected one differ by its bias."""
    series: dict[str, dict[int, OutcomeFigures]] = {}
    for point in found.series:
        if point.time and point.rate is not None:
            name = f"{(point.key or '(none)')[:60]}: {point.basis}" + f", {SIMULATED_NOTE}" * point.simulated
            series.setdefault(name, {})[int(point.time.timestamp())] = point
    return {
        "form": "lines",
        "unit": "percent",
        "times": list(times),
        "step": times.step,
        "series": [
            {
                "name": html.escape(name, quote=False),
                "values": [points[time].rate if time in points else None for time in times],
                "intervals": [points[time].rate_ci if time in points else None for time in times],
            }
            for name, points in sorted(series.items())
        ],
    }
