"""A score's pass rate and the cost of an acceptable outcome, by variant and period.

The API, the pages, Grafana, the production frontier and alerts all take their figures from here.
"""

import functools
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from spangate.models import OutcomeFigures, OutcomeQuery, Outcomes
from spangate_evals.errors import EvalError, counted
from spangate_evals.judges.rates import JudgedRate, judged_rate, uncorrected_rate
from spangate_evals.judges.standing import Circumstances
from spangate_evals.quality.papers import papers_of
from spangate_evals.quality.population import population_of
from spangate_evals.quality.setup import OutcomeSettings, Quality
from spangate_evals.stats.arrays import Floats, Integers
from spangate_evals.stats.corrected import Sample, altered, errors_of, shares, standing_in
from spangate_evals.stats.outcomes import economics, tolerable_error
from spangate_evals.stats.rates import LEAST_FOR_MEAN

MAX_GROUPS, MAX_SERIES, MAX_STEPS = 100, 8, 400


class Survey:
    """One reading of the store, from which the figures of any part of it follow. `at` is a part's rows."""

    def __init__(self, quality: Quality, query: OutcomeQuery, *, costs: bool = True) -> None:
        until = query.until or datetime.now(UTC) + timedelta(seconds=1)
        since = query.since or until - timedelta(days=1)
        if query.step_s and (until - since).total_seconds() > MAX_STEPS * query.step_s:
            raise EvalError(f"a series has at most {MAX_STEPS} steps; give a longer step_s or a shorter period")
        defaults = quality.settings.get(query.score, OutcomeSettings())
        amounts = {name: getattr(query, name) or default for name, default in defaults}
        self._quality, self._costs, self._kind = quality, costs, quality.kind_of(query.score)
        self._query = query.model_copy(update={"since": since, "until": until, **amounts})
        self._papers = papers_of(quality, query.score) if self._kind == "model" else None
        self.runs = population_of(quality, self._query, costs=costs)

    def outcomes(self, service: str | None = None, *, compared: bool = True) -> Outcomes:
        """`service` narrows what was read. Groups are `compared` when they are to be shown side by side."""
        runs, query = self.runs, self._query
        at = np.flatnonzero(runs.frame.service.equal(service)) if service else np.arange(len(runs.rows))
        traffic = np.bincount(runs.key.codes[at], 1 / runs.frame.probability[at])
        codes = sorted(np.flatnonzero(traffic), key=lambda code: (-traffic[code], runs.key.words[code]))
        parts = {runs.key.words[code]: at[runs.key.codes[at] == code] for code in codes[:MAX_GROUPS]}
        sides = None
        if compared and self._papers and self._papers.licence and len(parts) > 1 and query.by != "service":
            used = self._quality.store.models_by_key(query.model_copy(update={"service": service or query.service}))
            sides = [used[key] for key in parts if key in used]
        series = [
            self.figures(step, sides).model_copy(update={"key": key or None, "time": time})
            for key, part in list(parts.items())[:MAX_SERIES]
            for time, step in self._steps(part)
        ]
        return Outcomes(
            score=query.score,
            kind=self._kind,
            service=service or query.service,
            value_usd=query.value_usd,
            limit_usd=query.limit_usd,
            total=self.figures(at),
            groups=[self.figures(part, sides).model_copy(update={"key": key or None}) for key, part in parts.items()],
            omitted_groups=len(codes) - len(parts),
            series=sorted(series, key=lambda one: one.time or 0),
        )

    def figures(
        self, at: Integers, sides: Sequence[Collection[str]] | None = None, *, use_labels: bool = True
    ) -> OutcomeFigures:
        if not len(at):
            return OutcomeFigures(refusal=f"no run in this period has a score from {self._query.score}")
        rows = self.runs.rows[at] if use_labels else altered(self.runs.rows[at], human=np.nan)
        found = self._rate(at, rows, sides)
        counts = {"unscored": found.unscored, "labels": found.labels, "labels_needed": found.labels_needed}
        shown = OutcomeFigures(runs=found.items, **counts)  # type: ignore[arg-type]
        if found.refusal or not found.effective:
            outdated = int(self.runs.is_outdated[at].sum())
            note = f" ({counted(outdated, 'run')} had an earlier definition of it; a backfill judges them again)"
            shown.refusal = f"{found.refusal}{note * bool(outdated)}"
            return shown
        shown.basis = found.basis if self._kind == "model" else self._kind
        shown.rate, shown.rate_ci = found.rate, found.rate_ci
        shown.effective_runs = 1 / (1 / found.effective + self._variance_of_sessions(at))
        if found.basis == "corrected":
            shown.simulated = bool(self.runs.is_simulated[at].any())
            if errors := errors_of(Sample(rows)):
                (shown.false_accepts, shown.false_accepts_ci), (shown.false_rejects, shown.false_rejects_ci) = errors
        else:
            shown.simulated = bool(self._papers and self._papers.is_simulated)
        if self._costs:
            self._add_costs(shown, rows if found.basis == "corrected" else standing_in(rows))
        return shown

    def _rate(self, at: Integers, rows: Floats, sides: Sequence[Collection[str]] | None) -> JudgedRate:
        if self._papers is None:
            return uncorrected_rate(rows)
        model = self.runs.model
        models = {model.words[code] for code in np.unique(model.codes[at][~self.runs.is_outdated[at]])} - {""}
        judge, licence, circumstances = self._papers
        return judged_rate(judge, licence, rows, **circumstances | Circumstances(models=models, sides=sides))

    def _add_costs(self, shown: OutcomeFigures, rows: Floats) -> None:
        value, limit = self._query.value_usd, self._query.limit_usd
        if (scored := shown.runs - shown.unscored) < LEAST_FOR_MEAN and shown.basis != "corrected":
            shown.cost_refusal = f"a cost for each outcome needs {LEAST_FOR_MEAN} scored runs, and there are {scored}"
            return
        try:
            money = economics(rows)
        except EvalError as error:
            shown.cost_refusal = str(error)
            return
        shown.cost_per_attempt_usd = money.cost_usd.value
        if value:
            shown.net_value_usd, shown.net_value_ci = money.net_value(value)
        shown.against_limit = money.against_limit(limit) if limit else None
        if (each := money.cost_per_acceptable()) is None:
            shown.cost_refusal = "perhaps no outcome is acceptable"
            return
        shown.cost_per_acceptable_usd, shown.cost_per_acceptable_ci = each
        if limit and shown.basis == "corrected":
            shown.tolerable_error = tolerable_error(money.rate.value, each.value, limit)

    def _variance_of_sessions(self, at: Integers) -> float:
        """What is added to a rate's variance, over p(1 - p), if the runs of a session all pass or all fail."""
        weights = shares(1 / self.runs.frame.probability[at])
        sessions = np.bincount(self._sessions[at], weights)
        return max(float(sessions @ sessions - weights @ weights), 0.0)

    @functools.cached_property
    def _sessions(self) -> Integers:
        return np.unique(self.runs.unit, return_inverse=True)[1]

    def _steps(self, at: Integers) -> list[tuple[datetime, Integers]]:
        if not (step := self._query.step_s):
            return []
        numbers, starts = np.unique(self.runs.frame.start_us[at] // (step * 10**6), return_index=True)
        times = [datetime.fromtimestamp(int(number) * step, UTC) for number in numbers]
        return list(zip(times, np.split(at, starts[1:]), strict=True))


def outcomes_of(quality: Quality, query: OutcomeQuery) -> Outcomes:
    return Survey(quality, query).outcomes()
