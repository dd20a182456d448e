"""Any Python function as a grader."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from spangate.recording import plain
from spangate_evals import user_code
from spangate_evals.graders.base import Grade, Grader, grader, shown
from spangate_evals.outcome import Outcome

_GIVEN = ("output", "expect", "input", "state", "outcome")
_SPELLINGS = {**{name: name for name in _GIVEN}, "expected": "expect"}


@grader("python")
class Function(Grader):
    """Its parameters may be `output`, `expect`, `input`, `state` and `outcome`. Others get the first two, in order.

    It answers with True or False, a score from 0 to 1, either of those and a reason, or a `Grade`. A failed `assert`
    is a fail.
    """

    function: user_code.UserFunction
    threshold: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The least score that passes."""

    def __post_init__(self) -> None:
        _parameters(self.function)

    @property
    def score_name(self) -> str:
        own = user_code.name_of(self.function).replace(":", ".").rpartition(".")[2]
        return self.name or (own if own.isidentifier() else self.kind)

    @property
    def uses_expect(self) -> bool:
        return any(source == "expect" for _, source in _parameters(self.function))

    def spelled(self) -> dict[str, Any]:
        return super().spelled() | {self.kind: user_code.name_of(self.function)}

    def identity(self) -> Any:
        return [self.kind, user_code.code_fingerprint(self.function), self.threshold, self.safety, self.name]

    def grade(self, outcome: Outcome, expect: Any) -> Grade:
        given = {**vars(outcome), "expect": expect, "outcome": outcome}
        # Copies, so that a function which changes its arguments cannot change another grader's verdict.
        values = [(parameter, copy.deepcopy(given[source])) for parameter, source in _parameters(self.function)]
        try:
            answer = self.function(
                *(value for parameter, value in values if parameter.kind is parameter.POSITIONAL_ONLY),
                **{
                    parameter.name: value
                    for parameter, value in values
                    if parameter.kind is not parameter.POSITIONAL_ONLY
                },
            )
            if inspect.isawaitable(answer):
                answer = user_code.finished(user_code.start(answer))
        except AssertionError as error:
            return Grade(False, user_code.describe(error))
        if isinstance(answer, Grade):
            return answer
        answer, reason = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, "")
        answer = plain(answer)  # numpy has its own kinds of truth and number.
        if isinstance(answer, bool):
            return Grade(answer, str(reason))
        if isinstance(answer, int | float) and 0 <= answer <= 1:
            return Grade(answer >= self.threshold, str(reason) or f"it scored {answer:.3g}", float(answer))
        return Grade(None, f"it returned {shown(answer)}, which is not True, False or a score from 0 to 1")


def _parameters(function: Callable[..., Any]) -> list[tuple[inspect.Parameter, str]]:
    return _read_parameters(function) if inspect.isfunction(function) else _read_parameters.__wrapped__(function)


@functools.lru_cache(maxsize=1024)
def _read_parameters(function: Callable[..., Any]) -> list[tuple[inspect.Parameter, str]]:
    parameters = [
        one
        for one in inspect.signature(function).parameters.values()
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        and (one.name in _SPELLINGS or one.default is one.empty)
    ]
    spare = [name for name in _GIVEN[:2] if name not in (_SPELLINGS.get(one.name) for one in parameters)]
    others = [one.name for one in parameters if one.name not in _SPELLINGS]
    if len(others) > len(spare):
        raise ValueError(f"nothing can be given for the parameter {others[-1]!r}; use {', '.join(_GIVEN)}")
    sources = _SPELLINGS | dict(zip(others, spare, strict=False))
    return [(one, sources[one.name]) for one in parameters]
