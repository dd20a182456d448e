"""Seeded text and traces for the benchmarks."""

import itertools
import json
import os
import random
import string
import time

import numpy as np
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support import otlp

BATCH_SPANS = 512

_draw = random.Random(0)
_COMMON = "the of and to a in is that for it with as on be your order key token policy refund".split()  # noqa: SIM905
_RARE = ["".join(_draw.choices("etaoinshrdlucmfwyp", k=_draw.randint(3, 9))) for _ in range(5000)]
_WORDS = np.array(_COMMON + _RARE, dtype=object)
_ZIPF = np.cumsum(1 / np.arange(1, len(_WORDS) + 1))
_uniform = np.random.default_rng(0).random


def prose(characters):
    """Words with a natural language's frequencies, so that it compresses about as well."""
    picks = _ZIPF.searchsorted(_uniform(characters // 3) * _ZIPF[-1])
    return " ".join(_WORDS[picks].tolist())[:characters]


_SYSTEM = json.dumps([{"type": "text", "content": prose(6000)}])


def _message(role, characters):
    return {"role": role, "parts": [{"type": "text", "content": prose(characters)}]}


def trace(start, *, content):
    """One agent, four model and three tool spans. With content, each model span has about 8 KB of messages."""
    labels = {
        "gen_ai.conversation.id": f"session-{_draw.getrandbits(40):x}",
        "user.id": f"user-{_draw.randrange(9999)}",
        "spangate.variant": _draw.choice(("control", "candidate")),
    }
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}
    spans = [otlp.span("invoke_agent support", agent | labels, start=start, seconds=8)]
    history = [_message("user", 600)] if content else []
    for step in range(4):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "anthropic",
            "server.address": "api.anthropic.com",
            "gen_ai.request.model": "claude-opus-5",
            "gen_ai.request.max_tokens": 1024,
            "gen_ai.response.model": "claude-opus-5",
            "gen_ai.response.id": f"msg_{_draw.getrandbits(96):x}",
            "gen_ai.response.finish_reasons": ["max_tokens" if _draw.random() < 0.001 else "end_turn"],
            "gen_ai.usage.input_tokens": _draw.randrange(12_100, 20_000),
            "gen_ai.usage.cache_read.input_tokens": 12_000,
            "gen_ai.usage.cache_write.input_tokens": 0,
            "gen_ai.usage.output_tokens": _draw.randrange(20, 600),
            "spangate.stamp.prompt": "4c8c01859730",
            "spangate.stamp.tools": "bc5d63aa85d6",
        }
        if content:
            answer = _message("assistant", 300)
            attributes["gen_ai.system_instructions"] = _SYSTEM
            attributes["gen_ai.input.messages"] = json.dumps(history)
            attributes["gen_ai.output.messages"] = json.dumps([answer])
            history += [answer, _message("user", 300)]
        moment = start + (2 * step * 1000 + _draw.randrange(1, 99)) * 10**6
        seconds = _draw.uniform(0.5, 1.5)
        spans.append(
            otlp.span("chat claude-opus-5", attributes | labels, parent=spans[0], start=moment, seconds=seconds)
        )
        if step < 3:
            tool = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": "lookup",
                "gen_ai.tool.type": "function",
            }
            tool["gen_ai.tool.call.id"] = f"toolu_{_draw.getrandbits(64):x}"
            moment += int(seconds * otlp.SECOND)
            timing = {"start": moment, "seconds": _draw.uniform(0.05, 0.2)}
            spans.append(otlp.span("execute_tool lookup", tool | labels, parent=spans[0], **timing))
            if _draw.random() < 0.005:
                spans[-1].status.code = 2
    return spans


def batches(count, first_start, *, content, gap_ns=10**7):
    starts = itertools.count(first_start, gap_ns)
    for _ in range(count):
        spans = [span for _ in range(BATCH_SPANS // 8) for span in trace(next(starts), content=content)]
        yield otlp.request("support", *spans).SerializeToString()


def renewing():
    """Gives a function that makes a batch with content, as of now, for far less than `batches` takes.

    It has new ids and times, and one common word is spelled anew, which makes nearly every message new.
    """
    first = time.time_ns()
    bodies = itertools.cycle(list(batches(20, first, content=True)))

    def renew():
        word = "".join(_draw.choices(string.ascii_letters, k=3)).encode()
        request = ExportTraceServiceRequest.FromString(next(bodies).replace(b" the ", b" %b " % word))
        spans, salt = request.resource_spans[0].scope_spans[0].spans, os.urandom(8)
        shift = time.time_ns() - 10 * otlp.SECOND - spans[0].start_time_unix_nano
        for span in spans:
            span.trace_id = span.trace_id[:8] + salt
            span.start_time_unix_nano += shift
            span.end_time_unix_nano += shift
        return request.SerializeToString()

    return renew
