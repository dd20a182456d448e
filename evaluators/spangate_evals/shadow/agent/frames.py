"""Whose code is running, and which line of the candidate's set it going."""

import functools
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from types import FrameType

from spangate_evals.footprint import is_installed

package = ""
"""The candidate's top package, which is its own code even where it is installed like a library."""

STARTED_AT: ContextVar[str | None] = ContextVar("spangate_started_at", default=None)
"""The line that started this task, thread or pool's job, whose own stack may be all a library's."""


def stack() -> Iterator[FrameType]:
    """Innermost first. A task's ends at its loop, below which is whoever runs the loop."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and module_of(frame) != "asyncio.events":
        yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def is_candidates(frame: FrameType) -> bool:
    return module_of(frame).partition(".")[0] == package or _is_own_file(frame.f_code.co_filename)


def where() -> str | None:
    frame = next(filter(is_candidates, stack()), None)
    return STARTED_AT.get() if frame is None else f"{_shown(frame.f_code.co_filename)}:{frame.f_lineno}"


@functools.cache
def _is_own_file(file: str) -> bool:
    return not file.startswith("<") and not is_installed(file)


@functools.cache
def _shown(file: str) -> str:
    return str(Path(file).relative_to(Path.cwd())) if Path(file).is_relative_to(Path.cwd()) else file
