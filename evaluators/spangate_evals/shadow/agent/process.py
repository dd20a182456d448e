"""Starting, asking and ending one candidate's process."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any

from spangate_evals.errors import EvalError
from spangate_evals.shadow.agent.messages import Job, Ready, Report
from spangate_evals.shadow.agent.variables import Variables

_IMPORT_SECONDS = 120.0
_REPORT_SECONDS = 10.0


class Died(Exception):
    """The process ended, or had to be ended, with no report."""


class Process:
    def __init__(self, reference: str, variables: Variables, timeout_s: float, linger_s: float) -> None:
        self._reference, self._timeout_s, self._linger_s = reference, timeout_s, linger_s
        self._variables = variables
        self._scratch = tempfile.TemporaryDirectory(prefix="spangate-shadow-", ignore_cleanup_errors=True)
        self._channel, theirs = Pipe()
        with theirs:
            settings = (theirs.fileno(), timeout_s, linger_s, reference, self._scratch.name, *variables.names)
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", f"{__package__}.child", *map(str, settings)],
                env={**variables.environment, "TMPDIR": self._scratch.name},
                stdin=subprocess.DEVNULL,
                stdout=2,  # Ours may be a JSON report.
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the shadow, which lets the runs in flight land.
            )

    def load(self) -> str:
        """Wait for the candidate's import, and give its fingerprint."""
        try:
            ready: Ready = self._receive(max(self._timeout_s, _IMPORT_SECONDS))
        except (Died, TimeoutError) as error:
            raise EvalError(f"cannot import {self._reference}: {error}") from None
        self._variables.in_files.update(ready.in_files)
        if ready.problem:
            raise EvalError("; ".join(filter(None, (ready.problem, self._variables.advice_on(ready.problem)))))
        return ready.fingerprint

    def ask(self, job: Job) -> Report | None:
        """None if the process was no longer fit to start it. Raises `Died` or `TimeoutError`."""
        try:
            self._channel.send(job)
        except OSError:
            return None
        report: Report | None = self._receive(self._timeout_s + 2 * self._linger_s + _REPORT_SECONDS)
        self._variables.in_files.update(report.in_files if report else ())
        return report

    def kill(self) -> None:
        """With any program that a read-only tool started."""
        if self._child.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()

    def close(self) -> None:
        self.kill()
        self._channel.close()
        self._scratch.cleanup()

    def _receive(self, seconds: float) -> Any:
        try:
            if self._channel.poll(seconds):
                return self._channel.recv()
        except (EOFError, OSError):
            self.kill()
            code = self._child.returncode
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            raise Died(f"the candidate's process ended with {how}") from None
        raise TimeoutError(f"no answer within {seconds:g} s")
