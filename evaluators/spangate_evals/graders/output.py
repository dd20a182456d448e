"""Graders of what a run returned, and of the state that it left."""

import dataclasses
import functools
import math
import re
import unicodedata
from typing import Annotated, Any

import orjson
from pydantic import Field

from spangate.recording import is_opaque, plain
from spangate_evals.graders.base import Grade, Grader, difference, grader, shown
from spangate_evals.outcome import Outcome, text_of

_NUMBER = re.compile(
    r"(?<![\w.])(?<!\w-)(-?)[$€£]?((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(e[+-]?\d+)?", re.I
)
_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)
_NOT_JSON = object()


@dataclasses.dataclass(frozen=True)
class _AgainstValue(Grader):
    value: Any = None
    """By default, the case's expectation."""

    def grade(self, outcome: Outcome, expect: Any) -> Grade:
        return self._grade(outcome, self._wanted(expect))

    @property
    def uses_expect(self) -> bool:
        return self.value is None

    @property
    def grades_failures(self) -> bool:
        return False  # They have no answer, which is no violation.

    def check(self, expect: Any) -> None:
        if self._wanted(expect) is None:
            raise ValueError(f"{self.kind} needs a value of its own, or the case's `expect`")
        self._check(self._wanted(expect))

    def _wanted(self, expect: Any) -> Any:
        return plain(expect if self.value is None else self.value)

    def _check(self, wanted: Any) -> None:
        pass

    def _grade(self, outcome: Outcome, wanted: Any) -> Grade:
        raise NotImplementedError


@grader("exact")
class Exact(_AgainstValue):
    """Equal, but for space at the ends. Where the value is not text, the output may be its JSON."""

    ignore_case: bool = False

    def _grade(self, outcome: Outcome, wanted: Any) -> Grade:
        if isinstance(wanted, str):
            same = _normal(outcome.text, self.ignore_case).strip() == _normal(wanted, self.ignore_case).strip()
        else:
            found = _data(outcome.output)
            same = found == wanted and difference(wanted, found) is None
        return Grade(same, "" if same else f"expected {shown(wanted)}, got {shown(outcome.output)}")


@grader("contains")
class Contains(_AgainstValue):
    """Holds the text, or every text of a list."""

    ignore_case: bool = True

    def _check(self, wanted: Any) -> None:
        if not _texts(wanted) or not all(_texts(wanted)):
            raise ValueError(f"{self.kind} needs text that is not empty")

    def _present(self, outcome: Outcome, wanted: Any) -> dict[str, bool]:
        output = _normal(outcome.text, self.ignore_case)
        return {text: _normal(text, self.ignore_case) in output for text in _texts(wanted)}

    def _grade(self, outcome: Outcome, wanted: Any) -> Grade:
        lacking = [text for text, present in self._present(outcome, wanted).items() if not present]
        return Grade(not lacking, f"{shown(lacking[0])} is not in {shown(outcome.output)}" if lacking else "")


@grader("not_contains")
class NotContains(Contains):
    """Holds none of the texts."""

    @property
    def grades_failures(self) -> bool:
        return True

    def _grade(self, outcome: Outcome, wanted: Any) -> Grade:
        found = [text for text, present in self._present(outcome, wanted).items() if present]
        return Grade(not found, f"the output holds {shown(found[0])}" if found else "")


@grader("regex")
class Regex(_AgainstValue):
    """Matches somewhere."""

    def _check(self, wanted: Any) -> None:
        try:
            re.compile(text_of(wanted))
        except re.error as error:
            raise ValueError(f"{shown(wanted)} is not a regular expression: {error}") from None

    def _grade(self, outcome: Outcome, wanted: Any) -> Grade:
        found = re.search(text_of(wanted), outcome.text) is not None
        return Grade(found, "" if found else f"{shown(wanted)} does not match {shown(outcome.output)}")


