"""A framework's run or tool call as a step, where the application has not marked it itself."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from spangate._content.blocks import Blocks
from spangate._content.policy import Policy
from spangate._delivery import active
from spangate._frameworks.patching import Function
from spangate._log import report_fault
from spangate._tracing import adoption, watching
from spangate._tracing.scope import Scope, current
from spangate._tracing.span import Failure, Rendered
from spangate._tracing.step import Definition, Step
from spangate._tracing.wrappers import Running, driver_of
from spangate._version import __version__

# Not the decorators' scope: a shadow can replay only what they mark, and takes its input from them alone.
_SCOPE = ("spangate.frameworks", __version__)


class _InTool(Scope):
    __slots__ = ("step",)

    step: "FrameworkStep"


class FrameworkStep(Step):
    def is_pause(self, error: BaseException) -> bool:
        """Whether the framework raised this to wait for a person, or to hand over. That is no failure."""
        return False

    def add_item(self, item: object) -> None:
        """A run's stream repeats its state again and again, and its model calls hold what was said."""

    def fail(self, failure: Failure) -> None:
        """For an error that the framework turns into a result."""
        self._failure = failure

    def end(self, error: BaseException | None) -> None:
        super().end(None if error is None or self.is_pause(error) else error)

    def render(self, policy: Policy, blocks: Blocks) -> Iterator[Rendered]:
        return (rendered._replace(scope=_SCOPE) for rendered in super().render(policy, blocks))


def start_run(name: str | None, kind: type[FrameworkStep] = FrameworkStep) -> Step | None:
    """Inside an agent, the run is that agent's work, unless a tool has delegated to it."""
    outer = current()
    if outer.labels.agent and not isinstance(outer, _InTool):
        return None
    return kind(Definition("agent", str(name or "agent")), None, outer)


def start_tool(name: str, arguments: object, kind: type[FrameworkStep] = FrameworkStep) -> Step | None:
    """One call may pass through several layers of the framework, or of its own function's decorators."""
    outer = current()
    if not outer.span_id or isinstance(outer, _InTool) or name in watching.tool_names:
        return None
    step = kind(Definition("tool", name), arguments, outer)
    step.scope = scope = _InTool(step.scope.trace_id, step.scope.span_id, outer.labels, outer, step.scope.start_ns)
    scope.step = step
    return step


def fail_tool(error: BaseException) -> None:
    if isinstance(scope := current(), _InTool):
        scope.step.fail(Failure.of(error))


def begin(start: Callable[..., Step | None], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Running:
    """With `span_processor`, the framework's own spans do this job."""
    try:
        return Running(start(*args, **kwargs) if active.is_on() and not adoption.is_used else None)
    except Exception:
        report_fault("starting a framework's span")
        return Running(None)


def as_step(start: Callable[..., Step | None]) -> Callable[[Function], Function]:
    """`start` is given the arguments of each call."""
    return lambda original: driver_of(original)(original, functools.partial(begin, start))
