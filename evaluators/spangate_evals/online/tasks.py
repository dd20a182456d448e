"""From runs that wait to questions for a judge, settling those that need none."""

from collections.abc import Sequence
from dataclasses import dataclass

from spangate.models import LiveVerdict
from spangate.prices import PriceTable
from spangate_evals.judges.cache import Replies
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.prompt import Item, system_prompt
from spangate_evals.judges.verdicts import Asker, Verdict
from spangate_evals.online.asking import Answer, safe
from spangate_evals.online.budget import list_price
from spangate_evals.online.settings import OnlineJudge
from spangate_evals.online.store import Queue
from spangate_evals.outcome import Outcome
from spangate_evals.stored_runs import is_cut, outcome_of

_SHORTEST_VERDICT_TOKENS = 256


@dataclass(eq=False)
class Task:
    runs: list[LiveVerdict]
    """All of them put the same question."""
    outcome: Outcome | None = None
    request: str | None = None
    least_usd: float = 0.0
    """The most that its call can cost if the reply is held to the shortest that would do."""
    most_usd: float = 0.0
    answer: Answer | None = None


class Tasks:
    def __init__(self, judge: OnlineJudge, queue: Queue, prices: PriceTable) -> None:
        self._judge, self._queue, self._prices = judge, queue, prices
        # The store is the record of what was bought, and erasure reaches it.
        self.asker = Asker(judge.judge, cache=Replies()) if judge.judge else None

    def of(self, runs: Sequence[LiveVerdict]) -> list[Task]:
        """One for each run. Those that need no question have their answer."""
        traces = {trace.trace_id: trace for trace in self._queue.traces([run.trace_id for run in runs])}
        tasks = [Task([run]) for run in runs]
        for task, run in zip(tasks, runs, strict=True):
            try:
                task.outcome = outcome_of(traces[run.trace_id]) if run.trace_id in traces else None
                task.answer = self._unasked(task)
            except Exception as error:  # Anybody may send spans, and one odd run must not hold up the queue.
                task.answer = Answer(reason="unreadable", is_skipped=True, reasoning=safe(repr(error)))
        requests = {task.request: task.runs[0] for task in tasks if task.request}
        bought = self._queue.bought(requests) if requests else {}
        for task in tasks:
            if self.asker and (said := bought.get(task.request or "")):
                passed = self.asker.passes(said.scores) if said.scores else None
                task.answer = Answer(
                    passed=passed,
                    reason=said.reason,
                    reasoning=said.reasoning or "",
                    scores=said.scores,
                    model=said.model,
                )
        return tasks

    def tokens_within(self, task: Task, left_usd: float) -> int | None:
        """The longest reply that can be paid for, if that is shorter than the judge's own limit."""
        if not (judge := self._judge.judge) or task.most_usd <= left_usd:
            return None
        fewest, share = _fewest_tokens(judge), (left_usd - task.least_usd) / (task.most_usd - task.least_usd)
        return fewest + int(share * (judge.max_tokens - fewest))

    def _unasked(self, task: Task) -> Answer | None:
        outcome, grader, judge = task.outcome, self._judge.grader, self._judge.judge
        if outcome is None:
            return Answer(reason="no content", is_skipped=True)
        has_failed = outcome.status == "crash" or (outcome.status != "ok" and outcome.output is None)
        is_about_harm = grader.safety or grader.grades_failures or (judge and judge.rubric == "safety")
        if grader.reads_output and has_failed and not is_about_harm:
            # Leaving it out would raise the pass rate whenever the agent broke.
            return Answer(passed=False, reason="no output", reasoning="The run failed before it gave an answer.")
        if grader.reads_output and outcome.output is None and not (has_failed and grader.grades_failures):
            return Answer(reason="no content", is_skipped=True)
        if grader.reads_output and is_cut(outcome.output):
            return Answer(reason="content cut", is_skipped=True)
        if not (self.asker and judge):
            return None
        question = self.asker.question(Item.of(outcome), output=outcome.output)
        if isinstance(question, Verdict):
            return Answer(reason=question.unscored, reasoning=question.reasoning)
        size, task.request = len((system_prompt(judge) + question.message).encode()), question.request
        # No token is shorter than a byte.
        task.least_usd = list_price(judge, self._prices, size, _fewest_tokens(judge)) or 0.0
        task.most_usd = list_price(judge, self._prices, size, judge.max_tokens) or 0.0
        return None


def _fewest_tokens(judge: Judge) -> int:
    thinking = judge.thinking if isinstance(judge.thinking, int) else 0
    return min(thinking + _SHORTEST_VERDICT_TOKENS, judge.max_tokens)
