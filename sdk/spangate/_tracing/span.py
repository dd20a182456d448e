"""A span as the calling thread leaves it: ids, times and snapshots. All other work happens in `render`."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from spangate import names
from spangate._tracing.scope import Scope
from spangate._version import __version__

if TYPE_CHECKING:
    from spangate._content.blocks import Blocks
    from spangate._content.policy import Policy

OWN_SCOPE = ("spangate", __version__)
INTERNAL, CLIENT = 1, 3
"""OTLP's span kinds."""

Attributes = dict[str, Any]
"""Values are str, int, float, bool, a list of str, or bytes that hold UTF-8 text. None is left out."""


def as_sent(attributes: Attributes) -> Attributes:
    """As a receiver would read them: text for bytes, and nothing for None."""
    return {
        name: value.decode() if isinstance(value, bytes) else value
        for name, value in attributes.items()
        if value is not None
    }


def top_span_id(trace_id: bytes) -> bytes:
    """A run that we start has this top span, so that its trace id is enough to give it a score later."""
    return trace_id[:8]


class Origin:
    """The ids of a new span, and the place and moment at which it starts."""

    __slots__ = ("has_ended", "labels", "link", "parent_id", "span_id", "start_ns", "trace_id")

    def __init__(self, scope: Scope, *, adopt: bool = True) -> None:
        # From the operating system, since an application's random.seed() would repeat ids.
        random = os.urandom(24)
        self.trace_id = scope.trace_id or random[8:]
        self.span_id = random[:8] if scope.trace_id else top_span_id(self.trace_id)
        self.parent_id = scope.span_id
        self.labels = scope.labels
        scope.note_span()
        self.has_ended = False
        self.link = link = _application_span() if adopt else None
        if link is not None and (theirs := ADOPTED.get(link.span_id)):
            self.link = None
            if theirs.start_ns > scope.start_ns:
                self.trace_id, self.parent_id = theirs.trace_id, theirs.span_id
        self.start_ns: int = time.time_ns()


ADOPTED: dict[int, Origin] = {}
"""The application's spans that `span_processor` has brought in, by their span id. They can be our spans' parents."""


class Failure(NamedTuple):
    type: str
    message: str
    abandoned: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        try:
            message = str(error)[:16384]
        except Exception:
            message = ""
        # Cancellation, Ctrl-C and a closed generator are the caller giving up, not the work failing.
        return cls(type(error).__qualname__, message, abandoned=not isinstance(error, Exception))


ABANDONED = Failure("", "", abandoned=True)


class Rendered(NamedTuple):
    origin: Origin
    end_ns: int
    name: str
    attributes: Attributes
    error: str | None
    """The status message of a span that failed."""
    kind: int = INTERNAL
    scope: tuple[str, str] = OWN_SCOPE
    events: Sequence[tuple[str, int, Attributes]] = ()
    is_log: bool = False
    """This is no span, but an event about the span that `origin` names."""


class Record:
    """Something that has ended, and becomes one or more spans off the application's threads."""

    origin: Origin
    size = 0
    """The bytes that it keeps alive while it waits."""

    def shed(self) -> None:
        """Give up the content and keep the figures, because the queue is full."""

    def so_far(self) -> "Record | None":
        """A copy of something that has not ended, as if it were abandoned now."""
        return None

    def render(self, policy: "Policy", blocks: "Blocks") -> Iterator[Rendered]:
        raise NotImplementedError


def describe_failure(failure: Failure | None, attributes: Attributes, policy: "Policy") -> str | None:
    """Add `failure` to the attributes, and give the span's status message."""
    if failure is None:
        return None
    if failure.abandoned:
        attributes[names.FINISH] = "abandoned"
        return None
    attributes[names.FINISH] = "error"
    attributes[names.ERROR_TYPE] = policy.label(failure.type)
    # An error message is content: it often quotes the input.
    return policy.text(failure.message) if policy.capture else ""


def _application_span() -> Any:
    trace = sys.modules.get("opentelemetry.trace")
    get_current_span = getattr(trace, "get_current_span", None)
    if get_current_span is None:
        return None
    context = get_current_span().get_span_context()
    return context if context.is_valid else None
