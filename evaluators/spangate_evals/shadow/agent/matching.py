"""Which of production's calls a candidate's call is. Each can be matched once, and the earliest comes first."""

import functools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from spangate.interception import CUT_MARKS, REDACTED, signature_of
from spangate.recording import plain, strings_in
from spangate.replay import REFERENCE
from spangate_evals.shadow.agent.messages import RecordedCall


class Arguments:
    """A candidate's arguments, by name and with their defaults."""

    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        parameters = signature_of(function).parameters.values()
        self._extra = next((one.name for one in parameters if one.kind is one.VAR_KEYWORD), None)
        self._live, self._plain = self._flat(arguments), self._flat(plain(arguments))
        # A recording lacks a parameter that the candidate has added, or that a `with` block did not name.
        self._defaults = {one.name: plain(one.default) for one in parameters if one.default is not one.empty}
        self._defaults |= {one.name: [] for one in parameters if one.kind is one.VAR_POSITIONAL}

    def are(self, call: RecordedCall, *, past_marks: bool = False) -> bool:
        if not isinstance(call.arguments, dict):
            return call.arguments is None and not self._live
        return _equal(self._defaults | self._flat(call.arguments), self._plain, self._live, past_marks=past_marks)

    def may_be(self, call: RecordedCall) -> bool:
        """Whether they differ only in what the recording has hidden, so that nobody can tell."""
        is_located = any(map(_is_marked, strings_in(call.arguments)))
        return call.arguments_flaw is not None and (not is_located or self.are(call, past_marks=True))

    def _flat(self, given: dict[str, Any]) -> dict[str, Any]:
        if self._extra is None or not isinstance(given.get(self._extra), dict):
            return given
        return {name: value for name, value in given.items() if name != self._extra} | dict(given[self._extra])


class Matcher:
    def __init__(self, calls: Iterable[RecordedCall]) -> None:
        self._lock = threading.Lock()
        self._by_name: dict[str, dict[str, RecordedCall]] = defaultdict(dict)
        for call in calls:
            self._by_name[call.name][call.span_id] = call
        self._taken: set[str] = set()
        self._partly_taken: set[str] = set()

    def take(self, name: str, arguments: Arguments) -> RecordedCall | None:
        with self._lock:
            found = next(filter(arguments.are, self._left(name)), None)
            if found is not None:
                self._taken.add(self._by_name[name].pop(found.span_id).span_id)
                # The call around a write would make that write a second time.
                self._partly_taken.update(() if found.only_reads else found.enclosing)
            return found

    def give_back(self, call: RecordedCall) -> None:
        """It will run for real after all, so the calls that it made are still to be matched."""
        with self._lock:
            self._taken.discard(call.span_id)

    def doubt(self, name: str, arguments: Arguments) -> str | None:
        """Why a call with no match may be one of production's all the same."""
        with self._lock:
            return next((call.arguments_flaw for call in self._left(name) if arguments.may_be(call)), None)

    def _left(self, name: str) -> Iterator[RecordedCall]:
        """A replayed call stands for the calls inside it too."""
        for call in self._by_name[name].values():
            if call.span_id not in self._partly_taken and self._taken.isdisjoint(call.enclosing):
                yield call


def _equal(recorded: Any, ours: Any, live: Any, *, past_marks: bool) -> bool:
    """As JSON, in which 1 is 1.0 and is not true. `live` shows where a list was a set, whose order is chance."""
    equal = functools.partial(_equal, past_marks=past_marks)
    if past_marks and _is_marked(recorded):
        return True
    if isinstance(recorded, dict) and isinstance(ours, dict):
        if past_marks and any(map(_is_marked, recorded)):
            return True
        if _is_object(recorded) and _is_object(ours):
            # Production's module may have been `__main__`, and the candidate's may be a copy under another name.
            recorded, ours = ({**one, "type": str(one.get("type")).rpartition(".")[2]} for one in (recorded, ours))
        parts = live if isinstance(live, dict) else getattr(live, "__dict__", {})
        return recorded.keys() == ours.keys() and all(equal(recorded[key], ours[key], parts.get(key)) for key in ours)
    if isinstance(recorded, list) and isinstance(ours, list):
        if isinstance(live, set | frozenset):
            return past_marks or sorted(map(repr, recorded)) == sorted(map(repr, ours))
        items = live if isinstance(live, list | tuple) and len(live) == len(ours) else [None] * len(ours)
        return len(recorded) == len(ours) and all(map(equal, recorded, ours, items))
    return bool(recorded == ours) and isinstance(recorded, bool) == isinstance(ours, bool)


def _is_object(data: dict[str, Any]) -> bool:
    return data.get(REFERENCE) == "opaque"


def _is_marked(value: Any) -> bool:
    return isinstance(value, str) and any(mark in value for mark in (REDACTED, *CUT_MARKS))
