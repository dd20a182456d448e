"""Judging many items as a pass of its own, with its own bill."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from spangate import names, recording, score_names
from spangate_evals import user_code
from spangate_evals.errors import EvalError
from spangate_evals.judges.prompt import Item
from spangate_evals.judges.verdicts import Asker, Verdict
from spangate_evals.pricing import Pricer
from spangate_evals.runner.spans import billed

OnProgress = Callable[[int, int], None]
"""Is told how many are done, and of how many."""


@dataclass(kw_only=True)
class Spend:
    bought: int = 0
    """Verdicts that were paid for now."""
    cached: int = 0
    unscored: Counter[str] = field(default_factory=Counter)
    cost_usd: float | None = 0.0
    unpriced: str | None = None
    """Why the cost is unknown."""


class Batch:
    """`spend` adds up over every call. The model's spans are marked as grading, so they are no variant's spend."""

    def __init__(
        self, asker: Asker, *, concurrency: int = 8, max_spend_usd: float | None = None, pricer: Pricer | None = None
    ) -> None:
        self.asker, self.spend = asker, Spend()
        self._concurrency, self._cap, self._pricer = concurrency, max_spend_usd, pricer or Pricer()
        self._counting = threading.Lock()
        self._dearest = 0.0

    def verdicts(
        self, items: Sequence[Item], seconds: Sequence[Any] | None = None, on_progress: OnProgress | None = None
    ) -> list[Verdict]:
        """`seconds` are the other outputs, for a pairwise judge.

        Raises:
            EvalError: the provider failed, or the cap was reached. What was paid for is in the cache.
        """
        jobs = list(zip(items, [None] * len(items) if seconds is None else seconds, strict=True))
        done: list[Verdict] = []
        with ThreadPoolExecutor(self._concurrency, "spangate-judge") as pool:
            while len(done) < len(jobs):
                size = self._room()
                wave = jobs[len(done) : len(done) + size]
                for verdict in pool.map(self._judged, wave) if size > 1 else map(self._judged, wave):
                    done.append(verdict)
                    if on_progress:
                        on_progress(len(done), len(jobs))
        return done

    def _room(self) -> int:
        """How many to start. The first to be bought runs alone, to show that the key works and what one costs."""
        most = 64 * self._concurrency
        if not self.spend.bought:
            return 1
        if self._cap is None:
            return most
        if self.spend.cost_usd is None:
            raise EvalError(f"the spend cap cannot be kept without a price ({self.spend.unpriced}); give --prices")
        room = int((self._cap - self.spend.cost_usd) / self._dearest) if self._dearest else most
        if room < 1:
            raise EvalError(f"judging reached the spend cap of ${self._cap:g}; the same command goes on from here")
        # Waves grow with what has been seen, since one cheap verdict says little of the next hundred.
        return min(room, self.spend.bought, self._concurrency)

    def _judged(self, job: tuple[Item, Any]) -> Verdict:
        asker, run = self.asker, recording.Recording("judging", {names.SOURCE: score_names.GRADING})
        try:
            with run.entered():
                verdict = asker.preference(*job) if asker.judge.is_pairwise else asker.verdict(job[0])
        except EvalError:
            raise
        except Exception as error:
            said = recording.without_secrets(user_code.describe(error))
            raise EvalError(f"judge {asker.judge.name} failed: {said}; the verdicts so far are kept") from None
        finally:
            bill = self._pricer.bill(billed(run.end()))
            with self._counting:
                spend, self._dearest = self.spend, max(self._dearest, bill.known_usd)
                spend.unpriced = spend.unpriced or bill.unpriced
                spend.cost_usd = None if spend.unpriced else (spend.cost_usd or 0.0) + bill.known_usd
        with self._counting:
            spend.bought += bool(verdict.bought)
            spend.cached += bool(verdict.models and not verdict.bought)
            spend.unscored.update([verdict.unscored] if verdict.unscored else [])
        return verdict
