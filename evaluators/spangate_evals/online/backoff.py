"""When to ask a failing provider again, and when a run is to blame and is given up."""

import time
from dataclasses import dataclass

ATTEMPTS = 5
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 60.0


@dataclass
class _Failures:
    answers_before: int
    count: int = 0


class Backoff:
    def __init__(self) -> None:
        self._pause = self._paused_until = 0.0
        self._answers = 0
        self._failures: dict[str, _Failures] = {}

    @property
    def is_failing(self) -> bool:
        return bool(self._pause)

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def failures_of(self, run: str) -> int:
        return self._failures[run].count if run in self._failures else 0

    def answered(self, run: str) -> None:
        self._pause, self._answers = 0.0, self._answers + 1
        self._failures.pop(run, None)

    def pause(self) -> None:
        if not self.is_paused:  # Calls that were in flight together are one failure.
            self._pause = min(2 * self._pause or FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
            self._paused_until = time.monotonic() + self._pause

    def gives_up(self, run: str, *, was_billed: bool) -> bool:
        """Counts a failure. While no run gets an answer it is the provider's, and costs nothing to wait out."""
        failures = self._failures.setdefault(run, _Failures(self._answers))
        failures.count += 1
        if failures.count < ATTEMPTS or not (was_billed or self._answers > failures.answers_before):
            return False
        del self._failures[run]
        return True
