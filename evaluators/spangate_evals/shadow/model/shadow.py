"""One recorded run on a candidate model. Each step starts from production's history, and no tool is ever run."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from spangate import names
from spangate.launches import Detail, Pair, PairStatus, Side, Step
from spangate.models import Span, TraceDetail
from spangate.recording import RecordedSpan, Recording
from spangate_evals.calling import server_of
from spangate_evals.cases.from_traces import outcome_of
from spangate_evals.hashing import fingerprint
from spangate_evals.pricing import Pricer
from spangate_evals.runner.attempt import MISCONFIGURED
from spangate_evals.runner.spans import billed, model_calls
from spangate_evals.shadow.attempt import Attempt, production_side
from spangate_evals.shadow.model.candidate import ModelCandidate
from spangate_evals.shadow.model.cost import at_hit_rate_of
from spangate_evals.shadow.model.planning import Request, plan
from spangate_evals.shadow.model.sending import REJECTED, Sender, Sent, words_of
from spangate_evals.shadow.model.steps import Said, outcome_of_steps

_TOO_LONG = re.compile(r"context.(?:length|window|size)|prompt is too long|input is too long|too many tokens", re.I)
_OF_THE_ACCOUNT = re.compile(
    r"credit balance|insufficient.quota|current quota|billing|usage limit|(?:invalid|unknown|not a valid) model", re.I
)
_SHOWN = ("effort", "openai_api", "only_model", "only_agent", "token_limit")

_Answered = tuple[Request, Sent, RecordedSpan]


class ModelShadow:
    kind: Literal["model", "agent"] = "model"

    def __init__(self, candidate: ModelCandidate, pricer: Pricer, *, timeout_s: float = 300) -> None:
        self._candidate, self._pricer, self._sender = candidate, pricer, Sender(candidate, timeout_s)
        self.name = candidate.model
        given = candidate.model_dump(exclude_defaults=True, exclude={"api_key_env", "base_url", "provider"})
        self.identity: Any = [given, candidate.api, candidate.token_limit, server_of(candidate)]
        self.settings = {name: str(value) for name in _SHOWN if (value := getattr(candidate, name))}
        hashed = {"prompt": candidate.system, "options": candidate.options}
        self.settings |= {name: fingerprint(value) for name, value in hashed.items() if value}

    def attempt(self, run: TraceDetail, marks: Mapping[str, str]) -> Attempt:
        requests, skipped = plan(run, self._candidate)
        if not requests:
            return Attempt(_skipped(run, skipped))
        given = outcome_of(run).input
        recording, sends = Recording(run.name, marks, arguments={"input": given}, variant=self.name), list[Sent]()
        with recording.entered():
            for request in requests:
                sends.append(self._sender.send(request))
                if (error := sends[-1].error) and _status_of(error) != "skipped":
                    break
        spans = recording.end()
        spent, calls = self._pricer.bill(billed(spans)), model_calls(spans)

        answered, detail, status, reason = list[_Answered](), None, "completed", None
        for request, sent in zip(requests, sends, strict=False):
            last, calls = calls[: sent.requests][-1:], calls[sent.requests :]
            if sent.error is None and last[0].error is None:
                answered.append((request, sent, last[0]))
                continue
            detail = Detail(message=words_of(sent.error)[:2000] if sent.error else last[0].error)
            if sent.error is None or _status_of(sent.error) == "missing":
                reason = type(sent.error).__name__ if sent.error else str(last[0].attributes.get(names.ERROR_TYPE))
                is_fault = reason in MISCONFIGURED or _OF_THE_ACCOUNT.search(detail.message or "")
                fault = f"{self.name} answered: {detail.message}" if is_fault else None
                return Attempt(Pair.of(run, "missing", reason=reason, detail=detail), spent, fault=fault)
            if _status_of(sent.error) == "failed":
                status, reason = "failed", "the request is too long for the candidate"
            else:
                skipped["the candidate rejected it"] += 1
        if status == "completed" and not answered:
            return Attempt(_skipped(run, skipped).model_copy(update={"detail": detail}), spent)

        recorded = [request.recorded for request in requests] if reason else [one.recorded for one, _, _ in answered]
        before, after = list(map(Said.stored, recorded)), [Said.recorded(span) for _, _, span in answered]
        sides = production_side(run, recorded, self._pricer), self._side(answered, after, recording.trace_id)
        sides[1].errored = status == "failed"
        pair = Pair.of(
            run,
            "failed" if reason else "completed",
            reason=reason,
            production=sides[0],
            candidate=sides[1],
            steps=[_step(request.recorded, span) for request, _, span in answered],
            skipped_steps=skipped,
            notes=list(dict.fromkeys(note for _, sent, _ in answered for note in sent.notes)),
            detail=detail,
        )
        return Attempt(
            pair, spent, (outcome_of_steps(given, before, sides[0]), outcome_of_steps(given, after, sides[1]))
        )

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
        )


def _status_of(error: Exception) -> PairStatus:
    """A request that is too long would fail in production too. Any other that is rejected may be our own doing."""
    if getattr(error, "status_code", None) not in REJECTED or _OF_THE_ACCOUNT.search(words_of(error)):
        return "missing"
    return "failed" if _TOO_LONG.search(words_of(error)) else "skipped"


def _skipped(run: TraceDetail, causes: Counter[str]) -> Pair:
    reason = causes.most_common(1)[0][0] if causes else "it has no call that the candidate would replace"
    return Pair.of(run, "skipped", reason=reason, skipped_steps=causes)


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
