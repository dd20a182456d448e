"""Whether a call site's cache is broken now, and the finding that says how."""

from collections import defaultdict, deque
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from spangate.models import Cause, Finding, PromptCall, Stamp, StampChange
from spangate.prices import PriceTable
from spangate_evals.alerts.cache import savings, wording
from spangate_evals.alerts.cache.history import Seen
from spangate_evals.alerts.cache.misses import AFFECTED_CALLS, Misses
from spangate_evals.alerts.cache.request import Request

_MINUTE_NS = 60 * 10**9
_QUIET_GAPS = 5
_EXPIRED_SHARE = 1 / 3
_STAMPS: dict[Stamp, str] = {
    "release": "release",
    "prompt": "prompt_stamp",
    "tools": "tools_stamp",
    "model": "served_model",
}


class Site:
    def __init__(self, key: str) -> None:
        self.key = key
        self.name: str | None = None
        self.is_broken = False
        self._misses = Misses()
        self._mended_at = 0
        self._count = 0.0
        self._counts: deque[tuple[int, float]] = deque(maxlen=60)
        """The running count of calls, at most once a minute."""

    @property
    def size(self) -> int:
        return len(self._misses.history.span_ids)

    @property
    def is_well(self) -> bool:
        """Whether enough calls have gone without a miss to end an alert that began before they were watched."""
        window = self._misses.history.window
        return len(window) >= AFFECTED_CALLS and not any(window[-back - 1].miss for back in range(AFFECTED_CALLS))

    @property
    def reports_reads(self) -> bool:
        return bool(self._misses.history.last_read)

    def knows(self, family: str) -> bool:
        return family in self._misses.history.families

    def add(self, request: Request) -> None:
        call = request.call
        if call.span_id in self._misses.history.span_ids:
            return
        if not self._counts or call.start_ns - self._counts[-1][0] >= _MINUTE_NS:
            self._counts.append((call.start_ns, self._count))
        self._count += call.weight
        self._misses.add(request)

    def finding(self, prices: PriceTable, worthwhile_usd: float) -> Finding | None:
        history = self._misses.history
        causes: defaultdict[Cause, list[Seen]] = defaultdict(list)
        for seen in history.window:
            if seen.miss and seen.number >= self._mended_at and (difference := seen.proven):
                is_cached_later = difference.cause == "below_minimum" and not seen.request.is_marked_in_head
                if not (is_cached_later and history.last_read):
                    causes[difference.cause].append(seen)
        found = []
        for cause, every in causes.items():
            affected = _since_last_mended(every, cause)
            # Half as many keep an alert firing as start one, so that it does not flap.
            enough = AFFECTED_CALLS // 2 if self.is_broken and len(affected) == len(every) else AFFECTED_CALLS
            is_present = len(affected) >= enough and not _has_passed(affected, history.calls)
            if is_present and (finding := self._describe(cause, affected, prices, worthwhile_usd)):
                found.append(finding)
        if self.is_broken and not found:
            self._mended_at = history.calls
        return max(found, key=lambda finding: (finding.usd_per_day or 0, finding.calls), default=None)

    def _describe(
        self, cause: Cause, affected: list[Seen], prices: PriceTable, worthwhile_usd: float
    ) -> Finding | None:
        first, latest = affected[0], affected[-1]
        since = [seen for seen in self._misses.history.window if seen.number >= first.number]
        request, lifetime, usd_per_day = latest.request, None, None
        try:
            if cause == "expired":
                # Some of a busy site's tenants or conversations always pause for too long.
                if len(affected) < _EXPIRED_SHARE * len(since):
                    return None
                saved, lifetime = savings.better_lifetime(prices, since)
            else:
                saved = sum(savings.saving(prices, seen) for seen in affected)
            a_call, (calls_a_day, minutes) = max(saved, 0) / len(since), self._rate(since[-1].request.call)
            usd_per_day = a_call * calls_a_day
            basis = f"${a_call:.4f} a call, at the {calls_a_day:,.0f} calls a day of the last {minutes:,.0f} min"
        except savings.Unpriced as refusal:
            basis = f"The calls have no price: {refusal}"
        # These two are choices, and no fault, unless they cost enough.
        is_choice = cause == "expired" or (cause == "below_minimum" and request.last_marker is None)
        if (is_choice and (usd_per_day or 0) <= worthwhile_usd) or (usd_per_day == 0 and cause != "below_minimum"):
            return None
        difference = next(
            seen.miss.difference
            for seen in reversed(affected)
            if seen.miss and (seen.miss.difference.cause == cause or seen is first)
        )
        reason = next(
            (seen.request.call.miss_reason for seen in reversed(affected) if seen.request.call.miss_reason), ""
        )
        cause = wording.provider_cause(reason) if cause == "unknown" else cause
        summary, fix = wording.describe(cause, difference.block, request, lifetime)
        return Finding(
            kind="cache_break",
            service=request.call.service,
            subject=self.name,
            summary=summary,
            fix=fix,
            last_seen=datetime.fromtimestamp(max(seen.request.call.ingested_us for seen in affected) / 1e6, UTC),
            trace_id=request.call.trace_id,
            calls=len(affected),
            cause=cause,
            block=difference.block,
            comparison=difference.comparison,
            since=datetime.fromtimestamp(first.request.call.start_ns / 1e9, UTC),
            release=first.request.call.release or None,
            stamps=_changed_stamps(first, latest, self._last_well_before(first)),
            usd_per_day=usd_per_day,
            basis=basis,
            provider_reason=reason or None,
        )

    def _rate(self, last: PromptCall) -> tuple[float, float]:
        """Calls a day, and the minutes that this is measured over. A burst is spread over a whole minute."""
        start_ns, count = self._counts[0]
        minutes = (last.start_ns - start_ns) / _MINUTE_NS
        calls = self._count - count - (minutes >= 1)
        return calls / max(minutes, 1) * 1440, max(minutes, 1)

    def _last_well_before(self, first: Seen) -> Request | None:
        earlier = [seen.request for seen in self._misses.history.window if seen.number < first.number and not seen.miss]
        return max(reversed(earlier), key=first.request.shared_blocks, default=None)


