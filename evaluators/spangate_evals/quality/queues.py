"""The queues that serve runs to raters, and what they answer."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

from spangate.models import Draw, LabelsSaved, QueueAnswer, QueueItem, QueueQuery, StoredLabel
from spangate.recording import plain
from spangate_evals.errors import EvalError
from spangate_evals.judges.findings import INDEPENDENT
from spangate_evals.judges.prompt import Item
from spangate_evals.labels.files import RANDOM
from spangate_evals.quality.setup import Quality
from spangate_evals.quality.values import counting, passes, scale_of, value_of
from spangate_evals.stored_runs import outcome_of

PERIOD = timedelta(days=7)
LEASE = timedelta(minutes=10)
"""A run that was served and not answered waits this long for its rater, and then goes to anyone."""
SHARED_FIRST, SHARED_EVERY = 30, 5
"""So many of the first runs, and then one in so many, go to a second rater if there is one."""

_END = datetime(2100, 1, 1, tzinfo=UTC)


def bounded(query: QueueQuery) -> QueueQuery:
    """From a whole hour, so that one sitting's draws are all from the same runs."""
    since = (query.since or datetime.now(UTC) - PERIOD).astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    return query.model_copy(update={"since": since, "until": (query.until or _END).replace(microsecond=0)})


def next_item(quality: Quality, query: QueueQuery) -> QueueItem:
    quality.judge(query.name)
    query = bounded(query)
    if query.queue != RANDOM:
        return item_of(quality, quality.store.most_suspicious(query))
    with quality.drawing:
        item = _next_at_random(quality, query)
    return item_of(quality, item)


def item_of(quality: Quality, item: str | None) -> QueueItem:
    return QueueItem(item=item, material=material_of(quality, item) if item else {})


def material_of(quality: Quality, item: str) -> dict[str, Any]:
    """What a judge may see of a run, as far as it is kept."""
    traces = quality.store.traces([item])
    seen = vars(Item.of(outcome_of(traces[0]))) if traces else {}
    return {name: plain(value) for name, value in seen.items() if value is not None}


def answer(quality: Quality, given: QueueAnswer, *, withdraw: bool = False) -> LabelsSaved:
    """The collector says how the run was drawn, so a rater cannot pass off a run of their own choosing as random."""
    judge, store = quality.judge(given.name), quality.store
    scale = scale_of(judge)
    label = value_of(given.label, judge, scale)
    if given.label is not None and (label is None or (scale and isinstance(label, float) and label % 1)):
        levels = f"a level from {scale.low:g} to {scale.high:g}, " if scale else ""
        raise EvalError(f"a label for {given.name} is {levels}true or false, or null to skip the run")
    if given.queue == RANDOM and all(draw.item != given.item for draw in store.draws(given.name)):
        raise EvalError("the random queue has not served that run; ask it for the next")
    if not store.is_sampled(given.name, given.item):
        raise EvalError(f"that run is not in the sample of {given.name}, or has been erased")
    # A run's place in the suspicion queue gives away something of its verdict.
    is_assisted = given.queue != RANDOM and given.provenance == INDEPENDENT
    stored = StoredLabel(
        **given.model_dump(include={"name", "item", "rater", "note"}),
        label=label if isinstance(label, bool) else given.label,
        provenance="assisted" if is_assisted else given.provenance,
        drawn=given.queue,
        labelled_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )
    return store.save([stored], withdraw=withdraw)


def _next_at_random(quality: Quality, query: QueueQuery) -> str | None:
    """What was drawn and has no label comes first. Runs for a second opinion take turns with new ones."""
    store, judge = quality.store, quality.judge(query.name)
    labels = [one for one in store.labels(query.name) if one.drawn == RANDOM]
    given, seen_by = counting(labels, judge, quality.trusted, [RANDOM]), defaultdict(set)
    for one in labels:
        seen_by[one.item].add(one.rater)
    draws, scale, now, wanted = store.draws(query.name), scale_of(judge), datetime.now(UTC), []
    numbers = {item: number for number, item in enumerate(dict.fromkeys(draw.item for draw in draws))}
    unseen = {draw.item: draw for draw in draws if query.rater not in seen_by[draw.item]}
    in_scope = store.drawn(query) if unseen else set()
    for item, draw in unseen.items():
        if item not in in_scope:
            continue
        votes = [passes(one, scale) for one in given.get(item, ())]
        if not votes and (seen_by[item] or draw.rater == query.rater or now - draw.drawn_at > LEASE):
            return item
        is_shared = numbers[item] < SHARED_FIRST or numbers[item] % SHARED_EVERY == 0
        if (len(votes) == 1 and is_shared) or (votes and 2 * sum(votes) == len(votes)):
            wanted.append(item)
    is_turn = sum(one.rater == query.rater for one in labels) % 2 == 1
    return wanted[0] if wanted and is_turn else next(iter(draw_next(quality, query, 1) or wanted), None)


def draw_next(quality: Quality, query: QueueQuery, count: int) -> list[str]:
    """Takes runs from the head of the random queue. `query` is `bounded`."""
    assert query.since and query.until
    head, now = quality.store.undrawn(query, count + 1), datetime.now(UTC)
    scope = query.service or "", query.variant or "", query.since, query.until
    thresholds = [*(place for _, place in head[1:]), float("inf")]
    pairs = zip(head[:count], thresholds, strict=False)
    draws = [Draw(item, now, query.rater, *scope, threshold) for (item, _), threshold in pairs]
    quality.store.save_draws(query.name, draws)
    return [one.item for one in draws]
