"""The threads that repeat a job beside a collector: alerts, live judges and outcomes."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import Self

_RETRY_SECONDS = 2.0
_STOPPING_SECONDS = 35
"""Longer than a query may take."""


class Background:
    """Its jobs run from entering it to leaving it. `what` is their name in the log."""

    def __init__(self, what: str, logger: str) -> None:
        self._what, self._logger = what, logging.getLogger(logger)
        self._stopped = threading.Event()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        self._threads = [threading.Thread(target=job, name=self._what, daemon=True) for job in self._jobs()]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *details: object) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join(_STOPPING_SECONDS)

    def _jobs(self) -> Iterable[Callable[[], None]]:
        """Each gets a thread."""
        raise NotImplementedError

    def _repeat(self, turn: Callable[[], float | None], goes_on: Callable[[], bool] = lambda: True) -> None:
        """A turn gives the seconds to wait before the next. A run of failures is logged once."""
        pause, is_failing = 0.0, False
        while not self._stopped.wait(pause) and goes_on():
            try:
                pause, is_failing = turn() or 0.0, False
            except Exception as error:
                if not is_failing:  # The store's own failures, which carry a status, need no traceback.
                    self._logger.error("%s are held up: %s", self._what, error, exc_info=not hasattr(error, "status"))
                pause, is_failing = _RETRY_SECONDS, True
