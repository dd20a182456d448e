"""A random sample of a run's outputs, for people to label, and their sheets joined again."""

import random
from collections.abc import Sequence
from pathlib import Path

from spangate_evals.errors import EvalError
from spangate_evals.judges.findings import UNKNOWN
from spangate_evals.judges.prompt import Item
from spangate_evals.labels.files import RANDOM, Label, read_labels
from spangate_evals.runner.folder import OUTPUTS, Folder
from spangate_evals.suite.suite import Suite


def sheet_of(run: Path, size: int, suite: Suite | None = None) -> list[Label]:
    """It shows no verdict and no variant. The same run always gives the same order, so a larger sheet extends it.

    `suite` supplies each case's `expect`.
    """
    folder = Folder(run)
    last = {(one.variant, one.task, one.trial): one for one in folder.attempts()}
    attempts = [last[key] for key in sorted(last) if last[key].outcome.status == "ok"]
    if not (folder.manifest and attempts):
        raise EvalError(f"there is no output to label in {run / OUTPUTS}")
    random.Random(folder.manifest.run_id).shuffle(attempts)
    expects = {case.id: case.expect for case in suite.cases} if suite else {}
    return [
        Label(item=str(one.outcome.trace_id), drawn=RANDOM, **vars(Item.of(one.outcome, expects.get(one.task))))
        for one in attempts[:size]
    ]


def gathered(
    sources: Sequence[Path], size: int, suite: Suite | None, provenance: str, drawn: str = UNKNOWN
) -> list[Label]:
    """The rows of label files and of runs' sheets, each once. An item that anyone has labelled needs no blank row."""
    found: dict[tuple[str, str | None, str | None], Label] = {}
    for source in sources:
        is_run = source.is_dir()
        for one in sheet_of(source, size, suite) if is_run else read_labels(source, provenance=provenance, drawn=drawn):
            old = found.setdefault(key := (one.item, one.name, one.rater), one)
            if old.label is None:
                found[key] = one
            elif one.label is not None and (one.label, one.provenance) != (old.label, old.provenance):
                raise EvalError(
                    f"{source} and an earlier file differ on item {one.item!r}; if two people labelled it, "
                    "fill in the rater column"
                )
    labelled = {key[:2] for key, one in found.items() if one.label is not None}
    return [one for key, one in found.items() if one.label is not None or key[:2] not in labelled]
