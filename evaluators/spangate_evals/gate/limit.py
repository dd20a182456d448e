"""A limit on what an acceptable outcome may cost. It is the candidate's alone, whatever the baseline cost."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from spangate_evals.errors import EvalError, counted
from spangate_evals.gate.findings import CostLimit
from spangate_evals.judges.standing import LEAST_LABELS
from spangate_evals.labels.files import Label, human_scores
from spangate_evals.policy import MAX_UNPRICED
from spangate_evals.reports.figures import dollars, written
from spangate_evals.results.summary import Side
from spangate_evals.results.trials import Trial
from spangate_evals.stats.corrected import Observation
from spangate_evals.stats.outcomes import economics, tolerable_error
from spangate_evals.stats.rates import LEAST_FOR_MEAN

LEAST_CASES = 10


def labels_by_trace(labels: Sequence[Label]) -> dict[str, float]:
    """Raises `EvalError` unless they are pass and fail."""
    if odd := [one for one in labels if one.label not in (None, 0, 1)]:
        raise EvalError(f"the label of {odd[0].item} is {odd[0].label!r}, and a cost limit needs pass or fail")
    return human_scores(labels)


def against_limit(side: Side, limit_usd: float, labels: Mapping[str, float] | None) -> CostLimit:
    """Trials of one case are not independent, so each case is one observation."""
    cases = [scored for case in side.cases.values() if (scored := [t for t in case.trials if t.passed is not None])]
    trials = [trial for case in cases for trial in case]
    labelled = sum(trial.trace_id in (labels or ()) for trial in trials)
    is_judged = any(trial.verdicts for trial in trials)
    found = CostLimit(
        variant=side.variant,
        limit_usd=limit_usd,
        basis="labels" if labels is not None else "licensed judge" if is_judged else "graders",
        labels=labelled,
    )
    if problem := side.summary.unknown.get("quality") or _why_no_cost(side, trials):
        return _said(found, f"is not known: {problem}")
    if labels is not None and labelled < LEAST_LABELS:
        problem = f"{labelled} of its trials have an independent label that was drawn at random"
        return _said(found, f"cannot be corrected: {problem}, and it takes {LEAST_LABELS}")
    if len(cases) < LEAST_CASES or len(trials) < LEAST_FOR_MEAN:
        found.finding = "undecided"
        return _said(found, f"cannot be told from fewer than {LEAST_CASES} cases and {LEAST_FOR_MEAN} trials")
    share = labelled / max(sum(trial.status == "ok" for trial in trials), 1)
    try:
        money = economics([_observation(side, case, labels, share) for case in cases], least_labels=LEAST_CASES)
    except EvalError as error:
        return _said(found, f"is not known: {error}")
    found.finding, found.attempt_usd = money.against_limit(limit_usd), money.cost_usd.value
    found.extra_usd = fmean(fmean(trial.extra_cost_usd or 0 for trial in case) for case in cases)
    found.rate, found.rate_ci = money.rate
    found.net_value_usd, found.net_value_ci = money.net_value(limit_usd)
    if cost := money.cost_per_acceptable():
        found.cost_usd, found.cost_ci = cost
        if labels is not None:
            found.tolerable_error = tolerable_error(money.rate.value, cost.value, limit_usd)
    size = written(dollars, *cost) if cost else "unbounded, since perhaps no outcome is acceptable"
    where = {"within": "within", "over": "over", "undecided": "perhaps over"}[found.finding]
    cure = f"; {'label more trials' if labels else 'add cases'}, or raise the limit" * (found.finding == "undecided")
    return _said(found, f"is {size}: {where} the limit of {dollars(limit_usd)}{cure}")


def _said(found: CostLimit, words: str) -> CostLimit:
    found.reason = f"the cost of an acceptable outcome {words}"
    return found


def _why_no_cost(side: Side, trials: Sequence[Trial]) -> str | None:
    unknown = [trial for trial in trials if _cost(side, trial) is None]
    if len(unknown) <= (MAX_UNPRICED + 1e-9) * len(trials):
        return None
    cause = next((one.unpriced for one in unknown if one.unpriced), None)
    if any(one.extra_cost_usd is None for one in unknown):
        cause = "a cost given as feedback is not an amount of 0 or more"
    return f"{len(unknown):,} of {counted(len(trials), 'trial')} have no cost" + (f" ({cause})" if cause else "")


def _cost(side: Side, trial: Trial) -> float | None:
    """An agent whose calls are not seen may report all of its cost as feedback."""
    is_free = trial.calls == [] and not trial.unpriced and (side.is_metered or trial.extra_cost_usd)
    if trial.extra_cost_usd is None or (trial.cost_usd is None and not is_free):
        return None
    return (trial.cost_usd or 0.0) + trial.extra_cost_usd


def _observation(side: Side, case: Sequence[Trial], labels: Mapping[str, float] | None, share: float) -> Observation:
    """`share` of the trials that gave an answer were labelled. One that gave none has failed, and needs no label."""
    costs = [cost for trial in case if (cost := _cost(side, trial)) is not None]
    cost, passed = fmean(costs) if costs else None, fmean(bool(trial.passed) for trial in case)
    answered = [trial for trial in case if trial.status == "ok"]
    if labels is None or not answered:
        return Observation(None if labels is None else passed, passed, cost_usd=cost)
    given = [labels[one.trace_id] * _code_passes(one) for one in answered if one.trace_id and one.trace_id in labels]
    human = fmean(given) * len(answered) / len(case) if given else None
    return Observation(passed, human, label_probability=1 - (1 - share) ** len(answered), cost_usd=cost)


def _code_passes(trial: Trial) -> bool:
    """A label takes the place of the judges' verdicts. It does not overrule a code grader."""
    has_zero = any(score == 0 for name, score in trial.scores.items() if name not in trial.verdicts)
    return bool(trial.passed) or ("fail" in trial.verdicts.values() and not has_zero)