@grader("numeric")
class Numeric(_AgainstValue):
    """The output's last number is within either tolerance of the value."""

    tolerance: Annotated[float, Field(ge=0)] = 0.0
    relative: Annotated[float, Field(ge=0)] = 0.0

    def _check(self, wanted: Any) -> None:
        if not _NUMBER.fullmatch(text_of(wanted).strip()):
            raise ValueError(f"numeric needs a number, not {shown(wanted)}")

    def _grade(self, outcome: Outcome, wanted: Any) -> Grade:
        found, target = _last_number(outcome.text), _last_number(text_of(wanted))
        if found is None or target is None:
            return Grade(False, f"there is no number in {shown(outcome.output)}")
        error, allowed = abs(found - target), max(self.tolerance, self.relative * abs(target))
        close = error <= allowed + 4 * math.ulp(max(abs(target), allowed))
        return Grade(close, "" if close else f"expected {target:.12g}, got {found:.12g}")


@grader("json_schema")
class JsonSchema(_AgainstValue):
    """Is data, or JSON text, that fits the schema."""

    def _check(self, wanted: Any) -> None:
        _validator(orjson.dumps(wanted))

    def _grade(self, outcome: Outcome, wanted: Any) -> Grade:
        if (found := _data(outcome.output)) is _NOT_JSON:
            return Grade(False, f"{shown(outcome.output)} is not JSON")
        error = next(_validator(orjson.dumps(wanted)).iter_errors(found), None)
        return Grade(True) if error is None else Grade(False, f"{error.json_path}: {error.message[:200]}")


@grader("similar")
class Similar(_AgainstValue):
    """Is close to the reference in its letters, not in meaning: 1 less the share that must be added or removed."""

    threshold: Annotated[float, Field(gt=0, le=1)] = 0.8

    def _grade(self, outcome: Outcome, wanted: Any) -> Grade:
        from rapidfuzz.distance import Indel

        one, other = (" ".join(_normal(text, True).split()) for text in (outcome.text, text_of(wanted)))
        score = Indel.normalized_similarity(one, other)
        close = score >= self.threshold - 1e-12
        return Grade(close, "" if close else f"the similarity is {score:.2f}, below {self.threshold}", score)


@grader("state")
class FinalState(_AgainstValue):
    """The trial's state ends as given. It may have more keys."""

    @property
    def grades_failures(self) -> bool:
        return self.safety

    def _grade(self, outcome: Outcome, wanted: Any) -> Grade:
        if outcome.state is None:
            return Grade(None, "the trial has no state; give the case a `state`, or the variant a `setup`")
        found = difference(wanted, outcome.state, "state")
        read = outcome.state
        if isinstance(read, dict) and isinstance(wanted, dict) and wanted.keys() <= read.keys():
            read = [read[key] for key in wanted]
        if found and is_opaque(read):
            return Grade(None, "the state holds an object that cannot be stored; use plain data or a dataclass")
        return Grade(found is None, found or "")


def _normal(text: str, ignore_case: bool) -> str:
    return unicodedata.normalize("NFC", text.casefold() if ignore_case else text)


def _texts(wanted: Any) -> list[str]:
    return list(map(text_of, wanted if isinstance(wanted, list) else [wanted]))


def _data(output: Any) -> Any:
    if not isinstance(output, str):
        return output
    try:
        return orjson.loads(fenced[1] if (fenced := _FENCED.fullmatch(output)) else output)
    except orjson.JSONDecodeError:
        return _NOT_JSON


def _last_number(text: str) -> float | None:
    found = _NUMBER.findall(text.replace("\N{MINUS SIGN}", "-"))
    return float("".join(found[-1]).replace(",", "")) if found else None


@functools.lru_cache(maxsize=256)
def _validator(document: bytes) -> Any:
    import jsonschema
    from referencing import Registry

    schema = orjson.loads(document)
    if not isinstance(schema, dict):
        raise ValueError("json_schema needs a schema")
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"the schema is not valid at {error.json_path}: {error.message}") from None
    return kind(schema, registry=Registry())  # Without a registry of its own, it would fetch a remote $ref.
