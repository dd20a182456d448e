"""The OpenAI Agents SDK. Its own tracing is left as it is, and need not be on."""

import asyncio
from typing import Any

from wrapt import register_post_import_hook

from spangate._frameworks.patching import Function, patch
from spangate._frameworks.steps import FrameworkStep, as_step, begin, fail_tool, start_run, start_tool
from spangate._providers.events import parse_one
from spangate._tracing.step import Step


class _Run(FrameworkStep):
    def set_result(self, result: Any) -> None:
        super().set_result(getattr(result, "final_output", None))


def _start_run(runner: Any, /, starting_agent: Any, *args: Any, **kwargs: Any) -> Step | None:
    return start_run(starting_agent.name, _Run)


def _start_tool(invoker: Any, /, ctx: Any, input: str) -> Step | None:
    arguments = parse_one(input or "{}")
    return start_tool(invoker._function_tool.name, input if arguments is None else arguments)


def _run_streamed(original: Function) -> Function:
    def run_streamed(*args: Any, **kwargs: Any) -> Any:
        running = begin(_start_run, args, kwargs)
        with running:
            result = original(*args, **kwargs)

        def end(task: asyncio.Task[None]) -> None:
            if error := asyncio.CancelledError() if task.cancelled() else task.exception():
                running.end(error)
            else:
                running.returned(result)

        # The run goes on in a task, whether or not anyone reads its events.
        if task := getattr(result, "run_loop_task", None):
            task.add_done_callback(end)
        return result

    return run_streamed


def _noting_failure(original: Function) -> Function:
    """A tool's error becomes a message for the model, and is never raised."""

    async def tell_model(*args: Any, **kwargs: Any) -> Any:
        if error := kwargs.get("error"):
            fail_tool(error)
        return await original(*args, **kwargs)

    return tell_model


def _hook(package: Any) -> None:
    if "RunContextWrapper" in vars(package):  # Many applications have a package named `agents` of their own.
        wrappers = {
            "run.AgentRunner.run": as_step(_start_run),
            "run.AgentRunner.run_streamed": _run_streamed,
            "tool._FailureHandlingFunctionToolInvoker.__call__": as_step(_start_tool),
            "tool.maybe_invoke_function_tool_failure_error_function": _noting_failure,
        }
        patch("openai-agents", package, wrappers)


def install() -> None:
    register_post_import_hook(_hook, "agents")
