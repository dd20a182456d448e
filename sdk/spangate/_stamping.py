"""Putting an assignment on the run that it is for, and on no later request that the same thread serves."""

import inspect
import itertools
import sys
from types import FrameType
from typing import Any

import orjson

from spangate import names
from spangate._tracing.scope import ACTIVE, Labels, Scope, current


def stamp(experiment: str, record: str) -> None:
    scope = current()
    if any(name == names.SOURCE for name, _ in scope.labels.marks):
        return  # A trial or a shadow is in no live experiment, and has a variant of its own.
    if not scope.trace_id:
        ACTIVE.set(_Pending(scope, _assigned(scope.labels, experiment, record), sys._getframe(2)))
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


class _Pending(Scope):
    """An assignment that was made before its run.

    In a block that names a user or a session, it holds to the block's end. Elsewhere nothing marks where the request
    ends, so it holds for one agent run or block, and only while the code that made it is still going forward.
    """

    __slots__ = ("_depth", "_is_spent", "_lasts", "_stack", "host")

    def __init__(self, scope: Scope, labels: Labels, caller: FrameType | None) -> None:
        self.host = scope.host or scope
        super().__init__(b"", b"", labels, self.host)
        self._lasts, self._is_spent = bool(labels.user_id or labels.session_id), False
        frames = []
        while caller is not None and not self._lasts:
            frames.append(caller)
            caller = caller.f_back
        # What lies below a task's first coroutine is the event loop, which its child tasks share.
        coroutines = [at for at, frame in enumerate(frames) if frame.f_code.co_flags & inspect.CO_COROUTINE]
        frames = frames[: coroutines[-1] + 1] if coroutines else frames
        self._stack = {frame: (depth, frame.f_lasti) for depth, frame in enumerate(frames)}
        self._depth = len(frames)
        """Of the frame whose return ends the assignment."""

    def note_span(self) -> None:
        if (frame := self._shared_frame()) and (found := self._stack.get(frame)):
            self._depth = min(self._depth, found[0])

    def note_block(self) -> None:
        if not self._lasts:
            self._is_spent, self._stack = True, {}

    def is_void(self) -> bool:
        if self._is_spent or (self.host is not None and self.host.is_void()):
            return True
        stack, frame = self._stack, self._shared_frame()
        if frame is None or frame not in stack:
            return False
        depth, instruction = stack[frame]
        if depth > self._depth or frame.f_lasti < instruction:
            return True
        # The caller has returned, and is being called from the same place: that is a server's next request.
        return depth > 0 and _place(frame, frame.f_lasti) == _place(frame, instruction)

    def _shared_frame(self) -> FrameType | None:
        """The innermost running frame that was running at the assignment too. Another thread or task has none."""
        frame: FrameType | None = sys._getframe(1) if self._stack else None
        while frame is not None and frame not in self._stack:
            frame = frame.f_back
        return frame


def _place(frame: FrameType, instruction: int) -> Any:
    """In the source, since the interpreter reports one call at more than one instruction."""
    return next(itertools.islice(frame.f_code.co_positions(), instruction // 2, None))
