"""A process's report as a result, with what production did inside the replayed tools put back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spangate import names
from spangate.messages import parsed
from spangate.models import Span, TraceDetail
from spangate.recording import RecordedSpan
from spangate_evals.interrupts import INTERRUPTED
from spangate_evals.outcome import Outcome, ToolUse
from spangate_evals.pricing import CUT_OFF, total_of
from spangate_evals.runner.attempt import provider_error_of
from spangate_evals.runner.spans import fields_of, model_calls
from spangate_evals.shadow.agent.messages import HANDLING, Report
from spangate_evals.shadow.agent.recorded import above, returns_nothing
from spangate_evals.shadow.agent.result import AgentResult
from spangate_evals.shadow.model.steps import Said
from spangate_evals.stored_runs import STEPS, input_of, step_name


def result_of(report: Report, recorded: TraceDetail) -> AgentResult:
    result = AgentResult(status="completed") if report.spans is None else _measured(report, recorded)
    outcome = result.outcome
    if stop := report.stop:
        reason = stop.reason + (f", at {stop.where}" if stop.where else "")
        attempted = ToolUse(name=stop.call[0], arguments=stop.call[1], ran=False) if stop.call else None
        return replace(
            result, status=stop.status, cause=stop.cause, reason=reason, where=stop.where, attempted=attempted
        )
    if report.error is None:
        return result
    if not report.timed_out and (report.is_outage or outcome.provider_error):
        outcome, cause = replace(outcome, status="outage"), f"an outage: {outcome.provider_error or report.error_type}"
        return replace(result, status="missing", cause=cause, reason=report.error, outcome=outcome)
    outcome = replace(outcome, status="timeout" if report.timed_out else "crash")
    cause = "a timeout" if report.timed_out else f"a crash: {report.error_type}"
    return replace(result, status="failed", cause=cause, reason=report.error, outcome=outcome)


def lost(error: Exception, recorded: TraceDetail, *, was_interrupted: bool) -> AgentResult:
    """The process took its spans with it, so neither its calls nor its spend are known."""
    timed_out = isinstance(error, TimeoutError)
    outcome = Outcome(
        input=input_of(recorded),
        status="outage" if was_interrupted else "timeout" if timed_out else "crash",
        error=str(error),
        calls=[{names.REQUEST_MODEL: "the candidate", names.UNPRICED_REASON: CUT_OFF}],
        blind_spot="the candidate's process ended with no report",
    )
    if was_interrupted:
        return AgentResult(status="missing", cause="an interruption", reason=INTERRUPTED, outcome=outcome)
    return AgentResult(
        status="failed", cause="a timeout" if timed_out else "a crash", reason=str(error), outcome=outcome
    )


def _measured(report: Report, recorded: TraceDetail) -> AgentResult:
    assert report.spans is not None
    spans, by_id = report.spans.below_top(), {span.span_id: span for span in recorded.spans}
    replayed = set(report.replayed)
    inside = [span for span in recorded.spans if any(one.span_id in replayed for one in above(span, by_id))]
    inherited = [span for span in inside if span.kind == "model" and not span.repeat]
    calls, costs = model_calls(spans), [span.cost_usd for span in inherited]
    finishes: list[Any] = [call.attributes.get(names.FINISH) or "unknown" for call in calls]
    is_truncated = finishes[-1:] == ["truncated"]
    outcome = Outcome(
        input=input_of(recorded),
        output=_last_words(calls) if report.output is None and returns_nothing(recorded) else report.output,
        status="truncated" if is_truncated else "ok",
        error=report.error or ("the answer was truncated" if is_truncated else None),
        provider_error=None if report.timed_out else provider_error_of(spans, report.error_type),
        latency_s=report.seconds,
        trace_id=report.trace_id,
        **_fields(spans, inside),
    )
    seconds = report.spans.seconds()
    return AgentResult(
        status="completed",
        outcome=outcome,
        finishes=frozenset((*finishes, *(span.finish for span in inherited))),
        model_s=sum(seconds[call.span_id] for call in calls) + sum(span.duration_s for span in inherited),
        replayed_cost_usd=total_of(costs),
    )


def _last_words(calls: Sequence[RecordedSpan]) -> str | None:
    return (Said.recorded(calls[-1]).text or None) if calls else None


def _fields(spans: Sequence[RecordedSpan], inside: Sequence[Span]) -> dict[str, Any]:
    """A refused call is among the tools, as one that did not run. So are the calls inside a replayed one."""
    fields = fields_of(spans)
    handled = [span.attributes.get(HANDLING) for span in spans if span.is_own and names.API not in span.attributes]
    refused = {index for index, how in enumerate(filter(None, handled)) if how == "refused"}
    tools = [replace(use, ran=False) if index in refused else use for index, use in enumerate(fields["tools"])]
    tools += [
        ToolUse(name=step_name(span), arguments=parsed(span.arguments), result=span.result, error=span.error_message)
        for span in inside
        if span.kind in STEPS
    ]
    return fields | {"tools": tools}
