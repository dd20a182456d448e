"""The production frontier, where quality may be a sampled judge's or code grader's."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from spangate import Client
from spangate.models import MetricsQuery, OutcomeQuery, Outcomes, RunFigures
from spangate_evals.errors import EvalError
from spangate_evals.frontier import Constraints, Frontier, find_frontier
from spangate_evals.policy import AxisName
from spangate_evals.results.stored import production_frontier, production_results

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def outcome_query(query: MetricsQuery) -> OutcomeQuery:
    if query.by == "model" or query.model:
        raise EvalError(f"{query.score} judges whole runs, so compare by variant or release, and not by model")
    chosen = query.model_dump(include={"service", "since", "until", "score", "variant", "by"}, exclude_none=True)
    return OutcomeQuery(**chosen)


def collector_frontier(
    client: Client, given: Mapping[str, Any], axes: Sequence[AxisName] | None, constraints: Constraints | None
) -> Frontier:
    """`given` are the fields of a `MetricsQuery`."""
    query = MetricsQuery(**given)
    # Only the collector knows whether a score is one that it samples. An empty period asks no more than that.
    kind = client.outcomes(score=query.score, since=_LONG_AGO, until=_LONG_AGO).kind
    outcomes = None if kind == "feedback" else client.outcomes(**outcome_query(query).model_dump())
    return live_frontier(client.run_sample(**given).runs, query.score, outcomes, axes, constraints)


def live_frontier(
    runs: Sequence[RunFigures],
    score: str,
    outcomes: Outcomes | None,
    axes: Sequence[AxisName] | None = None,
    constraints: Constraints | None = None,
) -> Frontier:
    """With the `outcomes` of a sampled score, a variant that has no rate there has no quality here."""
    if outcomes is None or not runs:
        return production_frontier(runs, score, axes, constraints)
    judged = {one.key: one for one in outcomes.groups if one.key}
    name = f"{score} rate" + " (simulated labels)" * any(one.simulated for one in judged.values())
    return find_frontier(production_results(runs), axes, constraints, production=name, judged=judged)
