"""Where a comparison starts afresh: after the last run of a version that another has replaced."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from spangate_evals.launches.findings import FreshStart

_ONE_A_RUN = ("release", "code")
_CHANCE = 0.001
_LEAST_UNITS = 3
_MOST_A_DAY = 5


class Stamped(NamedTuple):
    time: datetime
    unit: str
    stamps: Mapping[str, Sequence[str]]


def fresh_start(runs: Sequence[Stamped]) -> FreshStart | None:
    """Versions that are in use side by side are no change, nor is a stamp that changes all day, as with a clock."""
    by_stamp: dict[str, list[Stamped]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.time):
        for stamp in run.stamps:
            if run.stamps[stamp]:
                by_stamp[stamp].append(run)
    changes = (change for stamp, having in by_stamp.items() for change in _last_change(stamp, having))
    return max(changes, key=lambda change: change.at, default=None)


def _last_change(stamp: str, runs: list[Stamped]) -> Iterator[FreshStart]:
    uses: dict[str, list[int]] = defaultdict(list)
    for at, run in enumerate(runs):
        for value in dict.fromkeys(run.stamps[stamp]):
            uses[value].append(at)
    retired = [value for value, used in uses.items() if _is_retired(stamp, used, runs)]
    retired.sort(key=lambda value: uses[value][-1], reverse=True)
    # Versions that went together, as several prompts do in one deploy, are one change.
    ends = [runs[uses[value][-1]].time for value in retired]
    began = [runs[uses[value][0]].time for value in retired]
    in_a_row, edge = 0, None
    for start, end in zip(began, ends, strict=True):
        if end > ends[0] - timedelta(days=1) and (edge is None or end < edge):
            in_a_row, edge = in_a_row + 1, start
    if stamp not in _ONE_A_RUN and (in_a_row > _MOST_A_DAY or len(uses) > max(len(runs) / 2, 2 * _MOST_A_DAY)):
        return
    for old in retired[:50]:
        first, last = uses[old][0], uses[old][-1]
        for new, used in uses.items():
            until = bisect_right(used, last)
            during, after = until - bisect_right(used, first - 1), len(used) - until
            if _is_successor(during / (last - first + 1), after / (len(runs) - 1 - last), uses[old]):
                yield FreshStart(stamp=stamp, before=old, after=new, at=runs[last + 1].time)
                return


def _is_successor(share_before: float, share_after: float, old: list[int]) -> bool:
    """It took over at least a third of the old version's share of the runs."""
    return share_after - share_before > len(old) / (old[-1] - old[0] + 1) / 3


def _is_retired(stamp: str, used: list[int], runs: list[Stamped]) -> bool:
    """It has been away for longer than chance would explain."""
    span, away = used[-1] - used[0] + 1, len(runs) - 1 - used[-1]
    if stamp in _ONE_A_RUN and len(used) == span:
        return away > 0
    is_shared = stamp in _ONE_A_RUN or len({runs[at].unit for at in used}) >= _LEAST_UNITS
    return is_shared and away * math.log(1 - len(used) / (span + 1)) < math.log(_CHANCE)
