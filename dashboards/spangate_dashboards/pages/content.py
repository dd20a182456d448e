"""Users' content as HTML. It is always text: no tag, link or remote image in it comes alive."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from spangate.messages import answered_calls, parsed, parts_of, preview
from spangate.models import Message

_MAX_STYLED_CHARACTERS = 100_000
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*")(:)?|-?\d[\d.eE+-]*|true|false|null')
_INLINE_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(["link", "image", "autolink", "reference", "entity"])


class Shown(NamedTuple):
    """A message, ready for its template."""

    role: str
    parts: list[dict[str, Any]]
    preview: str
    answers: dict[int, str]
    """For each part that is a tool's result, by position, the tool's name."""


def shown(messages: Sequence[Message]) -> list[Shown]:
    tools = {id(response): str(call.get("name")) for call, response in answered_calls(messages)}
    result = []
    for message in messages:
        parts = parts_of(message) or (
            [] if "parts" in message else [{"type": "text", "content": message.get("content")}]
        )
        # Anthropic sends tool results in the user's name.
        only_results = parts and all(part.get("type") == "tool_call_response" for part in parts)
        role = "tool" if only_results else str(message.get("role") or "message")
        answers = {
            index: str(name)
            for index, part in enumerate(parts)
            if (name := tools.get(id(part)) or (only_results and part.get("name")))
        }
        result.append(Shown(role, parts, preview({"parts": parts}) or "", answers))
    return result


def value(content: Any) -> Markup:
    """Text as it is, and anything else as indented JSON."""
    content = parsed(content)
    if isinstance(content, list) and content and all(_is_text_block(block) for block in content):
        content = parsed("\n".join(block["text"] for block in content))
    if isinstance(content, str):
        return (
            Markup('<div class="text">{}</div>').format(content) if content else Markup('<div class="none">empty</div>')
        )
    text = orjson.dumps(content, option=orjson.OPT_INDENT_2).decode()
    return Markup('<pre class="json">{}</pre>').format(_coloured(text) if len(text) < _MAX_STYLED_CHARACTERS else text)


def markdown(content: Any) -> Markup:
    """Models write Markdown for their readers. Prompts are shown as they were sent instead."""
    if not isinstance(content, str) or len(content) > _MAX_STYLED_CHARACTERS or parsed(content) is not content:
        return value(content)
    return Markup('<div class="markdown">{}</div>').format(Markup(_MARKDOWN.render(content)))


def sentence(reason: str) -> str:
    """A reason, which is written to follow a colon, standing alone."""
    return f"{reason[:1].upper()}{reason[1:].removesuffix('.')}."


def inline_image(part: dict[str, Any]) -> str | None:
    address = str(part.get("uri") or f"data:{part.get('mime_type')};base64,{part.get('content')}")
    return address if _INLINE_IMAGE.fullmatch(address) else None


def _is_text_block(block: Any) -> bool:
    return isinstance(block, dict) and block.keys() == {"type", "text"} and isinstance(block["text"], str)


def _coloured(text: str) -> Markup:
    pieces, end = [], 0
    for token in _JSON_TOKEN.finditer(text):
        style = "key" if token[2] else "string" if token[1] else "literal"
        # Between tokens there is only JSON's own punctuation.
        pieces.append(f'{text[end : token.start()]}<span class="{style}">{escape(token[0])}</span>')
        end = token.end()
    return Markup("".join(pieces) + text[end:])
