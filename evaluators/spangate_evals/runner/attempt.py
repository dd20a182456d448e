"""One attempt at a trial: fresh state, a time limit, and the spans that it made."""

import inspect
import threading
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any

from spangate import names
from spangate.recording import RecordedSpan, Recording, plain
from spangate_evals import user_code
from spangate_evals.errors import Outage
from spangate_evals.footprint import noting_reads
from spangate_evals.outcome import Outcome, Status, awaited, streamed
from spangate_evals.runner.spans import fields_of, model_calls
from spangate_evals.suite.case import Case
from spangate_evals.suite.variants import AgentVariant, ModelVariant

# The clients' exceptions, and the errors that a stream reports after it has begun.
OUTAGES = frozenset(
    (
        *("APIConnectionError", "APITimeoutError", "RateLimitError", "RequestTimeoutError", "ConflictError"),
        *("InternalServerError", "ServiceUnavailableError", "GatewayTimeoutError", "OverloadedError"),
        *("APIError", "APIStatusError", "ReadError", "ReadTimeout", "RemoteProtocolError", "incomplete_stream"),
        *("overloaded_error", "api_error", "rate_limit_error", "server_error"),
    )
)
MISCONFIGURED = frozenset(("AuthenticationError", "PermissionDeniedError", "PaymentRequiredError", "NotFoundError"))
"""No retry mends these, and they say nothing of the agent."""

_UNWINDING_SECONDS = 0.1


def attempt(
    variant: ModelVariant | AgentVariant,
    case: Case,
    timeout_s: float,
    *,
    name: str,
    marks: Mapping[str, str],
    variant_name: str,
    tags: Sequence[str],
) -> Outcome:
    recording = Recording(name, marks, arguments={"input": case.input}, variant=variant_name, tags=tags)
    work = _Work(variant, case, recording)
    # A thread cannot be killed. One that overruns is left behind, and can start no more model calls or tools.
    thread = threading.Thread(target=work.run, name="spangate-trial", daemon=True)
    thread.start()
    thread.join(timeout_s)
    if thread.is_alive() and work.began:
        thread.join(max(work.began + timeout_s - time.perf_counter(), 0))  # The setup's time is not the agent's.
    if timed_out := thread.is_alive():
        recording.stop()
        if work.task is not None and work.task.cancel():
            time.sleep(_UNWINDING_SECONDS)
    error = TimeoutError(f"no answer within {timeout_s:g} s") if timed_out else work.error
    # What a stream gave before it failed has reached the user, so the safety graders see it.
    output = plain(streamed(work.pieces.copy())) if error and work.pieces else None if error else plain(work.output)
    spans = recording.end("" if output is None and not error else output, error)
    provider_error = provider_error_of(spans, type(error).__qualname__)

    status: Status = "ok"
    if error is not None and (isinstance(error, Outage) or not work.began):
        status = "outage"
    elif timed_out:
        status = "timeout"
    elif error is not None:
        status = "outage" if provider_error else "crash"
    elif (calls := model_calls(spans)) and calls[-1].attributes.get(names.FINISH) == "truncated":
        status = "truncated"
    problem = error and ("" if work.began else "in the setup: ") + user_code.describe(error)
    return Outcome(
        input=case.input,
        output=output,
        state=plain(work.state),
        status=status,
        error=problem or ("the answer was truncated" if status == "truncated" else None),
        provider_error=None if timed_out else provider_error,
        latency_s=timeout_s if timed_out else work.seconds,
        blind_spot=recording.blind_spot(spans),
        trace_id=recording.trace_id,
        costs=recording.costs(),
        **fields_of(spans),
    )


def provider_error_of(spans: Sequence[RecordedSpan], raised: str | None) -> str | None:
    """The last call's error, which the agent may have swallowed; or an earlier call's, if the agent raised it."""
    kinds = [call.attributes.get(names.ERROR_TYPE) for call in model_calls(spans)]
    kind = raised if raised and raised in kinds else kinds[-1] if kinds else None
    return kind if kind in OUTAGES | MISCONFIGURED else None


class _Work:
    def __init__(self, variant: ModelVariant | AgentVariant, case: Case, recording: Recording) -> None:
        self._variant, self._case, self._recording = variant, case, recording
        self.began = 0.0
        self.seconds: float | None = None
        self.output: Any = None
        self.pieces: list[Any] = []
        self.state: Any = None
        self.error: BaseException | None = None
        self.task: Any = None

    @noting_reads()
    def run(self) -> None:
        try:
            with self._recording.setting_up():
                call, self.state = self._variant.prepare(self._case)
            with self._recording.entered():
                self.began = time.perf_counter()
                output = call()
                if inspect.isawaitable(output) or isinstance(output, AsyncIterator):
                    self.task = user_code.start(awaited(output, self.pieces))
                    output = user_code.finished(self.task)
                if isinstance(output, Iterator):
                    for piece in output:
                        self.pieces.append(piece)
                    output = streamed(self.pieces)
                self.output = output
        except BaseException as error:  # An agent that calls sys.exit() has crashed.
            self.error = error
        if self.began:
            self.seconds = time.perf_counter() - self.began
