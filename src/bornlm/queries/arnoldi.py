"""The two largest eigenvalues of a linear map, in bounded time and memory.

ARPACK, which scipy has, gives no estimate if it runs out of steps, and from its one start vector it can miss a
repeated eigenvalue. Here the first is usual, and the second is just what a memory that never fades looks like.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array
from scipy.linalg import schur

EXHAUSTED = 1e-6  # a vector that shrinks to this share of its length was in the basis already


def leading_eigenvalues(
    apply: Callable[[Array], Array], starts: Array, room: int, steps: int, tolerance: float
) -> tuple[Array, bool]:
    """By falling modulus, and whether their residuals fell to `tolerance` times the first within `steps` products.

    This is band Arnoldi from the rows of `starts`, with Schur restarts when the basis has `room` more vectors.
    Throughout, apply(basis[j]) = projection[:, j] @ basis for each j < size.
    """
    band, size = len(starts), 0
    basis, projection = np.zeros((room + band, starts.shape[1]), starts.dtype), np.zeros((room + band, room))
    for row, start in enumerate(starts):
        _extend(basis, row, start)
    for step in range(1, steps + 1):
        projection[: size + band + 1, size] = _extend(basis, size + band, apply(basis[size]))
        size += 1
        values, vectors = np.linalg.eig(projection[:size, :size])
        order = np.argsort(-np.abs(values))
        residual = np.abs(projection[size : size + band, :size] @ vectors[:, order[:2]]).max()
        if (converged := size > 4 and residual <= tolerance * np.abs(values).max()) or step == steps:
            break
        if size == room:
            size = _restart(basis, projection, np.abs(values[order[room // 3]]))
    return values[order[:2]], bool(converged)


def _extend(basis: Array, row: int, vector: Array) -> Array:
    """Make `basis[row]` the vector's part outside the rows before it. Returns the vector's coordinates."""
    coordinates, whole = np.zeros(row + 1), np.linalg.norm(vector)
    for _ in range(2):
        overlaps = basis[:row] @ vector
        vector = vector - overlaps @ basis[:row]
        coordinates[:row] += overlaps
        if (length := np.linalg.norm(vector)) > 0.2 * whole:  # too little cancelled to need a second pass
            break
    coordinates[row], basis[row] = (length, vector / length) if length > EXHAUSTED * whole else (0, 0)
    return coordinates


def _restart(basis: Array, projection: Array, cut: float) -> int:
    """Keep the subspace of the eigenvalues whose modulus is above `cut`. Returns its size."""
    room = projection.shape[1]
    form, vectors, size = schur(projection[:room], sort=lambda x, y: np.hypot(x, y) > 1.0001 * cut)
    if not size:  # they all have one modulus, so any will do, as long as a conjugate pair stays whole
        size = room // 3 + (form[room // 3, room // 3 - 1] != 0)
    kept = np.vstack([form[:size, :size], projection[room:] @ vectors[:, :size]])
    basis[:size], basis[size : len(kept)] = vectors[:, :size].T.astype(basis.dtype) @ basis[:room], basis[room:]
    projection[:] = 0
    projection[: len(kept), :size] = kept
    return int(size)
