"""Reading a run's spans in the process that makes them, with or without a collector."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from spangate import names, score_names
from spangate._content.blocks import Blocks
from spangate._content.policy import ContentState, Policy
from spangate._delivery import active
from spangate._identity import default_release
from spangate._settings import Settings, resolve_url, variable
from spangate._setup import init_from_environment, install_hooks
from spangate._tracing import watching
from spangate._tracing.documents import passages_of, strings_in
from spangate._tracing.result_types import STREAM
from spangate._tracing.scope import ACTIVE, Labels, Scope
from spangate._tracing.snapshot import OPAQUE, snapshot
from spangate._tracing.span import OWN_SCOPE, Record, Rendered, as_sent
from spangate._tracing.step import Definition, Step
from spangate._tracing.watching import Stopped
from spangate.jsontext import valid_text

__all__ = [
    "STREAM",
    "RecordedSpan",
    "Recording",
    "Stopped",
    "collector_url",
    "is_opaque",
    "is_sending",
    "marked_tools",
    "noting_strays",
    "passages_of",
    "plain",
    "prepare",
    "release",
    "strings_in",
    "without_secrets",
]


class RecordedSpan(NamedTuple):
    span_id: bytes
    start_ns: int
    attributes: dict[str, Any]
    """As they would be sent, but neither redacted nor cut. Content is JSON."""
    error: str | None
    is_own: bool
    """False for a framework's span."""


class _Verbatim(Policy):
    """What stays in the process is not redacted, since a grader must see what really happened."""

    def __init__(self) -> None:
        self.capture = True

    def json(self, data: bytes) -> tuple[bytes, ContentState]:
        return data, ContentState.whole

    def text(self, text: str) -> str:
        return valid_text(text)

    label = text
    recurring_json = json


class Recording:
    """A run of its own, whose top span starts now. `marks` are attributes for every span in it."""

    def __init__(
        self,
        name: str,
        marks: Mapping[str, str],
        *,
        arguments: Mapping[str, object] | None = None,
        variant: str | None = None,
        tags: Sequence[str] = (),
        about: str | None = None,
    ) -> None:
        install_hooks()
        labels = Labels(variant=variant, tags=tuple(tags), marks=tuple(marks.items()))
        self._top = Step(Definition("agent", name), arguments, Scope(b"", b"", labels))
        self._watch = watching.WATCHES[self._top.origin.trace_id] = watching.Watch()
        self.trace_id = self._top.trace_id
        self._costs: dict[str, float | None] = {}
        self._scored = [bytes.fromhex(one) for one in (self.trace_id, about) if one]
        watching.COSTS.update(dict.fromkeys(self._scored, self._costs))

    def costs(self) -> dict[str, float | None]:
        """What feedback reported, before the end, about this run or the trace that it is `about`. A word is None."""
        return self._costs.copy()

    def entered(self) -> AbstractContextManager[None]:
        """What runs in the block, and the threads and tasks that it starts, belong to this run."""
        return _within(self._top.scope)

    def setting_up(self) -> AbstractContextManager[None]:
        """What runs in the block has this run's source, so it is not taken for production, but is no part of it."""
        marks = tuple(mark for mark in self._top.scope.labels.marks if mark[0] in (names.SOURCE, score_names.SUITE))
        return _within(Scope(b"", b"", Labels(marks=marks)))

    def stop(self) -> None:
        """From now on, a model call, tool or retrieval in this run raises `Stopped` instead of starting."""
        self._watch.stopped = True

    def end(self, result: object = None, error: BaseException | None = None) -> list[RecordedSpan]:
        """The spans below the top one, in order of their start. Any that has not ended is given as abandoned.

        A run with no such span, no result and no error is not sent.
        """
        return _readable(self._ended(result, error, _Verbatim()))

    def _ended(self, result: object, error: BaseException | None, policy: Policy) -> list[Rendered]:
        unfinished = [record.so_far() for record in self._watch.open.copy().values()]
        records: list[Record] = [*filter(None, unfinished), *self._watch.ended]
        if not self._watch.stopped:  # A stopped run may still have threads, which must go on being refused.
            watching.WATCHES.pop(self._top.origin.trace_id, None)
        self._watch.ended = []
        for trace_id in self._scored:
            watching.COSTS.pop(trace_id, None)
        if records or result is not None or error is not None:
            if result is not None:
                self._top.set_result(result)
            self._top.end(error)
        blocks = Blocks(policy)
        # A stream that was reported while idle is reported again when it ends, and the later span stands.
        latest = {one.origin.span_id: one for record in records for one in record.render(policy, blocks)}
        return sorted(latest.values(), key=lambda one: one.origin.start_ns)

    def blind_spot(self, spans: Sequence[RecordedSpan]) -> str | None:
        """Why a tool might have been called with no span here to show it, if it might."""
        tools = {span.span_id for span in spans if span.attributes.get(names.OPERATION) == "execute_tool"}
        if not tools.issuperset(self._watch.departures):
            return "part of the run was handed to another process"
        if not (watching.has_tools or tools or any(names.REQUEST_MODEL in span.attributes for span in spans)):
            return "the run has no traced model call, and no tool is marked with @spangate.tool"
        return None


def prepare() -> bool:
    """Get ready to record. With `SPANGATE_URL` set, spans go to that collector too, and the answer is True."""
    install_hooks()
    if variable("SPANGATE_URL"):
        init_from_environment()
        return active.pipeline is not None
    return False


@contextmanager
def noting_strays(names: set[str]) -> Iterator[None]:
    """Adds the name of each marked tool that is called, during the block, outside any `Recording`."""
    before, watching.strays = watching.strays, names
    try:
        yield
    finally:
        watching.strays = before


def marked_tools() -> set[str]:
    """The names of the functions that this process has marked as tools or retrievals."""
    return watching.tool_names.copy()


def is_sending() -> bool:
    """Whether spans go to a collector, which the agent's own code may have asked for."""
    return active.pipeline is not None


def collector_url() -> str | None:
    """The collector that the user named, if `SPANGATE_URL` is set and is valid."""
    try:
        return resolve_url(None) if variable("SPANGATE_URL") else None
    except ValueError:
        return None


def release() -> str | None:
    """The release stamp that spans get."""
    return active.pipeline.settings.release if active.pipeline else variable("SPANGATE_RELEASE") or default_release()


def plain(value: object) -> Any:
    """`value` as JSON data, in the way that a span records it."""
    return orjson.loads(snapshot(value))


def is_opaque(data: Any) -> bool:
    """Whether `plain` had to leave out an object that JSON cannot hold."""
    return OPAQUE in orjson.dumps(data)


def without_secrets(value: object) -> Any:
    """`plain(value)`, under the built-in redaction rules and any that `init` was given."""
    redactors = active.pipeline.settings.redactors if active.pipeline else ()
    settings = Settings(
        url="", token=None, service="", release=None, capture_content=True, redactors=redactors, spool_dir=Path()
    )
    return orjson.loads(Policy(settings).json(snapshot(value))[0])


@contextmanager
def _within(scope: Scope) -> Iterator[None]:
    token = ACTIVE.set(scope)
    try:
        yield
    finally:
        ACTIVE.reset(token)


def _readable(spans: Sequence[Rendered]) -> list[RecordedSpan]:
    return [
        RecordedSpan(
            one.origin.span_id, one.origin.start_ns, as_sent(one.attributes), one.error, one.scope == OWN_SCOPE
        )
        for one in spans
    ]
