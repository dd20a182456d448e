"""One agent run, tool call or retrieval."""

import time
from collections.abc import Callable, Container, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from spangate import names
from spangate._content.blocks import Blocks
from spangate._content.policy import MAX_STRING_CHARACTERS, ContentState, Policy, cut_mark
from spangate._delivery import active
from spangate._log import report_fault
from spangate._tracing import watching
from spangate._tracing.documents import documents_of, query_of
from spangate._tracing.result_types import STREAM, of_items, types_in
from spangate._tracing.scope import Scope
from spangate._tracing.snapshot import OPAQUE, snapshot
from spangate._tracing.span import ABANDONED, Attributes, Failure, Origin, Record, Rendered, describe_failure

Kind = Literal["agent", "tool", "retrieval"]

# Each kind's operation, and its attributes for the name, the arguments and the result.
_NAMES = {
    "agent": ("invoke_agent", names.AGENT_NAME, names.AGENT_ARGUMENTS, names.AGENT_RESULT),
    "tool": ("execute_tool", names.TOOL_NAME, names.TOOL_ARGUMENTS, names.TOOL_RESULT),
    "retrieval": ("retrieval", names.DATA_SOURCE, names.RETRIEVAL_ARGUMENTS, names.RETRIEVAL_RESULT),
}
_MAX_TYPED_ITEMS = 100


class Defaulted(dict[str, Any]):
    """An agent's arguments, of which the caller gave only some. A shadow's candidate has defaults of its own."""

    def __init__(self, arguments: dict[str, Any], given: Container[str]) -> None:
        super().__init__(arguments)
        self.defaults = [name for name in arguments if name not in given]


@dataclass(frozen=True)
class Definition:
    kind: Kind
    name: str
    function: str | None = None
    read_only: bool | None = None
    index_version: str | Callable[[], str] | None = None

    @property
    def only_reads(self) -> bool:
        return self.kind == "retrieval" or bool(self.read_only)


class Step(Record):
    """What a `with spangate.agent(...)`, `tool(...)` or `retrieval(...)` block gives."""

    _defaults: list[str] | None = None
    _types = ""
    _error_module: str | None = None

    def __init__(self, definition: Definition, arguments: object, outer: Scope) -> None:
        self._definition = definition
        self.origin = origin = Origin(outer)
        labels = outer.labels
        if definition.kind == "agent":
            labels = labels._replace(agent=definition.name)
            outer.note_block()
        self.scope = Scope(origin.trace_id, origin.span_id, labels, outer, origin.start_ns)
        is_wanted = (active.pipeline and active.pipeline.settings.capture_content) or outer.trace_id in watching.WATCHES
        self._arguments = snapshot(arguments) if is_wanted and arguments is not None else None
        if type(arguments) is Defaulted:
            self._defaults = arguments.defaults
        self._result: bytes | None = None
        self._result_bytes: int | None = None
        self._items: list[bytes] = []
        self._item_types: list[str] = []
        self._state = ContentState.whole
        self._failure: Failure | None = None
        self._end_ns = 0
        self.index_version = _index_version(definition)
        """A retrieval's index version, for when it is known only after the search."""
        watching.note_start(self)
        if watching.strays is not None and definition.kind == "tool":
            watching.note_tool(definition.name, self.scope)

    @property
    def trace_id(self) -> str:
        return self.origin.trace_id.hex()

    @property
    def span_id(self) -> str:
        return self.origin.span_id.hex()

    def set_result(self, result: object) -> None:
        """Record the result. For a retrieval, that is the documents."""
        self._result = snapshot(result)
        self._result_bytes = len(self._result)
        if self._definition.kind != "agent":
            self._types = types_in(result)

    def add_item(self, item: object) -> None:
        """Record one more item of a result that is a sequence, as a generator's is."""
        data = snapshot(item)
        if self._definition.kind == "agent":
            self._types = STREAM
        elif len(self._item_types) < _MAX_TYPED_ITEMS:
            self._item_types.append(types_in(item))
        self._result_bytes = (self._result_bytes or 1) + len(data) + 1
        if self._result_bytes <= MAX_STRING_CHARACTERS:
            self._items.append(data)
        elif self._state is not ContentState.cut:
            self._items.append(orjson.dumps(cut_mark("the remaining items")))
            self._state = ContentState.cut

    def end(self, error: BaseException | None) -> None:
        self._end_ns = time.time_ns()
        self.scope.left = True
        self.origin.labels = self.scope.labels  # `assign` may have been called inside.
        if error is not None:
            self._failure = Failure.of(error)
            if self._definition.kind != "agent" and (module := type(error).__module__) != "builtins":
                self._error_module = module
        if self._items:
            self._result, self._items = b"[%b]" % b",".join(self._items), []
        self.size = len(self._arguments or b"") + len(self._result or b"")
        active.submit(self)

    def so_far(self) -> Record:
        step = copy(self)
        step._end_ns, step._failure = time.time_ns(), ABANDONED
        return step

    def shed(self) -> None:
        self._arguments = self._result = None
        self._state = ContentState.cut
        self.size = 0

    def render(self, policy: Policy, blocks: Blocks) -> Iterator[Rendered]:
        definition = self._definition
        operation, name_key, arguments_key, result_key = _NAMES[definition.kind]
        name = policy.label(definition.name)
        attributes: Attributes = {
            names.OPERATION: operation,
            name_key: name,
            names.FUNCTION: definition.function,
            names.READ_ONLY: definition.read_only,
            names.RESULT_BYTES: self._result_bytes,
            names.RESULT_TYPE: self._types or of_items(self._item_types) or None,
            names.ERROR_MODULE: self._error_module,
            names.AGENT_DEFAULTS: self._defaults,
        }
        state = self._state if policy.capture else ContentState.off
        for key, data in ((arguments_key, self._arguments), (result_key, self._result)):
            if data is not None and policy.capture:
                attributes[key], safe_state = policy.json(data)
                state = max(state, ContentState.cut if OPAQUE in data else safe_state)
        attributes[names.CONTENT_STATE] = state.name
        if definition.kind == "retrieval":
            self._describe_retrieval(attributes, policy)
        error = describe_failure(self._failure, attributes, policy)
        yield Rendered(self.origin, self._end_ns, f"{operation} {name}", attributes, error)

    def _describe_retrieval(self, attributes: Attributes, policy: Policy) -> None:
        if self.index_version is not None:
            attributes[names.INDEX_STAMP] = policy.label(str(self.index_version))
        if arguments := attributes.get(names.RETRIEVAL_ARGUMENTS):
            attributes[names.QUERY] = query_of(orjson.loads(arguments))
        documents = documents_of(orjson.loads(self._result or b"null"), capture=policy.capture)
        if documents is not None:
            attributes[names.DOCUMENTS] = policy.json(orjson.dumps(documents))[0]


def _index_version(definition: Definition) -> str | None:
    version = definition.index_version
    try:
        return version() if callable(version) else version
    except Exception:
        report_fault("asking for a retrieval's index version")
        return None
