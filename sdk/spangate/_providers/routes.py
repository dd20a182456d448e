"""Which requests are model calls, and whose server they go to."""

import functools
import re
from typing import Any, Literal, NamedTuple

from spangate._providers.anthropic_messages import MESSAGES
from spangate._providers.api import Api
from spangate._providers.openai_chat import CHAT, COMPLETIONS
from spangate._providers.openai_responses import COMPACTION, DECISIONS, EMBEDDINGS, RESPONSES


class Route(NamedTuple):
    api: Api
    reads: Literal["reply", "background", "batch"] = "reply"


_ROUTES = {
    "anthropic": (
        (r"post .*/v1/messages", Route(MESSAGES)),
        (r"get .*/messages/batches/[^/]+/results", Route(MESSAGES, "batch")),
    ),
    "openai": (
        (r"post .*/chat/completions", Route(CHAT)),
        (r"post .*/completions", Route(COMPLETIONS)),
        (r"post .*/embeddings", Route(EMBEDDINGS)),
        (r"post .*/decisions", Route(DECISIONS)),
        (r"post .*/responses", Route(RESPONSES)),
        (r"post .*/responses/compact", Route(COMPACTION)),
        (r"get /responses/[^/]+|post /responses/[^/]+/cancel", Route(RESPONSES, "background")),
        (r"get /files/[^/]+/content", Route(CHAT, "batch")),
    ),
}

# A cloud client may be pointed at a proxy, so its class says more than its host.
_CLOUDS = {
    "bedrock": "aws.bedrock",
    "vertex": "gcp.vertex_ai",
    "azure": "azure.ai.openai",
    "foundry": "azure.ai.inference",
}


@functools.lru_cache(maxsize=256)
def route_of(package: str, method: str, url: str) -> Route | None:
    request = f"{method.lower()} {url.partition('?')[0]}"
    return next((route for pattern, route in _ROUTES[package] if re.fullmatch(pattern, request)), None)


def provider_of(package: str, client: Any) -> str:
    return _provider(package, client.__class__, getattr(getattr(client, "_provider_runtime", None), "name", ""))


@functools.lru_cache(maxsize=64)
def _provider(package: str, client_class: type, runtime: str) -> str:
    classes = [base.__name__ for base in client_class.__mro__ if base.__module__.startswith(package + ".")]
    words = " ".join([runtime, *classes]).lower()
    return next((provider for word, provider in _CLOUDS.items() if word in words), package)
