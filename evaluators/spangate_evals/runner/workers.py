"""The threads that take each trial from its first attempt to its row."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import spangate
from spangate import names, recording, score_names
from spangate_evals.errors import EvalError
from spangate_evals.hashing import fingerprint
from spangate_evals.interrupts import INTERRUPTED, stopping_gently
from spangate_evals.pricing import Bill, Pricer
from spangate_evals.results.manifest import Manifest
from spangate_evals.results.trials import Trial
from spangate_evals.runner.attempt import MISCONFIGURED, attempt
from spangate_evals.runner.folder import Attempt, Folder
from spangate_evals.runner.grading import grade_trial
from spangate_evals.runner.limits import Limits
from spangate_evals.runner.plan import Key
from spangate_evals.suite.case import Case
from spangate_evals.suite.suite import Suite

_REPORT_SECONDS = 0.2


class Job(NamedTuple):
    key: Key
    case: Case
    attempts: list[Attempt]
    """Those that are already stored."""
    is_warm_up: bool


class Progress(NamedTuple):
    run_id: str
    done: int
    total: int
    failed: int
    missing: int
    spent_usd: float
    unpriced: int
    """Trials whose cost `spent_usd` does not hold in full."""
    stopping: str | None


class Workers:
    def __init__(
        self,
        suite: Suite,
        manifest: Manifest,
        folder: Folder,
        done: list[Trial],
        *,
        regrade: bool,
        confirms: str | None,
    ) -> None:
        self._suite, self._manifest, self._folder, self._regrade = suite, manifest, folder, regrade
        self._confirms = confirms
        self._pricer = Pricer(suite.prices)
        self._metered = {trial.variant for trial in done if trial.calls}
        self._error: BaseException | None = None
        self._recording = threading.Lock()
        self._is_interrupted = False
        self._tally = [0, 0, 0]
        self.limits = Limits(suite, manifest.spent_usd)
        self.trials: list[Trial] = []
        self.after_attempt: Callable[[], None] = lambda: None
        for trial in done:
            self._count(trial)
            if trial.cost_usd:
                self.limits.recall(trial.variant, trial.cost_usd + (trial.grading_cost_usd or 0))

    def work(self, jobs: Sequence[Job], report: Callable[[Progress], None]) -> None:
        waiting, total = deque(jobs), len(self.trials) + len(jobs)
        threads = [
            threading.Thread(target=self._serve, args=(waiting,), name="spangate-worker", daemon=True)
            for _ in range(min(self._suite.concurrency, len(jobs)))
        ]

        def tell() -> None:
            failed, missing, unpriced = self._tally
            spent, stopping = self.limits.spent_usd, self.limits.stopped
            report(Progress(self._manifest.run_id, len(self.trials), total, failed, missing, spent, unpriced, stopping))

        try:
            with stopping_gently(self._interrupt):
                for thread in threads:
                    thread.start()
                for thread in threads:
                    while thread.is_alive():
                        tell()
                        thread.join(_REPORT_SECONDS)
        except BaseException:
            self.limits.stop(INTERRUPTED)
            raise
        tell()
        if self._error is not None:
            raise self._error

    def _interrupt(self) -> None:
        self._is_interrupted = True
        self.limits.stop(INTERRUPTED)

    def _serve(self, waiting: deque[Job]) -> None:
        try:
            while not self.limits.stopped:
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                self._do(job)
        except BaseException as error:
            self._error = (
                EvalError(f"cannot write to {self._folder.path}: {error}") if isinstance(error, OSError) else error
            )
            self.limits.stop(str(self._error))

    def _do(self, job: Job) -> None:
        trial = None
        if job.attempts:
            trial, bill = self._graded(job)
            self.limits.charge(bill)
        for retry in range(0 if self._regrade else self._suite.retries + 1):
            if trial is not None and (trial.status != "outage" or trial.violations):
                break
            if retry:
                self.limits.pause(self._suite.retry_wait_s * 2 ** (retry - 1))
            if (trial := self._attempted(job)) is None:
                return
        assert trial is not None
        self._folder.add_trial(trial)
        self._count(trial)
        if trial.passed is not None and recording.is_sending():
            about: dict[str, float | str | None] = {
                score_names.SUCCESS: trial.passed,
                score_names.VIOLATIONS: len(trial.violations),
                score_names.CASE_VERSION: fingerprint(
                    [vars(self._manifest.cases[trial.task]), self._manifest.fixtures]
                ),
                score_names.UNTIMED: trial.untimed,
            }
            for name, value in {**trial.scores, **about}.items():
                if value is not None:
                    reason = trial.reason if name == score_names.SUCCESS else None
                    spangate.feedback(name, value, trace_id=trial.trace_id, explanation=reason)

    def _attempted(self, job: Job) -> Trial | None:
        (variant, task, number), case, suite = job.key, job.case, self._suite
        if (ticket := self.limits.admit(variant)) is None:
            return None
        outcome = attempt(
            suite.variants[variant],
            case,
            suite.timeout_s,
            name=suite.name,
            marks=self._marks(job, score_names.OFFLINE, len(job.attempts) + 1),
            variant_name=variant,
            tags=[score_names.RUN_TAG + self._manifest.run_id, *case.all_tags],
        )
        if outcome.status == "crash" and self._is_interrupted:
            outcome = replace(outcome, status="outage")  # Ctrl-C also reaches the agent's child processes.
        if outcome.calls:
            self._metered.add(variant)
        made = Attempt(
            variant=variant,
            task=task,
            trial=number,
            is_warm_up=job.is_warm_up,
            is_metered=variant in self._metered,
            outcome=outcome,
        )
        job.attempts.append(made)
        with self._recording:
            self.after_attempt()
        self._folder.add_attempt(made)
        trial, grading = self._graded(job)
        if outcome.provider_error in MISCONFIGURED and trial.status == "outage":
            self._error = EvalError(f"the provider turned {variant!r} away: {trial.reason}")
            self.limits.stop(str(self._error))
        with self._recording:
            self._manifest.variants[variant].add_stamps(outcome.stamps)
        self.limits.settle(ticket, outcome, [self._pricer.bill(outcome.calls), grading])
        return trial

    def _graded(self, job: Job) -> tuple[Trial, Bill]:
        marks = self._marks(job, score_names.GRADING, len(job.attempts))
        return grade_trial(self._suite, job.case, job.attempts, self._pricer, marks)

    def _marks(self, job: Job, source: str, number: int) -> dict[str, str]:
        marks = {
            names.SOURCE: source,
            score_names.SUITE: self._suite.name,
            score_names.RUN_ID: self._manifest.run_id,
            score_names.CASE: job.case.id,
            score_names.TRIAL: str(job.key[2]),
            score_names.ATTEMPT: str(number),
            score_names.PLANNED: str(len(self._suite.cases) * self._manifest.trials),
        }
        return marks | {score_names.CONFIRMS: self._confirms} if self._confirms else marks

    def _count(self, trial: Trial) -> None:
        with self._recording:
            self.trials.append(trial)
            flags = (trial.passed is False, trial.passed is None, bool(trial.unpriced))
            self._tally = [count + flag for count, flag in zip(self._tally, flags, strict=True)]
