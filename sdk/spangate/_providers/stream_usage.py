"""Asking a chat stream for its usage, which it otherwise leaves out, without the caller noticing."""

from typing import Any

from spangate._providers.api import mapping
from spangate._providers.call import Call

_refusals: set[tuple[str, str]] = set()


def ask(call: Call, options: Any) -> None:
    extra = options.extra_json or {}
    given = extra.get("stream_options", mapping(options.json_data).get("stream_options")) or {}
    if isinstance(given, dict) and "include_usage" not in given and _server(call) not in _refusals:
        options.extra_json = {**extra, "stream_options": {**given, "include_usage": True}}
        call.usage_added = True


def may_be_the_cause(call: Call, error: Exception) -> bool:
    """Whether the server may have refused the request because of what `ask` added. Such a request is not billed."""
    status = getattr(error, "status_code", None)
    if not call.usage_added or status is None:
        return False
    if "stream_options" in str(error) or "include_usage" in str(error):
        return True
    return status in (400, 422) and call.base_url.host != "api.openai.com"


def remember_refusal(call: Call) -> None:
    if len(_refusals) < 1024:
        _refusals.add(_server(call))


def _server(call: Call) -> tuple[str, str]:
    # Behind a gateway, each model may be another server.
    return str(call.base_url), str(call.model)
