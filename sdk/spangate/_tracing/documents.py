"""Finding the query, and the documents' ids and scores, in what a retriever takes and returns."""

import re
from collections.abc import Iterator
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

_QUERY_NAMES = ("query", "q", "question", "text")
_LIST_NAMES = ("documents", "results", "matches", "hits", "points", "nodes", "data")
_ID_NAMES = ("id", "_id", "id_", "doc_id", "document_id", "chunk_id", "node_id")
_SCORE_NAMES = ("score", "_score", "relevance_score", "similarity", "distance")
IDENTIFYING_NAMES = (*_ID_NAMES, *_SCORE_NAMES)
_INNER_NAMES = ("metadata", "node", "document")
_LOOKS_LIKE_ID = re.compile(r"\S{1,128}")


def query_of(arguments: Any) -> str | None:
    if not isinstance(arguments, dict):
        return None
    candidates = [*(arguments.get(name) for name in _QUERY_NAMES), *arguments.values()]
    return next((value for value in candidates if isinstance(value, str)), None)


def documents_of(result: Any, *, capture: bool) -> list[dict[str, Any]] | None:
    """`[{"id", "score"}]`. A document with no id of its own is named by the hash of its content."""
    items = _items(result)
    if items is None:
        return None
    documents = []
    for item in items:
        document, score = item, _field(item, _SCORE_NAMES)
        if isinstance(item, list) and len(item) >= 2:
            score = next((value for value in reversed(item) if _is_number(value)), None)
            document = next((value for value in item if value is not score), None)
        found = _field(document, _ID_NAMES)
        # A bare string may be an id or a one-word passage, so with content off it is hashed either way.
        if isinstance(document, int) or (capture and isinstance(document, str) and _LOOKS_LIKE_ID.fullmatch(document)):
            found = document
        name = xxh3_64_hexdigest(orjson.dumps(document)) if found is None else str(found)
        documents.append({"id": name, "score": score if _is_number(score) else None})
    return documents


def passages_of(result: Any) -> list[dict[str, Any]]:
    """Like `documents_of`, with each document's `text`: its longest string, unless that is only its id."""
    documents = documents_of(result, capture=True) or []
    texts = [max(strings_in(item), key=len, default=None) for item in _items(result) or ()]
    return [{**one, "text": None if text == one["id"] else text} for one, text in zip(documents, texts, strict=True)]


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def _items(result: Any) -> list[Any] | None:
    if isinstance(result, list):
        is_pair = (
            len(result) == 2 and all(isinstance(half, list) for half in result) and len(result[0]) == len(result[1])
        )
        if is_pair and all(isinstance(name, str) for name in result[0]) and all(map(_is_number, result[1])):
            return list(map(list, zip(*result, strict=True)))  # The ids, and then the scores.
        return result
    if not isinstance(result, dict):
        return None
    if isinstance(ids := result.get("ids"), list):
        scores = result.get("scores") or result.get("distances") or []
        if ids and isinstance(ids[0], list):  # Chroma answers with one list for each query.
            ids, scores = ids[0], scores[0] if scores else []
        return [{"id": name, "score": scores[index] if index < len(scores) else None} for index, name in enumerate(ids)]
    if result and all(map(_is_number, result.values())):
        return list(map(list, result.items()))
    return next((items for name in _LIST_NAMES if (items := _items(result.get(name))) is not None), None)


def _field(document: Any, field_names: tuple[str, ...]) -> Any:
    if not isinstance(document, dict):
        return None
    for holder in (document, *(document.get(name) for name in _INNER_NAMES)):
        for name in field_names:
            if isinstance(holder, dict) and isinstance(holder.get(name), str | int | float):
                return holder[name]
    return None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
