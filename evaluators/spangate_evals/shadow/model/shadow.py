"""One recorded run on a candidate model. Each step starts from production's history, and no tool is ever run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from spangate import names
from spangate.launches import Detail, Pair, Side, Step
from spangate.models import Span, TraceDetail
from spangate.recording import RecordedSpan, Recording
from spangate_evals.calling import server_of
from spangate_evals.hashing import fingerprint
from spangate_evals.pricing import Pricer
from spangate_evals.runner.spans import billed, model_calls
from spangate_evals.shadow.attempt import Attempt, production_side
from spangate_evals.shadow.cost import at_hit_rate_of
from spangate_evals.shadow.model.candidate import ModelCandidate
from spangate_evals.shadow.model.planning import Request, plan
from spangate_evals.shadow.model.sending import Sender, Sent
from spangate_evals.shadow.model.steps import Said, outcome_of_steps
from spangate_evals.shadow.model.trouble import trouble_in, trouble_of
from spangate_evals.stored_runs import input_of

_SHOWN = ("effort", "openai_api", "only_model", "only_agent", "token_limit")

_Answered = tuple[Request, Sent, RecordedSpan]


class ModelShadow:
    kind: Literal["model", "agent"] = "model"

    def __init__(self, candidate: ModelCandidate, pricer: Pricer, *, timeout_s: float = 300) -> None:
        """Raises `EvalError` if there is no key."""
        self._candidate, self._pricer, self._sender = candidate, pricer, Sender(candidate, timeout_s)
        self.name = candidate.model
        given = candidate.model_dump(exclude_defaults=True, exclude={"api_key_env", "base_url", "provider"})
        self.identity: Any = [given, candidate.api, candidate.token_limit, server_of(candidate)]
        self.settings = {name: str(value) for name in _SHOWN if (value := getattr(candidate, name))}
        hashed = {"prompt": candidate.system, "options": candidate.options}
        self.settings |= {name: fingerprint(value) for name, value in hashed.items() if value}

    def part_of(self, run: TraceDetail, service: str) -> TraceDetail:
        return run.model_copy(update={"spans": [span for span in run.spans if span.service == service]})

    def attempt(self, run: TraceDetail, marks: Mapping[str, str]) -> Attempt:
        requests, skipped = plan(run, self._candidate)
        if not requests:
            return Attempt(_skipped(run, skipped))
        given = input_of(run)
        recording, sends = Recording(run.name, marks, arguments={"input": given}, variant=self.name), list[Sent]()
        with recording.entered():
            for request in requests:
                sends.append(self._sender.send(request))
                if (error := sends[-1].error) and trouble_of(error).status != "skipped":
                    break
        calls = model_calls(recording.end())
        spent, answered, trouble = self._pricer.bill(billed(calls)), list[_Answered](), None
        for request, sent in zip(requests, sends, strict=False):
            own, calls = calls[: sent.requests], calls[sent.requests :]
            if not (met := trouble_of(sent.error) if sent.error else trouble_in(own[-1])):
                answered.append((request, sent, own[-1]))
            elif (trouble := met).status == "skipped":
                skipped[trouble.reason] += 1
            else:
                break

        detail = Detail(message=trouble.words) if trouble else None
        if trouble and trouble.status == "missing":
            fault = f"{self.name} answered: {trouble.words}" if trouble.is_fault else None
            return Attempt(Pair.of(run, "missing", reason=trouble.reason, detail=detail), spent, fault=fault)
        failure = trouble.reason if trouble and trouble.status == "failed" else None
        if not (answered or failure):
            return Attempt(_skipped(run, skipped, detail), spent)
        recorded = [one.recorded for one in (requests if failure else [request for request, _, _ in answered])]
        before, after = list(map(Said.stored, recorded)), [Said.recorded(span) for _, _, span in answered]
        pair = Pair.of(
            run,
            "failed" if failure else "completed",
            reason=failure,
            production=production_side(run, recorded, self._pricer),
            candidate=self._side(answered, after, recording.trace_id),
            steps=[_step(request.recorded, span) for request, _, span in answered],
            skipped_steps=skipped,
            notes=list(dict.fromkeys(note for _, sent, _ in answered for note in sent.notes)),
            detail=detail,
        )
        pair.candidate.errored |= bool(failure)
        outcomes = outcome_of_steps(given, before, pair.production), outcome_of_steps(given, after, pair.candidate)
        return Attempt(pair, spent, outcomes)

    def answers(self, pair: Pair, run: TraceDetail, shadow: TraceDetail) -> tuple[Any, Any]:
        spans, last = {span.span_id: span for span in (*run.spans, *shadow.spans)}, pair.steps[-1]
        before, after = spans.get(last.span_id), spans.get(last.candidate_span_id or "")
        return before and Said.stored(before).in_words, after and Said.stored(after).in_words

    def _side(self, answered: Sequence[_Answered], said: Sequence[Said], trace_id: str) -> Side:
        calls = [(request.recorded, call) for request, _, span in answered for call in billed([span])]
        matched = [call for recorded, own in calls if (call := at_hit_rate_of(recorded, own))]
        attributes = [span.attributes for _, _, span in answered]
        is_timed = not any(one.get(names.RETRIES) for one in attributes)
        return Side(
            trace_id=trace_id,
            stamps={"model": sorted({one.get(names.RESPONSE_MODEL) or self.name for one in attributes})},
            cost_usd=self._pricer.bill([call for _, call in calls]).cost_usd,
            matched_cost_usd=self._pricer.bill(matched).cost_usd if len(matched) == len(calls) else None,
            model_s=sum(sent.seconds for _, sent, _ in answered) if is_timed else None,
            truncated=any(one.finish == "truncated" for one in said),
            refused=any(one.finish == "refused" for one in said),
            errored=any(one.finish == "error" for one in said),
        )


def _skipped(run: TraceDetail, causes: Counter[str], detail: Detail | None = None) -> Pair:
    reason = causes.most_common(1)[0][0] if causes else "it has no call that the candidate would replace"
    return Pair.of(run, "skipped", reason=reason, skipped_steps=causes, detail=detail)


def _step(recorded: Span, span: RecordedSpan) -> Step:
    before, after = Said.stored(recorded), Said.recorded(span)
    return Step(
        span_id=recorded.span_id,
        candidate_span_id=span.span_id.hex(),
        same_tools=before.tools == after.tools,
        same_arguments=before.has_the_calls_of(after),
        same_answer=before.text.split() == after.text.split() if before.text or after.text else None,
        same_finish=before.finish == after.finish,
    )
