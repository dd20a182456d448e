"""What a calibration is given and what it finds, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from spangate_evals.stats.rates import Interval

KAPPA_BAR = 0.6
RECALL_BAR = 0.8
INDEPENDENT = "independent"
SIMULATED = "simulated"
UNKNOWN = "unknown"

Kind = Literal["pass-fail", "ordinal", "pairwise"]
Finding = Literal["licensed", "rejected", "undecided", "refused"]
EXIT_CODES: dict[Finding, int] = {"licensed": 0, "rejected": 1, "undecided": 4, "refused": 5}

FIRST, SECOND, TIE = PREFERENCES = ("first", "second", "tie")

Value = bool | float | str
"""True for a pass, a score on a scale, or one of `PREFERENCES`."""


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    pass_at: float
    """The least score that passes."""


class Rated(NamedTuple):
    """One item, which was drawn at random."""

    humans: Mapping[str, Value]
    """By rater."""
    judge: Value | None
    """None is unscored."""
    swapped: Value | None = None
    """For a pair, the verdict when the second output was shown first. Both name an output, and not its position."""
    why_unscored: str = "missing"
    probability: float = 1.0
    """That it would be drawn."""
    lengths: tuple[float, float] | None = None
    """Of a pair's outputs."""


@dataclass(frozen=True, kw_only=True)
class Raters:
    names: list[str]
    """Those whose agreement this is. One who is called in only to settle disputes is left out."""
    n: int
    kappa: float | None
    kappa_ci: Interval | None


@dataclass(frozen=True, kw_only=True)
class Orders:
    """How a pairwise judge's verdict depends on what it should not."""

    pairs: int
    same_verdict: int
    """In both orders. Two unscored verdicts are the same."""
    correct: tuple[int, int]
    """The verdicts that match the people's, in each order."""
    correct_both: int
    flip_rate: float | None = None
    """This and the rest are of the pairs that were scored in both orders."""
    flip_rate_ci: Interval | None = None
    first_picked: tuple[float, float] | None = None
    """How often the output that was shown first won, in each order. A tie is half."""
    positional_excess: float | None = None
    """Their sum, less 1."""
    positional_excess_ci: Interval | None = None
    length_bias: float | None = None
    """How much more often than people it prefers the longer output."""
    length_bias_ci: Interval | None = None


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A refusal holds no figure of the judge's."""

    verdict: Finding
    reasons: list[str]
    kind: Kind
    provenance: str
    scale: Scale | None = None
    n: int
    """Items with both a verdict and the raters' majority."""
    unscored: int
    unscored_by: dict[str, int] = field(default_factory=dict)
    no_majority: int = 0
    kappa: float | None = None
    kappa_ci: Interval | None = None
    fail_recall: float | None = None
    """The share of what people failed that the judge failed too."""
    fail_recall_ci: Interval | None = None
    pass_recall: float | None = None
    pass_recall_ci: Interval | None = None
    both_pass: int | None = None
    both_fail: int | None = None
    false_accepts: int | None = None
    false_rejects: int | None = None
    weighted_kappa: float | None = None
    """Quadratic, over a scale's levels."""
    weighted_kappa_ci: Interval | None = None
    raters: Raters | None = None
    orders: Orders | None = None
    labels_needed: int | None = None
    """About how many more would decide, if they went like these."""
    questions: list[str] = field(default_factory=list)
    """What looks too good."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def refused(self, reason: str) -> "Calibration":
        kept = ("kind", "provenance", "scale", "n", "unscored", "unscored_by", "no_majority", "raters")
        reasons = [*self.reasons * (self.verdict == "refused"), reason]
        return Calibration(verdict="refused", reasons=reasons, **{name: getattr(self, name) for name in kept})


def against_bars(kind: Kind, kappa_ci: Interval | None, fail_recall_ci: Interval | None) -> Finding:
    tests = [(kappa_ci, KAPPA_BAR), *[(fail_recall_ci, RECALL_BAR)] * (kind != "pairwise")]
    if any(interval and interval[1] < bar for interval, bar in tests):
        return "rejected"
    return "licensed" if all(interval and interval[0] >= bar for interval, bar in tests) else "undecided"


def both_orders(verdict: Value | None, swapped: Value | None) -> Value | None:
    """A pair's two verdicts are one observation, and disagreement is a tie."""
    return None if verdict is None or swapped is None else verdict if verdict == swapped else TIE
