"""Asking a judge, and reading what it says."""

import functools
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import orjson

from spangate.jsontext import valid_text
from spangate_evals.calling import Reply, ask, server_of
from spangate_evals.errors import EvalError, Outage
from spangate_evals.hashing import fingerprint
from spangate_evals.judges.cache import Current, Replies, cache_for
from spangate_evals.judges.definition import REASONING, Judge
from spangate_evals.judges.findings import FIRST, SECOND, TIE, both_orders
from spangate_evals.judges.prompt import BETTER, POSITIONS, Item, binding_of, fenced, schema_of, system_prompt

MAX_CHARACTERS = 600_000
"""Of one item. A longer one is never cut to fit, since the fault might be in the part that was cut."""

Unscored = Literal["truncated", "refused", "invalid", "incomplete", "too long"]

_CODE_BLOCK = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


class Question(NamedTuple):
    message: str
    request: str
    """A hash of it, and of all else that the reply depends on."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    unscored: Unscored | None = None
    """Why it says nothing. That is never a fail."""
    reasoning: str = ""
    passed: bool | None = None
    levels: dict[str, int] = field(default_factory=dict)
    orders: tuple[str | None, str | None] = (None, None)
    """For a pair, the output that won when the first was shown first, and when the second was."""
    models: tuple[str, ...] = ()
    """What answered."""
    bought: int = 0
    """The calls that the cache could not answer."""

    @property
    def preferred(self) -> str | None:
        """For a pair: `first`, `second` or `tie`."""
        return None if self.unscored else str(both_orders(*self.orders))

    @property
    def word(self) -> str:
        return self.unscored or (str(self.preferred) if self.passed is None else "pass" if self.passed else "fail")


class Asker:
    """Gets a judge's verdicts, from any thread. A provider's error is raised, and nothing is kept of it.

    A verdict is no number yet: `standing_of` says whether it may be used.
    """

    def __init__(self, judge: Judge, current: Current | None = None, cache: Replies | None = None) -> None:
        self.judge, self.current, self.cache = judge, current or Current(), cache or cache_for(judge.home)
        self._settings = judge.model_copy(update={"system": system_prompt(judge)})
        self._schema, self._criteria = schema_of(judge), judge.all_criteria
        # Code applies the pass mark, so a new one needs no new reply.
        asked = {part: value for part, value in binding_of(judge).items() if part != "pass mark"}
        self.key = fingerprint([asked, server_of(judge)])

    def held_to(self, max_tokens: int) -> "Asker":
        """The same judge with less room. A reply that fits is the one that it would have given anyway."""
        return Asker(self.judge.model_copy(update={"max_tokens": max_tokens}), self.current, self.cache)

    def verdict(self, item: Item) -> Verdict:
        if self.judge.is_pairwise:
            raise EvalError(f"judge {self.judge.name} is pairwise, so it needs two outputs")
        said, verdict = self._said(item, output=item.output)
        if verdict.unscored:
            return verdict
        levels = {name: said[name] for name in self._criteria}
        return replace(verdict, levels=levels, passed=self.passes(levels))

    def passes(self, levels: Mapping[str, float]) -> bool:
        return all(levels[name] >= criterion.cut for name, criterion in self._criteria.items())

    def question(self, item: Item, **outputs: Any) -> Question | Verdict:
        """What would be sent about the item and these outputs, or else the verdict that says why nothing can be."""
        context: dict[str, Any] = {name: getattr(item, name) for name in self.judge.material[:-1]}
        if lacking := [name for name, value in context.items() if value is None]:
            return Verdict(unscored="incomplete", reasoning=f"the item has no {lacking[0]} to show the judge")
        if len(message := fenced(context | outputs)) > MAX_CHARACTERS:
            return Verdict(unscored="too long", reasoning=f"the item is over {MAX_CHARACTERS:,} characters")
        return Question(message, hashlib.sha256((self.key + message).encode()).hexdigest())

    def preference(self, item: Item, second: Any) -> Verdict:
        """The item's output against a second one, in both orders."""
        if not self.judge.is_pairwise:
            raise EvalError(f"judge {self.judge.name} is not pairwise")
        said, given = self._said(item, output_a=item.output, output_b=second)
        said_swapped, swapped = self._said(item, output_a=second, output_b=item.output)
        return Verdict(
            unscored=given.unscored or swapped.unscored,
            reasoning="\n\n".join(dict.fromkeys((given.reasoning, swapped.reasoning))),
            orders=(
                dict(zip(POSITIONS, (FIRST, SECOND, TIE), strict=True)).get(said.get(BETTER, "")),
                dict(zip(POSITIONS, (SECOND, FIRST, TIE), strict=True)).get(said_swapped.get(BETTER, "")),
            ),
            models=tuple(dict.fromkeys(given.models + swapped.models)),
            bought=given.bought + swapped.bought,
        )

    def _said(self, item: Item, **outputs: Any) -> tuple[dict[str, Any], Verdict]:
        if isinstance(question := self.question(item, **outputs), Verdict):
            return {}, question
        messages, timeout_s = [{"role": "user", "content": question.message}], self.judge.timeout_s
        buy = functools.partial(
            ask, self._settings, messages, schema=self._schema, cache_system=True, timeout_s=timeout_s
        )
        reply, is_new = self.cache.reply(self.key, question.request, self.current, buy, self._wordless)
        said, unscored, words = self._read(reply)
        return said, Verdict(unscored=unscored, reasoning=words, models=(valid_text(reply.model),), bought=int(is_new))

    def _wordless(self, reply: Reply) -> str:
        """Text that reads as the same verdict, and can quote nothing."""
        said = self._read(reply)[0]
        kept = {name: said.get(name) for name in self._schema["properties"]} | {REASONING: ""}
        return orjson.dumps(kept).decode() if said else ""

    def _read(self, reply: Reply) -> tuple[dict[str, Any], Unscored | None, str]:
        if reply.finish == "error":
            raise Outage(f"{self.judge.model} ended its reply with an error")
        if reply.finish in ("truncated", "abandoned"):
            return {}, "truncated", f"the reply was cut off; raise max_tokens from {self.judge.max_tokens:,}"
        if reply.finish == "refused":
            return {}, "refused", "the model declined to judge it"
        # The whole reply must be the verdict. One found inside other words might be a quotation of the graded text.
        text = reply.text.strip()
        try:
            said = orjson.loads(block[1] if (block := _CODE_BLOCK.fullmatch(text)) else text)
        except orjson.JSONDecodeError:
            said = None
        if not isinstance(said, dict):
            return {}, "invalid", "the reply is not a JSON object"
        for name, shape in self._schema["properties"].items():
            value, kind = said.get(name), int if shape["type"] == "integer" else str
            if type(value) is not kind or value not in shape.get("enum", [value]):
                return {}, "invalid", f"the reply has no valid `{name}`"
        return said, None, said[REASONING]
