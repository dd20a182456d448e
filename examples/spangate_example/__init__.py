"""A refund-support agent, and a simulated model for it to talk to. Start with `agent.py`."""

import os

NO_KEY = "--live needs ANTHROPIC_API_KEY or OPENAI_API_KEY in the environment"
LEDGER = "REFUND_LEDGER"
"""The variable that names the ledger's file."""


def live_providers() -> list[str]:
    """The providers that the user has a key for."""
    return [name for name in ("anthropic", "openai") if os.environ.get(f"{name.upper()}_API_KEY")]
