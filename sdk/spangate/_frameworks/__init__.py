"""Hooks in the frameworks that agents run on. A run is one trace, and its model calls are left to `_providers`."""

from spangate._frameworks import langgraph, openai_agents, pydantic_ai, uvicorn


def install() -> None:
    for framework in (langgraph, openai_agents, pydantic_ai, uvicorn):
        framework.install()
