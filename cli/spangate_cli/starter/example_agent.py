"""A stand-in for your agent. It follows rules, so it needs no key."""

import spangate

WINDOW_DAYS = 30


@spangate.tool
def issue_refund(order: str) -> str:
    return f"Order {order} is refunded."


@spangate.agent
def answer(order: str, days: int) -> str:
    # Call your model here. Every anthropic and openai call is recorded, with its tokens and cost.
    if days <= WINDOW_DAYS:
        return issue_refund(order)
    return f"Order {order} is too old to refund, but I can offer store credit."


if __name__ == "__main__":
    spangate.init()
    for days in range(0, 60, 5):
        print(answer(f"A-{days}", days))
