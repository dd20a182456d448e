"""Seeded traffic at one call site: healthy in several ways, or broken in one."""

import functools
import random
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import orjson

from spangate import names
from spangate._content.blocks import Blocks
from spangate._content.policy import Policy
from spangate._providers.anthropic_messages import MESSAGES
from spangate._providers.openai_chat import CHAT
from spangate._providers.request_attributes import describe_request
from spangate._settings import resolve
from spangate.models import PromptCall
from tests.support.caches import Caches

MODELS = {"anthropic": ("claude-opus-5", "claude-sonnet-4-6"), "openai": ("gpt-5-mini", "gpt-5.6-terra")}
MARKER = {"cache_control": {"type": "ephemeral"}}
WORDS = "refund order parcel label policy credit warranty the a of to and within days after delivery may must".split()  # noqa: SIM905


def words(draw, characters):
    return " ".join(draw.choices(WORDS, k=characters // 6)) + "."


@functools.cache
def text(name, characters):
    draw = random.Random(name)
    return "\n".join(words(draw, 200) for _ in range(characters // 200))


@dataclass
class Turn:
    """A request in the making, which a scenario may change."""

    draw: random.Random
    at: float
    """Seconds since 1970."""
    progress: float
    """How far through the traffic it is, from 0 to 1."""
    conversation: int
    number: int
    model: str
    system: list
    tools: list
    messages: list
    marks: tuple
    fields: dict = field(default_factory=dict)
    release: str = "1"

    def request(self):
        if not self.model.startswith("claude"):
            tools = [{"type": "function", "function": tool} for tool in self.tools]
            messages = [*({"role": "system", "content": part} for part in self.system), *self.messages]
            return {"model": self.model, "tools": tools, "messages": messages, **self.fields}
        tools = [{"input_schema" if key == "parameters" else key: tool[key] for key in tool} for tool in self.tools]
        system = [
            {"type": "text", "text": part, **MARKER} if "system" in self.marks else {"type": "text", "text": part}
            for part in self.system
        ]
        last = MARKER if "end" in self.marks else {}
        return {
            "model": self.model,
            "max_tokens": 99,
            "tools": tools,
            "system": system,
            "messages": self.messages,
            **last,
            **self.fields,
        }


class Shape(NamedTuple):
    turns: tuple = (1, 8)
    gap_s: tuple = (0.3, 6)
    """The mean time between new conversations is drawn from this range."""
    marks: tuple = (("system", "end"),)
    system_characters: tuple = (6000, 9000)
    message_characters: tuple = (200, 1500)


def turns(provider, change, calls, seed, shape=None, start=1_799_000_000):
    draw, shape = random.Random(seed), shape or Shape()
    model, marks, gap = draw.choice(MODELS[provider]), draw.choice(shape.marks), draw.uniform(*shape.gap_s)
    system = text("system", draw.randrange(*shape.system_characters))
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in WORDS[:6]}}
    tools = [
        {"name": name, "description": text(name, 200), "parameters": schema}
        for name in WORDS[: 6 * (len(system) > 4000)]
    ]
    planned, at = [], start
    while len(planned) < calls:
        at, history, conversation = at + gap * draw.uniform(0.5, 1.5), [], len(planned)
        moment = at
        for number in range(draw.randint(*shape.turns)):
            history = [*history, {"role": "user", "content": words(draw, draw.randrange(*shape.message_characters))}]
            planned.append(Turn(draw, moment, 0, conversation, number, model, [system], tools, history, marks))
            history = [*history, {"role": "assistant", "content": words(draw, 300)}]
            moment += draw.uniform(2, 30)
    planned = sorted(planned, key=lambda turn: turn.at)[:calls]
    for index, turn in enumerate(planned):
        turn.progress = index / calls
        change(turn)
    return planned


_POLICY = Policy(resolve(capture_content=False, spool_dir=Path()))
_BLOCKS = Blocks(_POLICY)


def as_calls(planned, seed=0, lost=0.0, sessions=True):
    """What the collector would make of these turns, by the SDK's own description of each request."""
    caches = Caches(seed, lost)
    for index, turn in enumerate(planned):
        request, attributes = turn.request(), {}
        sent, read, written = caches.usage(request, turn.at, took=1)
        is_claude = turn.model.startswith("claude")
        describe_request(
            MESSAGES if is_claude else CHAT, orjson.loads(orjson.dumps(request)), attributes, _POLICY, _BLOCKS
        )
        keys = (
            names.PREFIX_HASHES,
            names.PREFIX_LAYOUT,
            names.PREFIX_HEADS,
            names.PREFIX_PARAMETERS,
            names.CACHE_MARKERS,
        )
        yield PromptCall(
            *(int(turn.at * 1e9), int((turn.at + 1) * 1e9), time.time_ns() // 1000, f"{turn.conversation + 1:032x}"),
            *(f"{index + 1:016x}", "shop", "agent > ask", True, f"s{turn.conversation}" * sessions),
            *("anthropic" if is_claude else "openai", "", "", turn.model, turn.model, "", turn.release),
            *(
                attributes[names.PROMPT_STAMP] or "",
                attributes[names.TOOLS_STAMP] or "",
                sent,
                read,
                written,
                0,
                "",
                "",
                "",
            ),
            *(attributes[key] or "" for key in keys),
        )


def clock(turn):
    return f"The time is {datetime.fromtimestamp(turn.at, UTC):%Y-%m-%d %H:%M:%S}."


def _setting(field, value):
    return lambda turn: setattr(turn, field, value(turn))


def _opening(line):
    return _setting("system", lambda turn: [f"{line(turn)}\n{turn.system[0]}"])


def _shuffled(turn, items):
    return turn.draw.sample(items, len(items))


def _shuffled_keys(turn):
    first = turn.tools[0]
    properties = dict(_shuffled(turn, list(first["parameters"]["properties"].items())))
    return [{**first, "parameters": {"type": "object", "properties": properties}}, *turn.tools[1:]]


def _stamped_history(turn):
    first = turn.messages[0]
    return [{**first, "content": f"{clock(turn)} {first['content']}"}, *turn.messages[1:]]


def _with_document(turn, document):
    marker = MARKER if turn.model.startswith("claude") else {}
    parts = [{"type": "text", "text": document, **marker}, {"type": "text", "text": turn.messages[0]["content"]}]
    turn.messages = [{"role": "user", "content": parts}, *turn.messages[1:]]


def _stamped_document(turn):
    _with_document(turn, f"{clock(turn)} {text('document', 9000)}")


def _cleared_results(turn):
    """Each turn, the oldest message that is still whole is cut down."""
    old = len(turn.messages) - 5
    return [
        {**one, "content": "[cleared]"} if 1 < at < old and at % 2 == 0 else one for at, one in enumerate(turn.messages)
    ]


def _other_model(turn):
    (models,) = (models for models in MODELS.values() if turn.model in models)
    return models[1 - models.index(turn.model)] if turn.number >= 2 else turn.model


def _varying_effort(turn):
    if turn.model.startswith("claude"):
        return {"thinking": {"type": "enabled", "budget_tokens": 1024 + 64 * turn.number}}
    return {"reasoning_effort": ("low", "medium", "high", "minimal")[turn.number % 4]}


def _unchanged(turn):
    pass


class Break(NamedTuple):
    cause: str
    change: object
    shape: Shape = Shape()
    providers: tuple = tuple(MODELS)
    was_never_well: bool = False


SINGLE, LONG = Shape(turns=(1, 1), message_characters=(50, 300)), Shape(turns=(6, 12), message_characters=(1200, 2400))
BREAKS = {
    "a clock in the system prompt": Break("system_changed", _opening(clock)),
    "a clock, one call a run": Break("system_changed", _opening(clock), SINGLE),
    "a clock that names its user": Break(
        "system_changed", _opening(lambda turn: f"For this user: {turn.at:.3f}"), SINGLE
    ),
    "a clock in each tenant's prompt": Break(
        "system_changed", _opening(lambda turn: f"{_named(turn.draw.randrange(40))} {clock(turn)}"), SINGLE
    ),
    "a clock in a marked document": Break("messages_changed", _stamped_document, SINGLE._replace(marks=(("system",),))),
    "a request id": Break(
        "system_changed", _opening(lambda turn: f"Request {uuid.UUID(int=turn.draw.getrandbits(128))}")
    ),
    "a counter": Break("system_changed", _opening(lambda turn: f"Call {int(turn.progress * 999)}"), SINGLE),
    "a clock in a late block": Break(
        "system_changed", _setting("system", lambda turn: [*turn.system, f"{clock(turn)}\n{text('late', 3000)}"])
    ),
    "notes that change every turn": Break("system_changed", _opening(lambda turn: words(turn.draw, 100)), LONG),
    "examples in a random order": Break(
        "system_changed", _setting("system", lambda turn: ["\n".join(_shuffled(turn, turn.system[0].split("\n")))])
    ),
    "tools in a random order": Break("tools_changed", _setting("tools", lambda turn: _shuffled(turn, turn.tools))),
    "a schema's keys in a random order": Break("tools_changed", _setting("tools", _shuffled_keys)),
    "a clock in a tool's description": Break(
        "tools_changed", _setting("tools", lambda turn: [*turn.tools, {**turn.tools[0], "description": clock(turn)}])
    ),
    "a sliding window": Break("messages_changed", _setting("messages", lambda turn: turn.messages[-5:]), LONG),
    "a clock in the first message": Break("messages_changed", _setting("messages", _stamped_history), LONG),
    "old results cleared every turn": Break(
        "messages_changed", _setting("messages", _cleared_results), LONG._replace(turns=(9, 14))
    ),
    "another model from the third turn": Break(
        "model_changed", _setting("model", _other_model), LONG._replace(turns=(3, 5))
    ),
    "effort that follows the turn": Break(
        "parameters_changed", _setting("fields", _varying_effort), LONG._replace(turns=(3, 4))
    ),
    "no marker": Break("no_marker", _setting("marks", lambda turn: ()), providers=("anthropic",)),
    "a short prompt": Break(
        "below_minimum",
        _setting("model", lambda turn: "claude-haiku-4-5" if turn.model.startswith("claude") else "gpt-5.6-terra"),
        SINGLE._replace(system_characters=(2800, 3400), marks=(("system",),), gap_s=(0.3, 1)),
        was_never_well=True,
    ),
    "calls further apart than the lifetime": Break(
        "expired",
        _setting("model", lambda turn: "claude-opus-5" if turn.model.startswith("claude") else "gpt-5.5"),
        SINGLE._replace(gap_s=(500, 700), system_characters=(40_000, 60_000), marks=(("system",),)),
        was_never_well=True,
    ),
}


def broken(kind, provider, seed, calls=300, **options):
    """Two in three begin well, and break at a new release."""
    fault = BREAKS[kind]
    begins = 0 if fault.was_never_well or seed % 3 == 0 else 0.3

    def change(turn):
        if turn.progress >= begins:
            turn.release = "2"
            fault.change(turn)

    return turns(provider, change, calls, seed, fault.shape, **options)


def _tenant(count, line):
    def change(turn):
        draw = random.Random(turn.conversation)
        tenant = min(int(draw.paretovariate(0.5)), count) if count > 100 else draw.randrange(count)
        _opening(lambda turn: line(tenant))(turn)

    return change


def _named(tenant):
    return f"You work for {words(random.Random(tenant), 30)}"


def _several_prompts(turn):
    purpose = random.Random(turn.conversation).randrange(6)
    turn.system, turn.tools = [text(purpose, 5000 + 800 * purpose)], turn.tools[:purpose]


def _deploys(*, stamped, before=_unchanged):
    def change(turn):
        before(turn)
        # With a release stamp, old and new replicas serve side by side for a while.
        version = int(turn.progress * 3 + stamped * turn.draw.uniform(0, 0.1))
        turn.system = [f"{turn.system[0][:90]} Refunds take {3 + version} days.{turn.system[0][90:]}"]
        turn.release = str(version) * stamped

    return change


def _compaction(turn):
    start = len(turn.messages) // 24 * 24
    if start:
        turn.messages = [
            {"role": "user", "content": text((turn.conversation, start).__repr__(), 400)},
            *turn.messages[start + 1 :],
        ]


def _context_on_the_last_message(turn):
    turn.messages = [
        *turn.messages[:-1],
        {"role": "user", "content": words(turn.draw, 2000) + turn.messages[-1]["content"]},
    ]
    turn.marks = ("system",)


def _clock_after_the_marker(turn):
    turn.messages = [*turn.messages[:-1], {"role": "user", "content": f"{turn.messages[-1]['content']} {clock(turn)}"}]
    turn.marks = ("system",)


def _key_for_each_user(turn):
    turn.fields = (
        {}
        if turn.model.startswith("claude")
        else {"prompt_cache_key": f"u{random.Random(turn.conversation).randrange(60)}"}
    )


def _handoff(turn):
    turn.system = [text("specialist", 7000)] if turn.number > 2 else turn.system


def _tenants_in_blocks(turn):
    """Each has five calls to itself, and is never heard from again."""
    tenant = uuid.UUID(int=random.Random(round(turn.progress * 1000) // 5).getrandbits(128))
    _opening(lambda turn: f"You work for {tenant}")(turn)


def _same_words(turn):
    turn.messages = [{**one, "content": text(at, 1200)} for at, one in enumerate(turn.messages)]
    _tenant(12, _named)(turn)


ANY = Shape(marks=(("system", "end"), ("system",), ("end",)), gap_s=(0.02, 3))
STEADY = ANY._replace(gap_s=(1, 3))
"""Slow enough that deploys are a minute or more apart."""
ALONE = SINGLE._replace(marks=(("system",),), gap_s=(0.02, 2))
HEALTHY = {
    "interleaved conversations": (_unchanged, ANY),
    "a cold start with calls in parallel": (_unchanged, ALONE._replace(gap_s=(0.005, 0.02))),
    "several prompts": (_several_prompts, ANY),
    "several prompts, one call a run": (_several_prompts, ALONE),
    "a prompt for each of 40 tenants": (_tenant(40, _named), ANY),
    "a prompt for each of 40 tenants, one call a run": (_tenant(40, _named), ALONE),
    "a long tail of tenants": (_tenant(5000, _named), ALONE),
    "numbered tenants": (
        _tenant(80, lambda tenant: f"Tenant id: {uuid.UUID(int=random.Random(tenant).getrandbits(128))}"),
        ALONE,
    ),
    "tenants whose customers all say the same": (_same_words, ANY),
    "deploys": (_deploys(stamped=True), ANY),
    "deploys with no release stamp": (_deploys(stamped=False), STEADY),
    "deploys to every tenant": (_deploys(stamped=False, before=_tenant(25, _named)), STEADY),
    "today's date": (_opening(lambda turn: f"Today is 2027-01-0{1 + int(turn.progress * 2)}."), ANY),
    "a handoff to a specialist": (_handoff, ANY),
    "tenants one after another": (_tenants_in_blocks, ALONE._replace(gap_s=(2, 3))),
    "questions about a few documents": (
        lambda turn: _with_document(turn, text(random.Random(turn.conversation).randrange(12), 5000)),
        ANY,
    ),
    "compaction": (_compaction, ANY._replace(turns=(10, 26), message_characters=(400, 900))),
    "retrieved context on the last message": (_context_on_the_last_message, ANY),
    "a clock after the marker": (_clock_after_the_marker, ANY),
    "a cache key for each user": (_key_for_each_user, ANY),
    "short prompts": (_setting("marks", lambda turn: ()), ALONE._replace(system_characters=(400, 1200))),
}
