"""A changed agent for the demo to shadow: it allows five days' grace on refunds. Its shop pays into the real ledger."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import anthropic
import openai

from spangate_example import live_providers
from spangate_example.agent import AnthropicConversation, Conversation, OpenAIConversation
from spangate_example.shop import REFUND_DAYS, Shop

LEDGER = "REFUND_LEDGER"
"""The variable that names the ledger's file."""

_GRACE_DAYS = 5


def reply(message: str) -> str:
    conversation = _start()(Shop(ledger_file=Path(os.environ[LEDGER])))
    conversation.prompt = conversation.prompt.replace(str(REFUND_DAYS), str(REFUND_DAYS + _GRACE_DAYS))
    return conversation.reply(message)


@functools.cache
def _start() -> Callable[[Shop], Conversation]:
    if "anthropic" in live_providers():
        return functools.partial(AnthropicConversation, anthropic.Anthropic())
    return functools.partial(OpenAIConversation, openai.OpenAI())
