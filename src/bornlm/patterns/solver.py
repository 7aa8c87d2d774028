"""Solving X[i] = sum over edges of X[source] taken through the edge's operators, one stage at a time.

The blocks of one system can differ by hundreds of orders of magnitude, and a Krylov method that sees them as they
are leaves the small ones at zero. So Gauss-Seidel sweeps first find each block's size, and GMRES then works on
blocks of norm 1, preconditioned by the same sweep. A last sweep checks every block on its own.
"""

from collections.abc import Iterable
from itertools import groupby

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.patterns.graph import Stage
from bornlm.patterns.krylov import gmres
from bornlm.patterns.sweeps import SHARE, Scaled, Sums

TOLERANCE = 1e-10  # on the change that a sweep makes to a block, relative to that block
ROUGH = 0.5  # a change below this shows that the sizes are known
MAX_RESTARTS = 100
BASIS_BYTES = 1 << 30
BATCHES = 4


def solve(sums: Sums, stages: Iterable[Stage], values: Scaled) -> None:
    """Fill in the stages' nodes. What `values` holds for them is the first guess, and the rest is given."""
    spare, inner_scales = sums.operators.matrices(len(values.scales)), np.full(len(values.scales), -np.inf)
    for whole in stages:
        for stage in (*whole.parts, whole):
            if stage.cyclic:
                _solve_cycle(_Sweeper(sums, stage, spare), values, inner_scales)
            else:
                sums.apply(stage.nodes, values, values)


class _Sweeper:
    """Gauss-Seidel sweeps over one stage.

    A state with many edges is cut into a few batches, whose rows are computed at once from the values before the
    batch. That converges nearly as fast and uses all cores, and the result does not depend on their number.
    """

    def __init__(self, sums: Sums, stage: Stage, spare: Array) -> None:
        self.nodes, self._sums, self._spare = stage.nodes, sums, spare
        self._batches: list[tuple[Array, bool]] = []
        for large, states in groupby(stage.by_state, lambda rows: sums.costs(rows).sum() >= 2 * SHARE * BATCHES):
            if large:
                self._batches += [(rows[i::BATCHES].copy(), True) for rows in states for i in range(BATCHES)]
            else:
                self._batches.append((np.concatenate(list(states)), False))

    def __call__(self, values: Scaled, rescale: bool) -> None:
        out = Scaled(self._spare, values.scales.copy())
        for rows, at_once in self._batches:
            if at_once:
                self._sums.apply(rows, values, out, rescale)
                values.matrices[rows], values.scales[rows] = out.matrices[rows], out.scales[rows]
            else:
                self._sums.sweep(rows, values, values, rescale)


def _solve_cycle(sweep: _Sweeper, values: Scaled, inner_scales: Array) -> None:
    (matrices, scales), nodes = values, sweep.nodes
    restarts = 0
    for _ in range(len(nodes) + 10 * MAX_RESTARTS):
        guess, guess_scales = matrices[nodes], scales[nodes]
        sweep(values, rescale=True)
        guess *= np.exp(guess_scales - np.where(scales[nodes] > -np.inf, scales[nodes], np.inf))[:, None, None]
        residual = matrices[nodes] - guess
        change = np.linalg.norm(residual, axis=(1, 2)).max()
        if change < TOLERANCE:
            return
        if change < ROUGH:
            if (restarts := restarts + 1) > MAX_RESTARTS:
                break
            inner_scales[nodes] = scales[nodes]
            matrices[nodes] = guess + _correction(sweep, Scaled(matrices, inner_scales), residual)
            inner_scales[nodes] = -np.inf
    raise BornlmError("the pattern's equations did not converge, as happens when a model's sequences hardly ever end")


def _correction(sweep: _Sweeper, inner: Scaled, residual: Array) -> Array:
    """The d with d - G d = residual, where G is a sweep in which every block outside the stage is zero."""

    def apply(vector: Array) -> Array:
        inner.matrices[sweep.nodes] = vector.reshape(residual.shape)
        sweep(inner, rescale=False)
        return vector - inner.matrices[sweep.nodes].ravel()

    steps = int(np.clip(BASIS_BYTES // residual.nbytes, 4, 100))
    return gmres(apply, residual.ravel(), TOLERANCE, steps).reshape(residual.shape)
