"""Evaluation for LLM agents: suites, the gate, the frontier and judges. Each name is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spangate_evals.errors import EvalError, Outage
    from spangate_evals.frontier import Constraints, Frontier, find_frontier
    from spangate_evals.gate.comparison import compare
    from spangate_evals.gate.findings import Comparison
    from spangate_evals.gate.gating import run_gate
    from spangate_evals.graders import Grade, Grader
    from spangate_evals.judges.batch import Batch
    from spangate_evals.judges.calibrating import calibrate_columns, calibrate_judge
    from spangate_evals.judges.calibration import calibrate
    from spangate_evals.judges.definition import Criterion, Judge
    from spangate_evals.judges.findings import Calibration, Rated, Scale
    from spangate_evals.judges.licence import Licence, licence_of, read_licence
    from spangate_evals.judges.loading import load_judge
    from spangate_evals.judges.prompt import Item
    from spangate_evals.judges.rates import judged_rate
    from spangate_evals.judges.standing import standing_of
    from spangate_evals.judges.verdicts import Asker
    from spangate_evals.labels.files import Label, human_scores, read_labels, write_labels
    from spangate_evals.labels.table import Layout
    from spangate_evals.outcome import Outcome
    from spangate_evals.policy import Policy
    from spangate_evals.results.reading import read_results
    from spangate_evals.results.trials import Results, Trial
    from spangate_evals.runner.run import run_suite
    from spangate_evals.stats.corrected import Observation, corrected_rate, labelled_rate
    from spangate_evals.stats.outcomes import apparent_cost, economics, tolerable_error
    from spangate_evals.suite.case import Case
    from spangate_evals.suite.loading import load_suite
    from spangate_evals.suite.suite import Selection, Suite
    from spangate_evals.suite.variants import AgentVariant, ModelVariant

_HOMES = {
    "errors": "EvalError Outage",
    "frontier": "Constraints Frontier find_frontier",
    "gate.comparison": "compare",
    "gate.findings": "Comparison",
    "gate.gating": "run_gate",
    "graders": "Grade Grader",
    "judges.batch": "Batch",
    "judges.calibrating": "calibrate_columns calibrate_judge",
    "judges.calibration": "calibrate",
    "judges.definition": "Criterion Judge",
    "judges.findings": "Calibration Rated Scale",
    "judges.licence": "Licence licence_of read_licence",
    "judges.loading": "load_judge",
    "judges.prompt": "Item",
    "judges.rates": "judged_rate",
    "judges.standing": "standing_of",
    "judges.verdicts": "Asker",
    "labels.files": "Label human_scores read_labels write_labels",
    "labels.table": "Layout",
    "outcome": "Outcome",
    "policy": "Policy",
    "results.reading": "read_results",
    "results.trials": "Results Trial",
    "runner.run": "run_suite",
    "stats.corrected": "Observation corrected_rate labelled_rate",
    "stats.outcomes": "apparent_cost economics tolerable_error",
    "suite.case": "Case",
    "suite.loading": "load_suite",
    "suite.suite": "Selection Suite",
    "suite.variants": "AgentVariant ModelVariant",
}

__all__ = [
    "AgentVariant", "Asker", "Batch", "Calibration", "Case", "Comparison", "Constraints", "Criterion", "EvalError",
    "Frontier", "Grade", "Grader", "Item", "Judge", "Label", "Layout", "Licence", "ModelVariant", "Observation",
    "Outage", "Outcome", "Policy", "Rated", "Results", "Scale", "Selection", "Suite", "Trial", "apparent_cost",
    "calibrate", "calibrate_columns", "calibrate_judge", "compare", "corrected_rate", "economics", "find_frontier",
    "human_scores", "judged_rate", "labelled_rate", "licence_of", "load_judge", "load_suite", "read_labels",
    "read_licence", "read_results", "run_gate", "run_suite", "standing_of", "tolerable_error", "write_labels",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, exported in _HOMES.items():
        if name in exported.split():
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
