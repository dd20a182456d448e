"""Working through one judge's queue. Only the questions run on other threads."""

import logging
import queue
import threading
import time
from collections import deque
from datetime import UTC, datetime

from spangate.models import LiveVerdict
from spangate.prices import PriceTable
from spangate_evals.online.asking import Answer, GraderProcess, ask_model, safe
from spangate_evals.online.backoff import Backoff
from spangate_evals.online.budget import Budget, price_of
from spangate_evals.online.pace import Pace
from spangate_evals.online.settings import OnlineJudge
from spangate_evals.online.store import Queue, TimedCall
from spangate_evals.online.tasks import Task, Tasks
from spangate_evals.pricing import total_of

_FETCHED, _READ = 512, 32
_POLL_SECONDS = 10.0
"""Another collector's backfill cannot say that it has queued runs."""
_TURN_SECONDS, _SAVE_SECONDS, _CLOSING_SECONDS = 0.1, 1.0, 10.0
_REJECTIONS = 3
"""So many in a row are more likely the fault of a setting, or of the account, than of the runs."""
_PROBLEMS = {
    "cap": "it has reached its daily cap, and skips runs until midnight UTC",
    "unpriced": "its calls come back with no price, so the cap cannot be kept; add `prices` or `daily_calls`",
    "rejected": "the provider rejects its requests; its unscored verdicts say why",
    "outage": "the provider is failing, and runs wait until it answers",
}

_logger = logging.getLogger("spangate_judges")


