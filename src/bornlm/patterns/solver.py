"""Solving X[i] = sum over edges of X[source] taken through the edge's operators, one stage at a time.

The blocks of one system can differ by hundreds of orders of magnitude, and a Krylov method that sees them as they
are leaves the small ones at zero. So Gauss-Seidel sweeps first find each block's size, and GMRES then works on
blocks of norm 1, preconditioned by the same sweep. A last sweep checks every block on its own.
"""

from collections.abc import Iterable

import numpy as np
from numpy import ndarray as Array
from scipy.sparse.linalg import LinearOperator, gmres

from bornlm.errors import BornlmError
from bornlm.patterns.graph import Stage
from bornlm.patterns.sweeps import Scaled, Sums

TOLERANCE = 1e-10  # on the change that a sweep makes to a block, relative to that block
ROUGH = 0.5  # a change below this shows that the sizes are known
MAX_RESTARTS = 100
BASIS_BYTES = 1 << 30


def solve(sums: Sums, stages: Iterable[Stage], values: Scaled) -> None:
    """Fill in the stages' nodes. What `values` holds for them is the first guess, and the rest is given."""
    inner_scales = np.full(len(values.scales), -np.inf)
    for nodes, cyclic in stages:
        if cyclic:
            _solve_cycle(sums, nodes, values, inner_scales)
        else:
            sums.apply(nodes, values, values)


def _solve_cycle(sums: Sums, nodes: Array, values: Scaled, inner_scales: Array) -> None:
    matrices, scales = values
    restarts = 0
    for _ in range(len(nodes) + 10 * MAX_RESTARTS):
        guess, guess_scales = matrices[nodes], scales[nodes]
        sums.sweep(nodes, values, values)
        guess *= np.exp(guess_scales - np.where(scales[nodes] > -np.inf, scales[nodes], np.inf))[:, None, None]
        residual = matrices[nodes] - guess
        change = np.linalg.norm(residual, axis=(1, 2)).max()
        if change < TOLERANCE:
            return
        if change < ROUGH:
            if (restarts := restarts + 1) > MAX_RESTARTS:
                break
            inner_scales[nodes] = scales[nodes]
            matrices[nodes] = guess + _correction(sums, nodes, Scaled(matrices, inner_scales), residual)
            inner_scales[nodes] = -np.inf
    raise BornlmError("the pattern's equations did not converge, as happens when a model's sequences hardly ever end")


def _correction(sums: Sums, nodes: Array, inner: Scaled, residual: Array) -> Array:
    """The d with d - G d = residual, where G is a sweep in which every block outside the stage is zero."""

    def apply(vector: Array) -> Array:
        inner.matrices[nodes] = vector.reshape(residual.shape)
        sums.sweep(nodes, inner, inner, rescale=False)
        return vector - inner.matrices[nodes].ravel()

    system = LinearOperator((residual.size, residual.size), apply, dtype=np.float64)
    basis = int(np.clip(BASIS_BYTES // residual.nbytes, 4, 80))
    correction, _ = gmres(system, residual.ravel(), rtol=0, atol=TOLERANCE / 2, restart=basis, maxiter=1)
    return correction.reshape(residual.shape)
