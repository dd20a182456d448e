"""Runs whose spans are also kept in this process, for `spangate.recording`."""

from copy import copy
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spangate._tracing.scope import Scope
    from spangate._tracing.span import Record


class Stopped(BaseException):
    """The run's time is up. This is no `Exception`, so that an agent's own retries let it pass."""


class Watch:
    def __init__(self) -> None:
        self.open: dict[bytes, Record] = {}
        self.ended: list[Record] = []
        self.departures: list[bytes] = []
        """The spans in which the run was handed to another process."""
        self.stopped = False


WATCHES: dict[bytes, Watch] = {}
"""By trace id."""

has_tools = False
"""Whether this process marks any tool. If it does not, the lack of a tool's span proves nothing."""


def note_start(record: "Record") -> None:
    if WATCHES and (watch := WATCHES.get(record.origin.trace_id)):
        watch.open[record.origin.span_id] = record
        if watch.stopped:
            del watch.open[record.origin.span_id]
            raise Stopped


def note_end(record: "Record") -> None:
    if WATCHES and (watch := WATCHES.get(record.origin.trace_id)):
        watch.ended.append(copy(record))  # A full queue takes the content from the original.
        watch.open.pop(record.origin.span_id, None)


def note_departure(scope: "Scope") -> None:
    if watch := WATCHES.get(scope.trace_id):
        watch.departures.append(scope.span_id)
