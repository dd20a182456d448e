"""A pair's two runs, lined up to be read side by side."""

from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

import orjson

from spangate.launches import Pair
from spangate.messages import parsed, parts_of
from spangate.models import Span, TraceDetail
from spangate_evals.outcome import Outcome, ToolUse
from spangate_evals.stored_runs import outcome_of

_MOST_ROWS = 200
_SAID = ("text", "tool_call", "refusal")

Part = dict[str, Any]


class Cell(NamedTuple):
    parts: list[Part]
    span: Span | None = None
    """For a model call's figures."""


class Row(NamedTuple):
    label: str
    cells: tuple[Cell, Cell]
    """Production's, and the candidate's."""
    differences: list[str]
    context: Any = None
    """The message that both sides were answering."""


def rows_of(pair: Pair, production: TraceDetail, candidate: TraceDetail | None) -> list[Row]:
    """The parts hold nothing that tells a side's provider, such as its reasoning."""
    rows = _steps(pair, production, candidate) if pair.steps else _tools(production, candidate)
    return rows if len(rows) <= _MOST_ROWS else [*rows[: _MOST_ROWS - 1], rows[-1]]


def blinded(rows: list[Row], *, is_swapped: bool) -> list[Row]:
    """A step's context answers production's last step, so it would name the side once the two have differed."""
    found, has_differed = [], False
    for row in rows:
        first, second = (Cell(list(map(_plain, cell.parts))) for cell in row.cells)
        cells = (second, first) if is_swapped else (first, second)
        found.append(row._replace(cells=cells, context=None if has_differed else row.context))
        has_differed = _calls(first) != _calls(second)
    return found


def _plain(part: Part) -> Part:
    """Only one provider has a part for a refusal, and each has its own order for arguments."""
    if part.get("type") == "refusal":
        return {"type": "text", "content": part.get("content")}
    if part.get("type") == "tool_call":
        return part | {"arguments": orjson.loads(_sorted(parsed(part.get("arguments"))))}
    return part


def _calls(cell: Cell) -> list[Any]:
    return [(part.get("name"), part["arguments"]) for part in cell.parts if part.get("type") == "tool_call"]


def question_of(production: TraceDetail) -> Any:
    return outcome_of(production).input


def _steps(pair: Pair, production: TraceDetail, candidate: TraceDetail | None) -> list[Row]:
    old, new = ({span.span_id: span for span in trace.spans} if trace else {} for trace in (production, candidate))
    rows = []
    for number, step in enumerate(pair.steps, 1):
        spans = old.get(step.span_id), new.get(step.candidate_span_id or "")
        unlike = {
            "other tools": not step.same_tools,
            "other arguments": step.same_tools and not step.same_arguments,
            "other words": step.same_answer is False,
            "another finish": not step.same_finish,
        }
        context = spans[0].input[-1:] if number > 1 and spans[0] and spans[0].input else None
        rows.append(
            Row(f"Step {number}", (_said(spans[0]), _said(spans[1])), list(filter(unlike.get, unlike)), context)
        )
    return rows


def _said(span: Span | None) -> Cell:
    parts = [part for message in (span.output if span else None) or () for part in parts_of(message)]
    return Cell([part for part in parts if part.get("type") in _SAID], span)


def _tools(production: TraceDetail, candidate: TraceDetail | None) -> list[Row]:
    old, new = outcome_of(production), outcome_of(candidate) if candidate else None
    before, after = old.tools[:_MOST_ROWS], new.tools[:_MOST_ROWS] if new else ()
    matcher = SequenceMatcher(None, list(map(_key, before)), list(map(_key, after)), autojunk=False)
    rows = []
    for change, start, end, other_start, other_end in matcher.get_opcodes():
        for uses in zip_longest(before[start:end], after[other_start:other_end]):
            unlike = "another call" if all(uses) else "on one side only"
            rows.append(Row("Tool call", (_used(uses[0]), _used(uses[1])), [unlike] * (change != "equal")))
    is_same = new is not None and new.output == old.output
    return [*rows, Row("Answer", (_answer(old), _answer(new)), [] if is_same else ["other words"])]


def _sorted(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def _key(use: ToolUse) -> bytes:
    return _sorted([use.name, use.arguments])


def _used(use: ToolUse | None) -> Cell:
    if use is None:
        return Cell([])
    call: Part = {"type": "tool_call", "name": use.name, "arguments": use.arguments}
    result = {"type": "tool_call_response", "response": use.error or use.result, "is_error": bool(use.error)}
    return Cell([call, *[result] * (result["response"] is not None)])


def _answer(outcome: Outcome | None) -> Cell:
    return Cell([{"type": "text", "content": outcome.output}] if outcome and outcome.output is not None else [])
