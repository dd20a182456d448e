"""`manifest.json`: what a run ran, so that two runs can be told to be comparable."""

from dataclasses import dataclass, field
from typing import Any

from spangate_evals.errors import some
from spangate_evals.policy import Policy
from spangate_evals.pricing import PriceRules

FORMAT = 1

_MOST_STAMP_VALUES = 20


@dataclass(kw_only=True)
class CaseRecord:
    input: str
    """The fingerprint of its input and starting state."""
    grading: str
    """The fingerprint of its expectation and graders."""


@dataclass(kw_only=True)
class VariantRecord:
    settings: dict[str, Any]
    """With secrets removed."""
    fingerprint: str
    stamps: dict[str, list[str]] = field(default_factory=dict)
    """Every value that its spans had for prompt, tools, model, index and release."""

    def add_stamps(self, seen: dict[str, list[str]]) -> None:
        """A prompt may differ for each case. Keeping the lowest values gives the same list in any running order."""
        for stamp, values in seen.items():
            self.stamps[stamp] = sorted({*self.stamps.get(stamp, ()), *values})[:_MOST_STAMP_VALUES]


@dataclass(kw_only=True)
class PriceRecord:
    version: str
    date: str
    """The day whose prices were used."""
    rules: PriceRules = field(default_factory=list)


@dataclass(kw_only=True)
class Manifest:
    format: int = FORMAT
    run_id: str
    suite: str
    fingerprint: str
    """Of the cases, graders and fixtures. The variants are no part of it."""
    started_at: str
    finished_at: str | None = None
    stopped: str | None = None
    """Why it did not finish, if that is known."""
    trials: int
    is_selection: bool = False
    """Only some of the suite's cases were asked for."""
    spent_usd: float = 0.0
    """All that has a price: trials, attempts lost to outages, and grading."""
    prices: PriceRecord
    policy: Policy = field(default_factory=Policy)
    objections: list[str] = field(default_factory=list)
    """Why a grader's verdicts cannot be relied on."""
    variants: dict[str, VariantRecord]
    fixtures: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each of the user's files that an agent loaded or read, by its path from the suite's folder."""
    cases: dict[str, CaseRecord]


def differing(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


def suite_differences(before: Manifest, after: Manifest) -> list[str]:
    shared = [(name, record, after.cases[name]) for name, record in before.cases.items() if name in after.cases]
    found = {
        "the cases differ: the input changed in": [name for name, old, new in shared if old.input != new.input],
        "the graders or expectations differ in": [name for name, old, new in shared if old.grading != new.grading],
        "the fixtures differ:": differing(before.fixtures, after.fixtures),
    }
    return [f"{what} {some(names)}" for what, names in found.items() if names]
