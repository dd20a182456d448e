"""What a run came to."""

from typing import Any

from spangate_evals.errors import counted, some
from spangate_evals.reports import figures
from spangate_evals.reports.document import Block, Bullets, Heading, capped
from spangate_evals.reports.figures import dollars, percent, seconds, written
from spangate_evals.reports.verdicts import verdict_counts, verdict_notes
from spangate_evals.results.summary import probably_broken, sides_of
from spangate_evals.results.trials import Results

_MOST_ROWS = 15


def run_facts(results: Results) -> dict[str, Any]:
    sides, manifest = list(sides_of(results).values()), results.manifest
    assert manifest is not None
    return {
        "run_id": manifest.run_id,
        "suite": manifest.suite,
        "out": str(results.path),
        "finished": not results.unfinished,
        "stopped": results.unfinished,
        "trials": len(results.trials),
        "spent_usd": manifest.spent_usd,
        "unpriced_trials": sum(bool(trial.unpriced) or trial.grading_cost_usd is None for trial in results.trials),
        "grading_cost_usd": sum(trial.grading_cost_usd or 0 for trial in results.trials),
        "judges": verdict_counts(results),
        "violations": sum(len(trial.violations) for trial in results.trials),
        "variants": [side.summary for side in sides],
        "probably_broken": probably_broken(sides),
    }


def run_report(results: Results, collector: str | None = None) -> list[Block]:
    facts = run_facts(results)
    rows = [
        [
            one.variant,
            written(percent, one.quality, one.quality_ci),
            written(dollars, one.cost_usd),
            written(seconds, one.p95_latency_s),
            *figures.reliability(one),
        ]
        for one in facts["variants"]
    ]
    blocks: list[Block] = [Heading(f"{facts['suite']}: {counted(facts['trials'], 'trial')} in {facts['out']}", 1)]
    if results.unfinished:
        blocks.append(f"The run did not finish: {results.unfinished}. The same --out resumes it.")
    blocks += capped(("variant", "quality (95% interval)", "cost a trial", "p95", *figures.RELIABILITY), rows, 1000)
    notes = [
        f"{one.variant}: {axis} is unknown: {why}" for one in facts["variants"] for axis, why in one.unknown.items()
    ]
    if facts["spent_usd"]:
        grading = f", of which {dollars(facts['grading_cost_usd'])} on grading" if facts["grading_cost_usd"] else ""
        notes.append(f"Spent {'at least ' * bool(facts['unpriced_trials'])}{dollars(facts['spent_usd'])}{grading}.")
    notes += verdict_notes(results)
    if facts["probably_broken"]:
        notes.append(broken_note(facts["probably_broken"]))
    blocks += [Bullets(notes)] if notes else []
    shown = {
        (trial.variant, trial.task): trial
        for trial in sorted(results.trials, key=lambda one: bool(one.violations))
        if not trial.passed
    }
    failed = [
        [one.variant, one.task, "VIOLATION" if one.violations else "missing" if one.passed is None else "failed",
         one.reason or "", figures.trace(one.trace_id, collector) if collector else ""]
        for one in sorted(shown.values(), key=lambda one: not one.violations)
    ]  # fmt: skip
    return blocks + capped(("variant", "case", "a trial", "why", "trace"), failed, _MOST_ROWS, "results.jsonl")


def broken_note(cases: list[str]) -> str:
    return f"No variant ever passes {some(cases, 10)}: probably broken, and kept in the score."
