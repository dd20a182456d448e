"""Running a function, coroutine or generator as a step. A wrapper is of the same kind as what it wraps."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from types import MethodType
from typing import Any

import wrapt

from spangate._delivery import active
from spangate._log import report_fault
from spangate._tracing import watching
from spangate._tracing.scope import ACTIVE, NOWHERE, Scope, current
from spangate._tracing.step import Defaulted, Definition, Step

_Function = Callable[..., Any]
Binder = Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]
_Begin = Callable[[tuple[Any, ...], dict[str, Any]], "Running"]


class Running:
    """Makes a step the parent inside `with`. A generator enters once for each item, so its consumer stays outside."""

    __slots__ = ("_inner", "_token", "step", "unstarted")

    def __init__(self, step: Step | None) -> None:
        self.step = step
        self.unstarted: Any = None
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
            self.end(error)

    def __del__(self) -> None:
        # A function returned a generator or a coroutine, and nobody ever started it.
        if self.step is not None:
            if self.unstarted is not None:
                self.unstarted.close()
            self.end(GeneratorExit())

    def yielded(self, item: Any) -> Any:
        if self.step is not None:
            self.step.add_item(item)
        return item

    def returned(self, result: Any) -> Any:
        if self.step is not None:
            self.step.set_result(result)
        self.end(None)
        return result

    def exhausted(self, thrown: BaseException | None) -> None:
        self.end(thrown if isinstance(thrown, GeneratorExit) else None)

    def end(self, error: BaseException | None) -> None:
        step, self.step = self.step, None
        if step is not None:
            step.end(error)


def wrap(function: _Function, definition: Definition) -> _Function:
    bind = _binder(function, notes_defaults=definition.kind == "agent")

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any], outer: Scope = NOWHERE) -> Running:
        try:
            outer = current() if outer is NOWHERE else outer
            return Running(Step(definition, bind(args, kwargs), outer) if active.is_on(outer) else None)
        except Exception:
            report_fault("starting a span")
            return Running(None)

    is_function = inspect.isfunction(function) or inspect.ismethod(function) or isinstance(function, functools.partial)
    body = function if is_function else type(function).__call__
    # Decided once, here, so that production's calls pay nothing for shadows.
    run = function if watching.interceptor is None else watching.interceptor.stand_in(function, definition, bind)
    drive = driver_of(body)
    if drive in (_generator, _async_generator):
        # A generator belongs to the run that made it, even if a web server reads it later and elsewhere.
        return _Proxy(function, lambda *a, **k: drive(run, functools.partial(begin, outer=current()))(*a, **k))
    wrapper = drive(run, begin)
    if is_function:
        return functools.wraps(function)(wrapper)
    proxy = _Proxy(function, wrapper)
    if inspect.ismethod(call := getattr(function, "call", None)):
        proxy._self_call = wrap(call, definition)  # How anthropic's tool runner calls a `beta_tool`.
    return proxy


def driver_of(function: _Function) -> Callable[[_Function, _Begin], _Function]:
    """What makes a wrapper of the same kind as `function`."""
    if inspect.isasyncgenfunction(function):
        return _async_generator
    if inspect.isgeneratorfunction(function):
        return _generator
    return _coroutine if inspect.iscoroutinefunction(function) else _plain


class _Proxy(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """Is the object that it wraps, to `isinstance` and `inspect`, except that calling it runs `traced`."""

    _self_call: _Function | None = None

    def __init__(self, wrapped: _Function, traced: _Function) -> None:
        super().__init__(wrapped)
        self._self_traced = traced

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._self_traced(*args, **kwargs)

    @property
    def call(self) -> Any:
        return self._self_call or self.__wrapped__.call

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return MethodType(self, instance) if instance is not None and hasattr(self.__wrapped__, "__get__") else self

    def __reduce_ex__(self, protocol: object) -> Any:
        return (
            self.__qualname__ if hasattr(self.__wrapped__, "__qualname__") else self.__wrapped__.__reduce_ex__(protocol)
        )

    def __copy__(self) -> "_Proxy":
        return self

    def __deepcopy__(self, memo: object) -> "_Proxy":
        return self


def signature_of(function: _Function) -> inspect.Signature:
    try:
        if sys.version_info >= (3, 14):  # An annotation may name what is imported only for a type checker.
            from annotationlib import Format

            return inspect.signature(function, annotation_format=Format.FORWARDREF)
        return inspect.signature(function)
    except (TypeError, ValueError):
        return inspect.Signature()


def _binder(function: _Function, *, notes_defaults: bool) -> Binder:
    """Gives a call's arguments by name, defaults included, so that equal calls look equal however they were written."""
    signature = signature_of(function)
    receiver = next((name for name in list(signature.parameters)[:1] if name in ("self", "cls")), None)

    def bind(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError:  # The call itself is about to raise the right error.
            return {"args": args, "kwargs": kwargs}
        given = bound.arguments
        bound.apply_defaults()
        arguments = {name: value for name, value in bound.arguments.items() if name != receiver}
        return Defaulted(arguments, given) if notes_defaults and len(given) < len(bound.arguments) else arguments

    return bind


def _plain(function: _Function, begin: _Begin) -> _Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        running = begin(args, kwargs)
        with running:
            result = function(*args, **kwargs)
        # A plain decorator around an `async def` or a generator hides it, and the work has yet to happen.
        if inspect.iscoroutine(result):
            running.unstarted = result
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
