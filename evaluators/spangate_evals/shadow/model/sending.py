"""Sending a request, and learning what the candidate rejects."""

import importlib
import re
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from spangate_evals.calling import Json, client_for
from spangate_evals.shadow.model.candidate import CHAT, MESSAGES, RESPONSES, ModelCandidate
from spangate_evals.shadow.model.planning import Request
from spangate_evals.shadow.model.same_api import without_thoughts
from spangate_evals.shadow.model.trouble import REJECTED, words_of

_PATHS = {MESSAGES: "/v1/messages", CHAT: "/chat/completions", RESPONSES: "/responses"}
_BETA = re.compile(r"[\w.-]{1,100}", re.ASCII)
# Whoever switched models would take these out. Nothing that the answer's shape depends on is here, such as `stop`.
_OPTIONAL = (
    *("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "top_logprobs", "logprobs"),
    *("reasoning_effort", "output_config.effort", "reasoning.effort", "reasoning.summary", "reasoning", "thinking"),
    *("verbosity", "text.verbosity", "include", "prediction", "service_tier", "speed", "cache_control", "stream"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "safety_identifier", "metadata", "user"),
)
_NAMED_AS = {"user": r"['\"`]user['\"`]\W*$|(?:parameter|argument|field)\W+user\b", "include": r"encrypted"}


class Cure(NamedTuple):
    sign: str
    """A pattern for the error's message."""
    apply: Callable[[Json], Json]
    note: str


class Sent(NamedTuple):
    requests: int
    """Each made a span, and the last one counts."""
    seconds: float
    notes: list[str]
    error: Exception | None


class Sender:
    """For any thread. Only the user's own settings say where a request goes."""

    def __init__(self, candidate: ModelCandidate, timeout_s: float) -> None:
        self._client = client_for(candidate).with_options(timeout=timeout_s)
        self._stream = importlib.import_module(candidate.api).Stream[object]
        # What the user asked to try is never taken out.
        asked = [*candidate.options, *["effort", "reasoning"] * bool(candidate.effort)]
        self._cures = [_removal(path) for path in _OPTIONAL if not any(word in path for word in asked)] + _OTHER_CURES
        self._learned: list[Cure] = []
        self._learning = threading.Lock()

    def send(self, request: Request) -> Sent:
        body, used, requests = request.body, list[Cure](), 0
        for cure in self._learned.copy():
            if (cured := cure.apply(body)) != body:
                body, used = cured, [*used, cure]
        while True:
            began, requests, error = time.perf_counter(), requests + 1, None
            try:
                self._post(request.api, body)
            except Exception as raised:
                error = raised
            if not (error and (next_cure := self._cure_for(error, body, used))):
                break
            body, used = next_cure.apply(body), [*used, next_cure]
        seconds = time.perf_counter() - began
        if error is None:  # An error's words may mislead, so a cure is believed only once it has worked.
            with self._learning:
                self._learned += [cure for cure in used if cure not in self._learned]
        return Sent(requests, seconds, [*request.notes, *(cure.note for cure in used)], error)

    def _post(self, api: str, body: Json) -> None:
        """The reply is read from the call's span, in the standard form."""
        betas = [beta for beta in body.get("betas") or () if _BETA.fullmatch(str(beta))] if api == MESSAGES else []
        reply = self._client.post(
            _PATHS[api],
            cast_to=object,
            body={name: value for name, value in body.items() if name != "betas"},
            options={"headers": {"anthropic-beta": ",".join(betas)}} if betas else {},
            stream=bool(body.get("stream")),
            stream_cls=self._stream,
        )
        if body.get("stream"):
            with reply:
                for _ in reply:
                    pass

    def _cure_for(self, error: Exception, body: Json, used: list[Cure]) -> Cure | None:
        if getattr(error, "status_code", None) not in REJECTED:
            return None
        fitting = (cure for cure in self._cures if cure not in used and re.search(cure.sign, words_of(error), re.I))
        return next((cure for cure in fitting if cure.apply(body) != body), None)


def _removal(path: str) -> Cure:
    group, _, name = path.rpartition(".")

    def remove(body: Json) -> Json:
        if not group:
            return {key: value for key, value in body.items() if key != name}
        if not (isinstance(inner := body.get(group), dict) and name in inner):
            return body
        rest = {key: value for key, value in inner.items() if key != name}
        return {key: rest if key == group else value for key, value in body.items() if key != group or rest}

    sign = _NAMED_AS.get(path) or rf"(?<![a-z_]){name}(?![a-z_])(?!\W+block)"
    return Cure(sign, remove, f"left out {path}, which the candidate rejects")


def _renaming(old: str, new: str) -> Cure:
    def rename(body: Json) -> Json:
        return {new if name == old else name: value for name, value in body.items()}

    sign = rf"{old}.*(?:unsupported|not (?:supported|permitted)|instead)|(?:unsupported|unknown|unrecognized).*{old}"
    return Cure(sign, rename, f"sent {old} as {new}")


_OTHER_CURES = [
    _renaming("max_tokens", "max_completion_tokens"),
    _renaming("max_completion_tokens", "max_tokens"),
    Cure(r"signature|thinking\W+block|reasoning", without_thoughts, "left out reasoning that the candidate rejects"),
]
