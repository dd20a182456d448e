"""New model calls for the cache watch, each with its prefix. Another sender's comes from its messages."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson
import pyarrow as pa
from xxhash import xxh3_64_digest

from spangate import names, prefix
from spangate.models import PromptCall
from spangate_collector.queries.contents import content_of, read_contents
from spangate_collector.queries.values import END, moment
from spangate_collector.store.columns import DAY_NS, Row
from spangate_collector.store.database import Database

CALLS_A_SITE = 600
MAX_CALLS = 50_000

_OPENING_MESSAGES = 3
_MAX_REMEMBERED_BYTES = 32 << 20
_MAX_PIECE_BYTES = 4 << 20
_IDS_A_QUERY = 5000
_FIELDS = len(PromptCall._fields) - 1
_NOT_READ = ("native", "cache_control")
_PROMPT_FIELDS = (b"tools", b"system")
_ATTRIBUTES = {
    "speed": names.SPEED,
    "geography": names.GEOGRAPHY,
    "miss_reason": names.CACHE_MISS_REASON,
    "hashes": names.PREFIX_HASHES,
    "layout": names.PREFIX_LAYOUT,
    "heads": names.PREFIX_HEADS,
    "parameters": names.PREFIX_PARAMETERS,
    "markers": names.CACHE_MARKERS,
}

# Old spans are history that someone has imported, and no reason to wake anyone.
_NEW = """
ingested_at > fromUnixTimestamp64Micro({after:Int64}) AND ingested_at <= fromUnixTimestamp64Micro({until:Int64})
AND start_time > fromUnixTimestamp64Micro({until:Int64}) - INTERVAL 1 DAY
AND kind = 'model' AND source = 'production' AND NOT repeat AND operation != 'embeddings' AND result_id = ''
AND input_tokens IS NOT NULL AND (scope_name = 'spangate' OR notEmpty(content_fields))
"""
_SITE = "cityHash64(service, if(scope_name = 'spangate', (agent, function), ('', request_model)))"
# The narrow columns alone say which calls to read, so that a flood costs little more than a trickle.
_CHOSEN = f"""
SELECT start_time FROM spans WHERE {_NEW} ORDER BY start_time DESC LIMIT {CALLS_A_SITE} BY {_SITE} LIMIT {MAX_CALLS}
"""
_COUNTS = f"""
SELECT {_SITE} AS site, count() AS calls FROM spans WHERE {_NEW} GROUP BY site
"""
_OWN = ", ".join(f"`{key}` String" for key in _ATTRIBUTES.values())
_CALLS = f"""
WITH JSONExtract(attributes, 'Tuple({_OWN})') AS own
SELECT toUnixTimestamp64Nano(start_time) AS start_ns, start_ns + toInt64(duration_ns) AS end_ns,
    toUnixTimestamp64Micro(ingested_at) AS ingested_us, lower(hex(trace_id)) AS trace, lower(hex(span_id)) AS span,
    service, call_site, CAST(scope_name = 'spangate', 'Bool') AS is_own,
    if(session_id = '', user_id, session_id) AS session,
    provider, server, api, request_model, served_model, tier, release, prompt_stamp, tools_stamp, input_tokens,
    cache_read_tokens, cache_write_tokens, ifNull(cache_write_1h_tokens, 0) AS written_1h,
    {", ".join(f"own.{number} AS {name}" for number, name in enumerate(_ATTRIBUTES, 1))},
    {_SITE} AS site, hex(parent_span_id) AS parent,
    content_fields, content_hashes
FROM (SELECT * FROM figures WHERE start_time IN ({_CHOSEN}) AND {_NEW})
ORDER BY start_time LIMIT {2 * MAX_CALLS}
"""
_PARENTS = f"""
SELECT hex(span_id) AS id, name FROM spans
WHERE start_time BETWEEN {moment("first")} - INTERVAL 1 DAY AND {moment("last")} + INTERVAL 1 SECOND
    AND {END} >= {{first:Int64}} - 1000000000
    AND span_id IN (SELECT toFixedString(unhex(arrayJoin({{ids:Array(String)}})), 8))