def quiet_period(cause: Cause | None) -> timedelta:
    """An alert ends this long after its last affected call, if no other call has said anything since."""
    return timedelta(hours=12 if cause == "expired" else 1)


def _has_passed(affected: Sequence[Seen], calls: int) -> bool:
    """Whether enough calls were well between the last of these and call number `calls`."""
    gap = (affected[-1].number - affected[0].number) / (len(affected) - 1)
    return calls - 1 - affected[-1].number >= max(AFFECTED_CALLS, _QUIET_GAPS * gap)


def _since_last_mended(affected: list[Seen], cause: Cause) -> list[Seen]:
    """A break that has ended counts for nothing towards the next, even when it is read again after a restart."""
    start, quiet_us = 0, quiet_period(cause) // timedelta(microseconds=1)
    for at in range(AFFECTED_CALLS, len(affected)):
        last, following = affected[at - 1 : at + 1]
        is_long_ago = following.request.call.ingested_us - last.request.call.ingested_us > quiet_us
        is_gap = is_long_ago or following.number - last.number > AFFECTED_CALLS
        if (
            is_gap
            and at - start >= AFFECTED_CALLS
            and (is_long_ago or _has_passed(affected[start:at], following.number))
        ):
            start = at
    return affected[start:]


def _changed_stamps(first: Seen, latest: Seen, well: Request | None) -> list[StampChange]:
    """Against the last call that was well or, if none was, between two that were not."""
    before, after = (well, first.request) if well else (latest.miss and latest.miss.earlier, latest.request)
    if not before:
        return []
    values = {stamp: (getattr(before.call, field), getattr(after.call, field)) for stamp, field in _STAMPS.items()}
    return [StampChange(stamp=stamp, before=a or None, after=b or None) for stamp, (a, b) in values.items() if a != b]
