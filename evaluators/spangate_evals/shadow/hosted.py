"""What a model request can make the provider itself do. No shadow sends a request that could act on the world."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# A list of what is harmless, so that a tool which a provider adds tomorrow is not sent.
_RUN_BY_THE_CALLER = "function|custom|namespace|bash|text_editor|memory|local_shell|apply_patch"
_ONLY_READ = (
    "web_search|web_search_preview|file_search|tool_search|tool_search_tool_bm25|tool_search_tool_regex|advisor|clock"
    "|wait|video_read|image_generation"
)
_HARMLESS = re.compile(rf"(?:{_RUN_BY_THE_CALLER}|{_ONLY_READ})(?:_[\d_]+)?")
# Servers to call, a stored prompt that may hold tools, and state at the provider that production goes on using.
_FIELDS = ("mcp_servers", "prompt", "container", "conversation")


def acting_parts(request: Mapping[str, Any]) -> list[str]:
    """The types of the tools, and the names of the fields, through which this request's JSON body could act."""
    found = [str(tool.get("type")) for tool in _tools(request) if can_act(tool)]
    found += [item["type"] for item in _objects(request.get("input")) if item.get("type") == "mcp_approval_response"]
    # In the completions API, a prompt is only text.
    found += [name for name in _FIELDS if request.get(name) and (name != "prompt" or isinstance(request[name], dict))]
    if isinstance(thread := request.get("thread"), dict) and thread.get("type") != "create":
        found.append("thread")
    return list(dict.fromkeys(found))


def can_act(tool: Mapping[str, Any]) -> bool:
    """Whether the provider runs this tool, and it might do more than read."""
    kind, environment = tool.get("type") or "custom", tool.get("environment")
    if kind == "shell":
        return not (isinstance(environment, dict) and environment.get("type") == "local")
    return not _HARMLESS.fullmatch(str(kind))


def _tools(holder: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Tools may also be in a namespace, or be added by an item of the input or a block of a message."""
    for tool in _objects(holder.get("tools")):
        yield tool
        yield from _tools(tool)
    for item in _objects(holder.get("input")):
        yield from _tools(item)
    for message in _objects(holder.get("messages")):
        for block in _objects(message.get("content")):
            if block.get("type") == "tool_addition":
                for added in _objects([block.get("tool")]):
                    # A plain reference names a tool that is in the request's own list.
                    if added.get("type") != "tool_reference":
                        yield from _objects([added.get("definition")]) or [added]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list | tuple) else []
