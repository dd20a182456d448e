"""The threads, tasks and pools' jobs that a candidate starts, which may still be going when it has answered."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, thread
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import wrapt

from spangate_evals.shadow.agent import frames
from spangate_evals.shadow.agent.guard import PASS

_POLL_SECONDS = 0.002

_jobs: set[Future[Any]] = set()
_served: WeakKeyDictionary[queue.Queue[Any], threading.Thread] = WeakKeyDictionary()
"""Each queue that a thread takes its work from."""
_working: set[threading.Thread] = set()
"""The threads that have taken something from a queue in this run, and have not come back for more."""


def install() -> None:
    wrapt.wrap_function_wrapper(ThreadPoolExecutor, "submit", _submit)
    wrapt.wrap_function_wrapper(threading.Thread, "start", _start)
    wrapt.wrap_function_wrapper(asyncio.BaseEventLoop, "create_task", _create_task)
    wrapt.wrap_function_wrapper(queue.Queue, "get", _ask)
    wrapt.wrap_function_wrapper(queue.Queue, "_get", _take)


class Leftovers:
    """Made just before a run."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self._threads, self._jobs = loop, _threads(), _jobs.copy()
        self._tasks = asyncio.all_tasks(loop)
        _working.clear()

    def wait(self, seconds: float) -> bool:
        """Let them finish, since a tool that one of them calls is part of the run. True if they all have."""
        deadline = time.monotonic() + seconds
        while self._is_busy():
            if time.monotonic() > deadline:
                return False
            self._loop.run_until_complete(asyncio.sleep(_POLL_SECONDS))
        return True

    def has_lost_any(self) -> bool:
        """Whether a worker that the candidate started at import has ended, as one does when it is stopped."""
        return not (self._threads <= _threads() and self._tasks <= asyncio.all_tasks(self._loop))

    def _is_busy(self) -> bool:
        workers = _threads() & self._threads
        if any(one.qsize() for one, worker in _served.copy().items() if worker in workers) or _working & workers:
            return True
        return bool(_threads() - self._threads or _jobs - self._jobs or asyncio.all_tasks(self._loop) - self._tasks)


def _threads() -> set[threading.Thread]:
    """A pool's threads wait for more work for ever, so its jobs count in their place. pymongo's only keep watch."""
    return {
        one
        for one in threading.enumerate()
        if one not in thread._threads_queues and not one.name.startswith(("AnyIO worker", "pymongo_", "Dummy-"))
    }


def _carrying(function: Callable[..., Any]) -> Callable[..., Any]:
    line, given = frames.where(), PASS.get()

    def carried(*args: Any, **kwargs: Any) -> Any:
        frames.STARTED_AT.set(line)
        PASS.set(given)  # asyncio looks up a model's host in a pool.
        return function(*args, **kwargs)

    return carried


def _submit(submit: Callable[..., Future[Any]], pool: object, args: Any, kwargs: Any) -> Future[Any]:
    job = submit(_carrying(args[0]), *args[1:], **kwargs)
    _jobs.add(job)
    job.add_done_callback(_jobs.discard)
    return job


def _start(start: Callable[[], None], started: Any, args: Any, kwargs: Any) -> None:
    started.run = _carrying(started.run)
    start()


def _ask(get: Callable[..., Any], asked: Any, args: Any, kwargs: Any) -> Any:
    if (worker := threading.current_thread()) is not threading.main_thread():
        _working.discard(worker)
        _served[asked] = worker
    return get(*args, **kwargs)


def _take(take: Callable[[], Any], asked: object, args: Any, kwargs: Any) -> Any:
    """Called under the queue's lock, so an item is never both out of the queue and with no thread."""
    if (worker := threading.current_thread()) is not threading.main_thread():
        _working.add(worker)
    return take()


def _create_task(create: Callable[..., Any], loop: object, args: Any, kwargs: Any) -> Any:
    token = frames.STARTED_AT.set(line := frames.where())
    with suppress(RuntimeError):  # It is the context that we are in.
        if kwargs.get("context") is not None:
            kwargs["context"].run(frames.STARTED_AT.set, line)
    try:
        return create(*args, **kwargs)
    finally:
        frames.STARTED_AT.reset(token)
