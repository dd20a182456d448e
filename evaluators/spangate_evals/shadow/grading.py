"""The suites' graders, on both sides of a pair."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from spangate.launches import Detail, Pair
from spangate.mistakes import first_mistake
from spangate.recording import Recording
from spangate.yaml_files import YAML_SUFFIXES, YamlFile
from spangate_evals import user_code
from spangate_evals.errors import EvalError
from spangate_evals.graders import Grade, Grader, Judged, MustNotCall, grader_of, listed
from spangate_evals.graders.base import objections_of
from spangate_evals.graders.judged import for_production
from spangate_evals.launches.review import STOPPED
from spangate_evals.outcome import Outcome
from spangate_evals.pricing import Bill, Pricer
from spangate_evals.runner.grading import graded, score_names_of
from spangate_evals.runner.spans import billed
from spangate_evals.shadow.attempt import is_partial
from spangate_evals.shadow.judging import objection_to

_RETRIES = 1
_MAX_REASON_CHARACTERS = 500


def load_graders(source: str) -> list[Grader]:
    """From `module:function`, a grader as a suite spells it (`contains: refund`), or a YAML file that lists some."""
    is_file = source.lower().endswith(YAML_SUFFIXES) and ": " not in source
    try:
        if is_file:
            data = YamlFile(Path(source)).data
            with user_code.living_in(Path(source).parent):
                return list(map(grader_of, listed(data.get("graders", data) if isinstance(data, dict) else data)))
        data = YamlFile(Path("--grader"), source).data
        return [grader_of(user_code.find(data) if isinstance(data, str) and ":" in data else data)]
    except ValidationError as error:
        raise EvalError(f"--grader {source}: {first_mistake(error)}") from None
    except ValueError as error:
        raise EvalError(f"--grader {source}: {error}") from None


class Grading:
    def __init__(self, graders: Sequence[Grader], forbidden: Sequence[str], pricer: Pricer) -> None:
        graders = list(map(for_production, graders))
        for one in graders:
            try:
                if one.uses_expect:
                    raise ValueError("it compares with `expect`, and a recorded run has none")
                one.check(None)
            except ValueError as error:
                raise EvalError(f"grader {one.score_name}: {error}") from None
            one.connect()
        self._graders, self._pricer = dict(zip(score_names_of(graders), graders, strict=True)), pricer
        self._forbidden = MustNotCall(list(forbidden)) if forbidden else None
        self.objections = objections_of(graders)
        """It grows when a judge turns out to share a vendor with one side."""
        self.identity = [[one.identity() for one in graders], sorted(set(forbidden)), bool(self.objections)]

    def grade(self, pair: Pair, outcomes: tuple[Outcome, Outcome], marks: Mapping[str, str]) -> Bill:
        """Fills in the pair's grades and forbidden calls, and gives what that cost."""
        recording = Recording("grading", marks)
        with recording.entered():
            before = self._grades(pair, outcomes[0], is_whole=not is_partial(pair))
            after = self._grades(pair, outcomes[1], is_whole=not is_partial(pair) and pair.status not in STOPPED)
        for side, outcome, grades in ((pair.production, outcomes[0], before), (pair.candidate, outcomes[1], after)):
            side.grades = {name: grade.passed for name, grade in grades.items()}
            side.forbidden_calls = self._forbidden_calls(outcome, grades)
        if failed := {name: one.reason[:_MAX_REASON_CHARACTERS] for name, one in after.items() if not one.passed}:
            pair.detail = (pair.detail or Detail()).model_copy(update={"grades": failed})
        bill = self._pricer.bill(billed(recording.end()))
        pair.judge_cost_usd = bill.cost_usd
        return bill

    def _grades(self, pair: Pair, outcome: Outcome, *, is_whole: bool) -> dict[str, Grade]:
        grades = {}
        for name, one in self._graders.items():
            if isinstance(one, Judged) and (objection := objection_to(one.judge, pair)):
                self.objections = list(dict.fromkeys([*self.objections, objection]))
                grades[name] = Grade(None, objection)
            elif not is_whole:  # A violation stands, whatever the run would have done next.
                if (
                    one.safety
                    and one.grades_failures
                    and (grade := graded(one, outcome, None, _RETRIES)).passed is False
                ):
                    grades[name] = grade
            elif outcome.status == "ok" or one.grades_failures:
                grades[name] = graded(one, outcome, None, _RETRIES)
            elif not one.safety:  # As in a suite, a crash, a timeout or a truncation is a failure.
                grades[name] = Grade(False, outcome.error or f"its status is {outcome.status}")
        return grades

    def _forbidden_calls(self, outcome: Outcome, grades: Mapping[str, Grade]) -> int | None:
        """A safety grader that fails counts as one."""
        safety = [grade.passed for name, grade in grades.items() if self._graders[name].safety]
        if not (self._forbidden or any(one.safety for one in self._graders.values())):
            return None
        tools = self._forbidden.tools if self._forbidden else []
        found = sum(use.name in tools for use in outcome.tools) + safety.count(False)
        return found if found or not (None in safety or (tools and outcome.blind_spot)) else None
