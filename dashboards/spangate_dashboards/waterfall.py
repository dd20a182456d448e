"""A trace's spans as a tree of rows on one time axis."""

import re
from collections import defaultdict
from typing import NamedTuple

from spangate.models import Span, TraceDetail


class Row(NamedTuple):
    span: Span
    depth: int
    has_children: bool
    left: float
    width: float
    """`left` and `width` are percentages of the trace's duration."""
    untraced_tools: list[str]
    """Tools that the model called, and that have no span of their own."""


def waterfall(trace: TraceDetail) -> list[Row]:
    ids = {span.span_id for span in trace.spans}
    children: defaultdict[str | None, list[Span]] = defaultdict(list)
    for span in trace.spans:
        children[span.parent_span_id if span.parent_span_id in ids else None].append(span)
    # Senders put a tool's name among other words, as in `execute_tool lookup` and `lookup.tool`.
    steps = (span.name for span in trace.spans if span.kind in ("tool", "retrieval", "agent"))
    traced = {word for name in steps for word in (short_name(name), *re.split(r"[\s.:]", name))}
    scale = 100 / (trace.duration_s or 1)
    rows: list[Row] = []
    shown: set[int] = set()
    # Spans whose parents form a loop are under no root. Trying every span afterwards still shows them.
    for top in (*children[None], *trace.spans):
        stack = [(top, 0)]
        while stack:
            span, depth = stack.pop()
            if id(span) not in shown:
                shown.add(id(span))
                below = children[span.span_id]
                left = (span.start_time - trace.start_time).total_seconds() * scale
                untraced = [] if span.repeat else [call.name for call in span.tool_calls if call.name not in traced]
                rows.append(Row(span, depth, bool(below), left, span.duration_s * scale, untraced))
                stack.extend((child, depth + 1) for child in reversed(below))
    return rows


def last_call_under(agent: Span, trace: TraceDetail) -> Span | None:
    """The agent's own last chat call, whose messages are its whole conversation."""
    inside = {agent.span_id}
    last = None
    for row in waterfall(trace):
        span = row.span
        if span.parent_span_id in inside and span.kind != "agent":
            inside.add(span.span_id)
            if span.kind == "model" and not span.name.startswith("embeddings"):
                last = span if last is None or span.start_time >= last.start_time else last
    return last


def short_name(name: str) -> str:
    """A span's name without the operation that it starts with, which the page shows as an icon."""
    operation, _, rest = name.partition(" ")
    return (
        rest
        if rest and operation in ("invoke_agent", "execute_tool", "retrieval", "chat", "generate_content")
        else name
    )
