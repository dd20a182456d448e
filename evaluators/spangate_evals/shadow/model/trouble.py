"""A request that the candidate did not answer: its own failure, an outage, or a mistake of ours or the user's."""

import re
from typing import Any, Literal, NamedTuple

from spangate import names
from spangate.recording import RecordedSpan
from spangate_evals.runner.attempt import MISCONFIGURED

REJECTED = (400, 413, 422)

_TOO_LONG = re.compile(r"context.(?:length|window|size)|prompt is too long|input is too long|too many tokens", re.I)
_OF_THE_ACCOUNT = re.compile(
    r"credit balance|insufficient.quota|current quota|billing hard|API usage limit"
    r"|(?:invalid|unknown|not a valid) model",
    re.I,
)
_OF_THE_REQUEST = re.compile(r"\bfile[ _-](?!not found\W*$)|\bitem\b|vector.store", re.I)
"""What a 404 names when the model is there, and something that the request refers to is not."""
_MAX_CHARACTERS = 2000


class Trouble(NamedTuple):
    status: Literal["failed", "skipped", "missing"]
    reason: str
    words: str
    """The provider's, which may quote the request."""
    is_fault: bool = False
    """Every other request would meet it too."""


def trouble_of(error: Exception) -> Trouble:
    """A request that is too long would fail in production too. Any other that is rejected may be our own doing."""
    code, kind, words = getattr(error, "status_code", None), type(error).__name__, words_of(error)[:_MAX_CHARACTERS]
    if _OF_THE_ACCOUNT.search(words):
        return Trouble("missing", kind, words, is_fault=True)
    if code in REJECTED and _TOO_LONG.search(words):
        return Trouble("failed", "the request is too long for the candidate", words)
    if code in REJECTED or (code == 404 and _OF_THE_REQUEST.search(words)):
        return Trouble("skipped", "the candidate rejected it", words)
    return Trouble("missing", kind, words, is_fault=kind in MISCONFIGURED)


def trouble_in(span: RecordedSpan) -> Trouble | None:
    """Of a reply whose status was a success."""
    if span.error is not None:
        return Trouble("missing", str(span.attributes.get(names.ERROR_TYPE))[:100], span.error)
    if span.attributes.get(names.FINISH) == "unknown" and names.OUTPUT not in span.attributes:
        return Trouble("missing", "an unreadable reply", "The reply is not in this API's format; see --base-url.")
    return None


def words_of(error: Exception) -> str:
    """The provider's message, after the name of the field that it blames."""
    body: Any = getattr(error, "body", None)
    body = body.get("error", body) if isinstance(body, dict) else body
    if not (isinstance(body, dict) and body.get("message")):
        return str(error)
    return ": ".join(str(body[name]) for name in ("param", "message") if body.get(name))
