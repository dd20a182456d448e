"""Where code is running: its parent span and labels. Kept apart from OpenTelemetry's own current span."""

import os
import re
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlencode

from spangate import names
from spangate._log import warn_once
from spangate._tracing import watching

PARENT_VARIABLE = "SPANGATE_PARENT"
_MARKS = (f"{names.SOURCE}=", "spangate.suite.", names.EXPERIMENT)


class Labels(NamedTuple):
    session_id: str | None = None
    user_id: str | None = None
    variant: str | None = None
    tags: tuple[str, ...] = ()
    agent: str | None = None
    marks: tuple[tuple[str, str], ...] = ()
    """Attributes for every span, such as those that tell a trial from production."""


class Scope:
    __slots__ = ("_token", "labels", "lapsed", "left", "outer", "span_id", "start_ns", "trace_id")

    host: "Scope | None" = None
    """For an assignment that waits for its run, the scope in which it was made and with which it ends."""

    def __init__(
        self, trace_id: bytes, span_id: bytes, labels: Labels, outer: "Scope | None" = None, start_ns: int = 0
    ) -> None:
        self.start_ns = start_ns
        """When the parent span started."""
        self.trace_id = trace_id
        self.span_id = span_id
        self.labels = labels
        self.outer = outer
        self.left = False
        self.lapsed = False

    def enter(self) -> None:
        self._token = ACTIVE.set(self)

    def leave(self) -> None:
        self.left = True
        if ACTIVE.get() is not self and ACTIVE.get().host is not self:
            self.lapsed = True
        else:
            try:
                ACTIVE.reset(self._token)
            except ValueError:
                # Left from another task, as when a generator is closed there. The task that entered must skip it.
                self.lapsed = True
        del self._token

    def is_void(self) -> bool:
        return self.lapsed

    def note_span(self) -> None:
        """A span starts here."""

    def note_block(self) -> None:
        """An agent's run or a `context` block starts here."""


class Loan(Scope):
    """A scope lent to a daemon thread, which may live on to serve other runs. It ends with the run that lent it."""

    __slots__ = ("_outermost",)

    def __init__(self, lender: Scope) -> None:
        super().__init__(lender.trace_id, lender.span_id, lender.labels, NOWHERE, lender.start_ns)
        while lender.outer is not None and lender.outer.span_id:
            lender = lender.outer
        self._outermost = lender

    def is_void(self) -> bool:
        return self._outermost.left or self._outermost.is_void()


NOWHERE = Scope(b"", b"", Labels())


def encode(scope: Scope) -> str:
    labels = scope.labels._asdict() | {"marks": [f"{name}={value}" for name, value in scope.labels.marks]}
    fields = {name: value for name, value in labels.items() if value}
    if scope.span_id:
        fields["traceparent"] = f"00-{scope.trace_id.hex()}-{scope.span_id.hex()}-01"
    return urlencode(fields, doseq=True, errors="replace")


def decode(text: str) -> Scope:
    if not text:
        return NOWHERE
    fields = parse_qs(text)
    ids = re.fullmatch(r"00-([0-9a-f]{32})-([0-9a-f]{16})-\w\w", fields.get("traceparent", [text])[0])
    first = {name: values[0] for name, values in fields.items()}.get
    # The text may have crossed a network, so it cannot set any attribute that it likes.
    marks = tuple(mark.partition("=")[::2] for mark in fields.get("marks", ()) if mark.startswith(_MARKS))
    tags = tuple(fields.get("tags", ()))
    labels = Labels(first("session_id"), first("user_id"), first("variant"), tags, first("agent"), marks)
    if ids:
        return Scope(bytes.fromhex(ids[1]), bytes.fromhex(ids[2]), labels)
    if labels == NOWHERE.labels:
        warn_once("a parent that did not come from spangate.handoff() is ignored")
    return Scope(b"", b"", labels)


ACTIVE: ContextVar[Scope] = ContextVar("spangate", default=decode(os.environ.get(PARENT_VARIABLE, "")))  # noqa: B039


def current() -> Scope:
    scope = ACTIVE.get()
    while scope.outer is not None and scope.is_void():
        scope = scope.outer
    only = watching.only_run
    return scope if only is None or only.trace_id == scope.trace_id else only


class context:
    """Label every span in a `with` block. An inner block overrides the ids and adds to the tags.

    `parent` is a value from `handoff()`: spans in the block join that run, and take its labels.
    """

    def __init__(
        self,
        *,
        session_id: object = None,
        user_id: object = None,
        variant: object = None,
        tags: Iterable[object] | str = (),
        parent: str | None = None,
    ) -> None:
        given = {"session_id": session_id, "user_id": user_id, "variant": variant}
        self._ids: dict[str, Any] = {name: str(value) for name, value in given.items() if value is not None}
        self._tags = [tags] if isinstance(tags, str) else list(map(str, tags or ()))
        self._parent = decode(parent) if isinstance(parent, str) and parent else None
        self._open = OpenBlocks()

    def __enter__(self) -> None:
        outer = current()
        outer.note_block()
        base = self._parent or outer
        labels = base.labels._replace(**self._ids, tags=tuple(dict.fromkeys([*base.labels.tags, *self._tags])))
        self._open.enter(Scope(base.trace_id, base.span_id, labels, outer, base.start_ns))

    def __exit__(self, *details: object) -> None:
        self._open.leave()

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *details: object) -> None:
        self.__exit__()


class OpenBlocks:
    """The scopes of one context manager, which may be open in several threads at once."""

    def __init__(self) -> None:
        self._scopes: list[Scope] = []

    def enter(self, scope: Scope) -> None:
        self._scopes.append(scope)
        scope.enter()

    def leave(self) -> Scope:
        scope: Scope | None = ACTIVE.get()
        while scope is not None and scope not in self._scopes:
            scope = scope.outer
        scope = scope or self._scopes[-1]  # A generator may be closed from another task.
        self._scopes.remove(scope)
        scope.leave()
        return scope


def handoff() -> str:
    """The current run as ASCII text, to pass over HTTP or a queue to `context(parent=...)`."""
    watching.note_departure(scope := current())
    return encode(scope)


def current_trace_id() -> str | None:
    """The id of the run that this code is part of, if any."""
    return current().trace_id.hex() or None
