"""Keeping labels, the random queue's draws, and licences."""

import copy
import threading
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Self

import orjson
import pyarrow as pa

from spangate.models import Draw, LabelsSaved, StoredLabel
from spangate_collector.queries.values import is_id, moment, to_ns
from spangate_collector.store.database import Connections, Database

_TIME = pa.timestamp("us", "UTC")
_KEY = ("name", "item", "rater", "drawn")
_CONTENT = {"note", "input", "expect", "passages", "tools", "output", "output_2"}
_FIGURES = "name, item, rater, drawn, label, verdict, provenance, inclusion_probability, labelled_at"
_LABELS = pa.schema(
    {
        **dict.fromkeys((*_KEY, "provenance", "labelled_at"), pa.string()),
        **dict.fromkeys(("label", "verdict", "content"), pa.large_binary()),
        **dict.fromkeys(("revised_at", "first_at", "changed_at"), _TIME),
        "trace_id": pa.binary(16),
        "is_withdrawn": pa.bool_(),
        "inclusion_probability": pa.float64(),
    }
)
_ITEMS_A_QUERY = 1000


class LabelStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._reads: Connections = database
        self._saving = threading.Lock()

    def in_background(self) -> Self:
        """The same store, for work that polls all day and must leave the readers to people."""
        twin = copy.copy(self)
        twin._reads = self._database.upkeep
        return twin

    def labels(self, name: str) -> list[StoredLabel]:
        """Without content, by item. Where a rater met an item in two queues, the random one's label comes last."""
        sql = f"""
            SELECT {_FIGURES} FROM labels FINAL WHERE name = {{name:String}} AND NOT is_withdrawn
            ORDER BY item, rater, drawn = 'random', drawn
        """
        return [_label(row) for row in self._reads.rows(sql, {"name": name})]

    def with_content(self, name: str, labels: Sequence[StoredLabel]) -> list[StoredLabel]:
        held = self._rows(name, [one.item for one in labels])
        contents = (held.get(_key(one), {}).get("content") or b"{}" for one in labels)
        return [one.model_copy(update=orjson.loads(content)) for one, content in zip(labels, contents, strict=True)]

    def label_names(self) -> list[str]:
        sql = "SELECT DISTINCT name FROM labels FINAL WHERE NOT is_withdrawn ORDER BY name"
        return [row["name"].decode() for row in self._reads.rows(sql)]

    def save(self, labels: Sequence[StoredLabel], *, withdraw: bool = False) -> LabelsSaved:
        """Each replaces its rater's label of that item in that queue. All are stored, or none."""
        labels = [one.model_copy(update={"item": one.item.lower()}) if is_id(one.item, 16) else one for one in labels]
        with self._saving:
            held: dict[tuple[str, ...], dict[str, Any]] = {}
            for name in {one.name for one in labels}:
                held |= self._rows(name, [one.item for one in labels if one.name == name])
            now, rows, counts = datetime.now(UTC), {}, Counter[str]()
            for one in labels:
                old, row = held.get(_key(one), {}), _row(one, withdraw=withdraw)
                was, becomes = _meaning(old), _meaning(row)
                counts["unchanged" if was == becomes else "changed" if was else "added"] += 1
                rows[_key(one)] = row | {
                    "revised_at": now,
                    "first_at": old.get("first_at") or (now if becomes else None),
                    "changed_at": now if was and was != becomes else old.get("changed_at"),
                    "content": _joined(old.get("content"), row["content"]) if was == becomes else row["content"],
                }
            if rows:
                self._database.upkeep.insert("labels", pa.Table.from_pylist(list(rows.values()), _LABELS))
        return LabelsSaved(added=counts["added"], changed=counts["changed"], unchanged=counts["unchanged"])

    def changed_since(self, name: str, when: datetime) -> bool:
        """Whether a label that could count, and was there at that time, has been changed or withdrawn."""
        sql = f"""
            SELECT 1 FROM labels FINAL WHERE name = {{name:String}} AND drawn IN ('random', 'unknown')
                AND first_at <= {moment("when")} AND changed_at > {moment("when")} LIMIT 1
        """
        return bool(self._reads.rows(sql, {"name": name, "when": to_ns(when, 0)}))

    def draws(self, name: str) -> list[Draw]:
        """In order of time."""
        sql = f"""
            SELECT lower(hex(trace_id)) AS item, {", ".join(Draw._fields[1:])} FROM label_draws
            WHERE name = {{name:String}} ORDER BY drawn_at
        """
        return [Draw(**_decoded(row)) for row in self._reads.rows(sql, {"name": name})]

    def save_draws(self, name: str, draws: Sequence[Draw]) -> None:
        rows = [one._asdict() | {"name": name, "trace_id": bytes.fromhex(one.item)} for one in draws]
        if rows:
            self._database.upkeep.insert("label_draws", pa.Table.from_pylist(rows).drop_columns("item"))

    def licences(self, judge: str | None = None) -> list[bytes]:
        """The newest 100 of each judge, newest first."""
        sql = """
            SELECT body FROM licences FINAL WHERE {judge:String} IN ('', judge)
            ORDER BY issued_at DESC LIMIT 100 BY judge
        """
        return [row["body"] for row in self._reads.rows(sql, {"judge": judge or ""})]

    def save_licence(self, judge: str, issued_at: datetime, body: bytes) -> None:
        row = {"judge": [judge], "issued_at": pa.array([issued_at], _TIME), "body": [body]}
        self._database.upkeep.insert("licences", pa.table(row))

    def _rows(self, name: str, items: Sequence[str]) -> dict[tuple[str, ...], dict[str, Any]]:
        sql = "SELECT * FROM labels FINAL WHERE name = {name:String} AND item IN {items:Array(String)}"
        distinct = sorted(set(items))
        return {
            tuple(row[part].decode() for part in _KEY): row | {"provenance": row["provenance"].decode()}
            for start in range(0, len(distinct), _ITEMS_A_QUERY)
            for row in self._reads.rows(sql, {"name": name, "items": distinct[start : start + _ITEMS_A_QUERY]})
        }


def _key(label: StoredLabel) -> tuple[str, ...]:
    return tuple(getattr(label, part) for part in _KEY)


def _row(label: StoredLabel, *, withdraw: bool) -> dict[str, Any]:
    has_content = not withdraw and any(getattr(label, name) is not None for name in _CONTENT)
    return label.model_dump(include={*_KEY, "provenance", "inclusion_probability"}) | {
        "trace_id": bytes.fromhex(label.item) if is_id(label.item, 16) else bytes(16),
        "is_withdrawn": withdraw,
        "label": orjson.dumps(label.label),
        "verdict": orjson.dumps(label.verdict),
        "labelled_at": label.labelled_at or "",
        "content": label.model_dump_json(include=_CONTENT, exclude_none=True).encode() if has_content else b"",
    }


def _joined(old: bytes | None, new: bytes) -> bytes:
    """A label that is given again keeps whatever content it now leaves out, such as its note."""
    return orjson.dumps(orjson.loads(old) | orjson.loads(new)) if old and new else old or new


def _meaning(row: dict[str, Any]) -> tuple[bytes, str] | None:
    """What a calibration would make of it."""
    is_given = row and not row["is_withdrawn"] and row["label"] != b"null"
    return (row["label"], row["provenance"]) if is_given else None


def _label(row: dict[str, Any]) -> StoredLabel:
    values = {name: orjson.loads(row[name]) for name in ("label", "verdict")}
    return StoredLabel.model_validate(_decoded(row) | values | {"labelled_at": row["labelled_at"].decode() or None})


def _decoded(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in row.items()}
