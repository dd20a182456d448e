"""A pydantic-ai agent. The import of `spangate.auto` is all that traces it."""

import os
import sys

from pydantic_ai import Agent

import spangate.auto  # noqa: F401

agent = Agent(f"openai-chat:{os.environ['MODEL']}", name="support", instructions="Answer questions about orders.")


@agent.tool_plain
def look_up(order: str) -> str:
    """Where an order is."""
    return {"A-1001": "It left today."}[order]


if __name__ == "__main__":
    print(agent.run_sync(sys.argv[1]).output)
