"""The agent: an ordinary tool loop on each provider's own client. Tracing adds only the decorators."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import spangate
from spangate_example.prompt import SYSTEM_PROMPT, TOOLS
from spangate_example.shop import Shop

if TYPE_CHECKING:  # Each takes a second to import, and a process may need only one.
    import anthropic
    import openai

MAX_STEPS = 8
GIVING_UP = "I could not finish this, so I have passed it to a colleague."


class Conversation:
    def __init__(self, shop: Shop, max_tokens: int) -> None:
        self.shop = shop
        self.prompt = SYSTEM_PROMPT
        self.tells_time = False
        self.max_tokens = max_tokens
        self.messages: list[Any] = []
        self.trace_id: str | None = None
        """Of the latest reply, for the customer's feedback."""

    def system_prompt(self) -> str:
        # The demo's second release turns this on. It raises no error, and no call reads from the cache again.
        clock = f"The time now is {datetime.now(UTC).isoformat(timespec='milliseconds')}.\n" if self.tells_time else ""
        return clock + self.prompt

    @spangate.agent("refund_support")
    def reply(self, message: str) -> str:
        self.trace_id = spangate.current_trace_id()
        self.messages.append({"role": "user", "content": message})
        for _ in range(MAX_STEPS):
            if (answer := self.step()) is not None:
                return answer
        return GIVING_UP

    def step(self) -> str | None:
        """Ask the model once. Gives its answer, or None after running the tools that it called."""
        raise NotImplementedError

    def run_tool(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """The result, and whether it is an error."""
        if name not in (tool["name"] for tool in TOOLS):
            return f"there is no tool {name}", True
        try:
            return json.dumps(getattr(self.shop, name)(**arguments)), False
        except (LookupError, TypeError) as error:
            return str(error), True


class AnthropicConversation(Conversation):
    def __init__(self, client: anthropic.Anthropic, shop: Shop, max_tokens: int = 1024) -> None:
        super().__init__(shop, max_tokens)
        self.client = client

    def step(self) -> str | None:
        with self.client.messages.stream(
            model="claude-sonnet-4-6",
            max_tokens=self.max_tokens,
            system=[{"type": "text", "text": self.system_prompt(), "cache_control": {"type": "ephemeral"}}],
            tools=[
                {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]} for t in TOOLS
            ],
            messages=self.messages,
        ) as stream:
            message = stream.get_final_message()
        self.messages.append({"role": "assistant", "content": message.content})
        results = []
        for block in message.content:
            if block.type == "tool_use" and message.stop_reason == "tool_use":
                content, failed = self.run_tool(block.name, block.input)
                results.append({"type": "tool_result", "tool_use_id": block.id, "content": content, "is_error": failed})
        if not results:
            return "".join(block.text for block in message.content if block.type == "text")
        self.messages.append({"role": "user", "content": results})
        return None


class OpenAIConversation(Conversation):
    def __init__(self, client: openai.OpenAI, shop: Shop, max_tokens: int = 4096) -> None:
        super().__init__(shop, max_tokens)
        self.client = client

    def step(self) -> str | None:
        tools: list[Any] = [{"type": "function", "function": tool} for tool in TOOLS]
        completion = self.client.chat.completions.create(
            model="gpt-5-mini",
            max_completion_tokens=self.max_tokens,
            tools=tools,
            messages=[{"role": "system", "content": self.system_prompt()}, *self.messages],
        )
        message = completion.choices[0].message
        self.messages.append(message)
        for call in message.tool_calls or ():
            if call.type == "function":
                content, _ = self.run_tool(call.function.name, json.loads(call.function.arguments))
                self.messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
        return None if message.tool_calls else message.content or message.refusal or ""
