"""A judge as a grader."""

import functools
import logging
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import PlainValidator

from spangate_evals.calling import connect
from spangate_evals.graders.base import Grade, Grader, grader
from spangate_evals.judges.cache import cache_for
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.licence import Licence, current_of, labels_now, read_licence, relative
from spangate_evals.judges.loading import judge_of
from spangate_evals.judges.prompt import Item, binding_of, why_uncached
from spangate_evals.judges.standing import standing_of
from spangate_evals.judges.verdicts import Asker
from spangate_evals.outcome import Outcome


class _Papers(NamedTuple):
    licence: Licence | None
    labels: str | None
    objections: dict[tuple[str, ...], str | None]
    """By the models that have answered."""


@grader("judge")
class Judged(Grader):
    """Without a licence its verdicts are recorded and not scored, so that nothing downstream can count them."""

    judge: Annotated[Judge, PlainValidator(judge_of)]

    keeps_words: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.judge.is_pairwise:
            raise ValueError(f"judge {self.judge.name} is pairwise, and a trial has only one output")

    @property
    def score_name(self) -> str:
        return self.name or self.judge.name

    @property
    def uses_expect(self) -> bool:
        return "expect" in self.judge.material

    @property
    def grades_failures(self) -> bool:
        return False

    def check(self, expect: Any) -> None:
        if self.uses_expect and expect is None:
            raise ValueError(f"judge {self.judge.name} compares with `expect`, and there is none")

    def connect(self) -> None:
        connect(self.judge)
        cache_for(self.judge.home, words=self.keeps_words)
        if note := why_uncached(self.judge):
            _say_once(note)

    def spelled(self) -> dict[str, Any]:
        fields = self.judge.model_dump(mode="json", exclude_defaults=True)
        return super().spelled() | {self.kind: self.judge.source or fields}

    def identity(self) -> Any:
        licence = read_licence(self.judge.licence_path)
        return [self.kind, binding_of(self.judge), licence and licence.resolved_model, self.safety, self.score_name]

    def objection(self) -> str | None:
        if self._read_papers()[:2] != self._papers[:2]:  # It was renewed since the suite was loaded.
            for name in ("_papers", "_asker"):
                vars(self).pop(name, None)
        return self._objection(()) or next(filter(None, self._papers.objections.copy().values()), None)

    def grade(self, outcome: Outcome, expect: Any) -> Grade:
        verdict = self._asker.verdict(Item.of(outcome, expect))
        if verdict.unscored:
            return Grade(None, f"the verdict is {verdict.unscored}: {verdict.reasoning}", verdict=verdict.word)
        if self._objection(()):
            reason = f"it has no valid licence, and would {verdict.word} this: {verdict.reasoning}"
            return Grade(None, reason, verdict=verdict.word)
        if objection := self._objection(verdict.models):
            return Grade(None, objection, verdict=verdict.word)
        return Grade(verdict.passed, verdict.reasoning, verdict=verdict.word)

    def _objection(self, models: Collection[str]) -> str | None:
        licence, labels, known = self._papers
        if (key := tuple(models)) not in known:
            known[key] = standing_of(self.judge, licence, models=models, labels=labels, source=self._source).objection
        return known[key]

    @functools.cached_property
    def _papers(self) -> _Papers:
        return self._read_papers()

    def _read_papers(self) -> _Papers:
        licence = read_licence(self.judge.licence_path)
        return _Papers(licence, labels_now(licence, self.judge.licence_path), {})

    @functools.cached_property
    def _asker(self) -> Asker:
        return Asker(self.judge, current_of(self._papers.licence), cache_for(self.judge.home, words=self.keeps_words))

    @property
    def _source(self) -> str:
        file = self.judge.file
        return shlex.quote(relative(file, Path.cwd())) if file else f"FILE:{self.judge.name}"


class _Wordless(Judged):
    keeps_words = False


def for_production(one: Grader) -> Grader:
    """The same grader, but a judge keeps no reasoning in the verdict cache, which erasure cannot reach."""
    return _Wordless(one.judge, name=one.name, safety=one.safety) if isinstance(one, Judged) else one


@functools.cache
def _say_once(note: str) -> None:
    logging.getLogger("spangate").warning("spangate: %s", note)
