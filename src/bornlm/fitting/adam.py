"""Adam (Kingma and Ba): as a whole step on real parameters, and as a direction for those on a manifold."""

import math

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel


@kernel
def adam_step(
    values: Array, gradient: Array, mean: Array, square: Array, rate: float, shrink: float, count: int
) -> None:
    """One AdamW step up the gradient, which it clears. The arrays are flat."""
    kind = values.dtype.type
    step, keep = kind(rate * math.sqrt(1 - 0.99**count) / (1 - 0.9**count)), kind(1 - shrink)
    for i in range(len(values)):
        # The small constants keep all three clear of subnormal numbers, which are slow.
        mean[i] = kind(0.9) * mean[i] + kind(0.1) * gradient[i] + kind(1e-20)
        square[i] = kind(0.99) * square[i] + kind(0.01) * gradient[i] * gradient[i] + kind(1e-20)
        values[i] = keep * values[i] + step * mean[i] / (math.sqrt(square[i]) + kind(1e-4))
        gradient[i] = 0


def adam_direction(gradient: Array, mean: Array, square: Array, count: int, one_size: bool = False) -> Array:
    """The direction of step number `count`, real or complex: with a step size for each entry, or one for all.

    The running `mean` and `square` are updated in place.
    """
    mean_decay, square_decay = 0.8, 0.99
    squared = gradient.real**2 + gradient.imag**2
    mean += (1 - mean_decay) * (gradient - mean)
    square += (1 - square_decay) * ((squared.mean() if one_size else squared) - square)
    return mean * (1 / (1 - mean_decay**count) / (np.sqrt(square / (1 - square_decay**count)) + 1e-9))
