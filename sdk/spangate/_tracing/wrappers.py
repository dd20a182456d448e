"""Running a function, coroutine or generator as a step. A wrapper is of the same kind as what it wraps."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from spangate._delivery import active
from spangate._log import report_fault
from spangate._tracing.scope import ACTIVE
from spangate._tracing.step import Definition, Step

_Function = Callable[..., Any]
_Begin = Callable[[tuple[Any, ...], dict[str, Any]], "Running"]


class Running:
    """Makes a step the parent inside `with`. A generator enters once for each item, so its consumer stays outside."""

    __slots__ = ("_inner", "_token", "step")

    def __init__(self, step: Step | None) -> None:
        self.step = step
        self._inner = ACTIVE.get() if step is None else step.scope

    def __enter__(self) -> None:
        self._token = ACTIVE.set(self._inner)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._inner = ACTIVE.get()
        try:  # noqa: SIM105 - suppress() would double the cost of a step
            ACTIVE.reset(self._token)
        except ValueError:
            pass  # A dropped coroutine is closed by the garbage collector, in a context that is not ours to change.
        if error is not None:
            self._end(error)

    def yielded(self, item: Any) -> Any:
        if self.step is not None:
            self.step.add_item(item)
        return item

    def returned(self, result: Any) -> Any:
        if self.step is not None:
            self.step.set_result(result)
        self._end(None)
        return result

    def exhausted(self, thrown: BaseException | None) -> None:
        self._end(thrown if isinstance(thrown, GeneratorExit) else None)

    def _end(self, error: BaseException | None) -> None:
        step, self.step = self.step, None
        if step is not None:
            step.end(error)


def wrap(function: _Function, definition: Definition) -> _Function:
    bind = _binder(function)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Running:
        try:
            return Running(Step(definition, bind(args, kwargs)) if active.pipeline else None)
        except Exception:
            report_fault("starting a span")
            return Running(None)

    body = function if inspect.isroutine(function) or isinstance(function, functools.partial) else function.__call__  # type: ignore[operator]
    if inspect.isasyncgenfunction(body):
        wrapper = _async_generator(function, begin)
    elif inspect.isgeneratorfunction(body):
        wrapper = _generator(function, begin)
    elif inspect.iscoroutinefunction(body):
        wrapper = _coroutine(function, begin)
    else:
        wrapper = _plain(function, begin)
    return functools.wraps(function)(wrapper)


def _binder(function: _Function) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """Gives a call's arguments by name, defaults included, so that equal calls look equal however they were written."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        signature = inspect.Signature()
    receiver = next((name for name in list(signature.parameters)[:1] if name in ("self", "cls")), None)

    def bind(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError:  # The call itself is about to raise the right error.
            return {"args": args, "kwargs": kwargs}
        bound.apply_defaults()
        return {name: value for name, value in bound.arguments.items() if name != receiver}

    return bind


def _plain(function: _Function, begin: _Begin) -> _Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        running = begin(args, kwargs)
        with running:
            result = function(*args, **kwargs)
        # A plain decorator around an `async def` or a generator hides it, and the work has yet to happen.
        if inspect.iscoroutine(result):
            return _coroutine(lambda: result, lambda *_: running)()
        if inspect.isgenerator(result):
            return _generator(lambda: result, lambda *_: running)()
        if inspect.isasyncgen(result):
            return _async_generator(lambda: result, lambda *_: running)()
        return running.returned(result)

    return wrapper


def _coroutine(function: _Function, begin: _Begin) -> _Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        running = begin(args, kwargs)
        with running:
            result = await function(*args, **kwargs)
        return running.returned(result)

    return wrapper


def _generator(function: _Function, begin: _Begin) -> _Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        running = begin(args, kwargs)
        with running:
            generator = function(*args, **kwargs)
        sent, thrown = None, None
        while True:
            with running:
                try:
                    item = generator.send(sent) if thrown is None else generator.throw(thrown)
                except StopIteration as stop:
                    running.exhausted(thrown)
                    return stop.value
            try:
                sent, thrown = (yield running.yielded(item)), None
            except BaseException as error:
                thrown = error

    return wrapper


def _async_generator(function: _Function, begin: _Begin) -> _Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        running = begin(args, kwargs)
        with running:
            generator = function(*args, **kwargs)
            advance = _first_step(generator)
        thrown = None
        while True:
            with running:
                try:
                    item = await advance
                except StopAsyncIteration:
                    running.exhausted(thrown)
                    return
            try:
                sent, thrown = (yield running.yielded(item)), None
            except BaseException as error:
                thrown = error
            advance = generator.asend(sent) if thrown is None else generator.athrow(thrown)

    return wrapper


def _first_step(generator: AsyncGenerator[Any, Any]) -> Any:
    # The wrapper closes this generator. If the event loop knew it too, both would close it at shutdown, and clash.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