"""


class _Block(NamedTuple):
    digest: bytes
    size: int = 0
    role: Any = None
    marker: None = None
    lead: prefix.Lead | None = None
    document: Any = None


class PromptCalls:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._blocks: dict[bytes, list[_Block]] = {}
        self._bytes = 0

    def between(self, after_us: int, until_us: int) -> list[PromptCall]:
        """The calls that were ingested in this period, or the newest of them, in order of their start."""
        period = {"after": after_us, "until": until_us}
        sites = self._database.upkeep.rows(_COUNTS, period)
        if not sites:
            return []
        table = self._database.upkeep.table(_CALLS, period)
        columns = [
            column.cast(pa.string()) if column.type == pa.binary() else column for column in table.columns[:_FIELDS]
        ]
        calls = list(map(PromptCall, *(column.to_pylist() for column in columns)))
        others = [index for index, call in enumerate(calls) if not call.is_own]
        if others:
            rows = table.select(["start_ns", "parent", "content_fields", "content_hashes"]).take(others).to_pylist()
            for index, changes in zip(others, self._describe(rows), strict=True):
                calls[index] = calls[index]._replace(**changes)
        keys = table["site"].to_pylist()
        read = Counter(keys)
        weights = {
            site["site"]: site["calls"] / read[site["site"]]
            for site in sites
            if site["calls"] > CALLS_A_SITE and read[site["site"]]
        }
        return [
            call._replace(weight=weights[key]) if key in weights else call
            for call, key in zip(calls, keys, strict=True)
        ]

    def _describe(self, rows: list[Row]) -> Iterator[dict[str, Any]]:
        parents = self._parent_names(rows)
        if self._bytes > _MAX_REMEMBERED_BYTES:
            self._blocks, self._bytes = {}, 0
        pieces = [_pieces(row) for row in rows]
        self._learn(
            {
                digest: (row["start_ns"] // DAY_NS, field)
                for row, (opening, _) in zip(rows, pieces, strict=True)
                for field, digest in opening
                if digest not in self._blocks
            }
        )
        for row, (opening, rest) in zip(rows, pieces, strict=True):
            described = {"call_site": parents.get(row["parent"])}
            if opening and all(digest in self._blocks for _, digest in opening):
                fields = [field for field, digest in opening for _ in self._blocks[digest]]
                blocks = [block for _, digest in opening for block in self._blocks[digest]]
                documents = [block.document for block in blocks]
                tools, system = (fields.count(field) for field in _PROMPT_FIELDS)
                found = prefix.describe([*blocks, *map(_Block, rest)], tools, system, documents.__getitem__)
                described |= {name: found[key] for name, key in _ATTRIBUTES.items() if key in found}
            yield described

    def _learn(self, unknown: dict[bytes, tuple[int, bytes]]) -> None:
        keys = [(day, digest) for digest, (day, _) in unknown.items()]
        contents = read_contents(self._database, keys, max_bytes=_MAX_PIECE_BYTES)
        for digest in contents:
            field = unknown[digest][1]
            row = {"content_fields": [field], "content_hashes": [digest]}
            self._blocks[digest] = blocks = []
            for document in content_of([row], contents).get(field.decode(), ()):
                data = orjson.dumps({key: document[key] for key in document if key not in _NOT_READ})
                role = document.get("role") if field == b"input" else None
                # A message has the digest that it would have later in the list, where it is not read.
                own = digest if field == b"input" else xxh3_64_digest(data)
                blocks.append(_Block(own, len(data), role, None, prefix.lead_of(document, len(data)), document))
                self._bytes += 4 * len(data) + 500

    def _parent_names(self, rows: list[Row]) -> dict[bytes, str]:
        ids = sorted({row["parent"].decode() for row in rows} - {""})
        found = {b"": ""}
        for start in range(0, len(ids), _IDS_A_QUERY):
            period = {"first": rows[0]["start_ns"], "last": rows[-1]["start_ns"]}
            for parent in self._database.upkeep.rows(_PARENTS, period | {"ids": ids[start : start + _IDS_A_QUERY]}):
                found[parent["id"]] = parent["name"].decode()
        return found


def _pieces(row: Row) -> tuple[list[tuple[bytes, bytes]], list[bytes]]:
    """The pieces that have to be read, in cache order; and the later messages, whose hashes are enough."""
    pieces = list(zip(row["content_fields"], row["content_hashes"], strict=True))
    messages = [piece for piece in pieces if piece[0] == b"input"]
    opening = [piece for field in _PROMPT_FIELDS for piece in pieces if piece[0] == field]
    return opening + messages[:_OPENING_MESSAGES], [digest for _, digest in messages[_OPENING_MESSAGES:]]
