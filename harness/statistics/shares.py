"""Intervals for yes-or-no outcomes, where a bootstrap of answers that all agree would claim certainty."""

import numpy as np
from scipy.special import ndtri

from cuescope.harness.statistics.bootstrap import ALPHA


def wilson(hits: float, trials: float) -> tuple[float, float, float]:
    """The share, and the ends of Wilson's interval."""
    if trials == 0:
        return np.nan, np.nan, np.nan
    z = ndtri(1 - ALPHA / 2)
    centre = (hits + z**2 / 2) / (trials + z**2)
    reach = z * np.sqrt(hits * (trials - hits) / trials + z**2 / 4) / (trials + z**2)
    return hits / trials, max(0, centre - reach), min(1, centre + reach)
