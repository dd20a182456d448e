"""One candidate variant against one baseline variant."""

from collections.abc import Callable
from statistics import fmean, median

from spangate_evals.errors import counted, some
from spangate_evals.gate import differences
from spangate_evals.gate.findings import Axis, Confirmation, Pair
from spangate_evals.policy import AXES, AxisName, Policy
from spangate_evals.pricing import total_of
from spangate_evals.reports.figures import points
from spangate_evals.results.summary import Side, probably_broken, sides_of
from spangate_evals.results.trials import Results
from spangate_evals.stats import paired
from spangate_evals.stats.quality import Sensitivity, evidence_of_breaking, permutation_test
from spangate_evals.stats.rates import Count

ALPHAS: dict[AxisName, float] = {"quality": 0.03, "cost": 0.0025, "latency": 0.0025}
"""The most that each axis blocks of changes that changed nothing: 3.5% together."""

Confirm = Callable[[str, str, list[str]], Results | None]
"""Given the baseline's name, the candidate's and some cases, runs fresh trials of both, in that order of variants.
None if the baseline cannot be run."""

_FRESH_SHARE = 2 / 3
_STANDING_SHARE = {True: 1 / 3, False: 1 / 30}
"""Of the budget, for first trials to need no confirming: less if the baseline is a stored one, which may be lucky."""
_WITHIN_SHARE = 0.4
"""Of the budget for cost or latency, what goes to the test that sees a few cases rise."""
_SUSPICIOUS_P = 0.2
_MOST_SUSPECTS = 10


