"""What kind of labels a table holds. Where that could be told wrongly, the user is asked."""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from spangate_evals.errors import EvalError
from spangate_evals.judges.findings import Kind, Scale, Value
from spangate_evals.labels.cells import flag_in, preference_in, score_in
from spangate_evals.labels.table import Cell, Layout

_USUAL_TOPS = (1, 2, 3, 4, 5, 7, 10, 100)
_CEILINGS = (1, 5, 10, 100)
"""A verdict above the first of these that holds the labels is off the scale."""
_STRAYS = 0.1
"""Up to this share of cells that do not fit are mistakes, and not a sign of another kind."""

Reader = Callable[[str | None], Value | None]
Cells = Counter[str] | Counter[str | None]


@dataclass(frozen=True)
class Meaning:
    kind: Kind
    scale: Scale | None
    human: Reader
    judge: Reader


def meaning_of(path: Path, layout: Layout, cells: Sequence[Cell], verdicts: Sequence[str | None]) -> Meaning:
    """`cells` are the people's, each of which must be readable. A verdict that is not will be unscored."""
    humans, judged = Counter(cell.text for cell in cells), Counter(verdicts)
    kind = layout.kind or _kind(layout, humans)
    scale = None
    human: Reader = preference_in if kind == "pairwise" else flag_in
    judge = human
    if kind == "ordinal":
        # Either side may give a plain pass or fail while the other gives scores.
        is_scores = _share(humans, score_in) > 0.5 and not _are_flags(humans)
        if layout.scale and layout.scale[0] >= 1 and not any(score_in(text) == 0 for text in humans):
            is_scores = _share(humans, score_in) > 0.5
        scale = _scale(layout, humans if is_scores else judged, judged)
        human = _on(scale) if is_scores else flag_in
        is_flags = _are_flags(judged) and scale.pass_at > 1 and any(flag_in(text) is False for text in judged)
        judge = flag_in if is_flags and is_scores else _on(scale)
    elif layout.scale or layout.pass_at is not None:
        raise EvalError(f"--scale and --pass-at are for scores, and these labels are {kind}")
    elif (
        kind == "pass-fail"
        and _share(judged, lambda text: None if flag_in(text) is not None else score_in(text)) > _STRAYS
    ):
        raise EvalError(f"in {path}, people gave pass or fail and the judge gave scores; say which pass with --pass-at")
    if unreadable := {text for text in humans if human(text) is None}:
        text, line, column = next(cell for cell in cells if cell.text in unreadable)
        wanted = "first, second or tie" if kind == "pairwise" else "pass or fail"
        if scale and human is not flag_in:
            wanted = f"a score from {scale.low:g} to {scale.high:g}"
        raise EvalError(
            f"{path}, line {line}: {column} is {text[:60]!r}, which is not {wanted}; "
            "mend or remove the row, or give --kind or --scale"
        )
    return Meaning(kind, scale, human, judge)


def _kind(layout: Layout, humans: Counter[str]) -> Kind:
    if layout.scale or layout.pass_at is not None:
        return "ordinal"
    if _are_flags(humans):
        return "pass-fail"
    is_scores = _share(humans, score_in) > 0.5 and any(score_in(text) not in (None, 1, 2) for text in humans)
    return "ordinal" if is_scores else "pairwise" if _share(humans, preference_in) > 0.5 else "pass-fail"


def _are_flags(cells: Cells) -> bool:
    """Nearly all of those that can be read at all."""
    readable = Counter(
        {text: count for text, count in cells.items() if score_in(text) is not None or flag_in(text) is not None}
    )
    return _share(readable, flag_in) >= 1 - _STRAYS and _share(cells, preference_in) <= _share(cells, flag_in)


def _share(cells: Cells, read: Reader) -> float:
    return sum(count for text, count in cells.items() if read(text) is not None) / (cells.total() or 1)


def _scale(layout: Layout, cells: Cells, verdicts: Cells) -> Scale:
    if layout.scale:
        low, high = layout.scale
    elif scores := _scores(cells):
        # The second highest, so that a row of totals does not stretch the scale.
        top = max(heapq.nlargest(2, scores)[-1], layout.pass_at or 0)
        ceiling = next((one for one in _CEILINGS if one >= top), _CEILINGS[-1])
        top = max((one for one in (top, *scores, *_scores(verdicts)) if one <= ceiling), default=ceiling)
        high = next(usual for usual in _USUAL_TOPS if usual >= top)
        low = 0 if min(scores) < 1 or high in (1, 100) else 1
    else:
        raise EvalError("neither the labels nor the verdicts are scores, so leave out --pass-at and --kind")
    middle = (low + high) / 2
    pass_at = (middle // 1 + 1 if high - low > 1 else middle) if layout.pass_at is None else layout.pass_at
    if not low < pass_at <= high:
        raise EvalError(
            f"on a scale from {low:g} to {high:g}, a pass mark of {pass_at:g} would give every item one label"
        )
    return Scale(float(low), float(high), float(pass_at))


def _scores(cells: Cells) -> list[float]:
    """Each at most twice."""
    return [score for text, count in cells.items() for score in [score_in(text)] * min(count, 2) if score is not None]


def _on(scale: Scale) -> Reader:
    def read(text: str | None) -> Value | None:
        if (score := score_in(text)) is None:
            return flag_in(text)
        return score if scale.low <= score <= scale.high else None

    return read
