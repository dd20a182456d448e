"""One call's request as the cache saw it, and the first place where it differs from another."""

from typing import Literal, NamedTuple

from spangate.models import Cause, Comparison, PromptCall
from spangate.prefix import HASH_DIGITS, Layout
from spangate_evals.alerts.cache.providers import LIFETIMES, caching_of

_BYTES_A_TOKEN = 4.5
_FRAMING_TOKENS = 8


class Difference(NamedTuple):
    cause: Cause
    block: str | None = None
    comparison: Comparison | None = None


def families_of(call: PromptCall) -> tuple[str, str]:
    """Its head without clocks, and without any numbers."""
    return call.heads[HASH_DIGITS : 2 * HASH_DIGITS], "#" + call.heads[2 * HASH_DIGITS :]


class Request:
    """Raises `ValueError` for a call that says too little about its prefix or its cache."""

    def __init__(self, call: PromptCall, *, reports_reads: bool = False) -> None:
        self.call = call
        self.blocks = len(call.hashes) // HASH_DIGITS
        tools, system, prompt, head, prompt_bytes, head_bytes, total_bytes = map(int, call.layout.split(","))
        if not (
            0 <= tools <= tools + system <= prompt <= head <= self.blocks > 0
            and 0 <= prompt_bytes <= head_bytes < 2**40
        ):
            raise ValueError("the layout does not fit the blocks")
        self.layout = Layout(tools, system, prompt, head, prompt_bytes, head_bytes, total_bytes)
        self.model = call.request_model or call.served_model
        self.caching = caching = caching_of(call.served_model or call.request_model)
        self.head = call.heads[:HASH_DIGITS]
        self.setup = hash((self.head, self.model, call.parameters))
        """Calls with the same setup could share a cached head."""
        self.families = families_of(call)

        markers = [marker.partition(":") for marker in call.markers.split(",")] if call.markers else []
        places = [int(marker[0]) for marker in markers]
        self.last_marker = max(places, default=None)
        self.is_marked_in_head = min(places, default=head) < head
        lifetimes = [marker[2] for marker in markers if marker[2] in LIFETIMES] + ["1h"] * bool(call.write_1h_tokens)
        self.lifetime = max(lifetimes, key=LIFETIMES.__getitem__, default=caching.lifetime)
        self.lifetime_ns = LIFETIMES[self.lifetime] * 10**9

        is_unmarked = caching.needs_marker and call.is_own and not markers
        # Some senders leave out a count of zero. One that has reported a read, or reports a write, does count.
        if call.read_tokens is None and not (is_unmarked or reports_reads or call.write_tokens):
            raise ValueError("the cache reads are not known")
        self.read, self.written = call.read_tokens or 0, call.write_tokens or 0
        self.cacheable = self.read + self.written
        """The tokens that this call left in the cache."""
        is_counted = self.written or is_unmarked or (caching.needs_marker and call.write_tokens is not None)
        if not is_counted and call.input_tokens >= caching.minimum_tokens:
            self.cacheable = call.input_tokens

        self.is_exact = bool(is_counted and self.cacheable and places and max(places) < head and caching.needs_marker)
        """Whether the provider counted `head_tokens`. If not, it is the head's share of the request's bytes."""
        if self.is_exact:
            self.head_tokens = self.cacheable
        elif total_bytes >= max(head_bytes, 1):
            self.head_tokens = call.input_tokens * head_bytes // total_bytes
        else:
            self.head_tokens = min(call.input_tokens, int(head_bytes / _BYTES_A_TOKEN))

    @property
    def is_marked_late(self) -> bool:
        """Whether the cache gets an entry only after the head. Another sender's markers show only in its writes."""
        if self.call.is_own:
            return self.caching.needs_marker and not self.is_marked_in_head
        return self.caching.needs_marker and self.call.input_tokens - self.written <= _FRAMING_TOKENS

    @property
    def prompt_tokens(self) -> int:
        return self.head_tokens * self.layout.prompt_bytes // (self.layout.head_bytes or 1)

    def idle_s(self, earlier: "Request") -> float:
        return (self.call.start_ns - earlier.call.start_ns) / 1e9

    def outlived(self, earlier: "Request") -> bool:
        """Whether what the earlier call cached had expired by this one."""
        return self.call.start_ns - earlier.call.start_ns > earlier.lifetime_ns

    def hash_at(self, index: int) -> str:
        return self.call.hashes[index * HASH_DIGITS : (index + 1) * HASH_DIGITS]

    def shared_blocks(self, other: "Request") -> int:
        if self.call.hashes.startswith(other.call.hashes):
            return other.blocks
        return next((at for at in range(other.blocks) if self.hash_at(at) != other.hash_at(at)), other.blocks)

    def difference(self, earlier: "Request", *, head_only: bool = False) -> Difference | None:
        """None if this only adds to the earlier request."""
        if self.model != earlier.model:
            return Difference("model_changed", "model")
        shared = self.shared_blocks(earlier)
        heads = max(self.layout.head, earlier.layout.head)
        if self.head != earlier.head and shared < min(heads, earlier.blocks):
            return self._block(shared, earlier)
        if self.call.parameters != earlier.call.parameters:
            changed = {*self.call.parameters.split(",")} ^ {*earlier.call.parameters.split(",")}
            return Difference(
                "parameters_changed", ", ".join(sorted({one.partition(":")[0] for one in changed if one}))
            )
        return None if head_only or shared == earlier.blocks else self._block(shared, earlier)

    def place_of(self, index: int) -> tuple[Literal["tools", "system", "input"], int, str]:
        """A block's field, its position there, and its name."""
        tools, system = self.layout[:2]
        if index < tools:
            return "tools", index, f"tools[{index}]"
        if index < tools + system:
            return "system", index - tools, f"system[{index - tools}]"
        position = index - tools - system
        return "input", position, f"messages[{position}]{' (system)' * (index < self.layout.prompt)}"

    def _block(self, index: int, earlier: "Request") -> Difference:
        # Where one request has more tools or system parts than the other, the difference is in those.
        owner = max(self, earlier, key=lambda one: one.layout[:3])
        field, position, name = owner.place_of(index)
        cause: Cause = "messages_changed"
        if index < owner.layout.prompt:
            cause = "tools_changed" if field == "tools" else "system_changed"
        spans = [(one.call.start_ns, one.call.span_id) for one in (earlier, self)]
        return Difference(cause, name, Comparison(field=field, index=position, spans=spans))
