"""A candidate agent on recorded runs: one process for each run in flight, used again while it stays clean."""

import logging
import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

from spangate import names
from spangate.launches import SHADOW_OF, SOURCE
from spangate.models import TraceDetail
from spangate_evals.errors import EvalError, some
from spangate_evals.runner.attempt import MISCONFIGURED
from spangate_evals.shadow.agent.messages import Job, Report, Unusable
from spangate_evals.shadow.agent.process import Died, Process
from spangate_evals.shadow.agent.reading import lost, result_of
from spangate_evals.shadow.agent.recorded import job_of
from spangate_evals.shadow.agent.result import AgentResult
from spangate_evals.shadow.agent.variables import Variables

MAX_TIMEOUT_SECONDS = 86_400


class AgentShadow:
    """`reference` is `module:function`, and `env` names the variables that it gets besides the providers' keys.

    After it has answered, what it left running has `linger_s` to finish as part of the run.

    Raises:
        EvalError: on entering, if the candidate cannot be imported; from `run`, if its code has changed since.
    """

    def __init__(
        self, reference: str, *, env: Sequence[str] = (), timeout_s: float = 300.0, linger_s: float = 2.0
    ) -> None:
        if math.isnan(timeout_s) or not 0 < timeout_s <= MAX_TIMEOUT_SECONDS:
            raise EvalError(f"the timeout should be more than 0 and at most {MAX_TIMEOUT_SECONDS:,} seconds")
        self._reference, self._variables, self._seconds = reference, Variables(env), (timeout_s, linger_s)
        self._lock = threading.Lock()
        self._idle: list[Process] = []
        self._all: set[Process] = set()
        self._is_closed = False
        self.fingerprint = ""
        """Of the candidate's own modules, and of the prompts that it read when it was imported."""

    def __enter__(self) -> Self:
        self._idle.append(self._start())
        if withheld := self._variables.withheld_in_files:
            logging.getLogger("spangate").warning(
                "spangate: the candidate does not get %s from its .env file; --env NAME passes one", some(withheld, 20)
            )
        return self

    def __exit__(self, *details: object) -> None:
        with self._lock:
            self._is_closed = True
            for process in self._all:
                process.kill()  # The thread that is waiting for a busy one closes it.
            while self._idle:
                self._idle.pop().close()

    def run(
        self,
        recorded: TraceDetail,
        *,
        marks: Mapping[str, str] | None = None,
        variant: str | None = None,
        tags: Sequence[str] = (),
    ) -> AgentResult:
        """Any thread may call this. The candidate's spans, with `marks`, are sent as this process's own are."""
        marks = {**(marks or {}), names.SOURCE: SOURCE, SHADOW_OF: recorded.trace_id}
        try:
            job = replace(job_of(recorded), marks=marks, variant=variant, tags=tags)
            report = self._ask(job)
        except Unusable as lack:
            return result_of(Report(stop=lack.stop), recorded)
        except (Died, TimeoutError) as error:
            return lost(error, recorded, was_interrupted=self._is_closed)
        if report.spans is not None:
            report.spans.send()
        result = replace(result_of(report, recorded), sources=report.sources)
        if result.outcome.provider_error in MISCONFIGURED and result.status == "missing":
            return replace(result, fault=f"{self._reference} cannot call its model: {result.reason}")
        is_lookup = result.status == "failed" and report.error_type in ("KeyError", "ValidationError")
        if is_lookup and (advice := self._variables.advice_on(report.error or "")):
            return replace(result, fault=f"{self._reference} failed with {report.error}; {advice}")
        return result

    def _ask(self, job: Job) -> Report:
        while True:
            with self._lock:
                idle = self._idle.pop() if self._idle else None
            process, report = idle or self._start(), None
            try:
                report = process.ask(job)
            finally:
                self._release(process, is_fit=report is not None and not report.is_last)
            if report is not None:
                return report
            if idle is None:
                raise Died("the candidate's process ended before its first run")

    def _start(self) -> Process:
        with self._lock:
            if self._is_closed:
                raise Died("the shadow has ended")
            self._all.add(process := Process(self._reference, self._variables, *self._seconds))
        try:
            found = process.load()
            self._variables.check()
            self.fingerprint = self.fingerprint or found
            if found != self.fingerprint:
                raise EvalError(f"{self._reference} was changed while it was being shadowed; run the command again")
        except BaseException:
            self._release(process, is_fit=False)
            raise
        return process

    def _release(self, process: Process, *, is_fit: bool) -> None:
        with self._lock:
            if is_fit and not self._is_closed:
                self._idle.append(process)
            else:
                self._all.discard(process)
                process.close()
