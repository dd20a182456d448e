"""The reports of a shadow launch and of an experiment."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import get_args
from urllib.parse import urlencode

from spangate.launches import Experiments, Launches, Margins, PairStatus
from spangate_evals.errors import counted
from spangate_evals.judges.findings import Orders
from spangate_evals.launches.findings import Axis, ExperimentReport, FreshStart, ShadowReport
from spangate_evals.reports.document import Block, Bullets, Heading, capped
from spangate_evals.reports.figures import (
    change_of,
    dollars,
    margin_of,
    percent,
    seconds,
    signed_points,
    span_of,
    written,
)

_MOST_ROWS = 25
_FORMS: dict[str, Callable[[float], str]] = {
    "rate": percent,
    "dollars": dollars,
    "seconds": seconds,
    "count": "{:,.2f}".format,
}
_AGREEMENTS = {
    "same_tools": "the same tools",
    "same_arguments": "and the same arguments",
    "same_answer": "the same words",
    "same_finish": "the same finish",
}


def launch_blocks(report: ShadowReport, collector: str | None = None) -> list[Block]:
    """With `collector`, its address, the report ends with the launch's page."""
    launch = report.launch
    counts = [f"{n:,} {name}" for name in get_args(PairStatus) if (n := getattr(report, name)) or name == "completed"]
    blocks: list[Block] = [
        Heading(f"spangate: {report.verdict}", 1),
        Bullets(report.reasons),
        Heading(f"{launch.candidate} against {launch.service} in production"),
        f"{counted(report.runs, 'run')}: {', '.join(counts)}.",
        *_fresh(report.fresh_start),
        *_axes(report.axes, "production", "candidate"),
    ]
    if report.agreement:
        rows = [
            [_AGREEMENTS[name], f"{one.steps:,}", written(percent, one.rate, one.interval)]
            for name, one in report.agreement.items()
        ]
        blocks += [Heading("Step by step", 3), *capped(("", "steps", "agreement (95% interval)"), rows, _MOST_ROWS)]
    causes = [[status, f"{n:,}", why] for status, found in report.causes.items() for why, n in found.items()]
    causes += [["request not sent", f"{n:,}", why] for why, n in report.skipped_steps.items()]
    if causes:
        blocks += [Heading("What did not complete", 3), *capped(("", "count", "at, or why"), causes, _MOST_ROWS)]
    notes = [*report.notes, *_judge(report.judge)]
    if calls := report.forbidden_calls:
        notes.append(
            f"Forbidden calls: {calls['candidate']:,} by the candidate, {calls['production']:,} by production."
        )
    if any(axis.axis.endswith("preference") for axis in report.axes):
        notes.append("For a preference, each side's figure is how often it won. The rest were ties.")
    if any(axis.bounds for axis in report.axes):
        notes.append("A change is of the runs that finished. Its bounds take the others at their worst and their best.")
    if report.compared:
        spend = {name: written(dollars, amount) for name, amount in report.spend_usd.items()}
        notes.insert(0, _basis(report.compared, report.units, launch.margins))
        notes.append(f"Spent: {spend['candidate']} on the candidate, and {spend['grading']} on grading.")
    blocks += [Heading("Notes", 3), Bullets(notes)] if notes else []
    return blocks + [f"Side by side: {collector}/launches/{launch.id}"] * bool(collector and report.runs)


def experiment_blocks(report: ExperimentReport, collector: str | None = None) -> list[Block]:
    arms = [
        [
            f"{arm.variant} (control)" if arm.variant == report.control != "control" else arm.variant,
            percent(arm.weight),
            percent(arm.units / max(report.units, 1)),
            f"{arm.units:,}",
            f"{arm.runs:,}",
        ]
        for arm in report.variants
    ]
    blocks: list[Block] = [
        Heading(f"spangate: {report.verdict}", 1),
        Bullets(report.reasons),
        Heading(f"The variants of {report.experiment}"),
        *_fresh(report.fresh_start),
        *capped(("variant", "weight", "share of units", "units", "runs"), arms, _MOST_ROWS),
    ]
    for one in report.comparisons:
        blocks.append(Heading(f"{one.variant} against {report.control}: {one.verdict}"))
        blocks += _axes(one.axes, report.control, one.variant)
    notes = [_basis(report.runs, report.units, report.margins), *report.notes]
    if report.sample_ratio_p is not None:
        notes.append(f"The check of the sample ratio has p = {report.sample_ratio_p:.2g}.")
    page = f"Its page: {collector}/experiment?{urlencode({'name': report.experiment})}"
    return [*blocks, Heading("Notes", 3), Bullets(notes), *[page] * bool(collector)]


def launch_list(found: Launches) -> list[Block]:
    rows = [
        [
            one.launch.id,
            one.launch.service,
            one.launch.candidate,
            f"{sum(one.counts.values()):,}",
            _time(one.updated_at),
        ]
        for one in found.launches
    ]
    none: list[Block] = ["There are no launches; start one with spangate shadow."]
    return capped(("id", "service", "candidate", "runs", "last worked on"), rows, _MOST_ROWS) or none


def experiment_list(found: Experiments) -> list[Block]:
    rows = [[one.name, ", ".join(one.variants), f"{one.runs:,}", _time(one.last_run)] for one in found.experiments]
    none: list[Block] = ["There are no experiments; start one with spangate.assign."]
    return capped(("name", "variants", "runs", "last run"), rows, _MOST_ROWS) or none


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _axes(axes: Sequence[Axis], baseline: str, candidate: str) -> list[Block]:
    rows = [
        [
            axis.axis,
            written(_FORMS[axis.form], axis.baseline),
            written(_FORMS[axis.form], axis.candidate),
            change_of(axis.form, axis.change),
            span_of(axis.form, axis.bounds) if axis.bounds else "",
            span_of(axis.form, axis.interval) if axis.interval else "",
            {"not tested": "", "equivalent": "within the margin"}.get(axis.finding, axis.finding),
        ]
        for axis in axes
    ]
    return capped(("", baseline, candidate, "change", "bounds", "interval", "finding"), rows, _MOST_ROWS)


def _basis(runs: int, units: int, margins: Margins) -> str:
    return (
        f"From {counted(runs, 'run')} in {counted(units, 'unit')}. The intervals hold together at 95%, however often "
        f"you look. The margins are {margin_of('rate', margins.quality)} for rates, "
        f"{margin_of('dollars', margins.cost)} for cost and {margin_of('seconds', margins.time)} for model time."
    )


def _fresh(start: FreshStart | None) -> list[Block]:
    if start is None:
        return []
    change = f"{start.stamp} changed from {start.before} to {start.after}"
    return [f"The comparison started afresh at {_time(start.at)}, when {change}."]


def _judge(orders: Orders | None) -> list[str]:
    if orders is None or orders.flip_rate is None:
        return []
    flips = written(percent, orders.flip_rate, orders.flip_rate_ci)
    first = written(signed_points, orders.positional_excess, orders.positional_excess_ci)
    longer = written(signed_points, orders.length_bias, orders.length_bias_ci)
    length = f", and the longer one, beyond what people do, by {longer}" * (orders.length_bias is not None)
    return [f"The judge flipped with the order in {flips}. It favours the first shown by {first} points{length}."]
