"""Asking a chat stream for its usage, which it otherwise leaves out, without the caller noticing."""

import re
from collections import Counter
from typing import Any

from spangate._providers.api import mapping
from spangate._providers.call import Call

_VAGUE_REFUSALS = 3
"""A refusal that does not name the option may be a coincidence, so it takes this many to stop asking."""

_refusals: Counter[tuple[str, str]] = Counter()


def ask(call: Call, options: Any) -> None:
    extra = options.extra_json or {}
    given = extra.get("stream_options", mapping(options.json_data).get("stream_options")) or {}
    if isinstance(given, dict) and "include_usage" not in given and _refusals[_server(call)] < _VAGUE_REFUSALS:
        options.extra_json = {**extra, "stream_options": {**given, "include_usage": True}}
        call.usage_added = True


def suspicion(call: Call, error: Exception) -> int:
    """Above 0 if the server may have refused the request because of what `ask` added. Such a request is not billed."""
    status = getattr(error, "status_code", None)
    if not call.usage_added or status is None:
        return 0
    if "stream_options" in str(error) or "include_usage" in str(error):
        return _VAGUE_REFUSALS
    code = str(getattr(error, "code", None) or "").lower()
    names_another_cause = getattr(error, "param", None) or re.search("context|length|filter|model|token", code)
    is_precise = call.base_url.host == "api.openai.com" or call.provider.startswith("azure")
    return int(status in (400, 422) and not (names_another_cause or is_precise))


def remember_refusal(call: Call, weight: int) -> None:
    if len(_refusals) < 1024:
        _refusals[_server(call)] += weight


def _server(call: Call) -> tuple[str, str]:
    # Behind a gateway, each model may be another server.
    return str(call.base_url), str(call.model)
