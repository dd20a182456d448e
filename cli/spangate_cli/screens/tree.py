"""One run, as a tree."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any

import click

from spangate.messages import added_messages, parts_of, preview
from spangate.models import PROBLEMS, Message, Span, TraceDetail
from spangate_cli.screens.cells import HEAD, marks, tokens, usage_cells
from spangate_cli.screens.traces import title
from spangate_cli.terminal import aligned, dim, inert, line, width
from spangate_dashboards import figures
from spangate_dashboards.waterfall import Row, short_name, waterfall

_DEEPEST = 20
_ENDING_CHARACTERS = 200


def trace_tree(trace: TraceDetail, url: str, *, content: bool) -> str:
    rows = waterfall(trace)
    cells = [
        [figures.duration(row.span.duration_s), *_usage(row.span), guide + _name(row.span)]
        for row, guide in zip(rows, _guides(rows), strict=True)
    ]
    total = [figures.duration(trace.duration_s), *usage_cells(trace.totals), dim("in all")]
    labels = {"session": trace.session_id, "user": trace.user_id, "variant": trace.variant}
    labels |= {"release": rows[0].span.stamps.release, "tags": ", ".join(trace.tags)}
    about = "".join(f"  {dim(name)} {line(text, 60)}" for name, text in labels.items() if text)
    previews = {"input": trace.input_preview, "output": trace.output_preview}
    blocks = [
        [title(trace), figures.timestamp(trace.start_time) + about, dim(line(f"{url}/traces/{trace.trace_id}"))],
        aligned(("time", *HEAD, "span"), [*cells, total]),
        [f"{dim(f'{name:6}')}  {line(text, width() - 8)}" for name, text in previews.items() if text and not content],
        list(dict.fromkeys(note for row in rows for note in _notes(row))),
        *(_contents([row.span for row in rows]) if content else ()),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _guides(rows: list[Row]) -> list[str]:
    """From the bottom up, where it is known whether a span has a later sibling."""
    guides: list[str] = []
    continued: set[int] = set()
    for row in reversed(rows):
        trunk = "".join("│ " if depth in continued else "  " for depth in range(1, min(row.depth, _DEEPEST)))
        guides.append(dim(trunk + ("├ " if row.depth in continued else "└ ")) if row.depth else "")
        continued = {depth for depth in continued if depth < min(row.depth, _DEEPEST)} | {row.depth}
    return guides[::-1]


def _usage(span: Span) -> list[str]:
    if span.kind != "model":
        return [""] * len(HEAD)
    read = span.cache_read_tokens
    hits = figures.percent(read / span.input_tokens if read is not None and span.input_tokens else None)
    return [tokens(span), hits, "repeat" if span.repeat else figures.dollars(span.cost_usd)]


def _name(span: Span) -> str:
    kind = "" if span.kind == "other" else f"{dim(span.kind)} "
    return kind + line(short_name(span.name), 80) + marks({span.finish: 1} if span.finish in PROBLEMS else {})


def _notes(row: Row) -> Iterator[str]:
    span, name = row.span, line(short_name(row.span.name), 80)
    if span.finish in PROBLEMS and not span.repeat:
        why = line(": ".join(filter(None, (span.error_type, span.error_message))) or span.stop_reason or "", 300)
        yield f"{marks({span.finish: 1}).lstrip()} {name}" + f" ({why})" * bool(why)
        if span.finish == "truncated" and (answer := line(" ".join(map(_words, span.output or ())))):
            yield f"  It ends: {'…' * (len(answer) > _ENDING_CHARACTERS)}{answer[-_ENDING_CHARACTERS:]}"
    if span.unpriced_reason and not span.repeat:
        yield f"{dim('unpriced')} {name}: {line(span.unpriced_reason)}"
    for tool in row.untraced_tools:
        yield f"{dim('tool call')} {line(tool, 80)}, which has no span of its own"
    for score in span.scores:
        value = f"{score.value:g}" if score.value is not None else line(score.label or figures.UNKNOWN, 80)
        yield f"{dim('score')} {line(score.name, 80)}: {value}"


def _contents(spans: list[Span]) -> Iterator[list[str]]:
    """A model call shows only what it added to the one before."""
    earlier: Span | None = None
    for span in spans:
        pieces = [(name, getattr(span, name)) for name in ("arguments", "query", "documents", "result")]
        if span.system and not (earlier and earlier.system == span.system):
            pieces.append(("system", _words({"parts": span.system})))
        given = added_messages(earlier.input or () if earlier else (), span.input or ())
        pieces += [(str(message.get("role")), _words(message)) for message in (*given, *(span.output or ()))]
        earlier = span if span.kind == "model" else earlier
        state = dim(f"  content: {line(span.content_state)}") if span.content_state not in (None, "whole") else ""
        yield [
            click.style("● ", bold=True) + _name(span) + state,
            *(
                f"  {dim(line(name, 40))}\n{textwrap.indent(inert(_written(value)), '    ')}"
                for name, value in pieces
                if value is not None
            ),
        ]


def _words(message: Message) -> str:
    return "\n".join(map(_part, parts_of(message)))


def _part(part: dict[str, Any]) -> str:
    match part.get("type"):
        case "text":
            return _written(part.get("content"))
        case "reasoning":
            return f"[reasoning] {_written(part.get('content', ''))}"
        case "tool_call":
            return f"{part.get('name')}({_written(part.get('arguments'))})"
        case "tool_call_response":
            return f"[tool result] {_written(part.get('response'))}"
    return preview(part) or ""


def _written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
