"""A changed agent for the demo to shadow: it allows five days' grace on refunds, and keeps to one provider.

Its shop pays into the real ledger.
"""

import functools
import os
from collections.abc import Callable
from pathlib import Path

from spangate_example import LEDGER, live_providers
from spangate_example.agent import AnthropicConversation, Conversation, OpenAIConversation
from spangate_example.shop import REFUND_DAYS, Shop

_GRACE_DAYS = 5

_start: Callable[[Shop], Conversation]
if "anthropic" in live_providers():
    import anthropic

    _start = functools.partial(AnthropicConversation, anthropic.Anthropic())
else:
    import openai

    _start = functools.partial(OpenAIConversation, openai.OpenAI())


def reply(message: str) -> str:
    conversation = _start(Shop(ledger_file=Path(os.environ[LEDGER])))
    conversation.prompt = conversation.prompt.replace(str(REFUND_DAYS), str(REFUND_DAYS + _GRACE_DAYS))
    return conversation.reply(message)