class Worker:
    """Holds nothing that the store does not, but for the questions in flight. A failure of the store is raised."""

    def __init__(self, judge: OnlineJudge, store: Queue, prices: PriceTable, pace: Pace) -> None:
        self._judge, self._store, self._prices, self._pace = judge, store, prices, pace
        self._tasks, self._process = Tasks(judge, store, prices), GraderProcess(judge)
        self._concurrency = judge.terms.concurrency if self._tasks.asker else 1
        self._fetched: deque[LiveVerdict] = deque()
        self._ready: deque[Task] = deque()
        self._running: list[Task] = []
        self._answered: queue.SimpleQueue[tuple[Task, Answer, int, int]] = queue.SimpleQueue()
        self._calls: list[TimedCall] = []
        self._verdicts: list[LiveVerdict] = []
        self._budget: tuple[datetime, Budget] | None = None
        self._backoff, self._rejections = Backoff(), 0
        self._polled_at = self._saved_at = 0.0

    def turn(self) -> None:
        self._collect()
        is_idle = not (self._ready or self._running)
        if is_idle or time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self._save()
        if not self._backoff.is_paused:
            if not self._ready and len(self._running) < self._concurrency:
                self._save()  # So that what has been bought is found.
                self._prepare()
            self._start()

    def close(self) -> None:
        """What is in flight has been paid for, so it gets a moment to land."""
        deadline = time.monotonic() + (_CLOSING_SECONDS if self._tasks.asker else _TURN_SECONDS)
        try:
            while self._running and time.monotonic() < deadline:
                self._collect()
            self._save()
        finally:
            self._process.close()

    def _prepare(self) -> None:
        store = self._store
        if not self._fetched and (store.has_news.is_set() or time.monotonic() - self._polled_at > _POLL_SECONDS):
            store.has_news.clear()
            with self._pace.working():
                found, self._polled_at = store.waiting(_FETCHED), time.monotonic()
            in_hand = {run.trace_id for task in self._running for run in task.runs}
            # One that always fails must not block the rest.
            found.sort(key=lambda run: self._backoff.failures_of(run.trace_id))
            self._fetched.extend(run for run in found if run.trace_id not in in_hand)
            if len(found) == _FETCHED:
                store.has_news.set()
        if not self._fetched:
            return
        with self._pace.working():
            tasks = self._tasks.of(list(self._fetched)[:_READ])
        for task in tasks:
            self._fetched.popleft()
            twins = (one for one in (*self._ready, *self._running) if task.request and one.request == task.request)
            if task.answer:
                self._settle(task, task.answer, 0.0)
            elif twin := next(twins, None):
                twin.runs += task.runs
            else:
                self._ready.append(task)

    def _start(self) -> None:
        while self._ready and len(self._running) < (1 if self._backoff.is_failing else self._concurrency):
            task = self._ready[0]
            budget = self._today()
            admission = budget.admit(task.least_usd, task.most_usd, [one.most_usd for one in self._running])
            if admission == "later":
                return
            self._ready.popleft()
            if admission == "now":
                self._running.append(task)
                tokens = self._tasks.tokens_within(task, budget.left_usd(task.most_usd))
                threading.Thread(target=self._work, args=(task, tokens), name="spangate-judge", daemon=True).start()
            else:
                self._say(_PROBLEMS[admission])
                self._settle(task, Answer(reason=admission, is_skipped=True), 0.0)

    def _work(self, task: Task, max_tokens: int | None) -> None:
        assert task.outcome is not None
        began, asker = time.time_ns(), self._tasks.asker
        try:
            answer = ask_model(asker, task.outcome, max_tokens) if asker else self._process.ask(task.outcome)
        except Exception as error:  # Without an answer, the task would hold its place for ever.
            answer = Answer(reason="error", reasoning=safe(repr(error)))
        self._answered.put((task, answer, began, time.time_ns()))

    def _collect(self) -> None:
        has_work = not self._backoff.is_paused and (self._fetched or self._ready)
        try:
            task, answer, began, ended = self._answered.get(bool(self._running or not has_work), _TURN_SECONDS)
            while True:
                self._running.remove(task)
                # Each call's span needs a time of its own.
                self._calls += [(began + at, ended + at, call) for at, call in enumerate(answer.calls)]
                self._take(task, answer)
                task, answer, began, ended = self._answered.get_nowait()
        except queue.Empty:
            pass

    def _take(self, task: Task, answer: Answer) -> None:
        costs = [price_of(call, self._prices) for call in answer.calls]
        if self._budget:
            self._budget[1].charge(answer.calls, costs)
        cost, key = total_of(costs), task.runs[0].trace_id
        if not answer.trouble:
            self._backoff.answered(key)
            self._rejections = self._rejections + 1 if answer.reason == "rejected" else 0
            is_told = self._rejections >= _REJECTIONS or answer.reason == "cap"
            self._say(_PROBLEMS[str(answer.reason)] if is_told else None)
        else:
            # A provider's words may quote the run. A rejected key is no fault of the run's, which goes on waiting.
            is_outage = answer.trouble == "outage"
            self._say(_PROBLEMS["outage"] if is_outage else answer.reasoning)
            self._backoff.pause()
            # They are read again afterwards, so that none is sent which has been erased meanwhile.
            self._ready.clear()
            self._store.has_news.set()
            if not (is_outage and self._backoff.gives_up(key, was_billed=bool(answer.calls))):
                return
            answer = Answer(reason="outage", is_skipped=True, reasoning=answer.reasoning)
        self._settle(task, answer, cost)

    def _settle(self, task: Task, answer: Answer, cost: float | None) -> None:
        state = "skipped" if answer.is_skipped else "unscored" if answer.passed is None else "scored"
        said = {name: getattr(answer, name) for name in ("passed", "reason", "reasoning", "scores", "model")}
        said |= {"state": state, "request": task.request if answer.model else None}
        said |= {"kind": self._judge.kind, "binding": self._judge.binding}
        for at, run in enumerate(task.runs):
            self._verdicts.append(run.model_copy(update=said | {"cost_usd": 0.0 if at else cost}))

    def _save(self) -> None:
        """The spend goes first, so that a crash in between can only make the cap stricter."""
        if self._calls or self._verdicts:
            with self._pace.working():
                self._store.bill(self._calls)
                self._calls = []
                while self._verdicts:
                    self._store.settle(self._verdicts[:_FETCHED])
                    del self._verdicts[:_FETCHED]
            self._saved_at = time.monotonic()

    def _today(self) -> Budget:
        midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        if self._budget is None or self._budget[0] != midnight:
            terms = self._judge.terms
            self._budget = midnight, Budget(terms.daily_usd, terms.daily_calls, self._store.spent_since(midnight))
        return self._budget[1]

    def _say(self, problem: str | None) -> None:
        if problem and problem != self._store.problem:
            _logger.warning("judge %s: %s", self._judge.name, problem)
        self._store.problem = problem
