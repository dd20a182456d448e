"""One case of a suite."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from spangate.recording import is_opaque, plain
from spangate_evals.graders import Graders, listed

Level = Literal["unit", "component", "integration"]
LEVELS: tuple[Level, ...] = get_args(Level)
"""Cheapest first."""

SYNTHETIC = "synthetic"
LITERAL_ID = re.compile(
    r"\b(?=[\w-]*\d)(?=[\w-]*[A-Za-z])(?!\d+-?[a-z]+\b)[\w-]{4,}\b|\b\d{5,}\b|\b[A-Z]+(?:_[A-Z]+)+\b"
)
"""Letters with digits, a long number, or a constant's name. An embedding does not tell one of these from the next."""


def _frozen(value: Any) -> Any:
    """A copy as JSON data, which nothing else can change and which has a fingerprint."""
    data = plain(value)
    if is_opaque(data):
        raise ValueError("it must be plain data, such as text, numbers, lists and mappings")
    return data


Data = Annotated[Any, AfterValidator(_frozen)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[list[Name], BeforeValidator(listed)]


class Case(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True)

    id: Name
    input: Data
    expect: Data = None
    graders: Graders = []
    """As well as the suite's. If none of them reads `expect`, the output must equal it."""
    tags: Names = []
    level: Level = "component"
    state: Data = None
    """Each trial starts with a copy."""
    gold_passages: Names = []
    """The ids of the documents that the answer needs."""
    synthetic: bool = False
    """A model wrote it."""
    origin: str | None = None
    """The trace or the case that it was made from."""

    @property
    def all_tags(self) -> list[str]:
        return list(dict.fromkeys([*self.tags, *[SYNTHETIC] * self.synthetic]))
