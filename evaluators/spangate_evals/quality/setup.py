"""The store, and what this collector is set to judge."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict

from spangate.models import Dollars
from spangate_evals.errors import EvalError, no_such
from spangate_evals.judges.findings import INDEPENDENT, SIMULATED
from spangate_evals.quality.store import Store

if TYPE_CHECKING:
    from spangate_evals.judges.definition import Judge


class OutcomeSettings(BaseModel):
    """An entry in the `outcomes` section of the config file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    value_usd: Dollars | None = None
    limit_usd: Dollars | None = None


class Missing(EvalError):
    status = 404


@dataclass(frozen=True)
class Quality:
    store: Store
    judges: "Mapping[str, Judge | None]"
    """By name. None is a code grader."""
    settings: Mapping[str, OutcomeSettings] = field(default_factory=dict)
    is_demo: bool = False
    """Simulated labels count. No setting leads here."""
    bindings: Mapping[str, str] = field(default_factory=dict)
    """By name, what each code grader now stamps on its verdicts."""
    drawing: threading.Lock = field(default_factory=threading.Lock)

    @property
    def trusted(self) -> tuple[str, ...]:
        """The provenances that count."""
        return (INDEPENDENT, SIMULATED) if self.is_demo else (INDEPENDENT,)

    @property
    def model_judges(self) -> list[str]:
        return [name for name, judge in self.judges.items() if judge]

    def in_background(self) -> "Quality":
        return replace(self, store=self.store.in_background())

    def judge(self, name: str) -> "Judge":
        if judge := self.judges.get(name):
            return judge
        if name in self.judges:
            raise Missing(f"{name} is a code grader, which needs neither labels nor a licence")
        raise Missing("in the collector's config, " + no_such("judge", name[:100], self.model_judges))

    def binding(self, name: str) -> str | None:
        """That of the present definition. None for a score from feedback."""
        from spangate_evals.judges.prompt import stamp_of

        return stamp_of(judge) if (judge := self.judges.get(name)) else self.bindings.get(name)

    def kind_of(self, score: str) -> Literal["model", "code", "feedback"]:
        return "model" if self.judges.get(score) else "code" if score in self.judges else "feedback"
