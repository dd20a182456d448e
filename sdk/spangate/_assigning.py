"""A/B assignment: which variant a unit gets, and the stamp that says so."""

import math
import numbers
from collections.abc import Mapping
from hashlib import sha256
from uuid import UUID

import orjson

from spangate._content.policy import MAX_LABEL_CHARACTERS
from spangate._stamping import stamp

_MAX_NAME_CHARACTERS = 64
_MAX_VARIANTS = 10


def assign(experiment: str, *, unit: str | int | UUID, weights: Mapping[str, float], salt: str = "") -> str:
    """The variant that `unit`, such as a user's id, gets in an experiment. The first of `weights` is the control.

    The same arguments give the same answer in every process and version. Another experiment or `salt` is a new draw.
    The variant is stamped on the current run or, outside one, on the run that this code starts next.

    Raises:
        TypeError, ValueError: an argument is not valid.
    """
    _check_name(experiment, "the experiment")
    shares = _shares(weights)
    if not isinstance(salt, str):
        raise TypeError(f"salt must be a string, not {type(salt).__name__}")
    seed = sha256(_encoded(experiment, salt, unit := _text_of(unit))).digest()
    # Weighted rendezvous hashing: when one variant's weight rises, units move only to that variant.
    variant = min((-math.log(_uniform(seed, name)) / share, name) for name, share in shares.items() if share)[1]
    design = {name: float(f"{share:.6g}") for name, share in shares.items()}
    # The letters keep the hashes from being redacted as card numbers.
    draw = f"s{sha256(_encoded(salt)).hexdigest()[:8]}" if salt else ""
    record = orjson.dumps([experiment, variant, f"u{seed[:8].hex()}", design, draw]).decode()
    if len(record) > MAX_LABEL_CHARACTERS:
        raise ValueError("the variants' names are too long to record together")
    stamp(experiment, unit, record)
    return variant


def _encoded(*parts: str) -> bytes:
    return "\0".join(parts).encode(errors="surrogatepass")


def _uniform(seed: bytes, name: str) -> float:
    return ((int.from_bytes(sha256(seed + name.encode()).digest()[:8]) >> 12) + 0.5) / 2**52


def _check_name(name: object, what: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{what} must be named by a string, not {type(name).__name__}")
    if not name.strip() or not name.isprintable() or len(name) > _MAX_NAME_CHARACTERS:
        raise ValueError(f"{what} needs a name of 1 to {_MAX_NAME_CHARACTERS} printable characters, not {name[:80]!r}")


def _text_of(unit: object) -> str:
    """Only what reads the same in every process: an object's default `str` holds its address."""
    if isinstance(unit, bool) or not isinstance(unit, str | numbers.Integral | UUID):
        raise TypeError(f"unit must be a string, an integer or a UUID, such as a user's id, not {type(unit).__name__}")
    if not (text := unit if isinstance(unit, str) else str(unit)).strip():
        raise ValueError("unit is empty, so everyone without an id would share one variant; use the session's id")
    return text


def _shares(weights: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(weights, Mapping):
        raise TypeError('weights must be a mapping, such as {"control": 9, "new": 1}')
    if not 0 < len(weights) <= _MAX_VARIANTS:
        raise ValueError(f"weights must name 1 to {_MAX_VARIANTS} variants")
    for name, weight in weights.items():
        _check_name(name, "a variant")
        if not isinstance(weight, numbers.Real):
            raise TypeError(f"the weight of {name!r} must be a number, not {type(weight).__name__}")
        if not 0 <= weight < 1e300:
            raise ValueError(f"the weight of {name!r} must be finite and not negative")
    if not (total := math.fsum(weights.values())):
        raise ValueError("some variant needs a weight above 0")
    return {str.__str__(name): float(weight) / total for name, weight in weights.items()}
