"""The one rule for whether a judge's number may be used."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, TypedDict

from spangate_evals.errors import some
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.findings import INDEPENDENT, SIMULATED, against_bars
from spangate_evals.judges.licence import Licence
from spangate_evals.judges.prompt import binding_of

LEAST_LABELS = 30
"""For a corrected rate."""

_VENDORS = {
    "anthropic": r"claude",
    "openai": r"(?:^|[/:.])(?:gpt-|chatgpt|o\d|codex)|davinci",
    "google": r"gemini|gemma|palm",
    "deepseek": r"deepseek",
    "meta": r"llama",
    "mistral": r"stral|mixtral",
    "alibaba": r"qwen",
    "xai": r"grok",
}


class Standing(NamedTuple):
    use: Literal["corrected", "licensed", "none"]
    """`corrected`: only with the human labels. `licensed`: as it is. `none`: it may only sort a review queue."""
    objection: str | None = None
    """For `none`: why, and the way forward."""


class Circumstances(TypedDict, total=False):
    """What `standing_of` may be told, besides the number of labels."""

    models: Collection[str]
    labels: str | None
    sides: Sequence[Collection[str]] | None
    command: str | None
    is_demo: bool


def standing_of(
    judge: Judge,
    licence: Licence | None,
    *,
    models: Collection[str] = (),
    labels: str | None = None,
    random_labels: int = 0,
    sides: Sequence[Collection[str]] | None = None,
    source: str = "JUDGE",
    command: str | None = None,
    is_demo: bool = False,
) -> Standing:
    """Every figure that rests on a judge goes by this.

    Args:
        models: those that gave the verdicts in question.
        labels: the fingerprint that the licence's label set has now, if it is at hand.
        random_labels: how many of the judged items, of one variant and period, were drawn at random and have an
            independent label.
        sides: for a comparison, the models that wrote each side's outputs.
        source: where the judge is defined, for the words on how to earn a licence.
        command: those words, where the labels are not in a file.
        is_demo: a licence from simulated labels holds. No setting or option leads here, only `spangate demo`.
    """
    if random_labels >= LEAST_LABELS:
        return Standing("corrected")
    command = command or f"spangate calibrate LABELS --human COLUMN --judge {source} --provenance independent"
    if licence is None:
        return _none(judge, "has no licence", f"earn one with: {command}")
    if not licence.binding:
        return _none(judge, "has a licence that was made from a column of verdicts", f"bind one to it with: {command}")
    command, found = licence.command or command, licence.calibration
    changed = [part for part, value in binding_of(judge).items() if licence.binding.get(part) != value]
    if changed := changed + ["label set"] * (labels not in (None, licence.labels)):
        parts = " and ".join(", ".join(changed).rsplit(", ", 1))
        return _none(judge, f"has a licence that lapsed when its {parts} changed", f"renew it with: {command}")
    # The word alone is not believed, since a file can be edited.
    verdict = (
        against_bars(found.kind, found.kappa_ci, found.fail_recall_ci) if found.verdict == "licensed" else found.verdict
    )
    if found.provenance != INDEPENDENT and not (is_demo and found.provenance == SIMULATED):
        problem = f"is not licensed: its labels were {found.provenance}, and not {INDEPENDENT}"
        return _none(judge, problem, f"have people label, and then: {command}")
    if verdict != "licensed":
        cure = "add labels" if verdict == "undecided" else "mend the rubric or the model"
        return _none(
            judge, f"is not licensed but {verdict}: {'; '.join(found.reasons)}", f"{cure}, and then: {command}"
        )
    if others := sorted(set(models) - {licence.resolved_model}):
        problem = f"has a licence that lapsed when {some(others)} answered instead of {licence.resolved_model}"
        return _none(judge, problem, f"renew it with: {command} --recheck-model")
    vendor = vendor_of(licence.resolved_model or judge.model)
    if sides and len({vendor in map(vendor_of, side) for side in sides}) > 1:
        cure = f"use another vendor's judge, or correct it with {LEAST_LABELS} random human labels"
        return _none(judge, f"shares its vendor, {vendor}, with only one side, which it may favour", cure)
    return Standing("licensed")


def vendor_of(model: str) -> str:
    """A model of no known family is its own vendor."""
    return next((vendor for vendor, pattern in _VENDORS.items() if re.search(pattern, model.lower())), model)


def _none(judge: Judge, problem: str, cure: str) -> Standing:
    return Standing("none", f"judge {judge.name} {problem}; {cure}")
