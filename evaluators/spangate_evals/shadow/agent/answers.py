"""A recorded call's result or error, in the form in which the candidate's own function would give it."""

import ast
import asyncio
import copy
import functools
import inspect
import re
from collections import abc
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn, get_args, get_origin

from spangate_evals.shadow.agent.messages import RecordedCall, Unusable
from spangate_evals.shadow.agent.recorded_types import restore_result
from spangate_evals.shadow.agent.restoring import Misfit, hints_of

_Function = Callable[..., Any]


def answer_of(call: RecordedCall, function: _Function, give_up: Callable[[Unusable], NoReturn]) -> Callable[[], Any]:
    """What to call in place of `function`. Raises `Unusable`, and calls `give_up` if that shows only later."""
    shape, hint = _shape(function)
    is_stream = shape in (abc.Iterator, abc.AsyncIterator)
    flaw = call.result_flaw
    if not is_stream and not call.error and (call.was_abandoned or not call.has_result):
        flaw = flaw or "was not recorded"
    if flaw:
        raise Unusable(f"a tool's result {flaw}", call.name)
    try:
        value = restore_result(copy.deepcopy(call.result), hint, call.result_type, getattr(function, "__module__", ""))
    except Misfit:
        raise Unusable("a tool's result does not fit the type that the candidate declares", call.name) from None

    def end() -> Any:
        if call.error:
            raise _error(*call.error, function)
        if call.was_abandoned:
            give_up(Unusable("a tool's result was not read to its end", call.name))
        return value

    def items() -> Iterator[Any]:
        yield from value or ()
        end()

    async def awaited() -> Any:
        await asyncio.sleep(0)
        return end()

    async def async_items() -> AsyncIterator[Any]:
        for item in items():
            yield item

    return {abc.Iterator: items, abc.Awaitable: awaited, abc.AsyncIterator: async_items}.get(shape, end)


def is_replayed(error: object) -> bool:
    return isinstance(error, BaseException) and "_spangate_replayed" in vars(error)


def _shape(function: _Function) -> tuple[Any, Any]:
    """How the function hands over its result, and the result's type. A stream's result is the list of its items."""
    hint = hints_of(function).get("return", Any)
    declared, inner = get_origin(hint) or hint, get_args(hint) or (Any,)
    is_routine = inspect.isroutine(function) or isinstance(function, functools.partial)
    body = function if is_routine else type(function).__call__
    hidden = inspect.unwrap(body)
    items = Any if inner[0] is Any else list[inner[0]]  # type: ignore[valid-type]
    if inspect.iscoroutinefunction(body):
        return abc.Awaitable, hint
    if any(map(inspect.isasyncgenfunction, (body, hidden))) or declared in (abc.AsyncIterator, abc.AsyncGenerator):
        return abc.AsyncIterator, items
    if any(map(inspect.isgeneratorfunction, (body, hidden))) or declared in (abc.Iterator, abc.Generator):
        return abc.Iterator, items
    if declared in (abc.Awaitable, abc.Coroutine):
        return abc.Awaitable, inner[-1]
    # A plain decorator around an `async def` either passes the coroutine on or runs it, which it cannot do in a loop.
    return abc.Awaitable if inspect.iscoroutinefunction(hidden) and asyncio._get_running_loop() else None, hint


def _error(name: str, module: str | None, message: str, function: _Function) -> BaseException:
    """Of the recorded class, and with the recorded message."""
    kind = _error_class(name, module, function)
    if hasattr(kind, "__getattr__"):  # It would look in a part that was not recorded, as urllib's HTTPError does.
        kind = _like(kind, kind, __getattr__=object.__getattribute__)
    ways: list[Callable[[], BaseException]] = [
        lambda: kind(ast.literal_eval(message)) if issubclass(kind, KeyError) else kind(message),
        lambda: _unbuilt(kind, message),
    ]
    if system := re.fullmatch(r"\[Errno (\d+)\] (.*?)(?:: '(.*)')?", message):
        ways.insert(0, lambda: kind(int(system[1]), *filter(None, system.groups()[1:])))
    for way in ways:
        with suppress(Exception):
            if str(error := way()) == message:
                break
    else:
        try:
            error = _unbuilt(_like(kind, kind, __str__=lambda _: message), message)
        except TypeError:  # Such as pydantic's ValidationError, which only its own library can make.
            error = _unbuilt(_like(kind, _plain_base(kind), __str__=lambda _: message), message)
    vars(error)["_spangate_replayed"] = True
    return error


def _like(kind: type[BaseException], base: type[BaseException], **methods: Any) -> type[BaseException]:
    return type(kind.__name__, (base,), {"__qualname__": kind.__qualname__, "__module__": kind.__module__, **methods})


def _unbuilt(kind: type[BaseException], message: str) -> BaseException:
    error = _plain_base(kind).__new__(kind)
    error.args = (message,)
    return error


def _plain_base(kind: type[BaseException]) -> type[BaseException]:
    return next(base for base in kind.__mro__ if base.__module__ == "builtins" and "Group" not in base.__name__)


def _error_class(name: str, module: str | None, function: _Function) -> type[BaseException]:
    """The candidate may have its own copy of production's class, so the one nearest to the tool is taken."""
    found, waiting = [], [Exception]
    while waiting:
        kind = waiting.pop()
        waiting += type.__subclasses__(kind)
        found += [kind] if kind.__qualname__ == name else []
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    homes = [getattr(one, "__name__" if inspect.ismodule(one) else "__module__", "") for one in list(scope.values())]
    packages = {str(home).partition(".")[0] for home in homes}

    def nearness(kind: type) -> tuple[int, ...]:
        is_imported = kind.__module__.partition(".")[0] in packages
        is_same = kind.__module__ == (module or "builtins")
        return scope.get(name) is kind, is_same, is_imported, -len(kind.__mro__)

    return max(found, key=nearness, default=None) or type(name.rpartition(".")[2], (Exception,), {"__qualname__": name})
