"""Putting an assignment on the run that it is for, and on no later request that the same thread serves."""

import inspect
import itertools
import sys
import weakref
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import orjson

from spangate import names
from spangate._loops import loops_around
from spangate._tracing.scope import ACTIVE, Labels, Scope, current


def stamp(experiment: str, unit: str, record: str) -> None:
    scope = current()
    if any(name == names.SOURCE for name, _ in scope.labels.marks):
        return  # A trial or a shadow is in no live experiment, and has a variant of its own.
    if not scope.trace_id:
        pending = _Pending(scope, experiment, unit, record, sys._getframe(2))
        replaced = pending.batch and weakref.ref(ACTIVE.get())
        del scope
        ACTIVE.set(pending)
        if pending.batch and replaced and replaced():  # Only a task or a thread can be keeping it alive.
            pending.batch.is_handed_over = True
        return
    run: Scope | None = scope
    while run is not None and run.trace_id == scope.trace_id:
        run.labels, run = _assigned(run.labels, experiment, record), run.outer


def _assigned(labels: Labels, experiment: str, record: str) -> Labels:
    marks = dict(labels.marks) | {names.EXPERIMENT + experiment: record}
    variants = [_variant(marks[name]) for name in sorted(marks) if name.startswith(names.EXPERIMENT)]
    return labels._replace(variant="+".join(filter(None, variants)), marks=tuple(marks.items()))


def _variant(record: str) -> str:
    try:
        return str(orjson.loads(record)[1])
    except (ValueError, LookupError, TypeError):  # It may have come from another process.
        return ""


@dataclass
class _Batch:
    """A loop that has assigned several units with no run between, so that a run after it is for none in particular."""

    frame: FrameType
    extent: range
    is_handed_over: bool = False


class _Mark(NamedTuple):
    """Where a frame was at the assignment."""

    depth: int
    instruction: int
    variables: list[tuple[range, str, object]]
    """Those that tell one round from the next, each with its loop's instructions and its value."""

    @classmethod
    def of(cls, frame: FrameType, depth: int) -> "_Mark":
        loops = loops_around(frame.f_code, frame.f_lasti)
        values = frame.f_locals if loops else {}
        held = [(loop.extent, name, values[name]) for loop in loops for name in loop.variables if name in values]
        return cls(depth, frame.f_lasti, held)

    def rounds_begun(self, frame: FrameType) -> list[range]:
        """The loops that the frame is still in, and that have since taken another item."""
        values = frame.f_locals if self.variables else {}
        return [
            loop for loop, name, old in self.variables if frame.f_lasti in loop and values.get(name, old) is not old
        ]


class _Pending(Scope):
    """An assignment that was made before its run.

    In a block that names a user or a session, it holds to the block's end. Elsewhere nothing marks where the request
    ends, so it holds for one agent run or block, and only while the code that made it is still going forward.
    """

    __slots__ = ("__weakref__", "_depth", "_is_spent", "_is_used", "_lasts", "_stack", "_unit", "batch", "host")

    def __init__(self, scope: Scope, experiment: str, unit: str, record: str, caller: FrameType | None) -> None:
        self.host, self._unit, self._is_used = scope.host or scope, unit, False
        last = ACTIVE.get()
        unused = last if isinstance(last, _Pending) and last.host is self.host and not last._is_used else None
        # A loop over experiments goes round too, but for one unit.
        labels = _assigned((unused if unused and unused._unit == unit else scope).labels, experiment, record)
        super().__init__(b"", b"", labels, self.host)
        self._lasts, self._is_spent = bool(labels.user_id or labels.session_id), False
        frames = []
        while caller is not None and not self._lasts:
            frames.append(caller)
            caller = caller.f_back
        # What lies below a task's first coroutine is the event loop, which its child tasks share.
        coroutines = [at for at, frame in enumerate(frames) if frame.f_code.co_flags & inspect.CO_COROUTINE]
        frames = frames[: coroutines[-1] + 1] if coroutines else frames
        self._stack = {frame: _Mark.of(frame, depth) for depth, frame in enumerate(frames)}
        self._depth = len(frames)
        """Of the frame whose return ends the assignment."""
        self.batch: _Batch | None = unused._batch_with(experiment, unit) if unused else None

    def _batch_with(self, experiment: str, unit: str) -> _Batch | None:
        """The batch of an assignment that is being made now, in place of this one."""
        if unit == self._unit or names.EXPERIMENT + experiment not in dict(self.labels.marks):
            return self.batch
        if (frame := self._shared_frame()) is None or not (loops := loops_around(frame.f_code, frame.f_lasti)):
            return None
        # The outermost loop that has moved on to a new item, or else the innermost.
        mark = self._stack[frame]
        extent = max(mark.rounds_begun(frame), key=len, default=loops[0].extent)
        if self.batch and (self.batch.frame, self.batch.extent) == (frame, extent):
            return self.batch
        return _Batch(frame, extent) if mark.instruction in extent else None

    def note_span(self) -> None:
        self._is_used = True
        if (frame := self._shared_frame()) and (found := self._stack.get(frame)):
            self._depth = min(self._depth, found.depth)

    def note_block(self) -> None:
        if not self._lasts:
            self._is_used, self._is_spent, self._stack, self.batch = True, True, {}, None

    def is_void(self) -> bool:
        if self._is_spent or (self.host is not None and self.host.is_void()):
            return True
        stack, frame, batch = self._stack, self._shared_frame(), self.batch
        if batch and batch.frame.f_lasti not in batch.extent and (frame or not batch.is_handed_over):
            return True
        if frame is None or frame not in stack:
            return False
        mark = stack[frame]
        if mark.depth > self._depth or frame.f_lasti < mark.instruction or mark.rounds_begun(frame):
            return True
        # The caller has returned, and is being called from the same place: that is a server's next request.
        return mark.depth > 0 and _place(frame, frame.f_lasti) == _place(frame, mark.instruction)

    def _shared_frame(self) -> FrameType | None:
        """The innermost running frame that was running at the assignment too. Another thread or task has none."""
        frame: FrameType | None = sys._getframe(1) if self._stack else None
        while frame is not None and frame not in self._stack:
            frame = frame.f_back
        return frame


def _place(frame: FrameType, instruction: int) -> Any:
    """In the source, since the interpreter reports one call at more than one instruction."""
    return next(itertools.islice(frame.f_code.co_positions(), instruction // 2, None))
