"""Sums of matrices over the edges of a graph, forward for states and backward for environments."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import add, assign, clear, dot, push
from bornlm.compute.conditional import pull
from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, share_out, thread_count
from bornlm.patterns.operators import Operators

SHARE = 200  # edges that are worth a thread


class Scaled(NamedTuple):
    """Matrix i is `matrices[i] * exp(scales[i])`, packed. A zero matrix has the scale -inf."""

    matrices: Array
    scales: Array

    @classmethod
    def zeros(cls, operators: Operators, count: int) -> "Scaled":
        return cls(operators.matrices(count), np.full(count, -np.inf))


class Sums(NamedTuple):
    """Row i is the sum, for e in `bounds[i]:bounds[i + 1]`, of matrix `sources[e]` taken through `slots[e]`.

    Forward that is K^H X K, and backward K X K^H.
    """

    operators: Operators
    backward: bool
    bounds: Array
    sources: Array
    slots: Array

    @classmethod
    def of(cls, operators: Operators, backward: bool, count: int, rows: Array, sources: Array, slots: Array) -> "Sums":
        """From edges in any order, for `count` rows."""
        order = np.argsort(rows, kind="stable")
        bounds = np.append(0, np.cumsum(np.bincount(rows, minlength=count)))
        return cls(operators, backward, bounds, sources[order].astype(np.int64), slots[order].astype(np.int64))

    def sweep(self, rows: Array, source: Scaled, out: Scaled, rescale: bool = True) -> None:
        """Compute `rows` in order; if `out` is `source`, that is a Gauss-Seidel sweep.

        With `rescale` each result gets a matrix of norm 1, and otherwise it keeps the scale that `out` has.
        """
        edges = self.operators.table, self.backward, self.bounds, self.sources, self.slots
        _sweep(*edges, rows, *source, *out, rescale, self.operators.matrices(3, 2))

    def apply(self, rows: Array, source: Scaled, out: Scaled, rescale: bool = True) -> None:
        """`sweep` on all cores, for rows that do not read what the others write."""
        costs = self.costs(rows)
        threads = thread_count(costs.sum(), least=SHARE)
        cuts = share_out(costs, threads) if threads > 1 else (0, len(rows))
        in_parallel(lambda i: self.sweep(rows[cuts[i] : cuts[i + 1]], source, out, rescale), threads)

    def costs(self, rows: Array) -> Array:
        return self.bounds[rows + 1] - self.bounds[rows]


@kernel
def _sweep(
    operators: Array, backward: bool, bounds: Array, sources: Array, slots: Array, rows: Array,
    matrices: Array, scales: Array, out: Array, out_scales: Array, rescale: bool, work: Array,
) -> None:  # fmt: skip
    term, total = work[2, 0], work[2, 1]
    for row in rows:
        scale = -np.inf if rescale else out_scales[row]
        if rescale:
            for e in range(bounds[row], bounds[row + 1]):
                scale = max(scale, scales[sources[e]])
        clear(total)
        for e in range(bounds[row], bounds[row + 1]):
            source = sources[e]
            if scales[source] > -np.inf and scale > -np.inf:
                if backward:
                    pull(term, matrices[source], operators[slots[e]], work)
                else:
                    push(term, matrices[source], operators[slots[e]], work)
                add(total, term, np.exp(scales[source] - scale))
        norm = np.sqrt(dot(total, total)) if rescale else 1.0
        assign(out[row], total, 1 / norm if norm > 0 else 0.0)
        if rescale:
            out_scales[row] = scale + np.log(norm)
