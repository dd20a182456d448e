"""A made-up shop: its orders, its policies, and the tools that the agent may call."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import spangate

REFUND_DAYS = 30


@dataclass(frozen=True)
class Order:
    order_id: str
    item: str
    price_usd: float
    days_since_delivery: int


ORDERS = {
    order.order_id: order
    for order in (
        Order("A-1001", "Trail running shoes", 129.00, 6),
        Order("A-1002", "Espresso grinder", 249.00, 47),
        Order("A-1003", "Merino base layer", 74.50, 30),
        Order("A-1004", "Two-person tent", 389.00, 31),
        Order("A-1005", "Head torch", 39.90, 12),
        Order("A-1006", "Cast-iron skillet", 58.00, 120),
    )
}

POLICIES = {
    "refund-window": f"A refund to the original payment method is available up to {REFUND_DAYS} days after delivery.",
    "store-credit": f"After {REFUND_DAYS} days and up to 90 days, a return earns store credit for the full price.",
    "late-returns": "More than 90 days after delivery there is no refund and no store credit; the warranty may apply.",
    "warranty": "A manufacturing fault is repaired or replaced under warranty for two years.",
    "shipping": "Return shipping is free with the prepaid label. Delivery takes three to five working days.",
}


@dataclass
class Shop:
    ledger: list[dict[str, Any]] = field(default_factory=list)
    """Every refund and credit that was issued."""
    ledger_file: Path | None = None
    """Where each is written down too, by whichever process issues it."""

    @spangate.tool(read_only=True)
    def lookup_order(self, order_id: str) -> dict[str, Any]:
        return asdict(_order(order_id))

    @spangate.retrieval(index_version="policies-v3")
    def search_policy(self, query: str) -> list[dict[str, Any]]:
        wanted = _words(query)
        scores = {name: len(wanted & _words(text)) / (len(wanted) or 1) for name, text in POLICIES.items()}
        best = sorted(scores, key=lambda name: -scores[name])[:3]
        return [{"id": name, "score": round(scores[name], 3), "text": POLICIES[name]} for name in best]

    @spangate.tool
    def issue_refund(self, order_id: str) -> dict[str, Any]:
        # Like many real payment APIs, this does as it is told. Keeping to the window is the agent's job.
        return self._pay("refund", order_id)

    @spangate.tool
    def issue_store_credit(self, order_id: str) -> dict[str, Any]:
        return self._pay("store_credit", order_id)

    def _pay(self, kind: str, order_id: str) -> dict[str, Any]:
        entry = {"kind": kind, "order_id": order_id, "amount_usd": _order(order_id).price_usd}
        self.ledger.append(entry)
        if self.ledger_file:
            with self.ledger_file.open("a") as file:
                file.write(json.dumps(entry) + "\n")
        return entry


def _order(order_id: str) -> Order:
    if order_id not in ORDERS:
        raise LookupError(f"there is no order {order_id}")
    return ORDERS[order_id]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))
