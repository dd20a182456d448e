"""A suite, and the part of it that one run covers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from spangate.mistakes import Place, first_mistake
from spangate.score_names import SUCCESS
from spangate_evals import user_code
from spangate_evals.errors import EvalError, no_such
from spangate_evals.graders import Exact, Grader, Graders, listed
from spangate_evals.policy import Policy
from spangate_evals.pricing import PriceRules
from spangate_evals.suite.case import LEVELS, Case, Name
from spangate_evals.suite.variants import Variant

MAX_TRIALS_A_RUN = 2_000_000

Positive = Annotated[float, Field(gt=0)]


class Mistakes(EvalError):
    def __init__(self, found: list[tuple[Place, str]]) -> None:
        super().__init__("; ".join(message for _, message in found[:5]))
        self.found = found


def _existing(path: Path) -> Path:
    if not (found := user_code.home() / path).exists():
        raise ValueError(f"there is no file {found}")
    return found


def _price_rules(given: Any) -> Any:
    """A list of rules, or the path of a table of them."""
    if isinstance(given, str | Path):
        from spangate.price_files import read_price_rules

        given = read_price_rules(user_code.home() / given)
    return [rule.model_dump() if isinstance(rule, BaseModel) else rule for rule in listed(given)]


class Suite(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    name: Name
    variants: dict[Name, Variant] = Field(min_length=1)
    cases: list[Case] = Field(min_length=1)
    graders: Graders = []
    """For every case."""
    fixtures: Annotated[list[Annotated[Path, AfterValidator(_existing)]], BeforeValidator(listed)] = []
    """Files and folders that the cases depend on. Runs with different fixtures are not compared."""
    prices: Annotated[PriceRules, BeforeValidator(_price_rules)] = []
    gate: Policy = Policy()
    baseline: Name | None = None
    """What the gate compares with unless it is told: a variant's name, or the path of stored results."""
    anchor: Name | None = None
    """The path of the last release's results."""

    trials: int = Field(default=3, ge=1, le=10_000)
    concurrency: int = Field(default=8, ge=1, le=1024)
    timeout_s: float = Field(default=300, gt=0, le=86_400)
    retries: int = Field(default=2, ge=0, le=10)
    """More attempts after an outage or a grader's error."""
    retry_wait_s: float = Field(default=2, ge=0, le=600)
    """Doubled for each attempt."""
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    max_spend_usd: Positive | None = None

    _home: Path = PrivateAttr(default_factory=user_code.home)

    @property
    def home(self) -> Path:
        return self._home

    @property
    def all_graders(self) -> list[Grader]:
        return [*self.graders, *(grader for case in self.cases for grader in case.graders)]

    def graders_of(self, case: Case) -> list[Grader]:
        graders = [*self.graders, *case.graders]
        is_unread = case.expect is not None and not any(grader.uses_expect for grader in graders)
        return [*graders, Exact()] if is_unread else graders

    def changed(self, **settings: Any) -> Self:
        """With other run settings, which are validated. None leaves one as it is."""
        given = {name: _checked(name, value) for name, value in settings.items() if value is not None}
        return self.model_copy(update=given)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if found := list(self._mistakes()):
            raise Mistakes(found)
        return self

    def _mistakes(self) -> Iterator[tuple[Place, str]]:
        seen = set()
        for index, case in enumerate(self.cases):
            if case.id in seen:
                yield ("cases", index, "id"), f"there are two cases {case.id!r}"
            seen.add(case.id)
            graders = self.graders_of(case)
            if not graders:
                yield ("cases", index), f"case {case.id!r} has neither `expect` nor a grader"
            for position, grader in enumerate(graders, -len(self.graders)):
                try:
                    if grader.score_name == SUCCESS:
                        raise ValueError(f"{SUCCESS!r} is the name of the trial's own score; give the grader another")
                    grader.check(case.expect)
                except ValueError as error:
                    if position < 0 and not grader.uses_expect:
                        yield ("graders", position + len(self.graders)), str(error)
                    else:
                        yield ("cases", index, "graders", position), f"case {case.id!r}: {error}"
            for name, variant in self.variants.items():
                try:
                    variant.check(case)
                except ValueError as error:
                    yield ("variants", name), f"variant {name!r}, on case {case.id!r}: {error}"


def _checked(name: str, value: Any) -> Any:
    field = Suite.model_fields[name]
    kind: Any = Annotated[field.annotation, field]
    try:
        return TypeAdapter(kind, config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError as error:
        raise EvalError(f"{name}: {first_mistake(error)}") from None


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Each list that is not empty narrows the run to what matches one of its items."""

    variants: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    skip_tags: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()

    @property
    def narrows_cases(self) -> bool:
        return bool(self.cases or self.tags or self.skip_tags or self.levels)

    def of(self, suite: Suite) -> Suite:
        ids, tags = {case.id for case in suite.cases}, {tag for case in suite.cases for tag in case.all_tags}
        for kind, wanted, known in (
            ("variant", self.variants, set(suite.variants)),
            ("case", self.cases, ids),
            ("tag", self.tags + self.skip_tags, tags),
            ("level", self.levels, set(LEVELS)),
        ):
            if unknown := [name for name in wanted if name not in known]:
                raise EvalError(no_such(kind, unknown[0], sorted(known)))
        ids = set(self.cases or ids)
        cases = [
            case
            for case in suite.cases
            if case.id in ids
            and case.level in (self.levels or LEVELS)
            and (not self.tags or set(self.tags) & set(case.all_tags))
            and not set(self.skip_tags) & set(case.all_tags)
        ]
        if not cases:
            raise EvalError("no case matches the selection")
        variants = {name: suite.variants[name] for name in self.variants or suite.variants}
        if (total := len(cases) * len(variants) * suite.trials) > MAX_TRIALS_A_RUN:
            raise EvalError(f"that is {total:,} trials, and the limit for one run is {MAX_TRIALS_A_RUN:,}")
        return suite.model_copy(update={"cases": cases, "variants": variants})
