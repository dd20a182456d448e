"""What a run is to do, and whether a folder's earlier work is part of it."""

import os
import random
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from spangate.recording import without_secrets
from spangate_evals import footprint, user_code
from spangate_evals.errors import EvalError, some
from spangate_evals.graders import Function
from spangate_evals.graders.base import objections_of
from spangate_evals.graders.trajectory import MustNotCall
from spangate_evals.hashing import file_fingerprint, fingerprint
from spangate_evals.pricing import Pricer
from spangate_evals.results.manifest import CaseRecord, Manifest, PriceRecord, VariantRecord, differing
from spangate_evals.runner.folder import new_id
from spangate_evals.suite.case import LEVELS, Case
from spangate_evals.suite.suite import Suite
from spangate_evals.suite.variants import AgentVariant

Key = tuple[str, str, int]
"""Variant, case and trial."""

_STRAYED = (
    "ran outside any trial, in a thread that the trial did not start or after its agent had returned, "
    "so must_not_call cannot be relied on"
)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def manifest_of(suite: Suite, *, is_selection: bool) -> Manifest:
    graders = {id(grader): grader for case in suite.cases for grader in (*suite.graders, *case.graders)}
    identities = {key: fingerprint(grader.identity()) for key, grader in graders.items()}
    cases = {
        case.id: CaseRecord(
            input=fingerprint([case.input, case.state]),
            grading=fingerprint([case.expect, sorted(identities[id(one)] for one in (*suite.graders, *case.graders))]),
        )
        for case in suite.cases
    }
    fixtures = {_relative(file, suite): file_fingerprint(file) for path in suite.fixtures for file in _files(path)}
    return Manifest(
        run_id=new_id(),
        suite=suite.name,
        fingerprint=fingerprint([{name: vars(record) for name, record in cases.items()}, fixtures]),
        started_at=now(),
        trials=suite.trials,
        is_selection=is_selection,
        prices=PriceRecord(version=Pricer(suite.prices).version, date=now()[:10], rules=suite.prices),
        policy=suite.gate,
        objections=objections_of(graders.values()),
        variants={
            name: VariantRecord(settings=without_secrets(one.described()), fingerprint=fingerprint(one.described()))
            for name, one in suite.variants.items()
        },
        fixtures=fixtures,
        code=loaded_code(suite),
        cases=cases,
    )


def loaded_code(suite: Suite) -> dict[str, str]:
    """The fingerprints of what the suite's agents are made of, as far as that has been seen."""
    agents = [one for one in suite.variants.values() if isinstance(one, AgentVariant)]
    if not agents:
        return {}
    graders = [*suite.graders, *(grader for case in suite.cases for grader in case.graders)]
    of_graders = {_module_of(one.function) for one in graders if isinstance(one, Function)}
    of_agents = {_module_of(one) for agent in agents for one in (agent.agent, agent.setup) if one}
    paths = footprint.own_modules(of_graders - of_agents) + footprint.files_read([suite.home, Path.cwd()])
    return {_relative(path, suite): file_fingerprint(path) for path in sorted(paths)}


def code_after_running(suite: Suite, known: dict[str, str], since: float) -> dict[str, str]:
    """Some files are first read as the agent runs. One that was written meanwhile is its log or its store."""
    code = loaded_code(suite) | known
    paths = {name: suite.home / name for name in sorted(code)}
    return {
        name: code[name]
        for name, path in paths.items()
        if path.suffix == ".py" or (path.is_file() and path.stat().st_mtime <= since)
    }


def check_resumable(stored: Manifest, planned: Manifest, suite: Suite, folder: Path, *, regrade: bool) -> None:
    """Outputs from before a change must never pass for outputs from after it."""
    changes = {
        "cases": differing(
            {k: v.input for k, v in stored.cases.items()}, {k: v.input for k, v in planned.cases.items()}
        )
    }
    if regrade:
        changes["variants"] = sorted(stored.variants.keys() ^ planned.variants.keys())
    else:
        before, after = ({k: v.fingerprint for k, v in one.variants.items()} for one in (stored, planned))
        changes["variants"] = differing(before, after)
        changes["fixtures"] = differing(stored.fixtures, planned.fixtures)
        changes["code"] = edited_code(stored, suite)
        changes["trials"] = [f"{stored.trials} before"] * (planned.trials < stored.trials)
    if found := [f"{kind} ({some(names)})" for kind, names in changes.items() if names]:
        cure = "regrading takes the whole of the run, as it was" if regrade else "choose another folder, or delete it"
        raise EvalError(f"{folder} holds a run with other {' and '.join(found)}; {cure}")


def stray_objections(suite: Suite, strays: set[str], earlier: list[str]) -> list[str]:
    """Those among the `earlier` objections stand, since the trials that they were made on do."""
    forbidden = {name for one in suite.all_graders if isinstance(one, MustNotCall) for name in one.tools}
    return sorted(
        {*(f"{name} {_STRAYED}" for name in strays & forbidden), *(one for one in earlier if _STRAYED in one)}
    )


def edited_code(stored: Manifest, suite: Suite) -> list[str]:
    paths = {name: suite.home / name for name in stored.code}
    return [name for name, path in paths.items() if not path.is_file() or file_fingerprint(path) != stored.code[name]]


def order_of(suite: Suite, run_id: str) -> Iterator[tuple[Key, Case]]:
    """Cheapest level first. The variants take each trial side by side, in random order, so drift hits them alike."""
    chance = random.Random(run_id)
    for level in LEVELS:
        cases = [case for case in suite.cases if case.level == level]
        for trial in range(1, suite.trials + 1):
            for case in chance.sample(cases, len(cases)):
                for variant in chance.sample(list(suite.variants), len(suite.variants)):
                    yield (variant, case.id, trial), case


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = {file: file.relative_to(path).parts for file in path.rglob("*") if file.is_file()}
    return sorted(
        file for file, parts in files.items() if not any(one[0] == "." or one == "__pycache__" for one in parts)
    )


def _relative(path: Path, suite: Suite) -> str:
    return Path(os.path.relpath(path.resolve(), suite.home)).as_posix()


def _module_of(function: Callable[..., Any]) -> str:
    return user_code.name_of(function).partition(":")[0]
