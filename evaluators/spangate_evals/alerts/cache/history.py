"""What is remembered about one call site: its recent calls, their conversations, and the prompts that they used."""

from collections import OrderedDict, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from spangate_evals.alerts.cache.request import Difference, Request

WINDOW_CALLS = 200

_REMEMBERED = 2000
_LOOKBACK_BLOCKS = 64

_Value = TypeVar("_Value")


class Recent(OrderedDict[Hashable, _Value], Generic[_Value]):
    def put(self, key: Hashable, value: _Value) -> _Value:
        self[key] = value
        self.move_to_end(key)
        if len(self) > _REMEMBERED:
            self.popitem(last=False)
        return value


@dataclass(slots=True, eq=False)
class Pattern:
    """Misses of one kind, which may add up to a break."""

    time_ns: int = 0
    length: int = 0
    is_proven: bool = False
    difference: Difference | None = None
    """Speaks for all its misses, since the first had nothing of its own kind to be compared with."""

    def grow(self, enough: float, difference: Difference | None = None) -> "Pattern":
        self.length += 1
        self.is_proven |= self.length >= enough
        self.difference = difference
        return self


@dataclass(slots=True)
class Setup:
    """A head, a model and parameters, since they last went unused for a cache's lifetime."""

    first_miss: "Miss | None"
    last: Request
    ready_ns: int
    """A call that starts before the first has ended cannot count on its write."""


@dataclass(slots=True)
class Miss:
    difference: Difference
    tokens: int
    """What a working cache would have read besides."""
    earlier: Request | None = None
    patterns: list[Pattern] = field(default_factory=list)
    left: Setup | None = None
    """The setup that its conversation moved away from. If others go on using that, the move was no deploy."""
    is_premium_only: bool = False
    """Nothing shows that the tokens could have been read, only that writing them was wasted."""


@dataclass(slots=True)
class Seen:
    request: Request
    number: int
    miss: Miss | None = None
    changes: Pattern | None = None
    """The changes that its conversation has been through."""
    idle_s: float | None = None
    """Since the longest prefix that it could have read was last used."""
    reusable: int = 0
    """That prefix's tokens."""

    @property
    def proven(self) -> Difference | None:
        """What broke, if this call's miss has turned out to be part of a break."""
        if self.miss is None:
            return None
        for pattern in self.miss.patterns:
            if pattern.is_proven:
                return pattern.difference or self.miss.difference
        left = self.miss.left
        return self.miss.difference if left and left.last.call.start_ns > self.request.call.end_ns else None


@dataclass(slots=True)
class Family:
    """Heads that differ only in their order, or in their numbers."""

    last: Request
    versions: Pattern = field(default_factory=Pattern)


class History:
    def __init__(self) -> None:
        self.window: deque[Seen] = deque(maxlen=WINDOW_CALLS)
        self.calls = 0
        self.last_read = 0
        """The tokens of the latest cache read."""
        self.span_ids: Recent[None] = Recent()
        self.setups: Recent[Setup] = Recent()
        self.families: Recent[Family] = Recent()
        self._tails: Recent[Seen] = Recent()

    def predecessor(self, request: Request) -> Seen | None:
        """The conversation's previous call: the one whose last messages come latest in this one's history."""
        session, found = request.call.session, None
        for index in range(request.blocks - 3, max(request.layout.prompt, request.blocks - _LOOKBACK_BLOCKS) - 1, -1):
            block = request.hash_at(index)
            if exact := self._tails.get((session, block, request.setup)):
                # Two prompts may each follow one history, and each then has a cache of its own.
                return found if found and found.request.shared_blocks(request) >= request.layout.head else exact
            found = found or self._tails.get((session, block))
        return found

    def add(self, seen: Seen) -> None:
        request, call = seen.request, seen.request.call
        setup = self.setups.get(request.setup)
        if setup is None or request.outlived(setup.last):
            setup = Setup(seen.miss, request, call.end_ns)
        if call.start_ns >= setup.last.call.start_ns:
            setup.last = request
        setup.ready_ns = min(setup.ready_ns, call.end_ns)
        self.setups.put(request.setup, setup)
        for key in request.families:
            self.families.put(key, self.families.get(key) or Family(request)).last = request
        # The last but one too, for callers that rewrite their last message.
        for index in range(max(request.blocks - 2, request.layout.prompt), request.blocks):
            block = request.hash_at(index)
            self._tails.put((call.session, block), seen)
            self._tails.put((call.session, block, request.setup), seen)
        self.span_ids.put(call.span_id, None)
        self.window.append(seen)
        self.calls += 1
