"""A span's kind, from its standard operation."""

from collections.abc import Mapping
from typing import Any

from spangate import names

_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings"), "model"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), "agent"),
    "execute_tool": "tool",
    "retrieval": "retrieval",
}


def kind_of(attributes: Mapping[str, Any]) -> str:
    operation = attributes.get(names.OPERATION)
    return _KINDS.get(operation, "other") if type(operation) is str else "other"
