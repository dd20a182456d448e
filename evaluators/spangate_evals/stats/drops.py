"""Whether a pass rate has really fallen, for something that looks again and again for as long as it runs.

Each look is Fisher's exact test, at effective sample sizes. A month's looks share one budget of false alarms equally,
so the bound holds however much their windows overlap.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import hypergeom

from spangate_evals.stats.arrays import Floats

FALSE_ALARMS_A_MONTH = 0.01
LOOKS_A_WINDOW = 12

_MONTH_SECONDS = 30 * 86_400


def level_of_a_look(window_s: float, tests: int = 1) -> float:
    return FALSE_ALARMS_A_MONTH / (tests * LOOKS_A_WINDOW * _MONTH_SECONDS / window_s)


def chance_of_drop(rate_before: ArrayLike, size_before: ArrayLike, rate: ArrayLike, size: ArrayLike) -> Floats:
    """That the later rate would be this low, if nothing had changed. Fractions of a run count against a drop."""
    before, later = np.floor(np.add(size_before, 1e-6)), np.floor(np.add(size, 1e-6))
    passes = np.ceil(np.multiply(rate, later) - 1e-6)
    all_passes = passes + np.floor(np.multiply(rate_before, before) + 1e-6)
    chance: Floats = np.nan_to_num(hypergeom.cdf(passes, before + later, all_passes, later), nan=1.0)
    return chance
