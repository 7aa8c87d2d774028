"""How well scores agree with people's ratings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bornlm.errors import BornlmError


class Correlation(NamedTuple):
    """A coefficient is NaN if it is undefined: with under three pairs, or if one side never varies."""

    spearman: float
    pearson: float
    n: int


def correlate(scores: ArrayLike, ratings: ArrayLike) -> Correlation:
    """Over the pairs in which neither is NaN. Tied values share their mean rank."""
    from scipy.stats import rankdata

    try:
        pairs = np.array([scores, ratings], float)
    except (TypeError, ValueError, OverflowError):
        pairs = np.zeros(0)
    if pairs.ndim != 2:
        raise BornlmError("`scores` and `ratings` must be two lists of numbers, of the same length")
    pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    return Correlation(_pearson(rankdata(pairs, axis=1)), _pearson(pairs), pairs.shape[1])


def _pearson(pairs: np.ndarray) -> float:
    if pairs.shape[1] < 3 or not np.isfinite(pairs).all() or not np.ptp(pairs, axis=1).all():
        return np.nan
    return float(np.corrcoef(pairs)[0, 1])
