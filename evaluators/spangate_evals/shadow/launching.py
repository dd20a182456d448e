"""A launch from its start, or from where it was left, to its report."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from spangate import Client, ClientError
from spangate.launches import Launch, LaunchDetail, LaunchStore
from spangate_evals.errors import EvalError, no_such
from spangate_evals.hashing import fingerprint
from spangate_evals.interrupts import INTERRUPTED, stopping_gently
from spangate_evals.shadow.attempt import Candidate
from spangate_evals.shadow.backlog import Backlog
from spangate_evals.shadow.budget import Budget
from spangate_evals.shadow.grading import Grading
from spangate_evals.shadow.judging import Judging
from spangate_evals.shadow.pairing import Pairing
from spangate_evals.shadow.settings import ShadowSettings
from spangate_evals.shadow.worker import Progress, Worker

INGEST_TOKEN = "SPANGATE_INGEST_TOKEN"

_logger = logging.getLogger("spangate")


class Shadowed(NamedTuple):
    detail: LaunchDetail
    """With the period's pairs."""
    since: datetime
    spent_usd: float
    """By every start of the launch, with grading and with attempts that left no pair."""
    stopped: str | None
    """Why it ended with work left."""

    @property
    def remarks(self) -> list[str]:
        """What the comparison cannot say."""
        remarks = [f"The worker stopped because {self.stopped}."] * bool(self.stopped)
        if not (self.detail.pairs or self.stopped):
            remarks.append(f"No finished production run was found from {self.since:%Y-%m-%d %H:%M %Z}; see --since.")
        return remarks


def run_shadow(
    reader: Client,
    writer: Client,
    candidate: Candidate,
    grading: Grading,
    judging: Judging | None,
    settings: ShadowSettings,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Shadowed:
    """The candidate's spans go wherever `spangate.init` said. Raises `EvalError` or `ClientError`."""
    store = LaunchStore(reader, writer)
    launch = Launch(
        id=fingerprint([settings.service, candidate.kind, candidate.identity, grading.identity]),
        service=settings.service,
        kind=candidate.kind,
        candidate=candidate.name,
        settings=candidate.settings,
        margins=settings.margins,
        objections=grading.objections,
    )
    _check(reader, store, launch, follow=settings.follow)
    with Budget(reader.url, launch.id, settings.max_spend) as budget:
        if not budget.claim(0):
            _logger.warning("spangate: waiting for the other worker on launch %s to end", launch.id)
            budget.claim(-1)
        earlier = next(
            (one for one in store.launches(service=launch.service).launches if one.launch.id == launch.id), None
        )
        budget.recall(earlier)
        launch.objections = earlier.launch.objections if earlier else launch.objections
        since = _since(launch, earlier.launch if earlier else None, settings)
        period = {"since": since, "until": settings.until}
        finished = store.finished(launch.id, **period)
        stored = store.launch(launch.id, **period) if judging else None
        unjudged = [pair.trace_id for pair in stored.pairs if judging.is_due(pair)] if judging and stored else []
        pairing = Pairing(launch, candidate, grading, judging, reader, store, settings)
        worker = Worker(pairing, Backlog(reader, settings, since, finished), budget, settings, finished, unjudged)
        try:
            with stopping_gently() as is_interrupted:
                worker.run(on_progress, is_interrupted)
        except KeyboardInterrupt:
            worker.stopped = INTERRUPTED
    detail = store.launch(launch.id, **period) or LaunchDetail(launch=launch, pairs=[])
    detail.launch.margins = settings.margins
    return Shadowed(detail, since, budget.spent_usd, worker.stopped)


def _check(reader: Client, store: LaunchStore, launch: Launch, *, follow: bool) -> None:
    """Before anything is spent."""
    if not (follow or reader.traces(service=launch.service, limit=1).traces):
        raise EvalError(f"at {reader.url}, " + no_such("service", launch.service, reader.facets().services))
    try:
        store.save(launch, [])
    except ClientError as error:
        if error.status in (401, 403):
            raise EvalError(f"{error}. A shadow also writes, so set {INGEST_TOKEN} to a token for ingest") from None
        raise


def _since(launch: Launch, earlier: Launch | None, settings: ShadowSettings) -> datetime:
    """The default is kept with the launch. If it moved with the clock, a restart would skip the oldest runs."""
    if earlier and "since" in earlier.settings:
        launch.settings["since"] = earlier.settings["since"]
    if settings.since or settings.until:
        return settings.since or (settings.until or datetime.now(UTC)) - timedelta(days=1)
    a_day_ago = (datetime.now(UTC) - timedelta(days=1)).isoformat(timespec="seconds")
    return datetime.fromisoformat(launch.settings.setdefault("since", a_day_ago))
