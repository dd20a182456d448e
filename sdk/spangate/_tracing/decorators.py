"""`agent`, `tool` and `retrieval`: decorators that are also context managers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast, overload

from spangate._tracing import watching
from spangate._tracing.scope import OpenBlocks, Scope, current
from spangate._tracing.step import Definition, Step
from spangate._tracing.wrappers import wrap

F = TypeVar("F", bound=Callable[..., Any])


class Traced:
    """Decorates a function, or opens a span around a `with` or `async with` block."""

    def __init__(self, definition: Definition, arguments: Mapping[str, object] | None) -> None:
        self._definition = definition
        self._arguments = arguments
        self._open = OpenBlocks()
        self._steps: dict[Scope, Step] = {}

    def __call__(self, function: F) -> F:
        if isinstance(function, type):
            raise TypeError(
                f"put @spangate.{self._definition.kind} on a method of {function.__name__}, not on the class"
            )
        if isinstance(function, staticmethod | classmethod):
            return cast(F, type(function)(self(function.__func__)))
        named = function if hasattr(function, "__qualname__") else getattr(function, "func", type(function))
        name = self._definition.name or str(getattr(function, "name", None) or named.__name__)
        if self._definition.kind != "agent":
            watching.tool_names.add(name)
        path = f"{named.__module__}.{named.__qualname__}"
        return cast(F, wrap(function, replace(self._definition, name=name, function=path)))

    def __enter__(self) -> Step:
        definition = replace(self._definition, name=self._definition.name or self._definition.kind)
        step = Step(definition, self._arguments, current())
        if watching.interceptor is not None:
            watching.interceptor.admit(step, self._arguments)
        self._steps[step.scope] = step
        self._open.enter(step.scope)
        return step

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._steps.pop(self._open.leave()).end(error)

    async def __aenter__(self) -> Step:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)


def _traced(target: Any, definition: Definition, arguments: Mapping[str, object] | None) -> Any:
    if target is None or isinstance(target, str):
        return Traced(replace(definition, name=target or ""), arguments)
    return Traced(definition, arguments)(target)


@overload
def agent(name: F) -> F: ...
@overload
def agent(name: str | None = None, *, arguments: Mapping[str, object] | None = None) -> Traced: ...
def agent(name: Any = None, *, arguments: Mapping[str, object] | None = None) -> Any:
    """Trace one run of an agent, with its arguments and result. A nested agent shares the outer one's trace.

    `arguments` is for `with` blocks; a decorated function's are recorded by name.
    """
    return _traced(name, Definition("agent", ""), arguments)


@overload
def tool(name: F, *, read_only: bool = False) -> F: ...
@overload
def tool(
    name: str | None = None, *, read_only: bool = False, arguments: Mapping[str, object] | None = None
) -> Traced: ...
def tool(name: Any = None, *, read_only: bool = False, arguments: Mapping[str, object] | None = None) -> Any:
    """Trace a tool call, with its arguments, result, size and error. `read_only` says that it changes nothing."""
    watching.has_tools = True
    return _traced(name, Definition("tool", "", read_only=bool(read_only)), arguments)


@overload
def retrieval(name: F, *, index_version: str | Callable[[], str] | None = None) -> F: ...
@overload
def retrieval(
    name: str | None = None, *, index_version: str | Callable[[], str] | None = None, query: str | None = None
) -> Traced: ...
def retrieval(
    name: Any = None, *, index_version: str | Callable[[], str] | None = None, query: str | None = None
) -> Any:
    """Trace a search, with its query and the ids and scores of what it found.

    `index_version` may be a function, asked at each search. `query` is for `with` blocks.
    """
    definition = Definition("retrieval", "", index_version=index_version)
    return _traced(name, definition, None if query is None else {"query": query})
