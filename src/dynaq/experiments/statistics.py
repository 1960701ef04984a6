"""Means over runs, and how sure they are."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Estimate(NamedTuple):
    mean: Any
    low: Any
    high: Any


def mean_interval(samples: ArrayLike, confidence: float = 0.95) -> Estimate:
    """The mean along the first axis with Student's interval, which is NaN for a single sample."""
    from scipy.special import stdtrit  # A tenth of the import time of scipy.stats.

    values = np.asarray(samples, float)
    count, mean = len(values), values.mean(axis=0)
    if count < 2:
        return Estimate(mean, mean * np.nan, mean * np.nan)
    with np.errstate(invalid="ignore"):  # Values of minus infinity have no spread.
        half = stdtrit(count - 1, (1 + confidence) / 2) * values.std(axis=0, ddof=1) / count**0.5
    return Estimate(mean, mean - half, mean + half)
