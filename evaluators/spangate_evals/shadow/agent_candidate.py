"""An agent shadow's result as a pair."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from spangate.launches import Detail, Pair, Side
from spangate.models import TraceDetail
from spangate_evals.launches.review import matched_cost
from spangate_evals.pricing import Pricer, total_of
from spangate_evals.shadow.agent.recorded import agents_part, returns_nothing
from spangate_evals.shadow.agent.shadow import AgentShadow
from spangate_evals.shadow.attempt import Attempt, production_side
from spangate_evals.shadow.cost import at_hit_rates_of
from spangate_evals.shadow.revisions import Revisions
from spangate_evals.stored_runs import billed_calls, outcome_of


class AgentCandidate:
    kind: Literal["model", "agent"] = "agent"

    def __init__(self, shadow: AgentShadow, reference: str, env: Sequence[str], pricer: Pricer) -> None:
        self._shadow, self._pricer = shadow, pricer
        self._revisions = Revisions(shadow.fingerprint)
        code = self._revisions.current
        self.name = reference
        # A variable may well choose the model or the prompt.
        self.identity: Any = [reference, code, {name: os.environ.get(name) for name in env}]
        self.settings = {"code": code, **({"env": ", ".join(sorted(env))[:1000]} if env else {})}

    def part_of(self, run: TraceDetail, service: str) -> TraceDetail:
        return agents_part(run, service)

    def attempt(self, run: TraceDetail, marks: Mapping[str, str]) -> Attempt:
        result = self._shadow.run(run, marks=marks, variant=self.name)
        self._revisions.note(result.sources)
        outcome, spent = result.outcome, self._pricer.bill(result.outcome.calls)
        detail = Detail(message=result.reason, arguments=result.attempted and result.attempted.arguments)
        reason = result.cause and result.cause + (f" at {Path(result.where).name}" if result.where else "")
        pair = Pair.of(run, result.status, reason=reason, detail=detail if result.reason else None)
        if result.fault or result.status in ("skipped", "missing"):
            return Attempt(pair, spent, fault=result.fault)
        warm = at_hit_rates_of(billed_calls(run), outcome.calls) if outcome.calls else None
        cost, matched = (
            total_of([own, result.replayed_cost_usd])
            for own in (spent.cost_usd, self._pricer.bill(warm).cost_usd if warm else None)
        )
        pair.production = production_side(run, billed_calls(run), self._pricer)
        pair.production.errored = run.finish == "error"
        pair.candidate = Side(
            trace_id=outcome.trace_id,
            stamps={"model": outcome.stamps.get("model", []), "code": [self._revisions.current]},
            cost_usd=cost,
            matched_cost_usd=matched,
            model_s=None if outcome.queued else result.model_s,
            truncated="truncated" in result.finishes,
            refused="refused" in result.finishes,
            errored=result.status == "failed",
        )
        # Replayed tools take no time, so a limit on seconds is on the models' time, on both sides.
        before = replace(outcome_of(run), cost_usd=pair.production.cost_usd, latency_s=pair.production.model_s)
        after = replace(
            outcome, input=before.input, cost_usd=matched_cost(pair.candidate), latency_s=pair.candidate.model_s
        )
        return Attempt(pair, spent, (before, after))

    def answers(self, pair: Pair, run: TraceDetail, shadow: TraceDetail) -> tuple[Any, Any]:
        if returns_nothing(run):  # The candidate's None is stored as empty text.
            spans = [span.model_copy(update={"result": span.result or None}) for span in shadow.spans]
            shadow = shadow.model_copy(update={"spans": spans})
        return outcome_of(run).output, outcome_of(shadow).output
