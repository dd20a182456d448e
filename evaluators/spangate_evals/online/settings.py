"""The `judges` section of the config file. An entry is a grader as a suite spells it, and how to sample for it."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationError

from spangate.mistakes import first_mistake
from spangate.models import JudgeKind, LiveJudge, Sampling
from spangate.prices import PriceTable
from spangate_evals import user_code
from spangate_evals.calling import connect
from spangate_evals.errors import EvalError, no_such
from spangate_evals.graders import FinalState, Grader, Judged, grader_of, listed
from spangate_evals.graders.base import KINDS, fields_of
from spangate_evals.hashing import fingerprint
from spangate_evals.judges.definition import Judge, checked_name
from spangate_evals.judges.prompt import stamp_of, why_uncached
from spangate_evals.online.budget import list_price

_OFF = "SPANGATE_DISABLED"


class Terms(Sampling):
    daily_usd: float = Field(default=5, gt=0, le=1e6)
    daily_calls: int | None = Field(default=None, ge=1)
    """A second cap, which holds for a model that has no price."""
    concurrency: int = Field(default=4, ge=1, le=64)
    """Of a model judge's calls."""
    timeout_s: float = Field(default=30, gt=0, le=3600)
    """For a code grader, on each run. A model judge has its own."""


@dataclass(frozen=True)
class OnlineJudge:
    grader: Grader
    terms: Terms
    spelled: Any
    """The grader as it was given, from which another process makes it again."""
    home: Path

    @property
    def name(self) -> str:
        return self.grader.score_name

    @property
    def judge(self) -> Judge | None:
        """None for a code grader."""
        return self.grader.judge if isinstance(self.grader, Judged) else None

    @property
    def kind(self) -> JudgeKind:
        return "model" if self.judge else "code"

    @functools.cached_property
    def binding(self) -> str:
        return stamp_of(self.judge) if self.judge else fingerprint(self.grader.identity())

    def described(self) -> LiveJudge:
        judge = self.judge
        return LiveJudge(
            name=self.name,
            kind=self.kind,
            binding=self.binding,
            definition=judge.model_dump(mode="json", exclude_defaults=True) if judge else self.grader.spelled(),
            sampling=Sampling(**{name: getattr(self.terms, name) for name in Sampling.model_fields}),
            daily_usd=self.terms.daily_usd,
            daily_calls=self.terms.daily_calls,
            uncached=why_uncached(judge) if judge else None,
        )

    def check(self, prices: PriceTable) -> None:
        """Raises `EvalError` if it has no key, or if no cap could hold."""
        if self.judge is None:
            return
        try:
            connect(self.judge)
        except EvalError as error:
            raise EvalError(f"judge {self.name}: {error}") from None
        if self.terms.daily_calls is None and list_price(self.judge, prices, 1, 1) is None:
            raise EvalError(
                f"judge {self.name}: {self.judge.model} has no price, so `daily_usd` could not be kept; "
                "add it under `prices`, or give the judge `daily_calls`"
            )


def online_judge(given: Any) -> OnlineJudge:
    """Raises `ValueError`."""
    if isinstance(given, OnlineJudge):
        return given
    spelled, terms = given, {}
    if isinstance(given, dict):
        terms = {name: value for name, value in given.items() if name in Terms.model_fields and value is not None}
        spelled = {name: value for name, value in given.items() if name not in Terms.model_fields}
        _check_filters(terms.get("where"))
        if not (kinds := [KINDS[name] for name in spelled if name in KINDS]):
            raise ValueError("an entry names one grader, as in `judge: helpful.yaml` or `python: checks.py:is_polite`")
        known = [*Terms.model_fields, *(name for kind in kinds for name in (kind.kind, *_options(kind)))]
        if unknown := [name for name in spelled if name not in known]:
            raise ValueError(no_such("setting", str(unknown[0]), known))
    try:
        checked = Terms(**terms)
    except ValidationError as error:
        raise ValueError(first_mistake(error, Terms)) from None
    found = OnlineJudge(grader_of(spelled), checked, spelled, user_code.home())
    if found.grader.uses_expect or isinstance(found.grader, FinalState):
        lacking = "`expect`" if found.grader.uses_expect else "`state`"
        raise ValueError(f"{found.name} compares with a case's {lacking}, which a production run does not have")
    found.grader.check(None)
    checked_name(found.name)
    if (misplaced := "timeout_s" if found.judge else "concurrency") in terms:
        where = "goes in the judge's definition" if found.judge else "is for a model judge"
        raise ValueError(f"`{misplaced}` {where}")
    return found


def _check_filters(where: Any) -> None:
    """An empty list would send a model the runs that the filter was written to keep from it."""
    for name, given in where.items() if isinstance(where, dict) else ():
        if given == []:
            raise ValueError(f"`where` has no {name}; name one, or leave it out to take every run")


def _options(kind: type[Grader]) -> list[str]:
    return [field.name for field in fields_of(kind)]


def _named_apart(judges: list[OnlineJudge]) -> list[OnlineJudge]:
    names = [one.name for one in judges]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two are named {twice[0]}; give one a `name`")
    return judges


OnlineJudges = Annotated[
    list[Annotated[OnlineJudge, PlainValidator(online_judge)]],
    Field(max_length=50),
    BeforeValidator(listed),
    AfterValidator(_named_apart),
]


@contextmanager
def reading_config(folder: Path) -> Iterator[None]:
    """Paths are relative to `folder`. A grader's module may start tracing, which would send on what it grades."""
    before = os.environ.get(_OFF)
    os.environ[_OFF] = "true"
    try:
        with user_code.living_in(folder):
            yield
    finally:
        del os.environ[_OFF]
        os.environ.update({} if before is None else {_OFF: before})
