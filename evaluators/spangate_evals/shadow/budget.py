"""A launch's spend, kept on this machine before it is spent, and the lock that gives the launch to one worker."""

import os
from pathlib import Path
from typing import Self

import filelock
import orjson
import platformdirs

from spangate.launches import LaunchTally
from spangate_evals.errors import EvalError
from spangate_evals.files import write_whole
from spangate_evals.hashing import fingerprint
from spangate_evals.pricing import CUT_OFF, Bill

FORMAT = 1
VARIABLE = "SPANGATE_SHADOW_DIR"


def state_folder() -> Path:
    return Path(os.environ.get(VARIABLE) or platformdirs.user_state_path("spangate") / "shadow")


class Budget:
    """A run's cost is not known until it ends, so as much as the dearest so far is set aside while it is in flight.

    The store knows only what finished pairs cost. The file also has attempts that met an outage, or were killed.
    """

    def __init__(self, url: str, launch_id: str, cap_usd: float | None) -> None:
        self._file = state_folder() / f"{launch_id}-{fingerprint(url)[:8]}.json"
        self._lock = filelock.FileLock(self._file.with_suffix(".lock"), thread_local=False)
        self._cap, self._dearest, self._unpriced = cap_usd, 0.0, ""
        self.spent_usd, self.in_flight = 0.0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._lock.release(force=True)

    def claim(self, seconds: float) -> bool:
        """False if another worker on this machine still has the launch after that long."""
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire(timeout=seconds)
        except filelock.Timeout:
            return False
        except OSError as error:
            raise self._cannot(error) from None
        return True

    def recall(self, stored: LaunchTally | None) -> None:
        """With None the store has no such launch, and a file is left from one that was deleted."""
        if stored is None:
            return
        self.spent_usd = stored.spend_usd
        self._dearest = stored.spend_usd / max(sum(stored.counts.values()) - stored.counts.get("skipped", 0), 1)
        if not self._file.exists():
            return
        try:
            kept = orjson.loads(self._file.read_bytes())
            if kept["format"] > FORMAT:
                raise ValueError(f"{self._file.name} is from a later spangate")
            self.spent_usd = max(self.spent_usd, kept["spent_usd"])
            self._dearest = max(self._dearest, kept["dearest_usd"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise self._cannot(error) from None

    def objection(self) -> str | None:
        """Why no more runs may start just now."""
        if self._cap is None:
            return None
        if self._unpriced:
            return f"the spend cap cannot be kept without a price ({self._unpriced}); give --prices"
        # The first run goes alone, to learn what one costs.
        needed = self._dearest * (self.in_flight + 1) if self._dearest or not self.in_flight else self._cap + 1
        if self.spent_usd >= self._cap or self.spent_usd + needed > self._cap + 1e-12:
            return f"it reached the spend cap of ${self._cap:g}; a higher --max-spend goes on from here"
        return None

    def reserve(self) -> None:
        self.in_flight += 1
        self._write()

    def settle(self, bills: list[Bill]) -> None:
        cost = sum(bill.known_usd for bill in bills)
        unpriced = [bill.unpriced for bill in bills if bill.unpriced]
        self._dearest = max(self._dearest, cost)
        self._unpriced = next((why for why in unpriced if not why.endswith(CUT_OFF)), self._unpriced)
        self.spent_usd += cost + self._dearest * sum(why.endswith(CUT_OFF) for why in unpriced)
        self.in_flight -= 1
        self._write()

    def _write(self) -> None:
        kept = {"spent_usd": self.spent_usd + self.in_flight * self._dearest, "dearest_usd": self._dearest}
        try:
            write_whole(self._file, [orjson.dumps({"format": FORMAT, **kept})], is_durable=False)
        except OSError as error:
            raise self._cannot(error) from None

    def _cannot(self, error: Exception) -> EvalError:
        return EvalError(f"cannot keep the spend in {self._file}: {error}; set {VARIABLE} to another folder")
