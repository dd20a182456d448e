"""Telling the misses that will not pass by themselves from those that will.

A cold start, a deploy and a new tenant all miss once. So a miss is at first only recorded, with the patterns that it
may be part of. It counts once one of them has gone on long enough, unless a later call shows that it was a cold start.
"""

import math

from spangate_evals.alerts.cache.history import Family, History, Miss, Pattern, Seen, Setup
from spangate_evals.alerts.cache.request import Difference, Request

AFFECTED_CALLS = 10

_MATERIAL_TOKENS = 256
_HANDOFF_TOKENS = 1024
_ESTIMATE_ERROR = 0.15
_COMPACTED_SHARE = 0.75
_CLOCK_VERSIONS = 2
_LONG_RUN = 30
_TICK_NS = 2 * 10**9
_UNKNOWN = Difference("unknown")


class Misses:
    """For one call site."""

    def __init__(self) -> None:
        self.history = History()
        self._unexplained = Pattern()
        self._novel = Pattern()
        self._before_novel = (0, 0, 0, "")
        """The calls, setups, last read and release that came before the present run of new setups."""
        self._first_ns = 0

    def add(self, request: Request) -> None:
        history = self.history
        seen = Seen(request, history.calls)
        before, setup = history.predecessor(request), history.setups.get(request.setup)
        self._first_ns = self._first_ns or request.call.start_ns
        history.last_read = request.read or history.last_read
        unexplained, novel = self._unexplained.length, self._novel.length
        if request.caching.is_known or history.last_read:
            seen.miss = (self._cached if request.cacheable else self._uncached)(seen, before, setup)
        # Any other call ends these runs.
        if self._unexplained.length == unexplained > 0:
            self._unexplained = Pattern()
        if self._novel.length == novel:
            self._novel = Pattern()
            self._before_novel = history.calls + 1, len(history.setups), history.last_read, request.call.release
        if setup and not request.outlived(setup.last):
            self._reconsider(setup, request, is_start=before is None)
        history.add(seen)

    def _cached(self, seen: Seen, before: Seen | None, setup: Setup | None) -> Miss | None:
        request = seen.request
        if before and before.request.call.end_ns <= request.call.start_ns:
            seen.changes = before.changes
            if miss := self._lost_history(seen, before, setup):
                return miss
        head = min(request.head_tokens, request.cacheable)
        lost = head - request.read
        error = 0 if request.is_exact else head * _ESTIMATE_ERROR
        is_material = head + error >= request.caching.minimum_tokens and lost >= max(_MATERIAL_TOKENS, error)
        is_unread = bool(request.call.write_tokens and not request.read and not before)
        if setup is None:
            return self._new_setup(request, lost if is_material else 0, before) if is_material or is_unread else None
        if not seen.reusable:
            seen.idle_s, seen.reusable = request.idle_s(setup.last), head
        if request.call.start_ns < setup.ready_ns:
            return None
        # The same head, but the only entry is where the marker is: after the part that changes.
        is_out_of_reach = request.is_marked_late if is_material else is_unread
        if is_out_of_reach and (changed := request.difference(setup.last)):
            miss = Miss(changed, lost * is_material, setup.last, is_premium_only=not is_material)
            return self._as_novel(miss, request, could_be_steady=False) if is_unread else None
        return self._same_prefix(request, setup.last, lost) if is_material else None

    def _lost_history(self, seen: Seen, before: Seen, setup: Setup | None) -> Miss | None:
        request, earlier = seen.request, before.request
        difference = request.difference(earlier)
        reusable = min(earlier.cacheable, request.cacheable)
        if difference is None:
            seen.idle_s, seen.reusable = request.idle_s(earlier), reusable
        if (lost := reusable - request.read) < _MATERIAL_TOKENS:
            return None
        if difference is None:
            return self._same_prefix(request, earlier, lost)
        if request.outlived(earlier) or request.call.release != earlier.call.release:
            return None
        miss = Miss(difference, lost, earlier)
        if difference.cause == "messages_changed":
            is_compaction = request.call.input_tokens < _COMPACTED_SHARE * earlier.call.input_tokens
            # Context that rides on the newest message, and is then dropped, costs only itself.
            still_advances = request.read > earlier.read or not request.caching.needs_marker
            if is_compaction or (still_advances and request.shared_blocks(earlier) == earlier.blocks - 1):
                return None
        else:
            if setup and difference.comparison:  # A handoff, to a prompt that is in use anyway, loses only the history.
                miss.tokens = min(lost, earlier.cacheable - earlier.head_tokens)
                if miss.tokens < _HANDOFF_TOKENS:
                    return None
            else:
                miss.left = self.history.setups.get(earlier.setup)
            if not before.miss:  # Two deploys may fall in one conversation, but hardly on one turn after another.
                seen.changes = None
        seen.changes = (seen.changes or Pattern()).grow(2)
        miss.patterns = [seen.changes, *(self._versions(request, difference) if setup is None else ())]
        return miss

    def _same_prefix(self, request: Request, earlier: Request, lost: int) -> Miss | None:
        """What it missed had been written. So it expired, or was lost at the provider's end."""
        if request.outlived(earlier):
            return Miss(Difference("expired"), lost, earlier, [Pattern(is_proven=True)])
        if request.read:
            return None
        # Automatic caches are best effort, so only an unbroken run says anything. A change to and fro may explain it.
        last = self.history.window[-1].request
        changed = request.difference(last, head_only=True) if last.families == request.families else None
        miss = Miss(changed or _UNKNOWN, lost, last if changed else earlier, [self._unexplained.grow(AFFECTED_CALLS)])
        # Within one tick of a clock, there is hardly time for a write to be read.
        clock = self.history.families.get(request.families[0])
        if clock and request.call.start_ns - clock.versions.time_ns < _TICK_NS:
            miss.patterns.insert(0, clock.versions)
        return miss

    def _new_setup(self, request: Request, lost: int, before: Seen | None) -> Miss:
        window = self.history.window
        alike = [family.last for key in request.families if (family := self.history.families.get(key))]
        latest = (window[-back].request for back in range(1, min(len(window), 8) + 1))
        earlier = alike[0] if alike else max(latest, key=request.shared_blocks, default=None)
        difference = request.difference(earlier, head_only=True) if earlier else None
        miss = Miss(difference or _UNKNOWN, lost, earlier, self._versions(request, difference) if lost else [])
        return miss if before else self._as_novel(miss, request, could_be_steady=True)

    def _versions(self, request: Request, difference: Difference | None) -> list[Pattern]:
        """A clock, or a changing order, proves itself in two versions. Other numbers could be tenants'."""
        if difference and difference.block == "prompt_cache_key":  # A key for each user is what OpenAI advises.
            return []
        is_text = difference is None or difference.comparison is not None
        patterns, now = [], request.call.start_ns
        for key, enough in zip(
            request.families, (_CLOCK_VERSIONS if is_text else AFFECTED_CALLS, AFFECTED_CALLS), strict=True
        ):
            family = self.history.families.get(key) or self.history.families.put(key, Family(request))
            # A version that outlasts the cache twice over is no clock's, and nor is a new release's.
            is_deploy = request.call.release != family.last.call.release
            if is_deploy or request.outlived(family.last) or now - family.versions.time_ns > 2 * request.lifetime_ns:
                family.versions = Pattern()
            family.versions.time_ns = now
            patterns.append(family.versions.grow(enough, difference))
        return patterns

    def _as_novel(self, miss: Miss, request: Request, *, could_be_steady: bool) -> Miss:
        """With no likeness to go on, these could be new tenants. It takes a longer run, and more besides."""
        novel, (calls, setups, read, release) = self._novel, self._before_novel
        novel.time_ns = novel.time_ns or request.call.start_ns
        was_steady = could_be_steady and 0 < 4 * setups <= calls and read - request.read >= _MATERIAL_TOKENS
        is_ripe = request.call.write_tokens and request.call.start_ns - novel.time_ns > request.lifetime_ns
        is_only_tools = (
            miss.difference.cause == "tools_changed"
            and miss.earlier
            and miss.earlier.call.prompt_stamp == request.call.prompt_stamp != ""
        )
        enough = _LONG_RUN if is_ripe or is_only_tools else math.inf
        if was_steady:
            could_be_tenants = miss.difference.cause == "system_changed" and request.call.release == release
            enough = (_LONG_RUN if could_be_tenants else AFFECTED_CALLS) + 2 * (setups - 1)
        if could_be_steady and not any(pattern.length > 1 for pattern in miss.patterns):
            miss.tokens = min(miss.tokens, read - request.read) if was_steady else miss.tokens
            miss.is_premium_only = not (was_steady or is_only_tools)
        miss.patterns.append(novel.grow(enough, miss.difference))
        return miss

    def _uncached(self, seen: Seen, before: Seen | None, setup: Setup | None) -> Miss | None:
        """Nothing was read, and nothing written."""
        request, caching = seen.request, seen.request.caching
        earlier, shared = setup.last if setup else None, request.head_tokens
        if before and request.difference(before.request) is None:
            earlier = before.request
        elif earlier is None and request.last_marker is None and caching.needs_marker:
            # With a clock in it, or a new document after it, a prompt still lacks its marker.
            family = self.history.families.get(request.families[0])
            last = self.history.window[-1].request if self.history.window else None
            if family:
                earlier = family.last
            elif last and request.shared_blocks(last) >= request.layout.prompt > 0:
                earlier, shared = last, request.prompt_tokens
        if earlier and request.outlived(earlier):
            return None
        if earlier and request.call.hashes.startswith(earlier.call.hashes) and not request.is_marked_in_head:
            shared = min(earlier.call.input_tokens, request.call.input_tokens)
        proven = [Pattern(is_proven=True)] if earlier else []
        end = request.place_of(
            max((request.layout.prompt if shared < request.head_tokens else request.layout.head) - 1, 0)
        )[2]
        if request.last_marker is None and caching.needs_marker:
            return (
                Miss(Difference("no_marker", end), shared, earlier, proven)
                if shared >= caching.minimum_tokens
                else None
            )
        if shared >= 2 * caching.minimum_tokens:
            return Miss(_UNKNOWN, shared, earlier, [self._unexplained.grow(AFFECTED_CALLS)])
        # A conversation is cached once it is long enough. Only a marker in its head says that the head was meant to be.
        is_meant = request.last_marker is not None and (
            request.is_marked_in_head
            or (earlier is not None and request.call.hashes == earlier.call.hashes)
            or (request.layout.head > 0 and request.call.start_ns - self._first_ns > request.lifetime_ns)
        )
        is_near = not caching.needs_marker and 2 * request.head_tokens >= caching.minimum_tokens
        if request.is_marked_in_head:
            end = request.place_of(request.last_marker or 0)[2]
        return Miss(Difference("below_minimum", end), shared, earlier, proven) if is_meant or is_near else None

    def _reconsider(self, setup: Setup, request: Request, *, is_start: bool) -> None:
        """A setup is being used again, which says something about the miss that it began with."""
        clocks, numbers = map(self.history.families.get, request.families)
        if numbers and numbers.versions.length:
            numbers.versions = Pattern()
        if (first := setup.first_miss) is None or first.left or first.difference.cause == "expired":
            return
        if first.difference.cause in ("no_marker", "below_minimum"):
            first.patterns = [Pattern(is_proven=True)]
            return
        # A clock stands still for a conversation or for a second, but never comes back. A tenant does.
        is_version = first.earlier is not None and first.earlier.families[0] == request.families[0]
        is_text = first.difference.comparison is not None or first.earlier is None
        if clocks and is_text and not (is_start and (clocks.last.setup != request.setup or not is_version)):
            first.patterns = [pattern for pattern in first.patterns if pattern is clocks.versions]
        else:
            first.patterns = []
