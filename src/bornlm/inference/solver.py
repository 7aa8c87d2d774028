"""Solving X[i] = sum over edges of X[source] taken through the edge's operators, one stage at a time.

The blocks of one system can differ by hundreds of orders of magnitude, and a Krylov method that sees them as they
are leaves the small ones at zero. So Gauss-Seidel sweeps first find each block's size, and GMRES then works on
blocks of norm 1, preconditioned by the same sweep. A last sweep checks every block on its own.

Only the blocks that a sweep reads before it writes them are unknowns; the others follow from these.
"""

from collections.abc import Iterable

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.inference.krylov import gmres
from bornlm.inference.lookahead import ScaledMatrices
from bornlm.inference.product import Stage
from bornlm.inference.sweeps import Propagator, SweepPlan

TOLERANCE = 1e-10  # on the change that a sweep makes to a block, relative to that block
ROUGH = 0.5  # a change below this shows that the sizes are known
MAX_RESTARTS = 100
BASIS_BYTES = 3 << 28


def solve(propagator: Propagator, stages: Iterable[Stage], phases: Array, values: ScaledMatrices) -> None:
    """Fill in the stages' nodes. What `values` holds for them is the first guess, and the rest is given."""
    inner_scales = np.full(len(values.scales), -np.inf)
    for whole in stages:
        for stage in (*whole.parts, whole):
            plan = propagator.plan(stage.nodes, phases)
            if stage.cyclic and len(unknowns := propagator.read_early(stage.nodes)):
                _solve_cycle(propagator, plan, stage.nodes, unknowns, values, inner_scales)
            else:
                propagator.run(plan, values, values)


def _solve_cycle(
    propagator: Propagator, plan: SweepPlan, nodes: Array, unknowns: Array, values: ScaledMatrices, inner_scales: Array
) -> None:
    matrices, scales = values
    inner, restarts = ScaledMatrices(matrices, inner_scales), 0

    def sweep(vector: Array, out: Array) -> None:
        """With every block outside the stage zero, and the scales fixed, a sweep is linear."""
        matrices[unknowns] = vector
        propagator.run(plan, inner, inner, rescale=False)
        np.take(matrices, unknowns, axis=0, out=out, mode="clip")  # the default mode copies twice

    for _ in range(len(nodes) + 10 * MAX_RESTARTS):
        guess, guess_scales = matrices[unknowns], scales[unknowns]
        propagator.run(plan, values, values)
        guess *= np.exp(guess_scales - np.where(scales[unknowns] > -np.inf, scales[unknowns], np.inf))[:, None, None]
        residual = matrices[unknowns]
        residual -= guess
        change = np.sqrt(np.einsum("nij,nij->n", residual, residual).max())
        if change < TOLERANCE:
            return
        if change < ROUGH:
            if (restarts := restarts + 1) > MAX_RESTARTS:
                break
            inner_scales[nodes] = scales[nodes]
            steps = int(np.clip(BASIS_BYTES // residual.nbytes - 1, 4, 100))
            guess += gmres(sweep, residual, TOLERANCE / change / 4, steps)
            matrices[unknowns], inner_scales[nodes] = guess, -np.inf
    raise BornlmError("the pattern's equations did not converge, as happens when a model's sequences hardly ever end")
