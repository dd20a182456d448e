"""Running a suite into a folder, resuming it, and grading it again."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import spangate
from spangate import recording
from spangate_evals import footprint
from spangate_evals.errors import EvalError
from spangate_evals.graders.base import objections_of
from spangate_evals.pricing import Pricer
from spangate_evals.results.manifest import Manifest
from spangate_evals.results.reading import RESULTS
from spangate_evals.results.trials import Results, Trial
from spangate_evals.runner import plan
from spangate_evals.runner.folder import OUTPUTS, Attempt, Folder, claimed
from spangate_evals.runner.misspelling import misspellings
from spangate_evals.runner.plan import Key
from spangate_evals.runner.workers import Job, Progress, Workers
from spangate_evals.suite.suite import Selection, Suite

OnProgress = Callable[[Progress], None]

_NOTING_SECONDS = 0.5
_FLUSH_SECONDS = 10


def run_suite(
    suite: Suite,
    out: str | Path,
    *,
    selection: Selection | None = None,
    regrade: bool = False,
    on_progress: OnProgress | None = None,
    confirms: str | None = None,
) -> Results:
    """Run every trial that `out` does not hold yet. See `Results.unfinished` for a run that stopped early.

    With `regrade`, no agent runs: the stored outputs are graded again. `confirms` is for the gate's fresh trials.

    Raises:
        EvalError: a key is missing or refused, or `out` holds another run.
    """
    selection = selection or Selection()
    suite, path = selection.of(suite), Path(out)
    is_sent = recording.prepare()
    if not regrade:
        for variant in suite.variants.values():
            variant.connect()
        for grader in suite.all_graders:
            grader.connect()
    elif not (path / OUTPUTS).exists():
        raise EvalError(f"there is no {path / OUTPUTS} to grade again")
    manifest = plan.manifest_of(suite, is_selection=selection.narrows_cases)
    with claimed(path) as folder:
        done, attempts = _take_over(folder, manifest, suite, regrade=regrade)
        finished = {trial.key for trial in done}
        waiting = [(key, case) for key, case in plan.order_of(suite, manifest.run_id) if key not in finished]
        if regrade:
            waiting = [(key, case) for key, case in waiting if key in attempts]
        warm_ups = _warm_ups(suite, len(waiting))
        jobs = [Job(key, case, attempts.pop(key, []), at < warm_ups) for at, (key, case) in enumerate(waiting)]
        began = (path / RESULTS).stat().st_mtime  # By the file system's own clock.
        workers = Workers(suite, manifest, folder, done, regrade=regrade, confirms=confirms)
        noted = (0, -math.inf)

        def note_code() -> None:
            """Before an output is stored, so that not even a crash can leave it without what it was made from."""
            nonlocal noted
            if footprint.size() != noted[0] and time.monotonic() - noted[1] > _NOTING_SECONDS:
                noted = footprint.size(), time.monotonic()
                manifest.code = plan.code_after_running(suite, manifest.code, began)
                folder.write_manifest(manifest)

        workers.after_attempt = note_code
        strays: set[str] = set()
        try:
            with recording.noting_strays(strays):
                workers.work(jobs, on_progress or (lambda progress: None))
        finally:
            is_whole = len(workers.trials) == len(suite.variants) * len(suite.cases) * manifest.trials
            manifest.finished_at, manifest.stopped = (plan.now(), None) if is_whole else (None, workers.limits.stopped)
            manifest.spent_usd = round(workers.limits.spent_usd, 9)
            strayed = plan.stray_objections(suite, strays, manifest.objections)
            manifest.objections = objections_of(suite.all_graders) + strayed + misspellings(suite, folder.attempts())
            if not regrade:
                manifest.code = plan.code_after_running(suite, manifest.code, began)
            folder.write_manifest(manifest)
        # In a fixed order, a committed baseline changes only where its results do.
        places = {name: at for at, name in enumerate(manifest.cases)}
        trials = sorted(workers.trials, key=lambda one: (one.variant, places[one.task], one.trial))
        folder.write_trials(trials)
    if is_sent and not spangate.flush(_FLUSH_SECONDS):
        logging.getLogger("spangate").warning("spangate: the collector does not have all of this run's traces yet")
    return Results(trials, manifest, path)


def _warm_ups(suite: Suite, trials: int) -> int:
    """The first trials meet cold connections, caches and imports. They count, but their latency does not."""
    variants = len(suite.variants)
    rounds = min(-(-suite.concurrency // variants), trials // variants // 2)
    return rounds * variants


def _take_over(
    folder: Folder, manifest: Manifest, suite: Suite, *, regrade: bool
) -> tuple[list[Trial], dict[Key, list[Attempt]]]:
    """The rows that still stand, and the stored attempts of the other trials. `manifest` becomes the folder's."""
    stored = folder.manifest
    if stored is None:
        for record in manifest.variants.values():
            record.add_stamps({"release": [release]} if (release := recording.release()) else {})
        folder.write_manifest(manifest)
        folder.write_trials([])
        return [], {}
    plan.check_resumable(stored, manifest, suite, folder.path, regrade=regrade)
    manifest.run_id, manifest.started_at, manifest.code = stored.run_id, stored.started_at, stored.code
    manifest.variants = stored.variants
    manifest.objections += plan.stray_objections(suite, set(), stored.objections)
    if regrade:
        manifest.trials = stored.trials
    rows, cases = list(folder.trials()), {case.id: case for case in suite.cases}
    stale = {one.key for one in rows if regrade or stored.cases[one.task] != manifest.cases[one.task]}
    done = [
        replace(one, tags=cases[one.task].all_tags) for one in rows if one.passed is not None and one.key not in stale
    ]
    finished, pricer = {trial.key for trial in done}, Pricer(suite.prices)
    attempts: dict[Key, list[Attempt]] = {}
    spent = sum(trial.grading_cost_usd or 0 for trial in rows)
    folder.mend()
    for attempt in folder.attempts():
        spent += pricer.bill(attempt.outcome.calls).known_usd
        manifest.variants[attempt.variant].add_stamps(attempt.outcome.stamps)
        if (key := (attempt.variant, attempt.task, attempt.trial)) not in finished:
            attempts.setdefault(key, []).append(attempt)
    if not stale <= attempts.keys():
        raise EvalError(f"{folder.path} has results with no stored output to grade again; choose another folder")
    manifest.spent_usd = max(spent, stored.spent_usd)
    done = Results(done).repriced(pricer).trials
    # The rows go first. Then a crash cannot leave old verdicts under the new graders' fingerprint.
    folder.write_trials(done)
    folder.write_manifest(manifest)
    return done, attempts
