"""pydantic-ai, whose every kind of run goes through `Agent.iter`."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from spangate._frameworks.patching import Function, hook
from spangate._frameworks.steps import FrameworkStep, as_step, begin, start_run, start_tool
from spangate._tracing.step import Step


class _Tool(FrameworkStep):
    def is_pause(self, error: BaseException) -> bool:
        errors = sys.modules["pydantic_ai.exceptions"]
        return isinstance(error, errors.CallDeferred | errors.ApprovalRequired)


def _iter(original: Function) -> Function:
    # To name an agent after its variable, pydantic-ai looks past the frames whose first argument is `self`.
    async def iterate(self: Any, /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        running = begin(start_run, (self.name,), {})
        with running:
            async with original(self, *args, **kwargs) as run:
                yield run
        running.returned(getattr(run.result, "output", None))

    return asynccontextmanager(iterate)


def _start_tool(toolset: Any, /, name: str, tool_args: Any, *args: Any, **kwargs: Any) -> Step | None:
    return start_tool(name, tool_args, _Tool)


def install() -> None:
    hook("pydantic-ai", "pydantic_ai.agent", {"Agent.iter": _iter})
    hook("pydantic-ai", "pydantic_ai.toolsets.combined", {"CombinedToolset.call_tool": as_step(_start_tool)})
