"""A candidate's process. It is guarded before the candidate is imported, and has one run at a time.

The candidate runs on the thread that imported it, as it would in a script. Other threads take jobs and keep time.
"""

import asyncio
import contextvars
import inspect
import logging
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from spangate.recording import Stopped
from spangate_evals import user_code
from spangate_evals.errors import Outage
from spangate_evals.hashing import file_fingerprint, fingerprint
from spangate_evals.outcome import awaited, streamed
from spangate_evals.shadow.agent import drivers, frames, leftovers
from spangate_evals.shadow.agent.answers import is_replayed
from spangate_evals.shadow.agent.effects import Effects
from spangate_evals.shadow.agent.guard import Guard
from spangate_evals.shadow.agent.inputs import call_of, check_callable
from spangate_evals.shadow.agent.messages import Job, Ready, Report, Stop, Unusable
from spangate_evals.shadow.agent.network import Network
from spangate_evals.shadow.agent.replayer import Replayer, Run
from spangate_evals.shadow.agent.sources import Sources
from spangate_evals.shadow.agent.sqlite import Sqlite
from spangate_evals.shadow.agent.variables import DotEnv


class Attempt:
    """The candidate on one job."""

    def __init__(self, function: Callable[..., Any], job: Job, run: Run, loop: asyncio.AbstractEventLoop) -> None:
        self._function, self._job, self._run, self._loop = function, job, run, loop
        self.output: Any = None
        self.error: BaseException | None = None
        self.seconds: float | None = None
        self.is_clean = False
        self.over = threading.Event()
        self.left = leftovers.Leftovers(loop)

    def make(self, linger_s: float) -> None:
        began = time.perf_counter()
        try:
            output = call_of(self._function, self._job)()
            if inspect.isawaitable(output) or isinstance(output, AsyncIterator):
                output = self._loop.run_until_complete(awaited(output, []))
            self.output = streamed(list(output)) if isinstance(output, Iterator) else output
        except BaseException as error:  # A candidate that calls sys.exit() has crashed.
            self.error = error
        self.seconds = time.perf_counter() - began
        self._run.decided.set()
        with suppress(BaseException):
            self.is_clean = self.left.wait(linger_s)
        self.over.set()


class Child:
    def __init__(self, channel: Connection, timeout_s: float, linger_s: float, variables: Sequence[str]) -> None:
        self._channel, self._timeout_s, self._linger_s = channel, timeout_s, linger_s
        self._dotenv = DotEnv(variables)
        self._replayer = Replayer()
        self._guard = Guard(self._replayer)
        self._sources = Sources(self._guard)
        self._attempts: queue.SimpleQueue[Attempt] = queue.SimpleQueue()
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._loop = asyncio.new_event_loop()
        self._function: Any = None

    def serve(self, reference: str, scratch: str) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        asyncio.set_event_loop(self._loop)
        frames.package = reference.partition(":")[0].partition(".")[0]
        self._replayer.install()
        self._replayer.run = Run(Job(name="import"))
        guard = self._guard
        (effects := Effects(guard, scratch)).install()
        Network(guard).install()
        Sqlite(guard, effects).install()
        drivers.install(guard)
        leftovers.install()
        self._sources.install()
        self._dotenv.install()
        _hide_stops()
        ready = self._load(reference)
        guard.is_importing = False
        threading.Thread(target=self._supervise, daemon=True).start()
        self._channel.send(replace(ready, in_files=list(self._dotenv.seen)))
        while True:
            contextvars.copy_context().run(self._attempts.get().make, self._linger_s)

    def _load(self, reference: str) -> Ready:
        try:
            self._function = user_code.find(reference)
            check_callable(self._function, reference)
        except BaseException as error:
            if not self._replayer.run.stops:
                return Ready(problem=str(error))
        # A variable may well choose the model or the prompt.
        settings = [self._dotenv.named] * bool(self._dotenv.named)
        return Ready(fingerprint([*sorted(map(file_fingerprint, self._sources.new())), *settings]))

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._jobs.put(self._channel.recv())
        os._exit(0)  # The shadow has gone. The candidate's exit handlers do not run, and its buffers are not written.

    def _supervise(self) -> None:
        try:
            self._answer_jobs()
        except BaseException:
            traceback.print_exc()
        os._exit(1)

    def _answer_jobs(self) -> None:
        loading, last = self._replayer.run, None
        while True:
            job, before = self._jobs.get(), self._replayer.run
            if not (before.stops or (last and last.left.has_lost_any())):
                run = self._replayer.run = Run(job)
                self._attempts.put(last := Attempt(self._function, job, run, self._loop))
                report = self._report(run, last)
                sources = list(map(str, self._sources.new()))
                self._channel.send(replace(report, sources=sources, in_files=list(self._dotenv.seen)))
            elif before is loading:
                stop = before.stops[0]
                self._channel.send(Report(stop=self._safe(replace(stop, reason=f"at import, {stop.reason}"))))
            else:
                self._channel.send(None)  # Something that the next run may need has been stopped.

    def _report(self, run: Run, attempt: Attempt) -> Report:
        timed_out = not run.decided.wait(self._timeout_s)
        if timed_out:
            run.recording.stop()
        else:
            attempt.over.wait(2 * self._linger_s)
        stops, run.stops = run.stops, []
        error = TimeoutError(f"no answer within {self._timeout_s:g} s") if timed_out else attempt.error
        stop = None if timed_out else next(iter(stops), None) or _lack(error)
        is_last = timed_out or self._guard.is_spoilt or not attempt.is_clean
        if isinstance(error, Unusable):
            return Report(stop=self._safe(error.stop), is_last=is_last)
        if stop is not None:
            error = Stopped(stop.cause)
        policy, output = self._replayer.policy, None if error else attempt.output
        return Report(
            stop=stop and self._safe(stop),
            output=self._replayer.as_stored(output),
            error=policy.text(user_code.describe(error)) if error and not stop else None,
            error_type=type(error).__qualname__ if error else None,
            is_outage=isinstance(error, Outage),
            timed_out=timed_out,
            seconds=self._timeout_s if timed_out else attempt.seconds,
            trace_id=run.recording.trace_id,
            spans=run.recording.kept(output, error, policy, run.notes),
            replayed=run.replayed.copy(),
            is_last=is_last,
        )

    def _safe(self, stop: Stop) -> Stop:
        return replace(stop, reason=self._replayer.policy.text(stop.reason))


def _lack(error: BaseException | None) -> Stop | None:
    """A crash that is the recording's fault: it has an error's class and message, and none of its other fields."""
    if isinstance(error, AttributeError) and is_replayed(error.obj):
        return Unusable("a tool's error was not captured whole", f"{type(error.obj).__name__}.{error.name}").stop
    return None


def _hide_stops() -> None:
    """A stop is in the run's result, and needs no traceback on the terminal."""
    show = threading.excepthook
    threading.excepthook = lambda failure: None if failure.exc_type is Stopped else show(failure)
    logging.getLogger("asyncio").addFilter(lambda record: not (record.exc_info and record.exc_info[0] is Stopped))


if __name__ == "__main__":
    number, timeout, linger, candidate, folder, *passed = sys.argv[1:]
    del sys.argv[1:]  # The candidate may read its command line.
    os.set_inheritable(int(number), False)
    Child(Connection(int(number)), float(timeout), float(linger), passed).serve(candidate, folder)
