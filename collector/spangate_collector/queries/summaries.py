"""A run in brief, worked out from its spans."""

from typing import Any, NamedTuple

from spangate.finish import Finish
from spangate.messages import preview
from spangate.models import Trace
from spangate_collector.queries.contents import read_contents
from spangate_collector.queries.usage import FIGURES, TOTALS, totals_of
from spangate_collector.queries.values import END, RANK, TRACES, Position, from_ns, moment, text, texts
from spangate_collector.store.columns import ContentKey
from spangate_collector.store.database import Database

_PROBLEMS: tuple[Finish, ...] = ("error", "refused", "truncated", "abandoned")
_PREVIEW_SOURCE_BYTES = 1 << 20

# Finding a trace by its id consults every granule's Bloom filter, which is slow under FINAL. So a first query
# finds when the traces ran, and the rest read only that period.
_PERIOD = f"""
SELECT toUnixTimestamp64Nano(min(start_time)) AS first, toUnixTimestamp64Nano(max(start_time)) AS last
FROM spans WHERE trace_id IN {TRACES}
"""
IN_TRACES = f"trace_id IN {TRACES} AND start_time BETWEEN {moment('first')} AND {moment('last')}"

# The top span is the one with no parent or, until that arrives, the earliest. Where it has no content, the
# previews come from the first span to be given something and the last to produce something.
_SUMMARIES = f"""
WITH {RANK} AS rank,
    {END} AS own_end_ns,
    content_hashes[arrayLastIndex(field -> field IN ('input', 'arguments'), content_fields)] AS given,
    content_hashes[arrayLastIndex(field -> field IN ('output', 'result'), content_fields)] AS made,
    toFixedString('', 16) AS nothing, {FIGURES}
SELECT
    trace_id,
    toUnixTimestamp64Nano(min(start_time)) AS start_ns,
    max(own_end_ns) AS end_ns,
    argMin((name, kind, service, finish, agent), rank) AS top,
    argMinIf((toUInt16(toDate(start_time)), given), rank, given != nothing) AS first_words,
    argMinIf((toUInt16(toDate(start_time)), made), (parent_span_id != '', -own_end_ns), made != nothing) AS last_words,
    argMinIf(session_id, rank, session_id != '') AS any_session_id,
    argMinIf(user_id, rank, user_id != '') AS any_user_id,
    argMinIf(variant, rank, variant != '') AS any_variant,
    arraySort(groupUniqArrayArray(32)(tags)) AS all_tags,
    arraySort(groupUniqArrayIf(32)(model, kind = 'model' AND model != '')) AS models,
    {", ".join(f"countIf(finish = '{finish}' AND NOT repeat) AS {finish}" for finish in _PROBLEMS)},
    {TOTALS}
FROM spans FINAL WHERE {IN_TRACES} GROUP BY trace_id
"""


class Summary(NamedTuple):
    position: Position
    trace: Trace
    previews: tuple[ContentKey, ContentKey]


def locate(database: Database, trace_ids: list[str]) -> dict[str, Any]:
    """The parameters for `IN_TRACES`."""
    return {"trace_ids": trace_ids, **database.rows(_PERIOD, {"trace_ids": trace_ids})[0]}


def read_summaries(database: Database, located: dict[str, Any]) -> list[Summary]:
    """Oldest first."""
    return sorted(map(_summary, database.rows(_SUMMARIES, located)), key=lambda summary: summary.position)


def add_previews(database: Database, summaries: list[Summary]) -> list[Trace]:
    keys = [key for summary in summaries for key in summary.previews if any(key[1])]
    contents = read_contents(database, keys, max_bytes=_PREVIEW_SOURCE_BYTES)
    for _, trace, previews in summaries:
        trace.input_preview, trace.output_preview = (preview(contents.get(digest)) for _, digest in previews)
    return [summary.trace for summary in summaries]


def _summary(row: dict[str, Any]) -> Summary:
    name, kind, service, finish, agent = texts(row["top"].values())
    trace = Trace.model_validate(
        {
            "trace_id": row["trace_id"].hex(),
            "name": name,
            "kind": kind,
            "service": service,
            "start_time": from_ns(row["start_ns"]),
            "duration_s": (row["end_ns"] - row["start_ns"]) / 1e9,
            "finish": finish,
            "problems": {problem: row[problem] for problem in _PROBLEMS if row[problem]},
            "agent": agent or None,
            "session_id": text(row["any_session_id"]),
            "user_id": text(row["any_user_id"]),
            "variant": text(row["any_variant"]),
            "tags": texts(row["all_tags"]),
            "models": texts(row["models"]),
            "totals": totals_of(row),
        }
    )
    first, last = (tuple(row[words].values()) for words in ("first_words", "last_words"))
    return Summary((row["start_ns"], trace.trace_id), trace, (first, last))
