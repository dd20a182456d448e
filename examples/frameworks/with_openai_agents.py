"""An agent on the OpenAI Agents SDK. The import of `spangate.auto` is all that traces it."""

import os
import sys

from agents import Agent, Runner, function_tool, set_default_openai_api, set_tracing_disabled

import spangate.auto  # noqa: F401

set_tracing_disabled(True)  # Or the Agents SDK uploads each run to OpenAI, whichever server has the model.
set_default_openai_api("chat_completions")  # Few local servers have the Responses API.


@function_tool
def look_up(order: str) -> str:
    """Where an order is."""
    return {"A-1001": "It left today."}[order]


agent = Agent(name="support", model=os.environ["MODEL"], instructions="Answer questions about orders.", tools=[look_up])

if __name__ == "__main__":
    print(Runner.run_sync(agent, sys.argv[1]).final_output)
