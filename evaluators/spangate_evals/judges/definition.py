"""A judge: a model, and what it is asked. One definition serves a suite, a calibration and stored runs."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    StringConstraints,
    field_validator,
    model_validator,
)

from spangate_evals import user_code
from spangate_evals.calling import ModelSettings
from spangate_evals.errors import no_such
from spangate_evals.judges.rubrics import PAIRWISE, RUBRICS

Material = Literal["input", "expect", "passages", "tools", "output"]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

REASONING = "reasoning"
_MOST_LEVELS = 7


def checked_name(name: str) -> str:
    """It goes in paths and addresses."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"{name[:120]!r} cannot be a name; use letters, digits, dots, dashes and underscores")
    return name


class Criterion(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    question: Text
    levels: dict[int, Text]
    """Each one's description, worst first. A list is numbered from 1, and `fail` and `pass` are 0 and 1."""
    pass_at: int | None = None
    """The least level that passes. The default is the highest."""

    @property
    def cut(self) -> int:
        return max(self.levels) if self.pass_at is None else self.pass_at

    @field_validator("levels", mode="before")
    @classmethod
    def _numbered(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.keys() == {"fail", "pass"}:
            return {0: given["fail"], 1: given["pass"]}
        return dict(enumerate(given, 1)) if isinstance(given, list | tuple) else given

    @model_validator(mode="after")
    def _is_a_short_scale(self) -> Self:
        if not 2 <= len(self.levels) <= _MOST_LEVELS or max(self.levels) - min(self.levels) != len(self.levels) - 1:
            raise ValueError(f"`levels` must describe each of 2 to {_MOST_LEVELS} levels, with no gap between them")
        if not min(self.levels) < self.cut <= max(self.levels):
            raise ValueError("`pass_at` must be one of the levels, and not the lowest")
        return self


class Judge(ModelSettings):
    name: Annotated[str, AfterValidator(checked_name)]
    """Of its score and its licence. The default is its file's, or else its rubric's."""
    rubric: str | None = None
    """One that ships. `instructions` and `criteria` add to it."""
    instructions: Text | None = None
    criteria: dict[str, Criterion] = Field(default={}, max_length=20)
    """An item passes when all of them do."""
    sees: list[Material] | None = None
    """Nothing else is sent. The default is the rubric's, or the input and the output."""
    licence: Path | None = None
    """The default is NAME.licence.json, beside the definition."""
    timeout_s: float = Field(default=300, gt=0, le=3600)

    _home: Path = PrivateAttr(default_factory=user_code.home)
    _loaded: tuple[str, Path] | None = PrivateAttr(default=None)

    @property
    def source(self) -> str | None:
        """What it was loaded from, as that was typed."""
        return self._loaded[0] if self._loaded else None

    @property
    def file(self) -> Path | None:
        """The same, from the root."""
        return self._loaded[1] if self._loaded else None

    def loaded_from(self, source: str) -> Self:
        copy = self.model_copy()
        copy._loaded = source, user_code.home() / source
        return copy

    @property
    def home(self) -> Path:
        return self._home

    @property
    def licence_path(self) -> Path:
        return self._home / (self.licence or f"{self.name}.licence.json")

    @property
    def is_pairwise(self) -> bool:
        return self.rubric == PAIRWISE

    @property
    def all_instructions(self) -> list[str]:
        return list(filter(None, (self._shipped.get("instructions"), self.instructions)))

    @property
    def all_criteria(self) -> dict[str, Criterion]:
        return _SHIPPED_CRITERIA.get(self.rubric, {}) | self.criteria

    @property
    def material(self) -> list[Material]:
        """The output is always seen, and comes last."""
        seen = self._shipped.get("sees", ["input"]) if self.sees is None else self.sees
        return [*(one for one in _BEFORE_OUTPUT if one in seen), "output"]

    @property
    def _shipped(self) -> dict[str, Any]:
        return RUBRICS[self.rubric] if self.rubric else {}

    @model_validator(mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        if isinstance(given, dict) and (rubric := given.get("rubric")) is not None:
            if not isinstance(rubric, str) or rubric not in RUBRICS:
                raise ValueError(no_such("rubric", str(rubric)[:40], RUBRICS) + " (your own goes in `criteria`)")
            return {"name": rubric, **given}
        return given

    @model_validator(mode="after")
    def _can_judge(self) -> Self:
        if self.system is not None or self.tools:
            raise ValueError("a judge has no `system` or `tools`; say what it should know in `instructions`")
        if self.is_pairwise and self.criteria:
            raise ValueError("a pairwise judge has no `criteria`; say what makes an output better in `instructions`")
        if self.is_pairwise and {"passages", "tools"} & set(self.material):
            raise ValueError("a pairwise judge sees only `input`, `expect` and the two outputs")
        if not (self.is_pairwise or self.all_criteria):
            raise ValueError(f"a judge needs `criteria`, or a `rubric`: {', '.join(RUBRICS)}")
        for name in self.criteria:
            if name == REASONING or not re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII):
                raise ValueError(f"a criterion cannot be named {name!r}; use letters, digits and underscores")
        return self


_BEFORE_OUTPUT: tuple[Material, ...] = ("input", "expect", "passages", "tools")
_SHIPPED_CRITERIA: dict[str | None, dict[str, Criterion]] = {
    rubric: {name: Criterion(**one) for name, one in fields.get("criteria", {}).items()}
    for rubric, fields in RUBRICS.items()
}
