"""A judge's verdicts against people's labels: licensed, rejected, undecided or refused."""

import bisect
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from spangate_evals.errors import EvalError, counted
from spangate_evals.judges.findings import (
    INDEPENDENT,
    KAPPA_BAR,
    PREFERENCES,
    RECALL_BAR,
    UNKNOWN,
    Calibration,
    Finding,
    Kind,
    Rated,
    Scale,
    Value,
    against_bars,
    both_orders,
)
from spangate_evals.judges.orders import orders_of
from spangate_evals.judges.raters import agreement_of, leading
from spangate_evals.policy import MAX_MISSING
from spangate_evals.stats.agreement import kappa
from spangate_evals.stats.arrays import Floats
from spangate_evals.stats.rates import Interval, wilson

RATERS_BAR = 0.4
TOO_GOOD = 0.95

_MOST_STEPS = 10
"""A finer scale, such as 0 to 100, is read in tenths for the weighted kappa."""
_SIZES = sorted({round(float(f"{size:.2g}")) for size in np.geomspace(1, 100_000, 400)})


class _Cell(NamedTuple):
    human: int
    judge: int
    weight: float
    share: float = 1.0
    """Of its item, which raters who are level divide between them."""


class _Evidence:
    """The table of people against the judge, in which the heaviest item counts as one, so no cell is overstated."""

    def __init__(self, kind: Kind, cells: Sequence[_Cell], labels: int) -> None:
        self._kind = kind
        human, judge, weights, shares = np.array(cells, float).T
        weights = weights / weights.max()
        self.table, heaviest = np.zeros((labels, labels)), np.zeros(labels)
        np.add.at(self.table, (human.astype(int), judge.astype(int)), weights * shares)
        np.maximum.at(heaviest, human.astype(int), weights)
        self._rows: Floats = self.table.sum(1) / np.where(heaviest, heaviest, 1)

    def recall(self, label: int, times: float = 1) -> tuple[float | None, Interval | None]:
        if not (size := float(self._rows[label]) * times):
            return None, None
        rate = float(self.table[label, label] / self.table[label].sum())
        return rate, wilson(rate * size, size)

    def finding(self, times: float = 1) -> Finding:
        agreement = kappa(self.table * times)
        return against_bars(self._kind, agreement.interval if agreement else None, self.recall(0, times)[1])


def calibrate(
    items: Sequence[Rated], *, provenance: str = UNKNOWN, scale: Scale | None = None, is_combined: bool = False
) -> Calibration:
    """Labels are pass/fail, scores on a `scale`, or preferences. Raises `EvalError` for a mixture.

    `is_combined` says that each pair's `judge` is already its verdict over both orders.
    """
    kind = _kind_of(items, scale)
    labels = 3 if kind == "pairwise" else 2

    def numbered(value: Value) -> int:
        if isinstance(value, str):
            return PREFERENCES.index(value)
        return int(value >= scale.pass_at if scale and not isinstance(value, bool) else value)

    is_two_orders = kind == "pairwise" and not is_combined
    votes = [tuple([(name, numbered(value)) for name, value in item.humans.items()]) for item in items]
    cells, disputed, unscored = list[_Cell](), list[_Cell](), Counter[str]()
    for item, given in zip(items, votes, strict=True):
        verdict, leaders = both_orders(item.judge, item.swapped) if is_two_orders else item.judge, leading(given)
        if verdict is None:
            unscored[item.why_unscored] += 1
            continue
        for human in leaders:
            cell = _Cell(human, numbered(verdict), 1 / item.probability, 1 / len(leaders))
            (cells if len(leaders) == 1 else disputed).append(cell)
    refusal = Calibration(
        verdict="refused",
        reasons=[],
        kind=kind,
        provenance=provenance,
        scale=scale,
        n=len(cells),
        unscored=unscored.total(),
        unscored_by=dict(unscored),
        no_majority=len(items) - len(cells) - unscored.total(),
        raters=agreement_of(votes, labels),
    )
    if reasons := label_objections(refusal) or ["no item has both a verdict and the raters' majority"] * (not cells):
        return replace(refusal, reasons=reasons)

    evidence = _Evidence(kind, cells, labels)
    found = replace(refusal, verdict=evidence.finding(), **_figures(kind, evidence, cells))
    if found.verdict == "licensed" and found.unscored > MAX_MISSING * len(items):
        return found.refused(
            f"{found.unscored:,} of {counted(len(items), 'verdict')} are unscored, and the limit is "
            f"{MAX_MISSING:.0%}; those may be the hard items, so mend that first"
        )
    if scale:
        found = replace(found, **_weighted_kappa(items, scale))
    if is_two_orders:
        references = [PREFERENCES[one[0]] if len(one := leading(given)) == 1 else None for given in votes]
        found = replace(found, orders=orders_of(items, references))
    found = replace(found, reasons=_reasons(found), questions=_questions(found))
    if found.verdict == "undecided":
        return _with_labels_needed(found, evidence)
    # Leaving out what people could not agree on leaves the easy items.
    if found.verdict == "licensed" and disputed and _Evidence(kind, cells + disputed, labels).finding() != "licensed":
        return replace(found, verdict="undecided", labels_needed=found.no_majority, reasons=[
            f"it clears the bars only without the {counted(found.no_majority, 'item')} on which the raters are "
            "split; have another rater settle them"
        ])  # fmt: skip
    return found


