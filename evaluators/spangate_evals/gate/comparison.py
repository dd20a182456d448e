"""The gate's verdict on results."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from spangate_evals.errors import EvalError, counted
from spangate_evals.frontier import known_axes, losses
from spangate_evals.gate.findings import EXIT_CODES, Comparison, CostLimit, Pair, Verdict, Violation
from spangate_evals.gate.pair import Confirm, Weighing
from spangate_evals.policy import Policy
from spangate_evals.pricing import Pricer
from spangate_evals.results.summary import Side, sides_of
from spangate_evals.results.trials import Results, Trial
from spangate_evals.stats.pareto import dominance

if TYPE_CHECKING:
    from spangate_evals.labels.files import Label

_GRAVEST_FIRST: tuple[Verdict, ...] = ("regression", "refused", "trade-off", "inconclusive", "pass")
_LIMIT_VERDICTS: dict[str, Verdict] = {
    "over": "regression",
    "unknown": "refused",
    "undecided": "inconclusive",
    "within": "pass",
}


class _Match(NamedTuple):
    baseline: Side
    candidate: Side
    is_anchor: bool
    interleaved: bool


def compare(
    baseline: Results,
    candidate: Results,
    policy: Policy | None = None,
    *,
    anchor: Results | None = None,
    interleaved: bool | None = None,
    pricer: Pricer | None = None,
    confirm: Confirm | None = None,
    labels: Sequence["Label"] | None = None,
) -> Comparison:
    """Hold each of the candidate's variants against the baseline, and against a release's `anchor`.

    The policy and the prices default to those of the candidate's run. `interleaved` says that the sides ran side by
    side, without which latency decides nothing; by default it is whether they are one run. `labels`, of the
    candidate's trials, correct the acceptable rate that a limit on cost rests on.
    """
    if not (baseline.variants and candidate.variants):
        raise EvalError("there are no results to compare")
    manifest = candidate.manifest
    policy = policy or (manifest.policy if manifest else Policy())
    pricer = pricer or Pricer(manifest.prices.rules if manifest else ())
    if interleaved is None:
        interleaved = bool(manifest and baseline.manifest and manifest.run_id == baseline.manifest.run_id)
    if manifest and manifest.is_selection:
        baseline = baseline.only(cases=manifest.cases)
    candidate = candidate.repriced(pricer)
    matches = _matches(baseline.repriced(pricer), candidate, policy, is_anchor=False, interleaved=interleaved)
    if anchor is not None:
        # A suite grows between releases, so the anchor speaks for the cases that are still as they were.
        kept = _unchanged_cases(anchor, candidate)
        sides = (anchor.only(cases=kept), candidate.only(cases=kept)) if kept else (anchor, candidate)
        matches += _matches(sides[0].repriced(pricer), sides[1], policy, is_anchor=True, interleaved=False)

    violations = list(_violations(candidate.trials))

    def confirming(old: str, new: str, cases: list[str]) -> Results | None:
        fresh = confirm(old, new, cases) if confirm and not violations else None
        if fresh is not None:
            violations.extend(_violations(fresh.by_variant()[fresh.variants[1]]))
        return fresh

    pairs = []
    for old, new, is_anchor, together in matches:
        weighing = Weighing(
            old, new, policy, 1 / len(matches), interleaved=together, confirm=None if is_anchor else confirming
        )
        pairs.append(weighing.pair())
        pairs[-1].is_anchor = is_anchor

    groups: dict[tuple[str, bool], list[Pair]] = {}
    for pair in pairs:
        groups.setdefault((pair.candidate.variant, pair.is_anchor), []).append(pair)
    deciding = [
        pair for pair in map(_deciding, groups.values()) if not (pair.is_anchor and pair.verdict == "inconclusive")
    ]
    limits = _limits(candidate, policy, labels)
    verdicts = [*(pair.verdict for pair in deciding), *(_LIMIT_VERDICTS[one.finding] for one in limits)]
    verdict = min(verdicts, key=_GRAVEST_FIRST.index)
    reasons = [
        f"{pair.title}: {reason}" if len(pairs) > 1 else reason
        for pair in deciding
        if pair.verdict == verdict
        for reason in pair.reasons
    ]
    reasons += [
        f"{one.variant}: {one.reason}" if len(limits) > 1 else one.reason
        for one in limits
        if verdict == "pass" or one.finding != "within"
    ]
    if violations:
        first = violations[0]
        where = f"{'first ' * (len(violations) > 1)}in trial {first.trial} of {first.case}"
        said = f"{counted(len(violations), 'safety violation')}, {where}: {first.reason}"
        verdict, reasons = "regression", [said, *(reasons if verdict == "regression" else ())]
    elif verdict != "regression" and (unchecked := [one for one in candidate.trials if one.unchecked]):
        where = f"{counted(len(unchecked), 'trial')}, such as {unchecked[0].task}"
        verdict, reasons = "refused", [f"a safety rule could not be checked in {where}: {unchecked[0].unchecked[0]}"]
    drops = [pair.detectable_drop for pair in deciding if not pair.is_anchor]
    is_repriced = all(any(trial.calls for trial in side.trials) for side in (baseline, candidate))
    return Comparison(
        verdict=verdict,
        exit_code=EXIT_CODES[verdict],
        reasons=reasons,
        detectable_drop=None if None in drops else max(filter(None, drops)),
        violations=violations,
        pairs=sorted(
            pairs, key=lambda pair: (not any(pair is one for one in deciding), _GRAVEST_FIRST.index(pair.verdict))
        ),
        limits=limits,
        prices=pricer.version if is_repriced else None,
    )


def _limits(candidate: Results, policy: Policy, labels: Sequence["Label"] | None) -> list[CostLimit]:
    if (limit := policy.max_cost_per_acceptable) is None:
        if labels is not None:
            raise EvalError("labels correct the cost of an acceptable outcome, and no limit is set on that")
        return []
    # This loads scipy's optimisers and the judges, which a gate with no limit is spared.
    from spangate_evals.gate.limit import against_limit, labels_by_trace

    scores = None if labels is None else labels_by_trace(labels)
    return [against_limit(side, limit, scores) for side in sides_of(candidate, policy.max_missing).values()]


def _matches(
    baseline: Results, candidate: Results, policy: Policy, *, is_anchor: bool, interleaved: bool
) -> list[_Match]:
    """A candidate meets the baseline's whole frontier. When a whole set is run again, each meets only its own past."""
    olds, news = sides_of(baseline, policy.max_missing), sides_of(candidate, policy.max_missing)
    sides = list(olds.values())
    axes = known_axes([side.summary for side in sides])
    axes = [axis for axis in axes if axis in (policy.axes or axes) and (interleaved or axis != "latency")]
    placed = [side for side in sides if axes and not side.summary.unknown.keys() & axes]
    frontier = sides
    if placed:
        beaten = dominance(losses([side.summary for side in placed], axes))
        frontier = [side for at, side in enumerate(placed) if not beaten[:, at].any()]
    matches = []
    for name, new in news.items():
        rivals = [olds[name]] if name in olds else []
        if not rivals or len(news) == 1:
            rivals += [side for side in frontier if side.variant != name]
        matches += [_Match(old, new, is_anchor, interleaved) for old in rivals]
    return matches


def _deciding(pairs: list[Pair]) -> Pair:
    """Being beaten by any rival decides. Otherwise it is enough to hold the place of one: its own, if it had one."""
    gravest = min(pairs, key=lambda pair: _GRAVEST_FIRST.index(pair.verdict))
    if gravest.verdict in ("regression", "refused"):
        return gravest
    own = [pair for pair in pairs if pair.baseline.variant == pair.candidate.variant]
    return max(own or pairs, key=lambda pair: _GRAVEST_FIRST.index(pair.verdict))


def _unchanged_cases(anchor: Results, candidate: Results) -> set[str]:
    if anchor.manifest and candidate.manifest:
        return {name for name, record in anchor.manifest.cases.items() if candidate.manifest.cases.get(name) == record}
    return {trial.task for trial in anchor.trials} & {trial.task for trial in candidate.trials}


def _violations(trials: Iterable[Trial]) -> Iterable[Violation]:
    for one in trials:
        for reason in one.violations:
            yield Violation(variant=one.variant, case=one.task, trial=one.trial, reason=reason, trace_id=one.trace_id)
