"""Recorded JSON goes back to the value that it came from."""

import collections
import dataclasses
import datetime as dt
import functools
import uuid
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NewType

import numpy as np
import pydantic
import pytest

from spangate.recording import plain
from spangate_evals.shadow.agent.inputs import call_of
from spangate_evals.shadow.agent.messages import Job, Unusable
from spangate_evals.shadow.agent.restoring import Misfit, hints_of, restore
from tests.support.shop import ORDER, Order, Page


class Price(pydantic.BaseModel):
    cents: Annotated[int, pydantic.AfterValidator(lambda dollars: dollars * 100)]
    day: dt.date | None = pydantic.Field(None, alias="Day")


class Strict(pydantic.BaseModel, strict=True):
    pair: tuple[int, Decimal]


@dataclasses.dataclass
class Paid:
    kind: Literal["paid"]
    cents: int

    def __post_init__(self):
        self.cents *= 100


@dataclasses.dataclass
class Owed:
    kind: Literal["owed"]
    cents: int


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        (5, float),
        (2**70, int),
        ({"loosely": "typed"}, str),
        (None, Order),
        ([ORDER, None], Sequence[Order | None]),
        ({"orders": [ORDER], "more": 1}, Page),
        ({1: Decimal("1.10")}, Mapping[int, Decimal]),
        ({dt.date(2026, 1, 2): {3}}, dict[dt.date, set[int]]),
        (collections.Counter("aab"), collections.Counter[str]),
        ((b"\xff", b"a", Path("a/b"), uuid.UUID(int=1)), tuple[bytes, bytes, Path, uuid.UUID]),
        ((dt.timedelta(seconds=1.5), dt.datetime(2026, 1, 2, tzinfo=dt.UTC)), tuple[dt.timedelta, dt.datetime]),
        (Decimal(1), Annotated[NewType("Money", Decimal), "note"]),
        (Price(cents=2, Day="2026-01-02"), Price),
        (Strict(pair=(1, Decimal(2))), Strict),
        ([Owed("owed", 1), Paid("paid", 1), "none"], list[Paid | Owed | str]),
        (np.array([1.5, 2.0]), np.ndarray),
    ],
    ids=lambda one: type(one).__name__,
)
def test_a_value_is_as_it_was(value, hint):
    assert repr(restore(plain(value), hint)) == repr(value)


@pytest.mark.parametrize("hint", [Order, Price, Decimal, Paid | None, tuple[int, int]])
def test_data_of_another_type_is_refused(hint):
    with pytest.raises(Misfit):
        restore({"other": 1}, hint)


def test_an_annotation_that_cannot_be_resolved_costs_only_itself():
    def agent(client: "Unknown", order: "Order") -> Any: ...  # noqa: F821

    assert hints_of(functools.partial(agent)) == {"order": Order, "return": Any}


RECORDED = Job(name="a", arguments={"question": "q", "client": plain(object()), "model": "dear"})


@pytest.mark.parametrize(
    ("candidate", "given"),
    [
        (lambda question: [question], ["q"]),
        (lambda text, /, *, model: [text, model], ["q", "dear"]),
        (lambda **all: list(all.values()), ["q", "dear"]),
        (functools.partial(lambda question, model: [question, model], model="cheap"), ["q", "cheap"]),
    ],
)
def test_the_candidate_need_not_have_productions_signature(candidate, given):
    assert call_of(candidate, RECORDED)() == given


@pytest.mark.parametrize("candidate", [lambda question, client: 0, lambda text: 0, lambda: 0])
def test_an_input_is_never_guessed(candidate):
    with pytest.raises(Unusable):
        call_of(candidate, RECORDED)
