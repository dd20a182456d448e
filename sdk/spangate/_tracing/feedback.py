"""Scores for a run: its outcome, a user's thumbs, an escalation, a cost found later."""

import math
import os
import re
import time
from collections.abc import Iterator
from typing import SupportsFloat

from spangate import names
from spangate._content.blocks import Blocks
from spangate._content.policy import Policy
from spangate._delivery import active
from spangate._log import warn_once
from spangate._tracing import watching
from spangate._tracing.scope import Labels, Scope, current
from spangate._tracing.span import Attributes, Origin, Record, Rendered, top_span_id
from spangate.score_names import SUCCESS, is_cost

_MAX_EXPLANATION_CHARACTERS = 4096


def feedback(
    name: str = SUCCESS,
    value: SupportsFloat | str | None = None,
    *,
    trace_id: str | None = None,
    span_id: str | None = None,
    explanation: str | None = None,
) -> bool:
    """Give a run a score: the current run, or at any later time the one with `trace_id`.

    `value` is a number, True or False, or a word. The score named `success` is the run's outcome, from 0 to 1.
    A run that another sender started needs its `span_id` too. The answer is False after a mistake, which is logged,
    and with tracing off.
    """
    try:
        score = _Score(_subject(trace_id, span_id), name, value, explanation)
    except (TypeError, ValueError, OverflowError) as error:
        warn_once("feedback was not recorded: " + str(error).partition(":")[0].replace("%", "%%"))
        return False
    if watching.interceptor is not None:
        return True  # A shadow's candidate scores nothing: the trace that it names may be production's.
    if not active.is_on() and not os.environ.get("SPANGATE_DISABLED"):
        warn_once("feedback was not recorded: tracing is off in this process; import spangate.auto or call init")
    if (costs := watching.COSTS.get(score.origin.trace_id)) is not None and is_cost(name):
        costs[name] = score.value
    active.send(score)
    return active.pipeline is not None


def _subject(trace_id: str | None, span_id: str | None) -> Origin:
    scope = current()
    trace = scope.trace_id if trace_id is None else _id(trace_id, 32, "trace_id")
    if not trace:
        raise ValueError("outside a run it needs a trace_id")
    is_current, span = trace == scope.trace_id, top_span_id(trace)
    if is_current:
        while scope.outer is not None and scope.outer.trace_id == trace:
            scope = scope.outer
        span = scope.span_id
    origin = Origin(Scope(trace, b"", scope.labels if is_current else Labels()), adopt=False)
    origin.span_id = span if span_id is None else _id(span_id, 16, "span_id")
    return origin


def _id(text: object, digits: int, name: str) -> bytes:
    if not isinstance(text, str) or not re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", text) or not int(text, 16):
        raise ValueError(f"{name} must be {digits} hex digits")
    return bytes.fromhex(text)


class _Score(Record):
    def __init__(self, origin: Origin, name: str, value: SupportsFloat | str | None, explanation: str | None) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ValueError("the first argument is the score's name")
        if value is None or (isinstance(value, str) and not value.strip()):
            raise ValueError("it needs a value")
        self._label = value if isinstance(value, str) else None
        self.value = None if isinstance(value, str) else float(value)
        if self.value is not None and not math.isfinite(self.value):
            raise ValueError("the value must be a finite number")
        if name == SUCCESS and (self.value is None or not 0 <= self.value <= 1):
            raise ValueError(f"{SUCCESS} is True, False or a number from 0 to 1")
        self.origin, self._name, self._moment = origin, name, time.time_ns()
        self._explanation = str(explanation) if explanation else None
        self.size = len(self._explanation or "")

    def shed(self) -> None:
        self._explanation, self.size = None, 0

    def render(self, policy: Policy, blocks: Blocks) -> Iterator[Rendered]:
        attributes: Attributes = {
            names.SCORE_NAME: policy.label(self._name),
            names.SCORE_VALUE: self.value,
            names.SCORE_LABEL: self._label and policy.label(self._label),
        }
        if self._explanation and policy.capture:
            attributes[names.EXPLANATION] = policy.text(self._explanation)[:_MAX_EXPLANATION_CHARACTERS]
        yield Rendered(self.origin, self._moment, names.EVALUATION, attributes, None, is_log=True)
