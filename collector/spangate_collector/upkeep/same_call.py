"""Deciding which spans only repeat a model call that another span is billed for.

A span is a repeat when a better span records the same call. "Better" is one fixed order, so the outcome does not
depend on the order of arrival, and the best span of a call is never a repeat.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# A record with no duration, such as Logfire's result of a stream, is written just after the call that it describes.
_INSTANT_NS = 10**9
_MODEL_DECORATION = re.compile(rb"(?:[-@]\d{4}-?\d\d-?\d\d.*|-\d{4}|-latest|-v\d:\d)$")


class Node(NamedTuple):
    trace_id: bytes
    span_id: bytes
    parent_span_id: bytes
    start_ns: int
    duration_ns: int
    kind: bytes
    service: bytes
    scope_name: bytes
    response_id: bytes
    model: bytes
    is_embedding: bool
    input_tokens: int | None
    output_tokens: int | None
    has_raw_usage: bool
    is_priced: bool
    knows_cache: bool
    repeat: bool

    @property
    def counts(self) -> tuple[int, int]:
        return self.input_tokens or 0, self.output_tokens or 0

    @property
    def rank(self) -> tuple[object, ...]:
        """Lowest is best: the fullest account of the call, and then the innermost.

        The size of the counts plays no part, so one instrumentation wins every call that two have recorded.
        """
        lacks = (self.input_tokens is None, self.output_tokens is None, self.scope_name != b"spangate")
        detail = (not self.has_raw_usage, not self.scope_name.startswith(b"com.anthropic."), not self.is_priced)
        return (*lacks, *detail, not self.knows_cache, self.scope_name, self.duration_ns, -self.start_ns, self.span_id)

    @property
    def period(self) -> tuple[int, int]:
        return self.start_ns - (0 if self.duration_ns else _INSTANT_NS), self.start_ns + self.duration_ns


def twins(calls: Iterable[Node]) -> set[Node]:
    """Repeats among calls that two instrumentations each recorded at the same time."""
    groups: defaultdict[tuple[object, ...], list[Node]] = defaultdict(list)
    for call in calls:
        if call.response_id:
            groups[call.service, call.response_id].append(call)
        if all(call.counts):
            groups[call.service, call.trace_id, call.counts].append(call)
    repeats = set()
    for key, group in groups.items():
        for first, second in _overlapping(group):
            if first.scope_name != second.scope_name and (len(key) == 2 or _may_be_same(first, second)):
                repeats.add(_worse(first, second))
    return repeats


def nested(trace: list[Node]) -> set[Node]:
    """Repeats among one trace's model spans that lie inside one another."""
    by_id = {node.span_id: node for node in trace}
    nearest: defaultdict[Node, set[Node]] = defaultdict(set)
    repeats = set()
    for call in (node for node in trace if node.kind == b"model"):
        for depth, (outer, is_direct) in enumerate(_enclosing_calls(call, by_id)):
            if depth == 0:
                nearest[outer].add(call)
            if repeat := _repeat_of(outer, call, is_direct):
                repeats.add(repeat)
    for outer, inner in nearest.items():
        counts = [call.counts for call in inner - twins(inner) if any(call.counts)]
        if len(counts) > 1 and outer.counts == tuple(map(sum, zip(*counts, strict=True))):
            repeats.add(outer)
    return repeats


def _repeat_of(outer: Node, inner: Node, is_direct: bool) -> Node | None:
    """It looks at these two alone, since a mark is for good and their siblings may have yet to arrive."""
    if any(outer.counts) and outer.counts == inner.counts:
        return _worse(outer, inner)
    # Past a tool or an agent, the inner call is that step's own: some frameworks run tools inside the model's span.
    if not is_direct:
        return None
    if outer.response_id and outer.response_id == inner.response_id:
        return _worse(outer, inner)
    if not _may_be_same(outer, inner):
        return None
    if outer.output_tokens is None or inner.output_tokens is None:
        return _worse(outer, inner)
    # Instrumentations disagree on whether input includes the cache, but not on output.
    return outer if outer.output_tokens == inner.output_tokens else None


def _may_be_same(first: Node, second: Node) -> bool:
    """For two spans that share no response id: whether nothing tells them apart."""
    shorter, longer = sorted((_MODEL_DECORATION.sub(b"", call.model.lower()) for call in (first, second)), key=len)
    return (
        not (first.response_id and second.response_id)
        and first.is_embedding == second.is_embedding
        and longer.endswith(shorter)
    )


def _enclosing_calls(call: Node, by_id: dict[bytes, Node]) -> Iterator[tuple[Node, bool]]:
    """Each model span above `call`, nearest first, and whether no step lies between them."""
    node, seen, is_direct = call, {call.span_id}, True
    while (parent := by_id.get(node.parent_span_id)) and parent.span_id not in seen and len(seen) < 64:
        if parent.kind == b"model":
            yield parent, is_direct
        is_direct &= parent.kind in (b"model", b"other")
        seen.add(parent.span_id)
        node = parent


def _overlapping(group: list[Node]) -> Iterator[tuple[Node, Node]]:
    running: list[Node] = []
    for call in sorted(group, key=lambda call: call.period):
        running = [earlier for earlier in running if earlier.period[1] > call.period[0]]
        yield from ((earlier, call) for earlier in running)
        running.append(call)


def _worse(first: Node, second: Node) -> Node:
    return max(first, second, key=lambda call: call.rank)
