"""LangGraph's graphs, which LangChain's agents are too, and LangChain's tools."""

import sys
from typing import Any

from spangate._frameworks.patching import hook
from spangate._frameworks.steps import FrameworkStep, as_step, start_run, start_tool
from spangate._tracing.span import Failure
from spangate._tracing.step import Step


class _Run(FrameworkStep):
    def is_pause(self, error: BaseException) -> bool:
        errors = sys.modules.get("langgraph.errors")
        return errors is not None and isinstance(error, errors.GraphBubbleUp)

    def set_result(self, result: object) -> None:
        """A graph returns its whole state. The model's last words stand for the answer."""


class _Tool(_Run):
    def set_result(self, result: Any) -> None:
        is_message = getattr(result, "type", None) == "tool"
        if is_message and result.status == "error":
            self.fail(Failure("ToolException", str(result.content)))
        Step.set_result(self, result.content if is_message else result)


def _start_run(graph: Any, /, *args: Any, **kwargs: Any) -> Step | None:
    return start_run(graph.name, _Run)


def _start_tool(tool: Any, /, tool_input: Any, *args: Any, **kwargs: Any) -> Step | None:
    # The graph adds its state and its runtime to what the model asked for.
    asked = tool._filter_injected_args(tool_input) if isinstance(tool_input, dict) else tool_input
    return start_tool(tool.name, asked, _Tool)


def install() -> None:
    runs = [f"Pregel.{method}" for method in ("invoke", "ainvoke", "stream", "astream")]
    hook("langgraph", "langgraph.pregel", dict.fromkeys(runs, as_step(_start_run)))
    tools = ("BaseTool.run", "BaseTool.arun")
    hook("langchain-core", "langchain_core.tools.base", dict.fromkeys(tools, as_step(_start_tool)))
