"""Several runs' results as one set of variants, priced alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from spangate_evals.errors import EvalError
from spangate_evals.pricing import Pricer
from spangate_evals.results.manifest import suite_differences
from spangate_evals.results.trials import Results


def joined(parts: Sequence[Results], pricer: Pricer | None = None) -> Results:
    """A variant that is in several is told apart by its path. The default prices are those of the last run."""
    manifests = [part.manifest for part in parts if part.manifest]
    pricer = pricer or Pricer(manifests[-1].prices.rules if manifests else ())
    if len(parts) == 1:
        return parts[0].repriced(pricer)
    if len({part.path for part in parts}) < len(parts):
        raise EvalError("the same results are given twice")
    for manifest in manifests:
        if reasons := suite_differences(manifests[0], manifest) + manifest.objections:
            raise EvalError(f"these runs cannot be compared: {reasons[0]}")
    uses = Counter(name for part in parts for name in part.variants)
    trials = [
        replace(trial, variant=f"{trial.variant} ({part.path})") if uses[trial.variant] > 1 else trial
        for part in parts
        for trial in part.trials
    ]
    return Results(trials).repriced(pricer)
