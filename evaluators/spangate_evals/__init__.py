"""Evaluation for LLM agents: suites, the gate and the frontier. Each name is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spangate_evals.errors import EvalError, Outage
    from spangate_evals.frontier import Constraints, Frontier, find_frontier
    from spangate_evals.gate.comparison import compare
    from spangate_evals.gate.findings import Comparison
    from spangate_evals.gate.gating import run_gate
    from spangate_evals.graders import Grade, Grader
    from spangate_evals.outcome import Outcome
    from spangate_evals.policy import Policy
    from spangate_evals.results.reading import read_results
    from spangate_evals.results.trials import Results, Trial
    from spangate_evals.runner.run import run_suite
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
    "outcome": "Outcome",
    "policy": "Policy",
    "results.reading": "read_results",
    "results.trials": "Results Trial",
    "runner.run": "run_suite",
    "suite.case": "Case",
    "suite.loading": "load_suite",
    "suite.suite": "Selection Suite",
    "suite.variants": "AgentVariant ModelVariant",
}

__all__ = [
    "AgentVariant", "Case", "Comparison", "Constraints", "EvalError", "Frontier", "Grade", "Grader", "ModelVariant",
    "Outage", "Outcome", "Policy", "Results", "Selection", "Suite", "Trial", "compare", "find_frontier", "load_suite",
    "read_results", "run_gate", "run_suite",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, exported in _HOMES.items():
        if name in exported.split():
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
