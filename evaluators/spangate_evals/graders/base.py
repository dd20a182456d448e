"""The one interface for graders, in a suite and on stored runs."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar, dataclass_transform

import pydantic

from spangate_evals.outcome import Outcome, text_of

_G = TypeVar("_G", bound=type)

KINDS: dict[str, type["Grader"]] = {}
"""By the name that a YAML suite uses."""


@dataclasses.dataclass(frozen=True)
class Grade:
    passed: bool | None
    """None is unscored: neither a pass nor a fail."""
    reason: str = ""
    value: float | None = None
    """A score from 0 to 1, where there is more to say than pass or fail."""
    verdict: str | None = None
    """What a judge said, whether or not it counts: `pass`, `fail`, or why it gave neither."""


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field, pydantic.Field))
def grader(kind: str) -> Callable[[_G], _G]:
    """Makes a `Grader` subclass a validated dataclass. YAML can then say `kind: first field`, with others beside it."""

    def register(cls: Any) -> Any:
        cls.kind = kind
        config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)
        made: Any = pydantic.dataclasses.dataclass(frozen=True, config=config)(cls)
        KINDS[kind] = made
        return made

    return register


@dataclasses.dataclass(frozen=True, kw_only=True)
class Grader:
    kind: ClassVar[str] = "grader"
    name: str | None = None
    """Of its score. The default is its kind."""
    safety: bool = False
    """A failure is a violation, and one violation blocks."""

    def grade(self, outcome: Outcome, expect: Any) -> Grade:
        """`expect` is the case's expectation, or None. An exception is retried, and then leaves the trial unscored."""
        raise NotImplementedError

    @property
    def score_name(self) -> str:
        return self.name or self.kind

    @property
    def uses_expect(self) -> bool:
        return False

    @property
    def reads_output(self) -> bool:
        return True

    @property
    def grades_failures(self) -> bool:
        """Whether it also looks at a run that crashed, timed out, was truncated or met an outage."""
        return self.safety

    def check(self, expect: Any) -> None:
        """Raise `ValueError` if a case with this expectation cannot be graded."""

    def connect(self) -> None:
        """Before a run spends anything. Raise `EvalError` if it could not be graded."""

    def spelled(self) -> dict[str, Any]:
        """As a YAML suite would say it."""
        first, *others = fields_of(type(self))
        given = {one.name: getattr(self, one.name) for one in others if getattr(self, one.name) != one.default}
        return {self.kind: getattr(self, first.name), **given}

    def identity(self) -> Any:
        """JSON data that changes whenever its verdicts might. Defaults are left out, so new options change nothing."""
        return self.spelled()

    def objection(self) -> str | None:
        """Why no decision may rest on its verdicts, as for a judge with no licence. The gate then refuses.

        It is asked before a run, and again after it.
        """
        return None


def objections_of(graders: Iterable[Grader]) -> list[str]:
    return list(dict.fromkeys(filter(None, (one.objection() for one in graders))))


def fields_of(kind: type[Grader]) -> list[dataclasses.Field[Any]]:
    """The one that may be given without its name comes first."""
    return sorted(dataclasses.fields(kind), key=lambda field: field.kw_only is True)


def shown(value: Any) -> str:
    text = text_of(value) if value is not None else "null"
    return repr(text[:120] + "..." * (len(text) > 120)) if isinstance(value, str) else text[:120]


def difference(wanted: Any, found: Any, path: str = "") -> str | None:
    """Where `found` first differs. It may have keys that `wanted` does not mention."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        if lacking := [key for key in wanted if key not in found]:
            return f"{path}.{lacking[0]} is absent".lstrip(".")
        return next(filter(None, (difference(wanted[key], found[key], f"{path}.{key}") for key in wanted)), None)
    if isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        pairs = enumerate(zip(wanted, found, strict=True))
        return next(filter(None, (difference(one, other, f"{path}[{index}]") for index, (one, other) in pairs)), None)
    if wanted == found and isinstance(wanted, bool) == isinstance(found, bool):
        return None
    return f"{path.lstrip('.') or 'it'} is {shown(found)}, not {shown(wanted)}"
