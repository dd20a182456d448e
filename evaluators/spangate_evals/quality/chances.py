"""Each sampled run's chance of being drawn for a label.

The random queue gives every run a place, at random with rate 1 / probability, and serves the lowest. So a draw says
that all runs of its kind that were there, up to a threshold, have been drawn. A run's chance is that of a place below
the highest threshold that it was there for (Cohen and Kaplan, 2007). That holds wherever the raters stop, and allows
for traffic that came between their sittings, or after the last.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from spangate.models import Draw
from spangate_evals.stats.arrays import Floats, Integers, Mask

_GAPS = 3
"""An imported sample is taken to reach this many of its mean gaps past its first and last runs."""


class Words(NamedTuple):
    """A column of text."""

    codes: Integers
    words: list[str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Words":
        words, codes = np.unique(np.array(texts, object), return_inverse=True)
        return cls(codes, words.tolist())

    def equal(self, word: str) -> Mask:
        return np.asarray(self.codes == (self.words.index(word) if word in self.words else -1))


class Frame(NamedTuple):
    """Sampled runs, in order of their start."""

    start_us: Integers
    updated_us: Integers
    service: Words
    variant: Words
    probability: Floats
    rows: Mapping[str, int]
    """Where each run that was drawn or labelled is."""

    @classmethod
    def of(cls, runs: Mapping[str, Mapping[str, Any]]) -> "Frame":
        ordered = sorted(runs.values(), key=lambda run: run["start_us"])
        start, updated, service, variant, probability = ([run[name] for run in ordered] for name in cls._fields[:-1])
        rows = {run["item"]: at for at, run in enumerate(ordered)}
        return cls(
            np.array(start), np.array(updated), Words.of(service), Words.of(variant), np.array(probability), rows
        )


def thresholds(frame: Frame, draws: Sequence[Draw]) -> Floats:
    """The highest that each run was there for, or 0. `draws` are in order of time."""
    found, arrived = np.zeros(len(frame.start_us)), frame.updated_us.copy()
    by_scope = defaultdict(list)
    for draw in draws:
        by_scope[draw.service, draw.variant, draw.since, draw.until].append((_us(draw.drawn_at), draw.threshold))
        if (at := frame.rows.get(draw.item)) is not None:
            # It was there when it was drawn, even if it has been judged again since.
            arrived[at], found[at] = min(arrived[at], _us(draw.drawn_at)), max(found[at], draw.threshold)
    for (service, variant, since, until), made in by_scope.items():
        times, reached = map(np.array, zip(*made, strict=True))
        from_then_on = np.append(np.maximum.accumulate(reached[::-1])[::-1], 0)
        part = slice(*np.searchsorted(frame.start_us, [_us(since), _us(until)]))
        covered = from_then_on[np.searchsorted(times, arrived[part])]
        for column, word in ((frame.service, service), (frame.variant, variant)):
            covered = np.where(column.equal(word)[part], covered, 0) if word else covered
        found[part] = np.maximum(found[part], covered)
    return found


def queue_chances(probability: Floats, reached: Floats) -> Floats:
    return -np.expm1(-reached / probability)


def imported_chances(frame: Frame, imported: Mapping[int, float | None], is_drawn: Mask) -> Floats:
    """For labels that say they are random and came by no queue, with the inclusion probability that each states.

    They speak for the time that they span, and only for runs of their service, variant and sampling rate. Within
    those they were drawn evenly, unless they state otherwise. A run that the queue drew had this chance too.
    """
    if not imported:
        return np.zeros(len(frame.start_us))
    labelled = np.array(sorted(imported))
    reach = _GAPS * (labelled[-1] - labelled[0]) // max(len(labelled) - 1, 1)
    places = np.arange(len(is_drawn))
    is_within = (places >= labelled[0] - reach) & (places <= labelled[-1] + reach)
    octave = np.round(-np.log2(frame.probability)).astype(int)
    kinds = (frame.service.codes.astype(np.int64) * len(frame.variant.words) + frame.variant.codes) * 64 + octave
    _, stratum = np.unique(kinds, return_inverse=True)
    sizes = np.maximum(np.bincount(stratum, is_within & ~is_drawn), 1)
    chances: Floats = np.bincount(stratum[labelled], minlength=len(sizes))[stratum] / sizes[stratum] * is_within
    stated = np.array([imported[at] for at in labelled], float)
    if not np.isnan(stated).any():
        stands_for = frame.probability[labelled] / stated
        totals = np.bincount(stratum[labelled], stands_for)[stratum[labelled]]
        chances[labelled] = np.minimum(totals / (stands_for * sizes[stratum[labelled]]), 1)
    return chances


def _us(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6)
