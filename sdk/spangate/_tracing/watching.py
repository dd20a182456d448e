"""Runs whose spans are also kept in this process, for `spangate.recording`."""

from copy import copy
from typing import TYPE_CHECKING

from spangate.score_names import CASE

if TYPE_CHECKING:
    from spangate._tracing.scope import Scope
    from spangate._tracing.span import Record
    from spangate.interception import Interceptor


class Stopped(BaseException):
    """The run may not go on. This is no `Exception`, so that an agent's own retries let it pass."""


class Watch:
    def __init__(self) -> None:
        self.open: dict[bytes, Record] = {}
        self.ended: list[Record] = []
        self.departures: list[bytes] = []
        """The spans in which the run was handed to another process."""
        self.stopped = False


WATCHES: dict[bytes, Watch] = {}
"""By trace id."""

COSTS: dict[bytes, dict[str, float | None]] = {}
"""By trace id: where the costs go that feedback reports about a watched run."""

tool_names: set[str] = set()
"""Of the functions that this process has marked as tools or retrievals."""

strays: set[str] | None = None
"""While a suite runs: the tools that were called outside any watched run."""

has_tools = False
"""Whether this process marks any tool. If it does not, the lack of a tool's span proves nothing."""

interceptor: "Interceptor | None" = None
"""In a shadow's process: what decides whether a tool runs."""

only_run: "Scope | None" = None
"""In a shadow's process: the run that every thread belongs to, however it was started."""


def note_start(record: "Record") -> None:
    if WATCHES and (watch := WATCHES.get(record.origin.trace_id)):
        watch.open[record.origin.span_id] = record
        if watch.stopped:
            del watch.open[record.origin.span_id]
            raise Stopped


def note_tool(name: str, scope: "Scope") -> None:
    # A trial's setup has marks too, but none that names a case.
    marks = dict(scope.labels.marks) if strays is not None and scope.trace_id not in WATCHES else None
    if strays is not None and marks is not None and (not marks or CASE in marks):
        strays.add(name)


def note_end(record: "Record") -> None:
    if WATCHES and (watch := WATCHES.get(record.origin.trace_id)):
        watch.ended.append(copy(record))  # A full queue takes the content from the original.
        watch.open.pop(record.origin.span_id, None)


def note_departure(scope: "Scope") -> None:
    if watch := WATCHES.get(scope.trace_id):
        watch.departures.append(scope.span_id)
