"""Finding, naming and calling the user's functions."""

import ast
import functools
import importlib
import inspect
import sys
import textwrap
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import PlainValidator

from spangate.recording import plain
from spangate_evals.errors import EvalError, no_such
from spangate_evals.footprint import is_installed, noting_reads
from spangate_evals.hashing import fingerprint

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

_HOME: ContextVar[Path | None] = ContextVar("spangate_suite_home", default=None)
_starting = threading.Lock()
_T = TypeVar("_T")


@contextmanager
def living_in(folder: Path) -> Iterator[None]:
    """In this block, modules and relative paths are looked for in `folder`."""
    token = _HOME.set(folder.resolve())
    try:
        yield
    finally:
        _HOME.reset(token)


def home() -> Path:
    return _HOME.get() or Path.cwd()


def find(reference: str) -> Any:
    """What `module:name` or `file.py:name` refers to. Raises `ValueError`."""
    source, _, path = reference.rpartition(":")
    if not source or not path:
        raise ValueError(f"{reference!r} should look like module:function")
    found: Any = import_module(source)
    for name in path.split("."):
        if not hasattr(found, name):
            raise ValueError(f"in {source}, " + no_such("name", name, (one for one in dir(found) if one[0] != "_")))
        found = getattr(found, name)
    return found


def import_module(source: str) -> ModuleType:
    """From the suite's folder, the working folder or the path. Raises `ValueError`, with the line of any fault."""
    folder, name = home(), source
    if source.lower().endswith(".py"):
        if not (file := (folder / source).resolve()).is_file():
            raise ValueError(f"there is no file {file}")
        folder, name = file.parent, file.stem
    for place in (str(Path.cwd()), str(folder)):
        sys.path[:] = [place, *(other for other in sys.path if other != place)]
    # Two suites in one process may each have an agent.py of their own.
    local, loaded = folder / f"{name}.py", getattr(sys.modules.get(name), "__file__", None)
    if loaded and local.is_file() and Path(loaded).resolve() != local.resolve():
        if name in sys.stdlib_module_names or is_installed(loaded):
            raise ValueError(f"{local} has the name of an installed module; rename it")
        del sys.modules[name]
    if name not in sys.modules:
        importlib.invalidate_caches()
    try:
        with noting_reads():
            return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot import {source}: {describe(error)}") from error


def defined_in(source: str, kind: type[_T]) -> dict[str, _T]:
    """By name, the objects of this kind in `file.py`, which lives in its own folder, or in a module."""
    path, is_file = home() / source, source.lower().endswith(".py")
    with living_in(path.parent if is_file else home()):
        module = import_module(path.name if is_file else source)
    return {name: value for name, value in vars(module).items() if isinstance(value, kind)}


def the_one(noun: str, found: dict[str, _T], name: str, source: str) -> _T:
    """The one of that name or, with no name, the only one."""
    if name and name not in found:
        raise EvalError(f"in {source}, " + no_such(noun, name, found))
    if not name and len(found) != 1:
        raise EvalError(f"{source} defines {len(found)} {noun}s; it needs one, or name it as {source}:NAME")
    return found[name or next(iter(found))]


def last_own_frame(error: BaseException) -> traceback.FrameSummary | None:
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((one for one in frames if one.filename[0] != "<" and not is_installed(one.filename)), None)


def describe(error: BaseException) -> str:
    """The error, and the last line of the user's code that it passed."""
    own = last_own_frame(error)
    where = f" ({Path(own.filename).name}, line {own.lineno})" if own else ""
    said = traceback.format_exception_only(error)[-1].strip()[:2000]
    if isinstance(error, SyntaxError):
        where = f" ({Path(error.filename or '').name}, line {error.lineno})"
    return said + where


def _function(given: Any) -> Callable[..., Any]:
    found = find(given) if isinstance(given, str) else given
    if not callable(found):
        raise ValueError(f"{given!r} is not a function")
    return found  # type: ignore[no-any-return]


UserFunction = Annotated[Callable[..., Any], PlainValidator(_function)]
"""A function, or `module:function`."""


def _body(function: Any) -> Any:
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    return function if hasattr(function, "__qualname__") else type(function)


def name_of(function: Callable[..., Any]) -> str:
    return f"{_body(function).__module__}:{_body(function).__qualname__}"


def bound_values(function: Any) -> Any:
    """The data that a partial, a closure or a callable object carries."""
    if isinstance(function, functools.partial):
        return plain([function.args, function.keywords, bound_values(function.func)])
    if inspect.isfunction(function := inspect.unwrap(function)):
        values = list(inspect.getclosurevars(function).nonlocals.values())
    else:
        values = list(getattr(getattr(function, "__self__", function), "__dict__", {}).values())
    return plain([sorted(map(str, value)) if isinstance(value, set | frozenset) else value for value in values])


@functools.lru_cache(maxsize=1024)
def _source_fingerprint(body: Any) -> str:
    try:
        source = textwrap.dedent(inspect.getsource(body))
    except (OSError, TypeError):
        return str(getattr(body, "co_qualname", None) or body.__qualname__)
    try:
        return fingerprint(ast.unparse(ast.parse(source)))  # Comments and layout do not matter.
    except SyntaxError:  # A lambda in the middle of a longer expression.
        return fingerprint(source.split())


def code_fingerprint(function: Callable[..., Any]) -> list[Any]:
    body = _body(function)
    return [_source_fingerprint(getattr(body, "__code__", body)), bound_values(function)]


def start(awaitable: Awaitable[Any]) -> "Future[tuple[Any, BaseException | None]]":
    """Await on the one loop that all trials share, since an async client belongs to the loop that first used it."""
    import asyncio

    async def guarded() -> tuple[Any, BaseException | None]:
        try:
            return await awaitable, None
        except BaseException as error:  # A SystemExit would stop the loop for every other trial.
            return None, error

    with _starting:
        return asyncio.run_coroutine_threadsafe(guarded(), _loop())


def finished(started: "Future[tuple[Any, BaseException | None]]") -> Any:
    result, error = started.result()
    if error is not None:
        raise error
    return result


@functools.cache
def _loop() -> "asyncio.AbstractEventLoop":
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    loop = asyncio.new_event_loop()
    # The default pool has a few threads for each core, and trials would queue for them.
    loop.set_default_executor(ThreadPoolExecutor(1024))
    threading.Thread(target=loop.run_forever, name="spangate-loop", daemon=True).start()
    return loop
