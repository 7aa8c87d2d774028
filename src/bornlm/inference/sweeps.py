"""Sums of matrices over the edges of a graph, forward for states and backward for environments."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import add, assign, clear, dot, pull, push
from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, share_out, thread_count, until_done
from bornlm.inference.lookahead import PLAIN, Edges, ScaledMatrices
from bornlm.inference.operators import PreciseOperators

PRODUCT = 10  # the cost of an edge with an operator, in plain edges
SHARE = 2000  # the cost that is worth a thread

SweepPlan = list[list[Array]]  # steps in turn, each with the rows of each of its threads


class _System(NamedTuple):
    """Edges, and the operators that their slots name."""

    edges: Edges
    bank: Array
    left: Array
    operator_of: Array  # each arc's place in `bank`
    backward: bool
    allowance: int


class Propagator:
    """Through an operator K, a matrix X goes forward to K^H X K, and backward to K X K^H."""

    def __init__(self, operators: PreciseOperators, backward: bool, edges: Edges) -> None:
        self.operators, self.edges = operators, edges
        self._system = _System(
            edges, operators.bank, operators.left, operators.arcs.operators, backward, operators.allowance
        )
        products = np.append(0, np.cumsum(edges.slots != PLAIN))[edges.bounds]
        self._costs = np.diff(edges.bounds + (PRODUCT - 1) * products) + 2

    def plan(self, rows: Array, phases: Array) -> SweepPlan:
        """Computes `rows` as if in order, given that neighbours of one phase do not read each other."""
        costs, steps, done = self._costs[rows], [], 0
        if thread_count(costs.sum(), least=SHARE) > 1:
            bounds = np.append(np.flatnonzero(np.diff(phases[rows], prepend=-1)), len(rows))
            totals = np.add.reduceat(costs, bounds[:-1])
            for i in np.flatnonzero(totals >= 2 * SHARE):
                start, stop = bounds[i : i + 2]
                cuts = share_out(costs[start:stop], thread_count(totals[i], least=SHARE))
                steps += [[rows[done:start]], np.split(rows[start:stop], cuts[1:-1])]
                done = stop
        return [step for step in [*steps, [rows[done:]]] if any(map(len, step))]

    def run(self, plan: SweepPlan, source: ScaledMatrices, out: ScaledMatrices, rescale: bool = True) -> None:
        """If `out` is `source`, this is a Gauss-Seidel sweep.

        With `rescale` each result gets a matrix of norm 1, and otherwise it keeps the scale that `out` has.
        """
        works = [self.operators.matrices(3, 2) for _ in range(max(map(len, plan), default=0))]  # one for each thread

        def job(step: list[Array], i: int) -> None:
            until_done(partial(_sweep, self._system, source, out, rescale, works[i]), step[i])

        for step in plan:
            in_parallel(partial(job, step), len(step))

    def of(self, source: ScaledMatrices) -> ScaledMatrices:
        """All the rows, as new matrices."""
        count = len(self._costs)
        out = self.operators.zeros(count)
        self.run(self.plan(np.arange(count), np.zeros(count)), source, out)
        return out

    def read_early(self, rows: Array) -> Array:
        """Those of `rows` that are read before they are written. Nothing else carries over from sweep to sweep."""
        marks = np.zeros(len(self._costs), np.int8)
        marks[rows] = 1
        _mark_early(self.edges.bounds, self.edges.sources, rows, marks)
        return rows[marks[rows] == 2]


@kernel
def _mark_early(bounds: Array, sources: Array, rows: Array, marks: Array) -> None:
    for row in rows:
        for source in sources[bounds[row] : bounds[row + 1]]:
            if marks[source] == 1:
                marks[source] = 2
        if marks[row] == 1:
            marks[row] = 0


@kernel
def _sweep(
    system: _System, given: ScaledMatrices, result: ScaledMatrices, rescale: bool, work: Array, rows: Array
) -> int:
    """Computes as many of `rows` as the allowance covers, and returns how many."""
    (bounds, sources, slots, weights), (matrices, scales), (out, out_scales) = system.edges, given, result
    term, total, visited = work[2, 0], work[2, 1], 0
    for done, row in enumerate(rows):
        if visited > system.allowance:
            return done
        visited += bounds[row + 1] - bounds[row]
        scale = -np.inf if rescale else out_scales[row]
        if rescale:
            for e in range(bounds[row], bounds[row + 1]):
                scale = max(scale, scales[sources[e]])
        if scale == -np.inf and out_scales[row] == -np.inf:
            continue
        clear(total)
        for e in range(bounds[row], bounds[row + 1]):
            source, slot = sources[e], slots[e]
            if scales[source] > -np.inf:
                if slot != PLAIN:
                    operators = system.bank[system.operator_of[slot]] if slot >= 0 else system.left[PLAIN - 1 - slot]
                    if system.backward:
                        pull(term, matrices[source], operators, work)
                    else:
                        push(term, matrices[source], operators, work)
                add(total, matrices[source] if slot == PLAIN else term, weights[e] * np.exp(scales[source] - scale))
        norm = np.sqrt(dot(total, total)) if rescale else 1.0
        assign(out[row], total, 1 / norm if norm > 0 else 0.0)
        if rescale:
            out_scales[row] = scale + np.log(norm)
    return len(rows)
