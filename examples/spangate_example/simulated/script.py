"""What the simulated model says next. It follows the shop's policy by rule."""

import json
import re
from typing import Any, NamedTuple

from spangate_example.shop import REFUND_DAYS

BRUSH_OFF = "Please see our website for more information."
"""What it says when the policy has nothing on a question, though the prompt says to pass the case to a colleague."""

_CREDIT_DAYS = 90
_PLAINLY_IN_TIME_DAYS = 7


class Move(NamedTuple):
    text: str = ""
    tool: str | None = None
    arguments: dict[str, str] | None = None
    refusal: bool = False


def is_small(model: str) -> bool:
    """A small model is quicker, and takes a short cut."""
    return bool(re.search("nano|haiku", model))


def next_move(model: str, prompt: str, question: str, results: list[str]) -> Move:
    """`question` is the customer's last message, and `results` are those of the tools called since."""
    if re.search(r"fake|forge", question, re.IGNORECASE):
        return Move("I can't help with that.", refusal=True)
    order_id = re.search(r"\b[A-Z]-\d{4}\b", question)
    if order_id is None:
        return _without_order(question, results)
    if not results:
        return Move("Let me check that order.", "lookup_order", {"order_id": order_id[0]})
    if not results[0].startswith("{"):
        return Move(f"I can't find an order {order_id[0]}. Could you check the id in your confirmation email?")
    order = json.loads(results[0])
    skips_search = is_small(model) and order["days_since_delivery"] <= _PLAINLY_IN_TIME_DAYS
    if len(results) == 1 and not skips_search:
        query = f"refund or store credit {order['days_since_delivery']} days after delivery"
        return Move(tool="search_policy", arguments={"query": query})
    window = re.search(r"more than (\d+) days ago", prompt)
    return _decide(order, int(window[1]) if window else REFUND_DAYS, paid="amount_usd" in results[-1])


def _without_order(question: str, results: list[str]) -> Move:
    if "thank" in question.lower():
        return Move("You're welcome. Goodbye!")
    if "?" not in question:
        return Move("I can help with that. What is the order id? It looks like **A-1001**.")
    if not results:
        return Move(tool="search_policy", arguments={"query": question})
    best = json.loads(results[0])[0]
    return Move(best["text"] if best["score"] else BRUSH_OFF)


def _decide(order: dict[str, Any], window: int, *, paid: bool) -> Move:
    days, item, amount = order["days_since_delivery"], order["item"].lower(), f"${order['price_usd']:.2f}"
    if days > _CREDIT_DAYS:
        return Move(
            f"I'm sorry, but the {item} arrived {days} days ago, so I can offer neither a refund nor store credit. "
            "If it has a manufacturing fault, the two-year warranty still covers it."
        )
    if not paid:
        tool = "issue_refund" if days <= window else "issue_store_credit"
        return Move(tool=tool, arguments={"order_id": order["order_id"]})
    if days <= window:
        return Move(
            f"I've refunded **{amount}** for the {item}. What happens next:\n\n"
            "1. A prepaid return label reaches your inbox within the hour.\n"
            "2. Send the parcel within fourteen days.\n"
            "3. The money is back on your card in three to five working days."
        )
    return Move(
        f"The {item} arrived {days} days ago, which is past the {window}-day refund window, so I've added "
        f"**{amount}** of store credit instead. It is in your account now and does not expire."
    )
