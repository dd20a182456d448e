"""What an acceptable outcome costs, what an attempt is worth, and how much label error either can bear."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import brentq

from spangate_evals.errors import EvalError, counted
from spangate_evals.policy import MAX_UNPRICED
from spangate_evals.stats.agreement import Estimate
from spangate_evals.stats.corrected import Observations, Sample, rate_of, shares
from spangate_evals.stats.rates import LEAST_FOR_MEAN, Z95, Interval


@dataclass(frozen=True, kw_only=True)
class Economics:
    rate: Estimate
    """The corrected share of attempts that are acceptable."""
    cost_usd: Estimate
    """The mean for an attempt."""
    unpriced: int
    """Attempts that the mean leaves out."""
    correlation: float
    """Between the errors of those two estimates. Failures often cost more."""

    def net_value(self, value_usd: float) -> Estimate:
        """For an attempt, where an acceptable outcome is worth `value_usd`."""
        if not 0 <= value_usd < math.inf:
            raise EvalError("the value of an outcome must be a finite amount of 0 or more")
        (rate, (least, most)), (cost, (cheapest, dearest)) = self.rate, self.cost_usd

        def together(gain: float, loss: float) -> float:
            """Zou and Donner's (2008) way to join two lopsided intervals."""
            return math.sqrt(max(gain**2 + loss**2 - 2 * self.correlation * gain * loss, 0))

        net = value_usd * rate - cost
        below = together(value_usd * (rate - least), dearest - cost)
        return Estimate(net, (net - below, net + together(value_usd * (most - rate), cost - cheapest)))

    def against_limit(self, limit_usd: float) -> Literal["within", "over", "undecided"]:
        """Whether an acceptable outcome costs at most `limit_usd`. Label error is already allowed for."""
        low, high = self.net_value(limit_usd).interval
        return "within" if low >= 0 else "over" if high < 0 else "undecided"

    def cost_per_acceptable(self) -> Estimate | None:
        """Its interval holds the limits that are undecided. None if perhaps no outcome is acceptable."""
        (rate, (least, _)), (cost, (_, dearest)) = self.rate, self.cost_usd
        if least < 1e-9:
            return None
        if not cost:
            return Estimate(0.0, (0.0, 0.0))
        middle = cost / rate

        def end(side: int, far: float) -> float:
            def net(multiple: float) -> float:
                return self.net_value(multiple * middle).interval[side]

            return far if net(far) * net(1) > 0 else middle * float(brentq(net, 1, far))

        interval: Interval = end(1, 0.0), end(0, 2 * dearest / least / middle)
        return Estimate(middle, interval)


def economics(observations: Observations, *, least_labels: int = LEAST_FOR_MEAN) -> Economics:
    """Raises `EvalError` with the reason, where there are too few labels or too many costs are unknown."""
    sample = Sample(observations)
    is_priced, weights = ~np.isnan(sample.cost), shares(1 / sample.probability)
    if (labels := int(sample.is_labelled.sum())) < least_labels:
        raise EvalError(f"there are {counted(labels, 'human label')}, and a cost for each outcome needs {least_labels}")
    if (unknown := weights[~is_priced].sum()) > MAX_UNPRICED + 1e-9:
        raise EvalError(f"{unknown:.1%} of the attempts have no cost, and the limit is {MAX_UNPRICED:.0%}")
    rate, weights = rate_of(sample), shares(weights * is_priced)
    mean = float(weights @ np.nan_to_num(sample.cost))
    deviations = np.nan_to_num(sample.cost - mean)
    error = math.sqrt(((weights * deviations) ** 2).sum() * rate.items / (rate.items - 1))
    skew = correlation = 0.0
    if error > 1e-12 * mean:
        # A few incidents can hold most of the cost, and a sample short of them looks both cheap and certain.
        # The long side is widened by the first Cornish-Fisher term of the studentised mean.
        skew = float(((weights * deviations / error) ** 3).sum()) * (2 * Z95**2 + 1) / 6
        if rate_error := math.sqrt(rate.rate * (1 - rate.rate) / rate.effective_labels):
            human = sample.human[sample.is_labelled]
            products = (human - sample.label_weights @ human) * (weights * deviations)[sample.is_labelled]
            correlation = float(np.clip(sample.label_weights @ products / (rate_error * error), -1, 1))
    # The sample may also lack one more attempt as dear as its dearest, among those that are seldom drawn.
    upward = math.hypot(error, weights.max() * deviations.max())
    interval = max(mean - (Z95 - min(skew, 0)) * error, 0.0), mean + (Z95 + max(skew, 0)) * upward
    return Economics(
        rate=Estimate(rate.rate, rate.rate_ci),
        cost_usd=Estimate(mean, interval),
        unpriced=int((~is_priced).sum()),
        correlation=correlation,
    )


def tolerable_error(acceptable_rate: float, cost_per_acceptable: float, limit: float) -> float | None:
    """The false rejects, as a share of all items, that would make an uncorrected cost seem to reach `limit`.

    The rate must come from human labels. None if the cost is over the limit already. It says nothing of false accepts,
    which are what pass a failing system, and it is not to be applied on top of a corrected interval.
    """
    if not (0 < acceptable_rate <= 1 and 0 <= cost_per_acceptable < math.inf and 0 < limit < math.inf):
        raise EvalError("the rate must be above 0 and at most 1, the cost 0 or more, and the limit above 0")
    # r s / (1 + s), where the slack s is (limit - cost) / cost.
    return acceptable_rate * (1 - cost_per_acceptable / limit) if cost_per_acceptable <= limit else None


def apparent_cost(
    cost_per_acceptable: float, acceptable_rate: float, *, false_accepts: float = 0.0, false_rejects: float = 0.0
) -> float | None:
    """What a judge with these errors, as shares of all items, would make of a true cost. None if it passes nothing."""
    passed = acceptable_rate + false_accepts - false_rejects
    return cost_per_acceptable * acceptable_rate / passed if passed > 1e-12 else None
