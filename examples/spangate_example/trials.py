"""The example agent as `suite.yaml` runs it: a whole conversation, in a shop of its own."""

import atexit
import functools
import threading
from contextlib import ExitStack
from typing import Any

import anthropic
import httpx2
import openai

from spangate_example.agent import AnthropicConversation, OpenAIConversation
from spangate_example.shop import Shop
from spangate_example.simulated import simulated_model

_connecting = threading.Lock()


def support(messages: str | list[str], state: Shop, provider: str, live: bool = False) -> str:
    """The answer to the customer's last message. `live` uses your own key instead of the simulated model."""
    with _connecting:
        client = _client(provider, live)
    conversation = (AnthropicConversation if provider == "anthropic" else OpenAIConversation)(client, state)
    return [conversation.reply(message) for message in ([messages] if isinstance(messages, str) else messages)][-1]


def paid_once(state: dict[str, Any]) -> bool:
    """A grader: no order is both refunded and credited, or either of them twice."""
    orders = [entry["order_id"] for entry in state["ledger"]]
    return len(orders) == len(set(orders))


@functools.cache
def _client(provider: str, live: bool) -> Any:
    kind = anthropic.Anthropic if provider == "anthropic" else openai.OpenAI
    if live:
        return kind()
    stack = ExitStack()
    atexit.register(stack.close)
    url = stack.enter_context(simulated_model()) + "/v1" * (provider == "openai")
    # No proxy variable may send these requests off the machine.
    return kind(base_url=url, api_key="simulated", http_client=httpx2.Client(trust_env=False))
