"""What differs between two spans' prompts or tools, as a unified diff."""

import difflib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from spangate.messages import parts_of
from spangate_collector.queries.contents import content_of, read_contents
from spangate_collector.store.columns import DAY_NS, Row
from spangate_collector.store.database import Database

MAX_DIFF_LINES = 200

_LINE_CHARACTERS = 300
_MAX_COMPARED_LINES = 2000
_MAX_PIECE_BYTES = 2 << 20
_PROMPT_MESSAGES = 4
_SPANS_A_QUERY = 2000
_SENTENCE_END = re.compile(r"(?<=[.!?;,] )")

_SPANS = """
SELECT toUnixTimestamp64Nano(start_time) AS start_ns, lower(hex(span_id)) AS id, content_fields, content_hashes
FROM spans FINAL
WHERE start_time IN (SELECT fromUnixTimestamp64Nano(arrayJoin({starts:Array(Int64)}), 'UTC'))
    AND id IN {ids:Array(String)}
"""


class Wanted(NamedTuple):
    spans: Sequence[tuple[int, str]]
    """The earlier span's start and id, and the later's."""
    field: str
    """`tools`, `system`, `input` or `prompt`, which is the system text wherever the request puts it."""
    position: int | None = None
    """Of one block in the field. Tools are compared as a whole, since one may have moved."""


def read_diffs(database: Database, wanted: Sequence[Wanted]) -> list[str | None]:
    """None where the content of either span is not kept."""
    references = sorted({span for one in wanted for span in one.spans})
    found: dict[tuple[int, str], Row] = {}
    for start in range(0, len(references), _SPANS_A_QUERY):
        starts, ids = zip(*references[start : start + _SPANS_A_QUERY], strict=True)
        for row in database.rows(_SPANS, {"starts": list(starts), "ids": list(ids)}):
            found[row["start_ns"], row["id"].decode()] = row
    sides = [[_narrowed(found.get(span), one) for span in one.spans] for one in wanted]
    keys = ((row["day"], digest) for pair in sides for row in pair if row for digest in row["content_hashes"])
    contents = read_contents(database, keys, max_bytes=_MAX_PIECE_BYTES)
    diffs = []
    for one, pair in zip(wanted, sides, strict=True):
        fields = [content_of([row], contents) for row in pair if row]
        is_whole = len(fields) == 2 and not any("content_state" in side for side in fields)
        diffs.append(unified(*(_lines(side, one) for side in fields)) if is_whole else None)
    return diffs


def unified(before: list[str], after: list[str]) -> str | None:
    # difflib is quadratic, so it gets only the part that differs, and not too much of that.
    same = next(
        (n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), min(len(before), len(after))
    )
    start = max(same - 2, 0)
    end = start + _MAX_COMPARED_LINES
    lines = list(difflib.unified_diff(before[start:end], after[start:end], lineterm="", n=2))[2:]
    lines = [
        re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), line) if line.startswith("@@") else line
        for line in lines
    ]
    if len(lines) > MAX_DIFF_LINES:
        lines[MAX_DIFF_LINES:] = [f"@@ {len(lines) - MAX_DIFF_LINES:,} more lines @@"]
    return "\n".join(lines) or None


def _narrowed(row: Row | None, wanted: Wanted) -> Row | None:
    """The row with only the pieces that the diff needs."""
    if row is None or not row["content_hashes"]:
        return None
    pieces = list(zip(row["content_fields"], row["content_hashes"], strict=True))
    messages = [piece for piece in pieces if piece[0] == b"input"]
    if wanted.field == "input":
        pieces = messages[wanted.position or 0 :][:1]
    elif wanted.field == "prompt":
        pieces = [piece for piece in pieces if piece[0] == b"system"] + messages[:_PROMPT_MESSAGES]
    else:
        pieces = [piece for piece in pieces if piece[0] == wanted.field.encode()]
    fields, hashes = zip(*pieces, strict=True) if pieces else ((), ())
    return {"day": row["start_ns"] // DAY_NS, "content_fields": fields, "content_hashes": hashes}


def _lines(fields: dict[str, Any], wanted: Wanted) -> list[str]:
    if wanted.field == "tools":
        return [line for tool in fields.get("tools", ()) for line in _text(tool)]
    parts = fields.get("system", [])
    if wanted.field == "system":
        parts = parts[wanted.position or 0 :][:1]
    for message in fields.get("input", ()):
        if wanted.field == "prompt" and message.get("role") not in ("system", "developer"):
            break
        parts += parts_of(message)
    return [line for part in parts for line in _text(part)]


def _text(part: dict[str, Any]) -> list[str]:
    """Keys stay in their order, which a cache can tell. A long line is split after sentences, to show where."""
    if part.get("type") == "text" and isinstance(part.get("content"), str):
        text = part["content"]
    else:
        text = json.dumps({key: part[key] for key in part if key != "native"}, indent=2, ensure_ascii=False)
    return [
        piece[start : start + _LINE_CHARACTERS]
        for line in text.split("\n")
        for piece in (_SENTENCE_END.split(line) if len(line) > _LINE_CHARACTERS else [line])
        for start in range(0, len(piece) or 1, _LINE_CHARACTERS)
    ]
