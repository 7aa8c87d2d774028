"""One cycle of GMRES.

scipy's calls BLAS on long vectors, and BLAS's threads then spin against ours, which doubles the time of a sweep.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array


def gmres(apply: Callable[[Array], Array], right: Array, tolerance: float, steps: int) -> Array:
    """The x with the least |apply(x) - right| in a Krylov space that grows until that is below `tolerance`."""
    basis, hessenberg, goal = np.empty((steps + 1, len(right))), np.zeros((steps + 1, steps)), np.zeros(steps + 1)
    goal[0] = _norm(right)
    basis[0] = right / goal[0]
    for size in range(1, steps + 1):
        vector, column = apply(basis[size - 1]), hessenberg[:, size - 1]
        for i in range(size):
            column[i] = np.einsum("i,i", basis[i], vector)
            vector -= column[i] * basis[i]
        column[size] = _norm(vector)
        system = hessenberg[: size + 1, :size]
        weights = np.linalg.lstsq(system, goal[: size + 1])[0]
        if column[size] == 0 or _norm(system @ weights - goal[: size + 1]) < tolerance:
            break
        basis[size] = vector / column[size]
    return np.einsum("i,ij", weights, basis[:size])


def _norm(vector: Array) -> float:
    return float(np.sqrt(np.einsum("i,i", vector, vector)))
