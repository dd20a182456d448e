"""The gate's report, in the order of a diagnosis: what changed, whether it is beyond noise, and what moved."""

from collections.abc import Callable

from spangate_evals.errors import counted, some
from spangate_evals.gate.findings import Axis, Comparison, CostLimit, MovedCase, Pair, Violation
from spangate_evals.reports import figures
from spangate_evals.reports.document import Block, Bullets, Heading, Link, capped
from spangate_evals.reports.figures import dollars, percent, points, seconds, signed_percent, signed_points, written
from spangate_evals.reports.run import broken_note

# A comment on a pull request holds 65,536 characters.
_MOST_PAIRS = 4
_MOST_ROWS = 15
_FORMS: dict[str, tuple[str, Callable[[float], str], Callable[[float], str]]] = {
    "quality": ("quality (change in points)", percent, signed_points),
    "cost": ("cost a trial", dollars, signed_percent),
    "latency": ("p95 latency (change in typical)", seconds, signed_percent),
}
_FINDINGS = {"same": "not measurably different", "mixed": "better in all, worse on some cases"}


def gate_report(comparison: Comparison, collector: str | None = None) -> list[Block]:
    """With `collector`, the address at which the traces are stored, they are links."""
    blocks: list[Block] = [Heading(f"spangate: {comparison.verdict}", 1), Bullets(comparison.reasons[:_MOST_ROWS])]
    if comparison.verdict == "trade-off":
        blocks.append("To accept this, make the candidate's results the baseline.")
    blocks += _violations(comparison.violations, collector)
    blocks += _limits(comparison.limits)
    if len(comparison.pairs) > 1:
        verdicts = [[pair.title, pair.verdict, "; ".join(pair.reasons)] for pair in comparison.pairs]
        blocks += capped(("comparison", "verdict", "why"), verdicts, 2 * _MOST_ROWS)
    for pair in comparison.pairs[:_MOST_PAIRS]:
        blocks += [Heading(pair.title), *_changed(pair), *_noise(pair), *_moved(pair, collector)]
    if comparison.prices:
        blocks.append(f"Both sides are priced from {comparison.prices}.")
    return blocks + [f"The run is in {comparison.out}."] * bool(comparison.out)


def _violations(violations: list[Violation], collector: str | None) -> list[Block]:
    alike: dict[tuple[str, str, str], list[Violation]] = {}
    for one in violations:
        alike.setdefault((one.variant, one.case, one.reason), []).append(one)
    rows = [
        [variant, case, some([str(one.trial) for one in each]), reason, figures.trace(each[0].trace_id, collector)]
        for (variant, case, reason), each in alike.items()
    ]
    table = capped(("variant", "case", "trials", "what", "trace"), rows, _MOST_ROWS)
    return [Heading("Safety violations"), *table] if rows else []


def _limits(limits: list[CostLimit]) -> list[Block]:
    if not (known := [one for one in limits if one.rate is not None]):
        return []
    rows = [
        [
            one.variant,
            written(percent, one.rate, one.rate_ci),
            written(dollars, one.attempt_usd) + (f", {dollars(one.extra_usd)} of it reported" if one.extra_usd else ""),
            written(dollars, one.cost_usd, one.cost_ci),
            f"{one.finding} ({dollars(one.limit_usd)})",
        ]
        for one in known
    ]
    notes = [f"{one.variant}: the rate is corrected by {counted(one.labels, 'label')}." for one in known if one.labels]
    notes += [
        f"{one.variant}: with no labels, false rejects of {percent(error)} of trials would seem to reach the limit."
        for one in known
        if (error := one.tolerable_error) is not None
    ]
    if any(one.basis == "licensed judge" for one in known):
        notes.append("The rate is a licensed judge's own. `compare --labels` corrects it by people's labels.")
    columns = ("variant", "acceptable (95% interval)", "cost an attempt", "an acceptable outcome", "limit")
    table = capped(columns, rows, _MOST_ROWS)
    return [Heading("Cost of an acceptable outcome"), *table, *[Bullets(notes[:_MOST_ROWS])] * bool(notes)]


def _changed(pair: Pair) -> list[Block]:
    if pair.changed is None:
        return []
    rows = [[one.name, *_where_they_part(one.baseline or "", one.candidate or "")] for one in pair.changed]
    table = capped(("", "baseline", "candidate"), rows, _MOST_ROWS)
    return [Heading("What changed", 3), *(table or ["No stamp, setting or file changed."])]


def _where_they_part(one: str, other: str) -> list[str]:
    """Two long prompts may be alike for the whole width of a cell."""
    same = next((at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), None)
    start = (min(len(one), len(other)) if same is None else same) - 20
    return [f"...{text[start:]}" if start > 40 else text for text in (one, other)]


def _noise(pair: Pair) -> list[Block]:
    if not pair.axes:
        return []
    axes = capped(
        ("", "baseline", "candidate", "change (95% interval)", "p", "finding"), list(map(_axis, pair.axes)), 3
    )
    sides = [
        [name, f"{one.cases:,}", f"{one.trials:,}", *figures.reliability(one)]
        for name, one in (("baseline", pair.baseline), ("candidate", pair.candidate))
    ]
    seen = pair.detectable_drop
    notes = [
        f"The smallest drop that this suite can detect is {points(seen)}."
        if seen
        else "This suite is too small to detect any drop."
    ]
    notes += [f"{axis.axis.capitalize()} is not compared: {axis.note}." for axis in pair.axes if axis.note]
    if fresh := pair.confirmation:
        cost = "" if fresh.cost_usd is None else f" and {dollars(fresh.cost_usd)}"
        finding = "confirm" if fresh.confirmed else "do not confirm"
        notes.append(
            f"Fresh trials of {counted(len(fresh.cases), 'suspect case')} {finding} "
            f"a drop (p = {fresh.p_value:.2g}). They took {counted(fresh.trials, 'extra trial')}{cost}."
        )
    return [
        Heading("Whether it is beyond noise", 3),
        *axes,
        *capped(("", "cases", "trials", *figures.RELIABILITY), sides, 2),
        Bullets(notes),
    ]


def _axis(axis: Axis) -> list[str]:
    label, form, signed = _FORMS[axis.axis]
    return [
        label,
        written(form, axis.baseline),
        written(form, axis.candidate),
        "" if axis.change is None else written(signed, axis.change, axis.interval),
        "" if axis.p_value is None else "<0.001" if axis.p_value < 0.001 else f"{axis.p_value:.3f}",
        _FINDINGS.get(axis.finding, axis.finding),
    ]


def _moved(pair: Pair, collector: str | None) -> list[Block]:
    tags = [[one.tag, f"{one.cases:,}", percent(one.baseline), percent(one.candidate)] for one in pair.tags]
    cases = [_case(one, collector) for one in pair.cases]
    columns = ("case", "baseline", "candidate", "fresh trials", "a failure", "baseline's trace", "candidate's trace")
    blocks = [*capped(("tag", "cases", "baseline", "candidate"), tags, _MOST_ROWS), *capped(columns, cases, _MOST_ROWS)]
    blocks += [broken_note(pair.probably_broken)] * bool(pair.probably_broken)
    return [Heading("What moved", 3), *blocks] if blocks else []


def _case(one: MovedCase, collector: str | None) -> list[str | Link]:
    before, after, *fresh = (
        f"{passes}/{trials}" for passes, trials in (one.baseline, one.candidate, *(one.fresh or ()))
    )
    traces = (figures.trace(trace_id, collector) for trace_id in (one.baseline_trace_id, one.candidate_trace_id))
    return [one.case, before, after, " to ".join(fresh), one.reason or "", *traces]
