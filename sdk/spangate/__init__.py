"""Observability for LLM agents. `import spangate.auto` traces every anthropic and openai call."""

from typing import TYPE_CHECKING, Any

from spangate._assigning import assign
from spangate._delivery.active import flush, stats
from spangate._setup import init
from spangate._tracing.adoption import span_processor
from spangate._tracing.decorators import agent, retrieval, tool
from spangate._tracing.feedback import feedback
from spangate._tracing.scope import context, current_trace_id, handoff
from spangate._version import __version__

if TYPE_CHECKING:
    from spangate.client import Client, ClientError

__all__ = [
    "Client",
    "ClientError",
    "__version__",
    "agent",
    "assign",
    "context",
    "current_trace_id",
    "feedback",
    "flush",
    "handoff",
    "init",
    "retrieval",
    "span_processor",
    "stats",
    "tool",
]


def __getattr__(name: str) -> Any:
    # The client needs pydantic and httpx2, which an agent that only records should not wait for.
    if name in ("Client", "ClientError"):
        from spangate import client

        return getattr(client, name)
    raise AttributeError(f"module 'spangate' has no attribute {name!r}")
