"""Where each attribute is kept in a row, and the way back from a row to the attributes that were sent.

A standard attribute goes to its column or, if it is content, to pieces. Any other stays in `attributes`. The row's
`details` note what a dialect added or corrected, and how each piece of content was spelled.
"""

from typing import Any

import orjson

from spangate import names
from spangate_collector.ingest import content
from spangate_collector.store.columns import SPANS, ContentKey, Row

Attributes = dict[str, Any]
Columns = dict[str, tuple[str, type]]
"""For each attribute, its column and the type that a value needs to go there."""

SPAN_COLUMNS: Columns = {
    names.OPERATION: ("operation", str),
    names.SOURCE: ("source", str),
    names.FINISH: ("finish", str),
    names.ERROR_TYPE: ("error_type", str),
    names.SESSION: ("session_id", str),
    names.USER: ("user_id", str),
    names.VARIANT: ("variant", str),
    names.TAGS: ("tags", list),
    names.AGENT_NAME: ("agent", str),
    names.FUNCTION: ("function", str),
    names.PROMPT_STAMP: ("prompt_stamp", str),
    names.TOOLS_STAMP: ("tools_stamp", str),
    names.INDEX_STAMP: ("index_stamp", str),
    names.PROVIDER: ("provider", str),
    names.SERVER: ("server", str),
    names.API: ("api", str),
    names.REQUEST_MODEL: ("request_model", str),
    names.RESPONSE_MODEL: ("served_model", str),
    names.RESPONSE_ID: ("response_id", str),
    names.RESULT_ID: ("result_id", str),
    names.STOP_REASONS: ("stop_reasons", list),
    names.TOOL_CALLS: ("tool_calls", list),
    names.TIER: ("tier", str),
    names.FIRST_CHUNK: ("first_chunk_s", float),
    names.RESULT_BYTES: ("result_bytes", int),
    names.CONTENT_STATE: ("content_state", str),
}
USAGE_COLUMNS: Columns = {key: (name, int) for name, key in names.USAGE.items() if name in SPANS.names}
CALL_COLUMNS = SPAN_COLUMNS | USAGE_COLUMNS

_MAX_COLUMN_CHARACTERS = 4096


class Keeper:
    """Fills rows from attributes, and gathers their content, for one request."""

    def __init__(self, contents: dict[ContentKey, bytes]) -> None:
        self._contents = contents
        # The same system prompt and tools come many times in a request.
        self._seen: dict[str, tuple[list[content.Piece], str | None]] = {}

    def keep(
        self, row: Row, day: int, sent: Attributes, standard: Attributes, own_content: frozenset[str], columns: Columns
    ) -> dict[str, Any]:
        """`standard` is `sent`, translated. Gives the row's details."""
        other: Attributes = {}
        spellings: dict[str, str | None] = {}  # None where the pieces are not what was sent.
        originals = {key: sent[key] for key in sent if key in own_content} if own_content else {}
        fields: list[str] = []
        pieces: list[content.Piece] = []
        for key, value in standard.items():
            if column := columns.get(key):
                kind = type(value)
                if kind is column[1] and (0 < len(value) < _MAX_COLUMN_CHARACTERS if kind is str else _fits(value)):
                    row[column[0]] = value
                    continue
            elif field := content.FIELDS.get(key):
                spelling = None
                if field not in spellings:
                    parts, spelling = self._split(field, value)
                    fields += [field] * len(parts)
                    pieces += parts
                    if value is not sent.get(key) or key != content.key_of(field, row.get("kind", "")):
                        spelling = None
                    spellings[field] = spelling
                if spelling is None and key in sent:
                    originals[key] = sent[key]
                continue
            if key not in own_content:
                other[key] = value
        details: dict[str, Any] = {"spellings": spellings} if spellings else {}
        if standard is not sent:
            details["added"] = [key for key in standard if key not in sent]
            details["corrected"] = {
                key: sent[key] for key in sent if standard[key] is not sent[key] and key not in originals
            }
        if originals:
            parts = content.split_originals(originals)
            fields += [content.ORIGINALS] * len(parts)
            pieces += parts
        if pieces:
            row["content_fields"], row["content_hashes"] = fields, [digest for digest, _ in pieces]
            for digest, body in pieces:
                self._contents[day, digest] = body
        if other:
            row["attributes"] = orjson.dumps(other)
        return details

    def _split(self, field: str, value: Any) -> tuple[list[content.Piece], str | None]:
        if field not in ("system", "tools") or type(value) is not str:
            return content.split(field, value)
        if value not in self._seen:
            self._seen[value] = content.split(field, value)
        return self._seen[value]


def standard_attributes(row: Row, columns: Columns) -> Attributes:
    """A stored row's attributes as they were after translation, without the content."""
    attributes = {key: value for key, (name, _) in columns.items() if (value := row[name]) not in (None, b"", [])}
    for key, value in attributes.items():
        if isinstance(value, bytes | list):
            attributes[key] = value.decode() if isinstance(value, bytes) else [item.decode() for item in value]
    return {**attributes, **orjson.loads(row["attributes"] or b"{}")}


def sent_attributes(row: Row, details: dict[str, Any], contents: dict[bytes, Any], columns: Columns) -> Attributes:
    """A stored row's attributes as the sender gave them."""
    attributes = standard_attributes(row, columns)
    documents: dict[str, list[Any]] = {}
    for field, digest in zip(row["content_fields"], row["content_hashes"], strict=True):
        if digest in contents:
            documents.setdefault(field.decode(), []).append(contents[digest])
    originals = content.join_originals(documents.pop(content.ORIGINALS, []))
    for field, parts in documents.items():
        if (spelling := details.get("spellings", {}).get(field, "compact")) is not None:
            attributes[content.key_of(field, row.get("kind", b"").decode())] = content.join(field, parts, spelling)
    if attributes.get(names.SOURCE) == "production":  # The default.
        del attributes[names.SOURCE]
    for key in details.get("added", ()):
        attributes.pop(key, None)
    return {**attributes, **details.get("corrected", {}), **originals}


def _fits(value: Any) -> bool:
    if type(value) is list:
        return bool(value) and all(type(item) is str for item in value)
    return bool(0 <= value < 10**10)
