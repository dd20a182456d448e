"""The loops around a running frame's instruction, read from its bytecode."""

import dis
import functools
from types import CodeType
from typing import NamedTuple

_STORES = ("STORE_FAST", "STORE_NAME", "STORE_DEREF", "STORE_GLOBAL")


class Loop(NamedTuple):
    extent: range
    variables: set[str]
    """Those that it binds only on its way to the instruction, so a new value in one means a new round."""


@functools.lru_cache(maxsize=1024)
def loops_around(code: CodeType, instruction: int) -> list[Loop]:
    """The innermost first."""
    ends: dict[int, int] = {}
    stores: list[tuple[int, int, str]] = []
    line = 0
    for one in dis.get_instructions(code):
        own_line = (one.positions and one.positions.lineno) or 0
        line = own_line if one.offset <= instruction else line
        if "JUMP_BACKWARD" in one.opname and "NO_INTERRUPT" not in one.opname:  # That one is an `await`.
            ends[one.argval] = one.offset
        elif one.opname.startswith(_STORES):
            stored = one.argval[: one.opname.count("STORE")] if isinstance(one.argval, tuple) else [one.argval]
            stores += [(one.offset, own_line, name) for name in stored]
    loops, inner = [], set[str]()
    for start in sorted(ends, reverse=True):
        if instruction in (extent := range(start, ends[start] + 1)):
            bound = {name for at, _, name in stores if at in extent}
            # By line as well, since a `while` has a copy of its test at the loop's end.
            later = {name for at, own, name in stores if at in extent and at > instruction and own >= line}
            loops.append(Loop(extent, bound - later - inner))
            inner |= bound
    return loops
