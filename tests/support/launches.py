"""Launches and pairs, made up."""

import os
from datetime import UTC, datetime, timedelta

from spangate.launches import Launch, Pair, Side

START = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=12)


def launch_of(service="shop", **fields):
    return Launch(**{"id": os.urandom(8).hex(), "service": service, "kind": "agent", "candidate": "new:agent"} | fields)


def side(passed=True, **fields):
    grades = {} if passed is None else {"right": bool(passed)}
    return Side(**{"grades": grades, "cost_usd": 0.01, "model_s": 1.0} | fields)


def pair_of(number, status="completed", production=None, candidate=None, **fields):
    given = {"trace_id": f"{number + 1:032x}", "started_at": START + timedelta(seconds=number), "unit": f"u{number}"}
    return Pair(**given | fields, status=status, production=production or side(), candidate=candidate or side())