def label_objections(found: Calibration) -> list[str]:
    """Why these labels could license no judge at all."""
    reasons = []
    if found.provenance != INDEPENDENT:
        reasons.append(
            f"the labels' provenance is {found.provenance!r}, and only {INDEPENDENT!r} labels count: those that "
            "people gave without seeing a model's verdict"
            + "; if these are, say so with --provenance independent"
            * (found.provenance == UNKNOWN)
        )
    if (raters := found.raters) and raters.kappa_ci and raters.kappa_ci[1] < RATERS_BAR:
        reasons.append(
            f"the raters do not agree with each other: their {_said('kappa', raters.kappa, raters.kappa_ci)}, below "
            f"{RATERS_BAR}; sharpen what they are asked, and label again"
        )
    return reasons


def _kind_of(items: Sequence[Rated], scale: Scale | None) -> Kind:
    if not items or not all(item.humans for item in items):
        raise EvalError("a calibration needs items, each with a human label")
    if not all(0 < item.probability <= 1 for item in items):
        raise EvalError("an inclusion probability must be above 0 and at most 1")
    values = [one for item in items for one in (*item.humans.values(), item.judge, item.swapped) if one is not None]
    if scale is None and {*values} <= {*PREFERENCES}:
        return "pairwise"
    if scale is None and {*values} <= {True, False}:
        return "pass-fail"
    scores = {one for one in values if not isinstance(one, bool)}
    if scale and all(not isinstance(one, str) and scale.low <= one <= scale.high for one in scores):
        return "ordinal"
    raise EvalError("labels and verdicts must all be True or False, or on the scale, or first, second or tie")


def _figures(kind: Kind, evidence: _Evidence, cells: Sequence[_Cell]) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    figures["kappa"], figures["kappa_ci"] = kappa(evidence.table) or (None, None)
    if kind != "pairwise":
        counts = Counter(cell[:2] for cell in cells)
        figures["fail_recall"], figures["fail_recall_ci"] = evidence.recall(0)
        figures["pass_recall"], figures["pass_recall_ci"] = evidence.recall(1)
        figures |= {"both_fail": counts[0, 0], "false_accepts": counts[0, 1]}
        figures |= {"false_rejects": counts[1, 0], "both_pass": counts[1, 1]}
    return figures


def _weighted_kappa(items: Sequence[Rated], scale: Scale) -> dict[str, Any]:
    """Against the raters' median. It needs scores on both sides."""
    scored = [item for item in items if item.judge is not None]
    if any(isinstance(one, bool) for item in scored for one in (item.judge, *item.humans.values())):
        return {}
    span = scale.high - scale.low
    steps = int(span) if span in range(2, _MOST_STEPS) else _MOST_STEPS
    scores = np.array([(median_low(item.humans.values()), item.judge) for item in scored], float)
    levels = np.floor((scores - scale.low) / span * steps + 0.5).astype(int).clip(0, steps)
    table, weights = np.zeros((steps + 1, steps + 1)), np.array([1 / item.probability for item in scored])
    np.add.at(table, tuple(levels.T), weights / weights.max())
    value, interval = kappa(table, quadratic=True) or (None, None)
    return {"weighted_kappa": value, "weighted_kappa_ci": interval}


def _reasons(found: Calibration) -> list[str]:
    tests = [("kappa", found.kappa, found.kappa_ci, KAPPA_BAR, "everyone gives every item the same label")]
    if found.kind != "pairwise":
        tests.append(("fail-recall", found.fail_recall, found.fail_recall_ci, RECALL_BAR, "people failed no item"))
    reasons: dict[Finding, list[str]] = {"licensed": [], "rejected": [], "undecided": []}
    for name, value, interval, bar, why_undefined in tests:
        if interval is None:
            reasons["undecided"].append(f"{name} is undefined, since {why_undefined}")
        elif interval[0] >= bar:
            reasons["licensed"].append(f"{_said(name, value, interval)}, which clears {bar}")
        elif interval[1] < bar:
            reasons["rejected"].append(f"{_said(name, value, interval)}, wholly below {bar}")
        else:
            reasons["undecided"].append(f"{_said(name, value, interval)}, which may be either side of {bar}")
    return reasons[found.verdict]


def _questions(found: Calibration) -> list[str]:
    kappas = {"The raters'": found.raters.kappa if found.raters else None, "The judge's": found.kappa}
    return [
        f"{whose} kappa is above {TOO_GOOD}. Were the hard items filtered out, or one column copied from another?"
        for whose, value in kappas.items()
        if value is not None and value > TOO_GOOD
    ]


def _with_labels_needed(found: Calibration, evidence: _Evidence) -> Calibration:
    if found.kappa is None or (found.kind != "pairwise" and found.fail_recall is None):
        # Even a judge that catches every failure needs this many for its interval to clear the bar.
        least = next(size for size in _SIZES if wilson(size, size)[0] >= RECALL_BAR)
        cure = (
            "label more, until they differ" if found.kind == "pairwise" else f"it takes at least {least} of each label"
        )
        return replace(found, labels_needed=least, reasons=[*found.reasons, cure])
    at = bisect.bisect_left(_SIZES, True, key=lambda more: evidence.finding(1 + more / found.n) != "undecided")
    if at == len(_SIZES):
        return replace(
            found, reasons=[*found.reasons, f"it is too near a bar for {_SIZES[-1]:,} more labels to decide"]
        )
    needed = math.ceil(_SIZES[at] * (found.n + found.unscored + found.no_majority) / found.n)
    cure = f"about {counted(needed, 'more label')} would decide, if they go like these"
    return replace(found, labels_needed=needed, reasons=[*found.reasons, cure])


def _said(name: str, value: float | None, interval: Interval) -> str:
    return f"{name} is {value:.3f} ({interval[0]:.3f} to {interval[1]:.3f})"
