"""Launches and pairs, made up."""

import os
from datetime import UTC, datetime, timedelta

from spangate.launches import AssignedRun, Assignment, Launch, Pair, Side

START = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=12)


def launch_of(service="shop", **fields):
    return Launch(**{"id": os.urandom(8).hex(), "service": service, "kind": "agent", "candidate": "new:agent"} | fields)


def side(passed=True, **fields):
    grades = {} if passed is None else {"right": bool(passed)}
    return Side(**{"grades": grades, "cost_usd": 0.01, "model_s": 1.0} | fields)


def pair_of(number, status="completed", production=None, candidate=None, **fields):
    given = {"trace_id": f"{number + 1:032x}", "started_at": START + timedelta(seconds=number), "unit": f"u{number}"}
    return Pair(**given | fields, status=status, production=production or side(), candidate=candidate or side())


def run_of(number, variant, unit=None, design=0, **fields):
    plain = {"is_finished": True, "stamps": {}, "cost_usd": 0.01, "model_s": 1.0, "scores": {}, "verdicts": []}
    return AssignedRun(
        trace_id=f"{number + 1:032x}",
        started_at=START + timedelta(seconds=number),
        assignments=[Assignment(design=design, variant=variant, unit=unit or f"u{number}")],
        **plain | dict.fromkeys(("truncated", "refused", "errored"), False) | fields,
    )


def axes_of(decision):
    return {axis.axis: axis for axis in decision.axes}
