"""Carrying the current run into threads, pools and child processes. Asyncio tasks inherit it by themselves.

Only our own scope travels: the application's context variables behave as they do without us.
"""

import functools
import os
import pickle
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wrapt import register_post_import_hook

from spangate._delivery import active
from spangate._settings import Settings
from spangate._tracing import watching
from spangate._tracing.scope import ACTIVE, NOWHERE, PARENT_VARIABLE, Loan, Scope, current, decode, encode

_Function = Callable[..., Any]


class Carried:
    """A function that runs in the scope in which it was handed over, in this process or another.

    In another, `settle` then makes its spans safe, because workers exit without running `atexit`.
    """

    def __init__(self, function: _Function, scope: Scope, settle: _Function, pid: int | None = None) -> None:
        self._function, self._scope, self._settle, self._pid = function, scope, settle, pid or os.getpid()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        token = ACTIVE.set(self._scope)
        try:
            return self._function(*args, **kwargs)
        finally:
            ACTIVE.reset(token)
            if os.getpid() != self._pid:
                self._settle()

    def __reduce__(self) -> tuple[Any, ...]:
        watching.note_departure(self._scope)
        settings = _portable(active.pipeline.settings) if active.pipeline else None
        return _arrive, (self._function, encode(self._scope), self._pid, self._settle, settings)


def install() -> None:
    _patch(threading.Thread, "start", _start_thread)
    register_post_import_hook(
        lambda module: _patch(module.ThreadPoolExecutor, "submit", _submit), "concurrent.futures.thread"
    )
    register_post_import_hook(
        lambda module: _patch(module.ProcessPoolExecutor, "submit", _submit), "concurrent.futures.process"
    )
    register_post_import_hook(_patch_pool, "multiprocessing.pool")
    register_post_import_hook(
        lambda module: _patch(module.BaseProcess, "start", _start_process), "multiprocessing.process"
    )
    register_post_import_hook(lambda module: _patch(module.Popen, "__init__", _start_program), "subprocess")


def _patch(owner: type, name: str, around: _Function) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return around(original, self, *args, **kwargs)

    setattr(owner, name, patched)


def _patch_pool(module: Any) -> None:
    for name in ("apply_async", "_map_async", "imap", "imap_unordered"):
        _patch(module.Pool, name, _submit)


def _submit(original: _Function, pool: Any, /, *args: Any, **kwargs: Any) -> Any:
    # A pool may kill its worker as soon as the result is back. The spool is quick, and this process sends it on.
    if args:
        args = (Carried(args[0], current(), active.spool_everything), *args[1:])
    elif "func" in kwargs:
        kwargs["func"] = Carried(kwargs["func"], current(), active.spool_everything)
    # A worker that the pool starts now will serve other runs later.
    token = ACTIVE.set(NOWHERE)
    try:
        return original(pool, *args, **kwargs)
    finally:
        ACTIVE.reset(token)


def _start_thread(original: _Function, thread: Any, /, *args: Any, **kwargs: Any) -> Any:
    scope = current()
    if scope is not NOWHERE:
        _carry_run(thread, Loan(scope) if thread.daemon else scope)
    return original(thread, *args, **kwargs)


def _start_process(original: _Function, process: Any, /, *args: Any, **kwargs: Any) -> Any:
    watching.note_departure(scope := current())
    restore = _carry_run(process, scope, restore_in_run=False)
    try:
        return original(process, *args, **kwargs)
    finally:
        restore()


def _carry_run(worker: Any, scope: Scope, *, restore_in_run: bool = True) -> Callable[[], None]:
    """Make `worker.run()` run in `scope`. Restoring the method breaks the cycle that would keep `worker` alive."""
    own = vars(worker).get("run")
    carried = Carried(worker.run, scope, active.close)

    def restore() -> None:
        vars(worker).pop("run", None)
        if own is not None:
            worker.run = own

    def run() -> Any:
        restore()
        return carried()

    worker.run = run if restore_in_run else carried
    return restore


def _start_program(original: _Function, popen: Any, /, *args: Any, **kwargs: Any) -> Any:
    scope, environment = current(), kwargs.get("env")
    # Libraries start programs such as uname. Only Python can go on to call the agent's tools.
    if watching.WATCHES and "python" in str(args[:1] or kwargs.get("args")):
        watching.note_departure(scope)
    # An empty environment is a deliberate one, and the eleventh positional argument is `env`.
    if scope is not NOWHERE and active.is_on(scope) and environment != {} and len(args) < 11:
        settings = active.pipeline.settings if active.pipeline else None
        # A URL that the caller chose for this child stands. One that it merely inherits is not ours.
        chosen = (environment or {}).get("SPANGATE_URL", None) not in (None, os.environ.get("SPANGATE_URL"))
        inherited = {"SPANGATE_URL": settings.url} if settings and not chosen else {}
        if settings and not settings.capture_content:
            inherited["SPANGATE_CAPTURE_CONTENT"] = "false"
        kwargs["env"] = {**(environment or os.environ), **inherited, PARENT_VARIABLE: encode(scope)}
    return original(popen, *args, **kwargs)


def _portable(settings: Settings) -> tuple[Settings, bytes]:
    try:
        redactors = pickle.dumps(settings.redactors)
    except Exception:
        redactors = b""
    return replace(settings, redactors=()), redactors


def _arrive(
    function: _Function, scope: str, pid: int, settle: _Function, portable: tuple[Settings, bytes] | None
) -> Carried:
    if portable is not None:
        from spangate._setup import adopt  # That module imports this one.

        try:
            settings = replace(portable[0], redactors=pickle.loads(portable[1]))
        except Exception:
            # The child cannot have the redactors, so it must not have content either.
            settings = replace(portable[0], capture_content=False)
        adopt(settings)
    return Carried(function, decode(scope), settle, pid)
