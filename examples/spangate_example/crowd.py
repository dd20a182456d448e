"""A busy minute in the shop: enough conversations for a sample, an A/B test and a shadow to have something to say."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import spangate
from spangate_example.agent import Conversation
from spangate_example.shop import ORDERS, Shop
from spangate_example.simulated import is_helpful

CUSTOMERS = 64

_RETURNS = (
    "Please refund {}.",
    "I'd like to send back order {}.",
    "Order {} is not what I hoped for. Can I return it?",
)
_ANSWERED = ("Is return shipping free?", "Is a manufacturing fault covered under warranty?")
_UNANSWERED = ("Do you sell gift cards?", "Can I change my address?", "Where is your nearest branch?")


def serve_crowd(starts: Mapping[str, Callable[..., Conversation]], shop: Shop, run: str) -> int:
    """Gives the number of messages that were answered."""

    def serve(number: int) -> int:
        user, messages = f"shopper-{number}", _messages(number)
        conversation = None
        with spangate.context(session_id=f"chat-{run}-{user}", user_id=user, tags=["simulated"]):
            for message in messages:
                provider = spangate.assign("provider", unit=user, weights=dict.fromkeys(starts, 1))
                conversation = conversation or starts[provider](shop)
                answer = conversation.reply(message)
            if conversation and number % 5 < 2:
                spangate.feedback("thumbs", is_helpful(answer), trace_id=conversation.trace_id)
        return len(messages)

    with ThreadPoolExecutor(8) as pool:
        return sum(pool.map(serve, range(CUSTOMERS)))


def _messages(number: int) -> list[str]:
    # A licence needs about 25 bad answers among the labels, to show that the judge catches them.
    if number % 3 == 0:  # Most of those who get no answer ask again.
        return [_UNANSWERED[number // 3 % 3]] * (1 if number % 4 == 0 else 2)
    if number % 8 == 1:
        return [_ANSWERED[number // 8 % 2]]
    order = list(ORDERS)[number % 7 % len(ORDERS)]
    return [_RETURNS[number // 3 % 3].format(order), *["Thank you!"] * (number % 2)]
