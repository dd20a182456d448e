"""Starting, asking and ending one candidate's process."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any

from spangate_evals.errors import EvalError
from spangate_evals.shadow.agent.messages import Job, Ready, Report

# What Python and a provider's client need. Any other variable may be the key to something that can be changed.
_PASSED = re.compile(
    r"""(?x)
    PATH | HOME | LANG | LANGUAGE | LC_\w+ | TZ | (?:DY)?LD_LIBRARY_PATH | SPANGATE_CAPTURE_CONTENT
    | PYTHON(?:PATH|HOME|USERBASE|UTF8|IOENCODING|HASHSEED|WARNINGS|DONTWRITEBYTECODE|PYCACHEPREFIX)
    | SSL_CERT_(?:FILE|DIR) | (?i:(?:https?|all|no)_proxy)
    | (?:ANTHROPIC|ANTHROPIC_FOUNDRY|OPENAI|AZURE_OPENAI)_
        (?:API_KEY|AUTH_TOKEN|AD_TOKEN|BASE_URL|ENDPOINT|RESOURCE|API_VERSION|ORG_ID|PROJECT_ID|CUSTOM_HEADERS)
    """
)
_IMPORT_SECONDS = 120.0
_REPORT_SECONDS = 10.0


class Died(Exception):
    """The process ended, or had to be ended, with no report."""


def environment(names: Sequence[str]) -> dict[str, str]:
    for name in names:
        if "=" in name:
            raise EvalError(f"pass {name.partition('=')[0]} by its name alone, and set its value in the environment")
        if name not in os.environ:
            raise EvalError(f"the variable {name} is not set, so the candidate cannot be given it")
    passed = {name: value for name, value in os.environ.items() if name in names or _PASSED.fullmatch(name)}
    # The application's own OpenTelemetry exporters would report a shadow's work as production's.
    return passed | {"OTEL_SDK_DISABLED": "true"}


def advice_on(error: str, variables: Mapping[str, str]) -> str | None:
    """For an error that names a variable which is set here, and was kept from the candidate."""
    # pydantic's settings name a variable as its field, in lower case.
    words = {word.upper() if "_" in word else word for word in re.findall(r"\w\w+", error)}
    withheld = sorted(words & (os.environ.keys() - variables.keys()))
    options = " ".join(f"--env {name}" for name in withheld)
    return f"a candidate sees only the variables that are passed by name, so give {options}" if withheld else None


class Process:
    def __init__(self, reference: str, variables: Mapping[str, str], timeout_s: float, linger_s: float) -> None:
        self._reference, self._timeout_s, self._linger_s = reference, timeout_s, linger_s
        self._variables = variables
        self._scratch = tempfile.TemporaryDirectory(prefix="spangate-shadow-", ignore_cleanup_errors=True)
        self._channel, theirs = Pipe()
        with theirs:
            settings = (theirs.fileno(), timeout_s, linger_s, reference, self._scratch.name)
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", f"{__package__}.child", *map(str, settings)],
                env={**variables, "TMPDIR": self._scratch.name},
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
        if ready.problem:
            raise EvalError("; ".join(filter(None, (ready.problem, advice_on(ready.problem, self._variables)))))
        return ready.fingerprint

    def ask(self, job: Job) -> Report | None:
        """None if the process was no longer fit to start it. Raises `Died` or `TimeoutError`."""
        try:
            self._channel.send(job)
        except OSError:
            return None
        report: Report | None = self._receive(self._timeout_s + 2 * self._linger_s + _REPORT_SECONDS)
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
