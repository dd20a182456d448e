"""`agent`, `tool` and `retrieval`: decorators that are also context managers."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeVar, cast, overload

from spangate._tracing.step import Definition, Step
from spangate._tracing.wrappers import wrap

F = TypeVar("F", bound=Callable[..., Any])

_entered: ContextVar[tuple[Step, ...]] = ContextVar("spangate_entered", default=())


class Traced:
    """Decorates a function, or opens a span around a `with` or `async with` block."""

    def __init__(self, definition: Definition, arguments: Mapping[str, object] | None) -> None:
        self._definition = definition
        self._arguments = arguments
        self._open: list[Step] = []

    def __call__(self, function: F) -> F:
        if isinstance(function, staticmethod | classmethod):
            return cast(F, type(function)(self(function.__func__)))
        named = function if hasattr(function, "__qualname__") else getattr(function, "func", type(function))
        name = self._definition.name or named.__name__
        path = f"{named.__module__}.{named.__qualname__}"
        return cast(F, wrap(function, replace(self._definition, name=name, function=path)))

    def __enter__(self) -> Step:
        step = Step(replace(self._definition, name=self._definition.name or self._definition.kind), self._arguments)
        self._open.append(step)
        _entered.set((*(other for other in _entered.get() if not other.scope.left), step))
        step.scope.enter()
        return step

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # One object may be open in several threads at once, and a generator may be closed from another task.
        step = next((step for step in reversed(_entered.get()) if step in self._open), self._open[-1])
        self._open.remove(step)
        _entered.set(tuple(other for other in _entered.get() if other is not step))
        step.scope.leave()
        step.end(error)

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
