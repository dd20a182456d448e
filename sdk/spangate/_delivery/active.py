"""This process's one pipeline, through reconfiguration, `fork` and exit."""

import atexit
import os
import sys
from dataclasses import replace
from typing import Protocol

from spangate._delivery.pipeline import Pipeline
from spangate._delivery.tally import Stats
from spangate._log import report_fault
from spangate._settings import Settings
from spangate._tracing import watching
from spangate._tracing.scope import Scope, current
from spangate._tracing.span import Record


class Unfinished(Protocol):
    def report_if_idle(self, idle_ns: int) -> None: ...


pipeline: Pipeline | None = None
unfinished: set[Unfinished] = set()
"""Streams that the application has not finished reading."""

_pid = os.getpid()
_exiting = False


def start(settings: Settings) -> None:
    global pipeline
    previous, pipeline = pipeline, Pipeline(settings, _report_idle_streams)
    pipeline.start()
    if previous is not None:
        previous.retire()


def is_on(scope: Scope | None = None) -> bool:
    """Whether a span that started in `scope`, or by default here, would go anywhere."""
    if pipeline is not None or watching.strays is not None:
        return True
    return bool(watching.WATCHES) and (scope or current()).trace_id in watching.WATCHES


def submit(record: Record) -> None:
    watching.note_end(record)
    send(record)


def send(record: Record) -> None:
    if pipeline is None:
        return
    try:
        if os.getpid() != _pid:  # uWSGI and other C programs fork without telling Python.
            _after_fork()
        pipeline.put(record)
        if _exiting and not sys.is_finalizing():
            pipeline.close()
    except Exception:
        report_fault("queueing a span")


def flush(timeout: float = 5.0) -> bool:
    """Send every span that has ended, waiting at most `timeout` seconds.

    True only if the collector has them all: none is waiting in the spool, and none was dropped since the last flush.
    With tracing off there is nothing to send, and the answer is True.
    """
    if os.getpid() != _pid:
        _after_fork()
    return pipeline is None or pipeline.flush(min(timeout, 86400))


def stats() -> Stats:
    """How many spans this process has sent, spooled and dropped."""
    return replace(pipeline.stats) if pipeline else Stats()


def spool_everything() -> None:
    if pipeline is not None:
        pipeline.spool_everything()


def close() -> None:
    if pipeline is not None and os.getpid() == _pid:
        pipeline.close()


def _report_idle_streams(idle_ns: int) -> None:
    for stream in list(unfinished):
        try:
            stream.report_if_idle(idle_ns)
        except Exception:
            report_fault("ending a stream's span")


def _after_fork() -> None:
    """Start afresh: what was queued is the parent's to send, and its locks may be held for ever."""
    global pipeline, _pid
    _pid = os.getpid()
    unfinished.clear()
    watching.WATCHES.clear()
    if pipeline is not None:
        pipeline = Pipeline(pipeline.settings, _report_idle_streams)


@atexit.register
def _at_exit() -> None:
    global _exiting
    close()
    # Exit handlers that were registered before ours run after it, and may still make calls.
    _exiting = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
