"""One cycle of GMRES.

scipy's calls BLAS on long vectors, and BLAS's threads then spin against ours, which doubles the time of a sweep.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import add, dot
from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, thread_count

STRETCH = 2048  # numbers that stay in the processor's cache while the basis streams past


def gmres(apply: Callable[[Array, Array], None], right: Array, reduction: float, steps: int) -> Array:
    """Overwrites `right` with the x that has the least |x - G x - right| in a Krylov space, and returns it.

    `apply(x, out)` writes G x. The space grows until the residual is below `reduction` times |right|.
    """
    basis, system, goal = np.empty((steps + 1, right.size), right.dtype), np.eye(steps + 1, steps), np.zeros(steps + 1)
    goal[0] = norm(right.ravel())
    np.multiply(right.ravel(), float(1 / goal[0]), out=basis[0])
    for size in range(1, steps + 1):
        vector = basis[size]
        apply(basis[size - 1].reshape(right.shape), vector.reshape(right.shape))
        overlaps = _overlaps(basis[:size], vector)
        _add_rows(vector, basis[:size], -overlaps)
        length = norm(vector)
        system[: size + 1, size - 1] -= np.append(overlaps, length)
        known = system[: size + 1, :size]
        weights = np.linalg.lstsq(known, goal[: size + 1])[0]
        if length == 0 or norm(known @ weights - goal[: size + 1]) < reduction * goal[0]:
            break
        vector *= 1 / length
    right.fill(0)
    _add_rows(right.ravel(), basis[:size], weights)
    return right


def norm(vector: Array) -> float:
    return float(np.sqrt(_overlaps(vector.reshape(1, -1), vector.ravel())[0]))


def _overlaps(rows: Array, vector: Array) -> Array:
    """rows @ vector, summed in an order that does not depend on the threads."""
    parts = np.empty((-(-len(vector) // STRETCH), len(rows)))
    _by_stretches(_dot_stretches, vector, rows, parts)
    return parts.sum(axis=0)


def _add_rows(vector: Array, rows: Array, weights: Array) -> None:
    """vector += weights @ rows"""
    _by_stretches(_add_stretches, vector, rows, weights)


def _by_stretches(job: Callable[..., None], vector: Array, rows: Array, numbers: Array) -> None:
    count, threads = -(-len(vector) // STRETCH), thread_count(rows.size, least=1 << 20)
    in_parallel(lambda i: job(vector, rows, numbers, count * i // threads, count * (i + 1) // threads), threads)


@kernel
def _dot_stretches(vector: Array, rows: Array, out: Array, first: int, last: int) -> None:
    for n in range(first, last):
        for i in range(len(rows)):
            out[n, i] = dot(vector[n * STRETCH : (n + 1) * STRETCH], rows[i][n * STRETCH : (n + 1) * STRETCH])


@kernel
def _add_stretches(vector: Array, rows: Array, weights: Array, first: int, last: int) -> None:
    for n in range(first, last):
        for i in range(len(rows)):
            add(vector[n * STRETCH : (n + 1) * STRETCH], rows[i][n * STRETCH : (n + 1) * STRETCH], weights[i])
