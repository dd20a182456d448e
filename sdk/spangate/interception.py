"""For the process that runs a shadow's candidate: deciding whether each tool runs, and keeping every span back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import orjson

from spangate import _settings, _setup
from spangate._content.blocks import Blocks
from spangate._content.policy import WITHHELD, Policy, cut_mark
from spangate._content.secrets import REDACTED
from spangate._delivery import active
from spangate._frameworks.steps import FrameworkStep
from spangate._providers.call import Call
from spangate._providers.routes import route_of
from spangate._tracing import watching
from spangate._tracing.scope import Scope, current
from spangate._tracing.snapshot import snapshot
from spangate._tracing.span import Record, Rendered
from spangate._tracing.step import Definition, Step
from spangate._tracing.wrappers import Binder, signature_of
from spangate.recording import RecordedSpan, Recording, _readable

__all__ = [
    "CUT_MARKS",
    "REDACTED",
    "Definition",
    "Interceptor",
    "KeptSpans",
    "OnlyRun",
    "is_model_call",
    "signature_of",
]

CUT_MARKS = (cut_mark("").removesuffix("]"), WITHHELD)
"""Text that holds one of these is not whole."""

_Function = Callable[..., Any]


class Interceptor:
    """Once installed, before the candidate is imported, it is asked about every tool call and retrieval."""

    def install(self) -> None:
        watching.interceptor = self
        # The candidate's `init` gives us its redactors, and starts nothing that could send a span.
        active.start = self._configure
        self.policy = Policy(_settings.resolve())
        _setup.install_hooks()

    def answer(
        self, definition: Definition, function: _Function, arguments: dict[str, Any], run: Callable[[], Any]
    ) -> Any:
        """What a decorated function's caller gets. Only `run` calls the function."""
        raise NotImplementedError

    def enter(self, definition: Definition, arguments: Mapping[str, object] | None, span_id: bytes) -> None:
        """Raise to keep the body of a `with` block from running."""
        raise NotImplementedError

    def as_stored(self, value: object) -> Any:
        """`value` as JSON data, redacted and cut as a span's content is."""
        return orjson.loads(self.policy.json(snapshot(value))[0])

    def stand_in(self, function: _Function, definition: Definition, bind: Binder) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            return self.answer(definition, function, bind(args, kwargs), lambda: function(*args, **kwargs))

        return function if definition.kind == "agent" else call

    def admit(self, step: Step, arguments: Mapping[str, object] | None) -> None:
        try:
            if step._definition.kind != "agent":
                self.enter(step._definition, arguments, step.origin.span_id)
        except BaseException as error:
            step.end(error)
            raise

    def _configure(self, settings: _settings.Settings) -> None:
        if _setup._chosen:  # `spangate.auto` keeps earlier settings.
            self.policy = Policy(settings)


class KeptSpans(Record):
    """A run's spans, already redacted. They can be pickled, for a process that has the collector's token to send."""

    def __init__(self, spans: list[Rendered]) -> None:
        self._spans = spans
        self.size = sum(len(value) for one in spans for value in one.attributes.values() if isinstance(value, bytes))

    def below_top(self) -> list[RecordedSpan]:
        return _readable(self._spans[1:])

    def seconds(self) -> dict[bytes, float]:
        """By span id."""
        return {one.origin.span_id: (one.end_ns - one.origin.start_ns) / 1e9 for one in self._spans}

    def send(self) -> None:
        active.send(self)

    def render(self, policy: Policy, blocks: Blocks) -> Iterator[Rendered]:
        return iter(self._spans)


class OnlyRun(Recording):
    """A recording that every thread and task of the process belongs to, until the next one starts."""

    def __init__(
        self,
        name: str,
        marks: Mapping[str, str],
        *,
        arguments: object = None,
        variant: str | None = None,
        tags: Sequence[str] = (),
        user_id: str | None = None,
        session_id: str | None = None,
    ) -> None:
        watching.WATCHES.clear()
        super().__init__(name, marks, variant=variant, tags=tags)
        top = self._top
        top._arguments = None if arguments is None else snapshot(arguments)
        self._labels = top.scope.labels = top.scope.labels._replace(user_id=user_id, session_id=session_id)
        watching.only_run = top.scope

    @staticmethod
    def span_here() -> bytes:
        return current().span_id

    def is_reading(self) -> bool:
        """Whether this code runs for a retrieval or a read-only tool that has not ended."""
        scope: Scope | None = current()
        while scope is not None and isinstance(step := self._watch.open.get(scope.span_id), Step):
            if step._definition.kind != "agent" and not isinstance(step, FrameworkStep):
                return step._definition.only_reads
            scope = step.scope.outer
        return False

    def has_reply(self, reply_id: str) -> bool:
        """Whether a model call of this run was answered with that id."""
        quoted = orjson.dumps(reply_id)
        calls = [record for record in self._watch.ended.copy() if isinstance(record, Call)]
        heads = (head for call in calls for head in (*call.replies, *map(str.encode, (call.event_data or [])[:2])))
        return any(quoted in head for head in heads)

    def kept(
        self, result: object, error: BaseException | None, policy: Policy, notes: Mapping[bytes, Mapping[str, str]]
    ) -> KeptSpans:
        """End the run. `notes` holds more attributes, by span id."""
        self.stop()
        active._report_idle_streams(0)
        below = self._ended("" if result is None and error is None else result, error, policy)
        spans = [*self._top.render(policy, Blocks(policy)), *below]
        for one in spans:
            # The candidate's `context` or `assign` must not take a span out of erasure's reach, or into a variant.
            labels = one.origin.labels
            one.origin.labels = self._labels._replace(agent=labels.agent, tags=labels.tags)
            one.origin.link = None
            one.attributes.update(notes.get(one.origin.span_id, {}))
        return KeptSpans(spans)


def is_model_call(package: str, method: str, url: str) -> bool:
    """Whether this request of the `anthropic` or `openai` client asks a model for a reply."""
    route = route_of(package, method, url)
    return route is not None and route.reads == "reply"
