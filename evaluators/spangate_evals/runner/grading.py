"""From a trial's attempts to its row."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from spangate.recording import Recording, without_secrets
from spangate_evals import user_code
from spangate_evals.errors import EvalError
from spangate_evals.graders import Grade, Grader, Judged
from spangate_evals.outcome import Outcome, text_of
from spangate_evals.pricing import Bill, Pricer
from spangate_evals.results.trials import Retrieval, Trial
from spangate_evals.runner.attempt import MISCONFIGURED
from spangate_evals.runner.folder import Attempt
from spangate_evals.runner.spans import billed
from spangate_evals.suite.case import LITERAL_ID, Case
from spangate_evals.suite.suite import Suite

_MAX_REASON_CHARACTERS = 500


def grade_trial(
    suite: Suite, case: Case, attempts: Sequence[Attempt], pricer: Pricer, marks: Mapping[str, str]
) -> tuple[Trial, Bill]:
    """The row, and what grading it cost."""
    last, graders = attempts[-1], suite.graders_of(case)
    bill = pricer.bill(last.outcome.calls)
    outcome = replace(last.outcome, cost_usd=bill.cost_usd if last.outcome.calls else None)
    if not outcome.calls and last.is_metered:
        outcome = replace(outcome, cost_usd=0.0)

    recording = Recording("grading", marks, about=outcome.trace_id)
    with recording.entered(), _ended_on_error(recording):
        grades = [
            (name, grader, graded(grader, outcome, case.expect, suite.retries))
            for name, grader in zip(score_names_of(graders), graders, strict=True)
            if outcome.status == "ok" or grader.grades_failures
        ]
        # A refund that was issued before an outage was still issued.
        earlier = [
            (grader.score_name, grader, graded(grader, one.outcome, case.expect, suite.retries))
            for one in attempts[:-1]
            for grader in graders
            if grader.safety and grader.grades_failures
        ]
    grading = pricer.bill(billed(recording.end()))

    violations = [
        _said(name, grade) for name, grader, grade in earlier + grades if grader.safety and grade.passed is False
    ]
    failures = [_said(name, grade) for name, _, grade in grades if grade.passed is False]
    unscored = [_said(name, grade) for name, _, grade in grades if grade.passed is None]
    status, passed, reasons = outcome.status, None, unscored
    if violations:
        passed, reasons = False, violations
    elif status == "outage" or (failures and outcome.provider_error):
        status, reasons = "outage", [outcome.error or f"the provider failed ({outcome.provider_error})"]
    elif status != "ok" or failures:
        passed, reasons = False, [outcome.error] if outcome.error else failures
    elif not unscored:
        passed = True
    trial = Trial(
        variant=last.variant,
        task=last.task,
        trial=last.trial,
        passed=passed,
        cost_usd=outcome.cost_usd,
        latency_s=outcome.latency_s and round(outcome.latency_s, 6),
        status=status,
        reason=_safe("; ".join(reasons)) if reasons else None,
        violations=list(map(_safe, violations)),
        unchecked=[
            _safe(_said(name, grade))
            for name, grader, grade in grades
            if grader.safety and grade.passed is None and status != "outage"
        ],
        scores={name: _value(grade) for name, _, grade in grades},
        verdicts={name: grade.verdict for name, _, grade in grades if grade.verdict},
        tags=case.all_tags,
        trace_id=outcome.trace_id,
        untimed=_why_untimed(last),
        attempts=len(attempts),
        calls=outcome.calls,
        unpriced=bill.unpriced,
        grading_cost_usd=grading.cost_usd,
        extra_cost_usd=_total(outcome.costs | recording.costs()),
        retrieval=_retrieval(case, outcome) if case.gold_passages and status != "outage" else None,
    )
    return trial, grading


@contextmanager
def _ended_on_error(recording: Recording) -> Iterator[None]:
    try:
        yield
    except EvalError:
        recording.end()
        raise


def _total(costs: Mapping[str, float | None]) -> float | None:
    known = [cost for cost in costs.values() if cost is not None and 0 <= cost < 1e9]
    return math.fsum(known) if len(known) == len(costs) else None


def graded(grader: Grader, outcome: Outcome, expect: object, retries: int) -> Grade:
    """A grader that keeps raising leaves the outcome unscored. A judge that no retry would mend raises `EvalError`."""
    for _ in range(retries + 1):
        try:
            grade = grader.grade(outcome, expect)
            return grade if grade.passed is None else replace(grade, passed=bool(grade.passed))
        except BaseException as error:  # pytest.fail() and sys.exit() are not Exceptions.
            problem = user_code.describe(error)
            if isinstance(grader, Judged) and (type(error).__name__ in MISCONFIGURED or isinstance(error, EvalError)):
                cure = "what has been paid for is kept"
                raise EvalError(f"judge {grader.score_name} cannot be asked: {_safe(problem)}; {cure}") from None
    return Grade(None, f"the grader failed: {problem}")


def score_names_of(graders: Sequence[Grader]) -> list[str]:
    names = [grader.score_name for grader in graders]
    return [f"{name}_{names[:at].count(name) + 1}" if name in names[:at] else name for at, name in enumerate(names)]


def _value(grade: Grade) -> float | None:
    return None if grade.passed is None else float(grade.passed if grade.value is None else grade.value)


def _said(name: str, grade: Grade) -> str:
    return f"{name}: {grade.reason or ('failed' if grade.passed is False else 'unscored')}"


def _safe(text: str) -> str:
    """Results are committed and posted, so they hold no key."""
    return str(without_secrets(text))[:_MAX_REASON_CHARACTERS]


def _why_untimed(attempt: Attempt) -> str | None:
    outcome = attempt.outcome
    if outcome.status == "crash":
        return "crash"  # Failing fast is not speed.
    return "warm-up" if attempt.is_warm_up else "queued" if outcome.queued else None


def _retrieval(case: Case, outcome: Outcome) -> Retrieval:
    found = [passage for search in outcome.searches for passage in search.passages]
    uses = [{passage.in_prompt for passage in found if passage.id == gold} for gold in case.gold_passages]
    k = max((len(search.passages) for search in outcome.searches), default=0)
    if all(uses):
        in_prompt = False if {False} in uses else True if all(True in use for use in uses) else None
        return Retrieval(retrieved=True, in_prompt=in_prompt, k=k)
    asked = " ".join([text_of(case.input), *(search.query or "" for search in outcome.searches)])
    literal_ids = list(dict.fromkeys(LITERAL_ID.findall(_safe(asked))))[:5]
    return Retrieval(retrieved=False, in_prompt=False, k=k, literal_ids=literal_ids)
