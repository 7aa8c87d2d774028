"""Choosing the language model's weight and the length penalty that make the fewest errors."""

from collections.abc import Mapping

import numpy as np
from numpy import ndarray as Array
from numpy.lib.stride_tricks import sliding_window_view

from bornlm.errors import finite_number
from bornlm.speech.error_rates import WORDS, ErrorMeasure, check_measurable
from bornlm.speech.rescoring import ScoredLists

# The first grid, in units that make a term vary as much as the costs do: from 1/512 to 128.
_STEPS = 2 ** np.arange(-9, 7.1, 0.5)
_FINE_POINTS = 17


def tune(
    scored: ScoredLists,
    references: Mapping[str, str],
    *,
    weight: float | None = None,
    penalty: float | None = None,
    measure: ErrorMeasure = WORDS,
) -> tuple[float, float]:
    """The weight and the penalty for these dev lists. One that is given stays as it is.

    A geometric grid, scaled to the lists so that the unit of the costs does not matter, and then a linear one
    around its best point. Both hold only numbers of three digits, so the result can be typed back in.
    """
    check_measurable(scored, measure)
    errors, offsets = measure.errors(scored.lists, references), scored.lists.offsets
    costs = _spread(scored.lists.costs, offsets)
    weights, penalties = (_STEPS * costs / _spread(values, offsets) for values in (scored.logprobs, scored.lengths))
    axes = [
        _rounded(np.r_[0, weights]) if weight is None else np.array([finite_number("`weight`", weight)]),
        _rounded(np.r_[-penalties, 0, penalties])
        if penalty is None
        else np.array([finite_number("`penalty`", penalty)]),
    ]
    axes = [_around(axis, at) for axis, at in zip(axes, _best_point(scored, errors, *axes), strict=True)]
    row, column = _best_point(scored, errors, *axes)
    return float(axes[0][row]), float(axes[1][column])


def _best_point(scored: ScoredLists, errors: Array, weights: Array, penalties: Array) -> tuple[int, int]:
    """Of the points with the fewest errors, the one with the best neighbours, and then the least penalty and weight."""
    grid = np.array([[errors[scored.choose(weight, penalty)].sum() for penalty in penalties] for weight in weights])
    near = sliding_window_view(np.pad(grid, 2, "edge"), (5, 5)).sum((2, 3))
    keys = np.broadcast_arrays(weights[:, None], np.abs(penalties), near, grid)
    return divmod(int(np.lexsort([key.ravel() for key in keys])[0]), len(penalties))


def _around(axis: Array, at: int) -> Array:
    if len(axis) == 1:
        return axis
    return _rounded(np.r_[np.linspace(axis[max(at - 2, 0)], axis[min(at + 2, len(axis) - 1)], _FINE_POINTS), axis[at]])


def _rounded(values: Array) -> Array:
    return np.unique([float(f"{value:.3g}") for value in values])


def _spread(values: Array, offsets: Array) -> float:
    """The median range of the values within a list, among the lists where they vary."""
    values = np.maximum(values, -1e30)
    ranges = np.maximum.reduceat(values, offsets[:-1]) - np.minimum.reduceat(values, offsets[:-1])
    ranges = ranges[(ranges > 0) & (ranges < 1e29)]
    return float(np.median(ranges)) if len(ranges) else 1.0