class Weighing:
    """`share` is this pair's part of the budget for false blocks."""

    def __init__(
        self,
        baseline: Side,
        candidate: Side,
        policy: Policy,
        share: float,
        *,
        interleaved: bool,
        confirm: Confirm | None,
    ) -> None:
        self._baseline, self._candidate, self._policy = baseline, candidate, policy
        self._alphas = {axis: alpha * share for axis, alpha in ALPHAS.items()}
        self._interleaved, self._confirm = interleaved, confirm
        self._refusals: list[str] = []
        self._pair = Pair(baseline=baseline.summary, candidate=candidate.summary)

    def pair(self) -> Pair:
        baseline, candidate, pair = self._baseline, self._candidate, self._pair
        pair.changed = differences.changes(baseline, candidate)
        if objections := differences.objections(baseline, candidate):
            pair.reasons = objections
            return pair
        cases = sorted(name for name, case in baseline.cases.items() if case.scored and candidate.cases[name].scored)
        if not cases:
            pair.reasons = ["no case has a result on both sides"]
            return pair
        pair.cases = differences.moved_cases(baseline, candidate, cases)
        pair.tags = differences.moved_tags(baseline, candidate, cases)
        pair.probably_broken = sorted(probably_broken([baseline, candidate]))
        before, after = ([side.cases[name].count for name in cases] for side in (baseline, candidate))
        sensitivity = Sensitivity(before, after, self._alphas["quality"])
        pair.detectable_drop = sensitivity.smallest_drop()
        pair.axes = [self._quality(before, after), self._relative("cost", cases), self._relative("latency", cases)]
        self._decide(sensitivity)
        if unscored := [
            name for name, case in baseline.cases.items() if case.scored and not candidate.cases[name].scored
        ]:
            cause = next((f": {one.reason}" for one in candidate.cases[unscored[0]].trials if one.reason), "")
            pair.reasons.append(f"the candidate has no result at all for {some(unscored)}, which are left out{cause}")
        return pair

    def _decide(self, sensitivity: Sensitivity) -> None:
        pair, drop = self._pair, self._policy.drop
        worse = [axis for axis in pair.axes if axis.finding in ("worse", "mixed")]
        better = [axis for axis in pair.axes if axis.finding in ("better", "mixed")]
        pair.reasons = [self._words(axis) for axis in pair.axes if axis in worse + better]
        quality, seen = pair.axes[0].finding, pair.detectable_drop
        if worse:
            pair.verdict = "trade-off" if better else "regression"
        elif self._refusals:
            pair.reasons = self._refusals
        elif quality != "same" or (seen is not None and seen <= drop):
            pair.verdict = "pass"
            sight = f", and a drop of {points(seen)} would have shown" if seen and quality == "same" else ""
            pair.reasons.insert(0, f"nothing is measurably worse{sight}")
        else:
            pair.verdict = "inconclusive"
            pair.cases_needed, pair.trials_needed = sensitivity.cases_needed(drop), sensitivity.trials_needed(drop)
            sight = (
                f"the smallest drop that would show is {points(seen)}, not {points(drop)}"
                if seen
                else "no drop could show"
            )
            cure = "no case ever passes, so mend the cases or the agent first"
            if pair.cases_needed and pair.trials_needed:
                cure = f"use {counted(pair.cases_needed, 'case')}, or {counted(pair.trials_needed, 'trial')} a case"
            pair.reasons.insert(0, f"nothing is measurably worse, but {sight}; {cure}")

    def _quality(self, before: list[Count], after: list[Count]) -> Axis:
        axis, alpha = self._blank("quality"), self._alphas["quality"]
        if axis.note:
            return axis
        test = permutation_test(before, after, alpha)
        changes = [new / m - old / n for (old, n), (new, m) in zip(before, after, strict=True)]
        axis.change = fmean(changes)
        if len(set(changes)) > 1:
            low, high = paired.mean_change(changes).interval
            axis.interval = max(low, -1.0), min(high, 1.0)
        is_worse, is_better = test.p_worse <= alpha, test.p_better <= alpha
        if test.p_worse > alpha * _STANDING_SHARE[self._interleaved] and (fresh := self._confirmation(test.p_worse)):
            is_worse = fresh.confirmed
        axis.p_value = test.p_better if axis.change > 0 and not is_worse else test.p_worse
        axis.finding = "mixed" if is_worse and is_better else "worse" if is_worse else "better" if is_better else "same"
        return axis

    def _confirmation(self, p_value: float) -> Confirmation | None:
        """The suspects were chosen for looking bad, so only their fresh trials are tested."""
        pair, alpha = self._pair, self._alphas["quality"]
        least = 0.0 if p_value <= _SUSPICIOUS_P else 0.5
        fallen = [one for one in pair.cases if one.fall > least]
        fallen.sort(key=lambda one: -evidence_of_breaking(one.baseline, one.candidate))
        # Overturning a finding takes more evidence than following up a doubt.
        suspects = fallen[: max(3 * _MOST_SUSPECTS, pair.baseline.cases // 4) if p_value <= alpha else _MOST_SUSPECTS]
        names = [one.case for one in suspects]
        if not (names and self._confirm and self._policy.confirm_trials):
            return None
        if (fresh := self._confirm(self._baseline.variant, self._candidate.variant, names)) is None:
            return None
        baseline, candidate = sides_of(fresh, self._policy.max_missing).values()
        if (
            problem := fresh.unfinished
            or baseline.summary.unknown.get("quality")
            or candidate.summary.unknown.get("quality")
        ):
            self._refusals.append(f"the suspect cases {some(names)} could not be confirmed: {problem}")
            return None
        for one in suspects:
            one.fresh = baseline.cases[one.case].count, candidate.cases[one.case].count
        counts = [one.fresh for one in suspects if one.fresh and one.fresh[0][1] and one.fresh[1][1]]
        p_fresh = permutation_test([old for old, _ in counts], [new for _, new in counts], alpha).p_worse
        costs = [trial.cost_usd for trial in fresh.trials]
        pair.confirmation = Confirmation(
            cases=names,
            trials=len(fresh.trials),
            cost_usd=total_of(costs),
            p_value=p_fresh,
            confirmed=p_fresh <= alpha * _FRESH_SHARE,
        )
        return pair.confirmation

    def _relative(self, name: AxisName, cases: list[str]) -> Axis:
        axis, is_cost = self._blank(name), name == "cost"
        if axis.note:
            return axis
        is_demanded = name in (self._policy.axes or ())
        sides = self._baseline, self._candidate
        if lacking := [side for side in sides if name in side.summary.unknown]:
            axis.note = f"for {lacking[-1].variant}, {lacking[-1].summary.unknown[name]}"
            # A cost that has become unknown may be hiding any rise.
            is_demanded |= is_cost and any(case.costs for case in self._baseline.cases.values())
        elif not is_cost and not self._interleaved:
            axis.note = "the sides did not run interleaved, so a difference may be the hour's"
        else:
            # The median keeps one stalled call from hiding a real slowdown.
            figure = fmean if is_cost else median
            values = (
                [side.cases[case].costs if is_cost else side.cases[case].latencies for side in sides] for case in cases
            )
            trials = [(old, new) for old, new in values if old and new]
            shared = [(figure(old), figure(new)) for old, new in trials]
            if len(shared) > 1:
                change = (paired.cost_change if is_cost else paired.latency_change)(*zip(*shared, strict=True))
                axis.change, axis.interval, axis.p_value = change
                margin = self._policy.cost_margin if is_cost else self._policy.latency_margin
                axis.finding = change.direction(margin, self._alphas[name] * (1 - _WITHIN_SHARE))
                is_repeated = any(len(old) + len(new) > 2 for old, new in trials)
                if axis.finding == "same" and change.estimate > margin and is_repeated:
                    p_value = paired.p_within_cases(trials, 1 + margin, in_logs=not is_cost)
                    if p_value <= self._alphas[name] * _WITHIN_SHARE:
                        axis.finding, axis.p_value = "worse", p_value
                return axis
            axis.note = f"fewer than two cases have a {name} on both sides"
        if is_demanded:
            cure = "add the prices or costs" if is_cost else "gate against a variant"
            others = ",".join(other for other in self._policy.axes or AXES[:2] if other != name) or "quality"
            self._refusals.append(f"{name} cannot be compared ({axis.note}); {cure}, or use --axes {others}")
        return axis

    def _blank(self, name: AxisName) -> Axis:
        before, after = self._baseline.summary.on(name), self._candidate.summary.on(name)
        note = None if name in (self._policy.axes or AXES) else "it was not asked for"
        return Axis(axis=name, finding="not compared", baseline=before, candidate=after, note=note)

    def _words(self, axis: Axis) -> str:
        change, pair = axis.change or 0.0, self._pair
        if axis.axis != "quality":
            size = (
                f"{change + 1:,.0f} times as much"
                if change >= 9
                else f"{abs(change):.0%} {'more' if change > 0 else 'less'}"
            )
            return f"{axis.axis} is {axis.finding}: {size if axis.baseline else 'it was zero'}"
        moved = f"{axis.baseline:.1%} to {axis.candidate:.1%}"
        if axis.finding == "better":
            return f"quality is better: {moved}"
        broken = [one.case for one in pair.cases if one.is_broken]
        details = [moved, *[f"{counted(len(broken), 'case')} broke ({some(broken)})"] * bool(broken)]
        details += ["fresh trials confirm it"] * bool(pair.confirmation)
        return (
            f"quality is {'better in all, but worse on some cases' if axis.finding == 'mixed' else 'worse'}: "
            + "; ".join(details)
        )
