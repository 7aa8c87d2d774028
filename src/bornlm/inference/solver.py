"""Solving X[i] = sum over edges of X[source] taken through the edge's operators, one stage at a time.

The blocks of one system can differ by hundreds of orders of magnitude, and a Krylov method that sees them as they
are leaves the small ones at zero. So Gauss-Seidel sweeps first find each block's size, and GMRES then works on
blocks of norm 1, preconditioned by the same sweep. A last sweep checks every block on its own.

Only the blocks that a sweep reads before it writes them are unknowns; the others follow from these.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import add, assign, dot, scale
from bornlm.compute.jit import Kernel, kernel
from bornlm.compute.threads import in_parallel, thread_count
from bornlm.errors import BornlmError
from bornlm.inference.graph import ScaledMatrices, Stage
from bornlm.inference.krylov import gmres, norm
from bornlm.inference.sweeps import Propagator, SweepPlan, read_early

TOLERANCE = 1e-10  # on the change that a sweep makes to a block, relative to that block
LARGE = 1 << 20  # unknown numbers, beyond which Krylov vectors are in single precision
LARGE_TOLERANCE = 1e-6  # about the error that single precision has left in the model's operators
ROUGH = 0.75  # a change below this shows that the sizes are known
MAX_RESTARTS = 100
BASIS_BYTES = 3 << 28
_NO_SOLUTION = (
    "the pattern's equations have no solution that could be found, as happens when a model's sequences hardly ever "
    "end, or when the weights of an acceptor's cycles sum to infinity"
)


class _Precision(NamedTuple):
    tolerance: float
    dtype: Any  # of Krylov vectors
    steps: int  # between restarts

    @classmethod
    def of(cls, vector: Array) -> "_Precision":
        tolerance, dtype = (LARGE_TOLERANCE, np.float32) if vector.size > LARGE else (TOLERANCE, np.float64)
        return cls(tolerance, dtype, int(np.clip(BASIS_BYTES // (vector.size * dtype().itemsize) - 1, 4, 100)))


def solve(propagator: Propagator, stages: Iterable[Stage], values: ScaledMatrices) -> None:
    """Fill in the stages' nodes. What `values` holds for them is the first guess, and the rest is given."""
    for whole in stages:
        for stage in (*whole.parts, whole):
            plan = propagator.plan(stage.nodes)
            if stage.cyclic and len(unknowns := read_early(propagator.graph, stage.nodes)):
                _solve_cycle(propagator, plan, stage.nodes, unknowns, values)
            else:
                propagator.run(plan, values)


def solve_linear(apply: Callable[[Array, Array], None], right: Array) -> Array:
    """The x with x = G x + right, to within the tolerance in all. `apply(x, out)` writes G x."""
    (tolerance, dtype, steps), solution, residual = _Precision.of(right), np.zeros_like(right), right.copy()
    for _ in range(MAX_RESTARTS):
        size, bar = norm(residual), tolerance * norm(solution)
        if size <= bar:
            return solution
        solution += gmres(apply, residual.astype(dtype, copy=False), max(bar / size, tolerance) / 4, steps)
        apply(solution, residual)
        residual += right
        residual -= solution
    raise BornlmError(_NO_SOLUTION)


def _solve_cycle(
    propagator: Propagator, plan: SweepPlan, nodes: Array, unknowns: Array, values: ScaledMatrices
) -> None:
    (matrices, scales), guess, restarts = values, propagator.operators.matrices(len(unknowns)), 0
    (tolerance, dtype, steps), inner = _Precision.of(guess), ScaledMatrices(matrices, np.full(len(scales), -np.inf))
    residual, threads = np.empty(guess.shape, dtype), thread_count(guess.size, least=200_000)

    def by_rows(job: Kernel, *vectors: Array) -> list[Any]:
        parts = [np.array_split(array, threads) for array in (unknowns, *vectors)]
        return in_parallel(lambda i: job(matrices, *(part[i] for part in parts)), threads)

    def sweep(vector: Array, out: Array) -> None:
        """With every block outside the stage zero, and the scales fixed, a sweep is linear."""
        by_rows(_put, vector)
        propagator.run(plan, inner, rescale=False)
        by_rows(_take, out)

    for _ in range(len(nodes) + 10 * MAX_RESTARTS):
        before = scales[unknowns]
        by_rows(_take, guess)
        propagator.run(plan, values)
        ratios = np.exp(before - np.nan_to_num(scales[unknowns], neginf=np.inf, posinf=np.inf))
        if (change := max(by_rows(_compare, ratios, guess, residual))) < tolerance:
            if np.einsum("nii->n", guess).min() < 0:  # the equations hold, but the sum that they stand for diverges
                break
            return
        if change < ROUGH:
            if (restarts := restarts + 1) > MAX_RESTARTS:
                break
            inner.scales[nodes] = scales[nodes]
            guess += gmres(sweep, residual, tolerance / change / 4, steps)
            by_rows(_put, guess)
    raise BornlmError(_NO_SOLUTION)


@kernel
def _take(matrices: Array, rows: Array, vector: Array) -> None:
    for i, row in enumerate(rows):
        assign(vector[i], matrices[row], 1.0)


@kernel
def _put(matrices: Array, rows: Array, vector: Array) -> None:
    for i, row in enumerate(rows):
        assign(matrices[row], vector[i], 1.0)


@kernel
def _compare(matrices: Array, rows: Array, ratios: Array, guess: Array, residual: Array) -> float:
    """Brings the guess to the new scales, and takes it from the new matrices. Returns the largest norm left."""
    largest = 0.0
    for i, row in enumerate(rows):
        scale(guess[i], ratios[i])
        add(guess[i], matrices[row], -1.0)
        assign(residual[i], guess[i], -1.0)
        largest = max(largest, dot(guess[i], guess[i]))
        add(guess[i], matrices[row], 1.0)
    return np.sqrt(largest)
