"""Running a suite, comparing it, and confirming what looks wrong."""

from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from spangate_evals.errors import EvalError, no_such
from spangate_evals.gate import differences
from spangate_evals.gate.comparison import compare
from spangate_evals.gate.findings import Comparison
from spangate_evals.graders.base import objections_of
from spangate_evals.hashing import fingerprint
from spangate_evals.interrupts import INTERRUPTED
from spangate_evals.results.reading import read_results
from spangate_evals.results.summary import Side
from spangate_evals.results.trials import Results
from spangate_evals.runner import plan
from spangate_evals.runner.run import OnProgress, run_suite
from spangate_evals.suite.suite import Selection, Suite
from spangate_evals.suite.variants import AgentVariant, ModelVariant


def run_gate(
    suite: Suite,
    out: str | Path,
    baseline: str | Path | None = None,
    *,
    anchor: str | Path | None = None,
    selection: Selection | None = None,
    on_progress: OnProgress | None = None,
) -> Comparison:
    """`baseline` is one of the suite's variants, which then runs beside the others, or the path of stored results.

    It and `anchor` default to the suite's own. `selection.variants` names the candidates.

    Raises:
        EvalError: bad input, found before any trial runs.
        KeyboardInterrupt: the run was interrupted. The same `out` resumes it.
    """
    out, selection = Path(out), selection or Selection()
    if (given := baseline or suite.baseline) is None:
        raise EvalError("the gate needs a baseline: a variant's name, or the path of stored results")
    stored = None if given in suite.variants else _read(suite, baseline, suite.baseline, out)
    released = _read(suite, anchor, suite.anchor, out) if anchor or suite.anchor else None
    candidates = [name for name in selection.variants or suite.variants if stored or name != given]
    if not candidates:
        raise EvalError(f"there is no variant but {given!r} to compare with it")
    selection = replace(selection, variants=tuple(candidates if stored else [str(given), *candidates]))
    if stored and (refusal := _refusal(stored, selection.of(suite), selection)):
        return refusal
    if objections := objections_of(selection.of(suite).all_graders):
        return Comparison.refusal(objections)

    results = _uninterrupted(run_suite(suite, out, selection=selection, on_progress=on_progress))
    assert results.manifest is not None
    before, run_id, spent = (
        stored or results.only(variants=[str(given)]),
        results.manifest.run_id,
        results.manifest.spent_usd,
    )

    def confirm(old: str, new: str, cases: list[str]) -> Results | None:
        nonlocal spent
        variant = _runnable(suite, stored, old, new) if stored else suite.variants[old]
        if variant is None or results.unfinished:
            return None
        changes = {
            "variants": {f"{old} (baseline)" if old == new else old: variant, new: suite.variants[new]},
            "trials": suite.gate.confirm_trials,
            "max_spend_usd": suite.max_spend_usd and max(suite.max_spend_usd - spent, 1e-9),
        }
        fresh = run_suite(
            suite.model_copy(update=changes),
            out / "confirmation" / fingerprint([old, new, sorted(cases), suite.gate.confirm_trials]),
            selection=Selection(cases=tuple(cases)),
            on_progress=on_progress,
            confirms=run_id,
        )
        spent += fresh.manifest.spent_usd if fresh.manifest else 0
        return _uninterrupted(fresh)

    comparison = compare(before, results.only(variants=candidates), suite.gate, anchor=released, confirm=confirm)
    if results.unfinished and comparison.verdict != "regression":
        comparison = Comparison.refusal([f"the run did not finish: {results.unfinished}"])
    return replace(comparison, out=str(out))


def _read(suite: Suite, given: str | Path | None, own: str | None, out: Path) -> Results:
    """A path in the suite is from the suite's folder."""
    path = Path(given) if given else suite.home / str(own)
    if not path.exists():
        variant = no_such("variant", str(given or own), suite.variants)
        cure = f"To record results there: spangate run SUITE --out {path}"
        raise EvalError(f"there is no file or folder {path}, and {variant}\n{cure}")
    if out.resolve() in (path.resolve(), path.resolve().parent if path.name == "results.jsonl" else None):
        raise EvalError(f"{path} cannot be both what is compared with and where the run goes")
    return read_results(path)


def _refusal(stored: Results, suite: Suite, selection: Selection) -> Comparison | None:
    """What would be refused after the run is refused before it is paid for."""
    planned = Results([], plan.manifest_of(suite, is_selection=selection.narrows_cases))
    if selection.narrows_cases:
        stored = stored.only(cases=[case.id for case in suite.cases])
    if not stored.trials:
        return Comparison.refusal(["the baseline has no result for any of these cases"])
    reasons = differences.mismatches(Side("", stored.trials, stored), Side("", [], planned))
    return Comparison.refusal(reasons) if reasons else None


def _runnable(suite: Suite, stored: Results, old: str, new: str) -> ModelVariant | AgentVariant | None:
    """The stored baseline's variant, if it can be run just as it was."""
    if stored.manifest is None or (record := stored.manifest.variants.get(old)) is None:
        return None
    variant = suite.variants.get(old)
    if "model" in record.settings:
        try:
            variant = ModelVariant(**record.settings)
        except ValidationError:
            return None
        # A stored file must not choose where a key is sent.
        servers = {
            (one.api, one.base_url, one.api_key_env) for one in suite.variants.values() if isinstance(one, ModelVariant)
        }
        if (variant.api, variant.base_url, variant.api_key_env) not in servers:
            return None
    elif old == new or plan.edited_code(stored.manifest, suite):
        return None
    is_same = variant is not None and fingerprint(variant.described()) == record.fingerprint
    return variant if is_same else None


def _uninterrupted(results: Results) -> Results:
    if results.unfinished == INTERRUPTED:
        raise KeyboardInterrupt
    return results
