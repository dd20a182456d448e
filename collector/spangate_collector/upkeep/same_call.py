"""Deciding which spans only repeat a model call that another span is billed for.

A span is a repeat when a better span records the same call. "Better" is one fixed order, so the outcome does not
depend on the order of arrival, and the best span of a call is never a repeat.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# A record with no duration, such as Logfire's result of a stream, is written just after the call that it describes.
_INSTANT_NS = 10**9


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
    input_tokens: int | None
    output_tokens: int | None
    is_priced: bool
    knows_cache: bool
    repeat: bool

    @property
    def counts(self) -> tuple[int, int]:
        return self.input_tokens or 0, self.output_tokens or 0

    @property
    def rank(self) -> tuple[object, ...]:
        """Lowest is best: the fullest account of the call, and then the innermost."""
        lacks = (self.input_tokens is None, self.output_tokens is None, self.scope_name != b"spangate")
        detail = (-sum(self.counts), not self.is_priced, not self.knows_cache)
        return (*lacks, *detail, self.scope_name, self.duration_ns, -self.start_ns, self.span_id)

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
            # Equal counts in one trace identify a call only where a response id cannot.
            if first.scope_name != second.scope_name and (
                len(key) == 2 or not (first.response_id and second.response_id)
            ):
                repeats.add(_worse(first, second))
    return repeats


def nested(trace: list[Node]) -> set[Node]:
    """Repeats among one trace's model spans that lie inside one another."""
    by_id = {node.span_id: node for node in trace}
    inside: defaultdict[Node, list[tuple[Node, bool, bool]]] = defaultdict(list)
    for call in trace:
        if call.kind == b"model":
            for outer, is_direct, is_nearest in _enclosing_calls(call, by_id):
                inside[outer].append((call, is_direct, is_nearest))
    repeats = set()
    for outer, inner in inside.items():
        nearest = [call for call, _, is_nearest in inner if is_nearest and any(call.counts)]
        total = tuple(map(sum, zip(*(call.counts for call in nearest), strict=True)))
        if len(nearest) > 1 and outer.counts == total:
            repeats.add(outer)
        else:
            repeats.update(
                _worse(outer, call) for call, is_direct, _ in inner if _is_same(outer, call, is_direct, inner)
            )
    return repeats


def _is_same(outer: Node, inner: Node, is_direct: bool, siblings: list[tuple[Node, bool, bool]]) -> bool:
    if any(outer.counts) and outer.counts == inner.counts:
        return True
    # Past a tool or an agent, the inner call is that step's own: some frameworks run tools inside the model's span.
    if not is_direct:
        return False
    if outer.response_id and outer.response_id == inner.response_id:
        return True
    if not any(outer.counts):
        return True
    # Instrumentations disagree on whether input includes the cache, but not on output.
    only_one = sum(is_nearest for _, _, is_nearest in siblings) == 1
    return only_one and (inner.output_tokens is None or inner.output_tokens == outer.output_tokens)


def _enclosing_calls(call: Node, by_id: dict[bytes, Node]) -> Iterator[tuple[Node, bool, bool]]:
    """Each model span above `call`, whether no step lies between them, and whether no other model span does."""
    node, seen, is_direct, is_nearest = call, {call.span_id}, True, True
    while (parent := by_id.get(node.parent_span_id)) and parent.span_id not in seen and len(seen) < 64:
        if parent.kind == b"model":
            yield parent, is_direct, is_nearest
            is_nearest = False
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
