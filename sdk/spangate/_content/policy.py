"""The one gate that content passes on its way out: on or off, redacted, and cut to size."""

import functools
import re
from enum import IntEnum
from typing import Any

import orjson

from spangate._content.secrets import REDACTED, Secrets, is_key_in_lines, is_secret_field
from spangate._log import warn_once
from spangate._settings import Settings
from spangate.jsontext import valid_text
from spangate.replay import REFERENCE

MAX_STRING_CHARACTERS = 1 << 20
MAX_CONTENT_BYTES = 16 << 20
MAX_LABEL_CHARACTERS = 1024
WITHHELD = "[withheld: the redactor failed]"

_MAX_RECURRING_BYTES = 8192
# The words that give messages their shape. None can be a secret, and a broad redactor must not break the shape.
_STRUCTURE = frozenset(
    "role parts type content native name id arguments response text reasoning tool_call tool_call_response "
    "server_tool_call server_tool_call_response blob file uri refusal compaction system developer user assistant "
    f"tool function description parameters modality mime_type image audio document is_error score {REFERENCE}".split()
)


class ContentState(IntEnum):
    """How close recorded content is to the real thing. A span takes the highest state of its pieces."""

    whole = 0
    redacted = 1
    cut = 2
    off = 3


def cut_mark(what: str) -> str:
    return f"[spangate cut {what}]"


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.capture = settings.capture_content
        self._redactors = settings.redactors
        self._secrets = Secrets(settings.token)
        self._labels: dict[str, str] = {}
        self._recurring = functools.lru_cache(256)(self.json)

    def json(self, data: bytes) -> tuple[bytes, ContentState]:
        """A JSON document as it may be sent."""
        if not (self._redactors or len(data) > MAX_STRING_CHARACTERS or self._secrets.suspect(data.decode())):
            return data, ContentState.whole
        states = {ContentState.whole}
        data = orjson.dumps(self._value(orjson.loads(data), states))
        if len(data) > MAX_CONTENT_BYTES:
            return orjson.dumps(cut_mark(f"{len(data):,} bytes")), ContentState.cut
        return data, max(states)

    def recurring_json(self, data: bytes) -> tuple[bytes, ContentState]:
        """For a document that is likely to come again, such as a request's settings."""
        return self._recurring(data) if len(data) < _MAX_RECURRING_BYTES else self.json(data)

    def text(self, text: str) -> str:
        return self._text(valid_text(text), set())

    def label(self, text: str) -> str:
        """A name or id that the user chose to send, even with content off. Only the built-in rules apply."""
        label = self._labels.get(text)
        if label is None:
            label = self._secrets.redact(valid_text(text[: 2 * MAX_LABEL_CHARACTERS]))[:MAX_LABEL_CHARACTERS]
            if len(self._labels) >= 4096:
                self._labels.clear()
            if len(text) <= MAX_LABEL_CHARACTERS:
                self._labels[text] = label
        return label

    def _value(self, value: Any, states: set[ContentState]) -> Any:
        if isinstance(value, str):
            return self._text(value, states)
        if isinstance(value, list):
            if is_key_in_lines(value):
                states.add(ContentState.redacted)
                value = self._secrets.redact("\n".join(map(str, value))).split("\n")
            return [self._value(item, states) for item in value]
        if not isinstance(value, dict) or (len(value) == 1 and isinstance(value.get(REFERENCE), list)):
            return value
        safe: dict[str, Any] = {}
        for name, item in value.items():
            safe_name = self._text(name, states)
            if safe_name in safe:
                safe_name += f" {len(safe)}"
            if is_secret_field(name, item):
                states.add(ContentState.redacted)
                safe[safe_name] = REDACTED
            else:
                safe[safe_name] = self._value(item, states)
        return safe

    def _text(self, text: str, states: set[ContentState]) -> str:
        if text in _STRUCTURE:
            return text
        if len(text) <= MAX_STRING_CHARACTERS:
            return self._redact(text, states)
        states.add(ContentState.cut)
        if " " not in text[:4096] and (text.startswith("data:") or re.fullmatch(r"[\w+/\r\n-]+", text[:4096])):
            return cut_mark(f"{len(text):,} characters of base64")
        # Redact past the cut, so that no secret is left as an unrecognisable half.
        head = self._redact(text[: MAX_STRING_CHARACTERS + 16384], states)[:-16384]
        return head + cut_mark(f"{len(text) - MAX_STRING_CHARACTERS:,} characters")

    def _redact(self, text: str, states: set[ContentState]) -> str:
        safe = self._secrets.redact(text)
        try:
            for redactor in self._redactors:
                safe = valid_text(redactor.sub(REDACTED, safe) if isinstance(redactor, re.Pattern) else redactor(safe))
        except Exception as error:
            # Only the type is logged: the message may quote the text that was to be hidden.
            warn_once("a redactor failed (%s), so the text it was given is withheld", type(error).__name__)
            states.add(ContentState.cut)
            return WITHHELD
        if safe != text:
            states.add(ContentState.redacted)
        return safe
