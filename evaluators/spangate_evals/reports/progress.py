"""Progress and spend, on standard error: a bar on a terminal, and now and then a line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from spangate_evals.reports.document import printable
from spangate_evals.reports.figures import dollars
from spangate_evals.runner.run import OnProgress
from spangate_evals.runner.workers import Progress

_LINE_SECONDS = 10


def progress_words(progress: Progress) -> str:
    words = [f"{progress.done:,}/{progress.total:,} trials", f"{progress.failed:,} failed"]
    words += [f"{progress.missing:,} missing"] * bool(progress.missing)
    words += [f"{dollars(progress.spent_usd)} spent"] * bool(progress.spent_usd)
    words += [f"{progress.unpriced:,} unpriced"] * bool(progress.unpriced)
    stopping = f"; waiting for the trials in flight, because {progress.stopping}" if progress.stopping else ""
    return printable(", ".join(words) + stopping)


def showing_progress() -> AbstractContextManager[OnProgress]:
    return showing(progress_words)


@contextmanager
def showing(words: Callable[[Any], str]) -> Iterator[Callable[[Any], None]]:
    """For any progress that has `done` and `total`."""
    if not sys.stderr.isatty():
        due = time.monotonic() + _LINE_SECONDS

        def log(progress: Any) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _LINE_SECONDS
                print(words(progress), file=sys.stderr, flush=True)

        yield log
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(), bars.TimeRemainingColumn(), bars.TextColumn("{task.description}", markup=False)
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("")
        yield lambda now: bar.update(task, completed=now.done, total=now.total, description=words(now))
