"""Keeping the user's code from printing into a report, or from holding the process once the report is out."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

_EXIT_SECONDS = 5


@contextmanager
def output_diverted() -> Iterator[None]:
    """What the user's agent and its child processes print goes to standard error."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(real, 1)
        os.close(real)


def leave_strays(exit_code: int) -> None:
    """Python waits for every thread pool as it exits, and a trial that timed out may have left one stuck."""
    if any(thread.name in ("spangate-trial", "spangate-loop") for thread in threading.enumerate()):
        os.dup2(2, 1)  # They may yet print.
        threading.Thread(target=_exit_after_waiting, args=(exit_code,), daemon=True).start()


def _exit_after_waiting(exit_code: int) -> None:
    while not getattr(threading, "_SHUTTING_DOWN", False):
        time.sleep(0.5)
    time.sleep(_EXIT_SECONDS)
    os._exit(exit_code)
