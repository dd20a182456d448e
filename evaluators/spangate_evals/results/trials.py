"""Trials as plain data, whichever harness or store they came from."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import orjson

from spangate_evals.errors import EvalError, no_such
from spangate_evals.interrupts import INTERRUPTED
from spangate_evals.outcome import Status
from spangate_evals.pricing import Call, Pricer
from spangate_evals.results.manifest import Manifest

FORMAT = 1
FORMAT_KEY = "spangate_results"


@dataclass(kw_only=True, slots=True)
class Retrieval:
    """What became of a case's gold passages."""

    retrieved: bool
    in_prompt: bool | None
    k: int
    """The most passages that one search returned."""
    literal_ids: list[str] = field(default_factory=list)
    """On a miss, the words in the question that look like ids."""


@dataclass(kw_only=True, slots=True)
class Trial:
    variant: str
    task: str
    """The case's id."""
    trial: int
    passed: bool | None
    """None is missing data."""
    cost_usd: float | None = None
    latency_s: float | None = None

    status: Status = "ok"
    reason: str | None = None
    """Why it failed, or is missing."""
    violations: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """Why each safety grader that gave no verdict could not."""
    scores: dict[str, float | None] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    trace_id: str | None = None
    untimed: str | None = None
    """Why its latency is left out of every figure."""
    attempts: int = 1
    calls: list[Call] | None = None
    unpriced: str | None = None
    grading_cost_usd: float | None = 0.0
    retrieval: Retrieval | None = None
    verdicts: dict[str, str] = field(default_factory=dict)
    """What each judge said, whether or not it is licensed."""
    extra_cost_usd: float | None = 0.0
    """What was reported as feedback, such as a review's cost. Only a limit on an acceptable outcome counts it."""

    @property
    def key(self) -> tuple[str, str, int]:
        return self.variant, self.task, self.trial

    def line(self) -> bytes:
        """As a line of `results.jsonl`. Past the first six fields, what is at its default is left out."""
        row = {name: value for name in _NAMES if (value := getattr(self, name)) != _DEFAULTS.get(name, ...)}
        return orjson.dumps({**row, FORMAT_KEY: FORMAT}, option=orjson.OPT_APPEND_NEWLINE)


_NAMES = [one.name for one in fields(Trial)]
_DEFAULTS: dict[str, Any] = {
    name: getattr(Trial(variant="", task="", trial=1, passed=None), name) for name in _NAMES[6:]
}


@dataclass(frozen=True)
class Results:
    trials: list[Trial]
    manifest: Manifest | None = None
    """A suite's run has one."""
    path: Path | None = None

    @property
    def variants(self) -> list[str]:
        planned = self.manifest.variants if self.manifest else ()
        return list(dict.fromkeys([*planned, *(trial.variant for trial in self.trials)]))

    @property
    def unfinished(self) -> str | None:
        if self.manifest is None or self.manifest.finished_at:
            return None
        return self.manifest.stopped or INTERRUPTED

    def by_variant(self) -> dict[str, list[Trial]]:
        found: dict[str, list[Trial]] = {name: [] for name in self.variants}
        for trial in self.trials:
            found[trial.variant].append(trial)
        return found

    def only(self, *, variants: Collection[str] | None = None, cases: Collection[str] | None = None) -> "Results":
        if unknown := [name for name in variants or () if name not in self.variants]:
            raise EvalError(f"in {self.path or 'the results'}, " + no_such("variant", unknown[0], self.variants))
        names, ids = set(self.variants if variants is None else variants), None if cases is None else set(cases)
        trials = [one for one in self.trials if one.variant in names and (ids is None or one.task in ids)]
        manifest = self.manifest and replace(
            self.manifest,
            variants={name: record for name, record in self.manifest.variants.items() if name in names},
            cases={name: record for name, record in self.manifest.cases.items() if ids is None or name in ids},
        )
        return Results(trials, manifest, self.path)

    def repriced(self, pricer: Pricer) -> "Results":
        """Trials that hold their usage are priced again. Any other keeps the cost that it came with."""
        trials = [
            replace(trial, cost_usd=bill.cost_usd, unpriced=bill.unpriced)
            if trial.calls and (bill := pricer.bill(trial.calls))
            else trial
            for trial in self.trials
        ]
        return replace(self, trials=trials)
