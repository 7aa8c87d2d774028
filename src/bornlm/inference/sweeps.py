"""Computing environments from those that they read."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import add, assign, clear, dot
from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, share_out, thread_count, until_done
from bornlm.inference.backoff import FAMILIES, SUM
from bornlm.inference.graph import FINISH, LEFT, PLAIN, Edges, Nodes, ProductGraph, ScaledMatrices, fetch_ahead
from bornlm.inference.operators import PreciseArrays, PreciseOperators, left_for, operator_of, pull_environment

PRODUCT = 12  # the cost of an edge with an operator, in plain edges
SHARE = 4000  # the cost that is worth a thread
SWEEPS_OF_A_CYCLE = 15  # roughly

SweepPlan = list[list[Array]]  # steps in turn, each with the rows of each of its threads


class _System(NamedTuple):
    model: PreciseArrays
    nodes: Nodes
    edges: Edges
    norms: Array


class Propagator:
    """Sweeps over one graph, on at most so many `threads`."""

    def __init__(self, operators: PreciseOperators, graph: ProductGraph, threads: int) -> None:
        self.operators, self.graph, self._threads = operators, graph, threads
        cyclic = any(stage.cyclic for stage in graph.stages)
        self.model = operators.arrays_for(graph.products * (SWEEPS_OF_A_CYCLE if cyclic else 1))
        self.norms = np.ones(len(graph.edges.sources), np.float32)  # see `LookAhead`; a rescaling sweep sets them
        self._system = _System(self.model, graph.nodes, graph.edges, self.norms)

    def zeros(self) -> ScaledMatrices:
        return ScaledMatrices(self.operators.matrices(len(self.graph)), np.full(len(self.graph), -np.inf))

    def plan(self, rows: Array) -> SweepPlan:
        """Computes `rows` as if in order."""
        if self._threads == 1 or not len(rows):
            return [[rows]]
        costs, groups, steps, done = np.empty(len(rows), np.int64), self.graph.groups[rows], [], 0
        _count_costs(costs, self.graph.edges, rows, 1 if self.operators.memory == 1 else PRODUCT)
        bounds = np.append(np.flatnonzero(np.diff(groups // FAMILIES, prepend=-2)), len(rows))
        totals = np.add.reduceat(costs, bounds[:-1])
        for i in np.flatnonzero(totals >= 2 * SHARE):
            start, stop = bounds[i : i + 2]
            cuts = share_out(costs[start:stop], min(self._threads, thread_count(totals[i], least=SHARE)))[1:-1]
            cuts = np.searchsorted(groups[start:stop], groups[np.minimum(start + cuts, stop - 1)])
            steps += [[rows[done:start]], [part for part in np.split(rows[start:stop], cuts) if len(part)]]
            done = stop
        return [step for step in [*steps, [rows[done:]]] if any(map(len, step))]

    def run(self, plan: SweepPlan, values: ScaledMatrices, rescale: bool = True) -> None:
        """A Gauss-Seidel sweep. With `rescale` each result gets a matrix of norm 1; otherwise it keeps its scale."""
        works = [self.operators.new_work() for _ in range(max(map(len, plan), default=0))]

        def job(step: list[Array], i: int) -> None:
            until_done(partial(_sweep, self._system, values, rescale, works[i]), step[i])

        for step in plan:
            in_parallel(partial(job, step), len(step))


def read_early(graph: ProductGraph, rows: Array) -> Array:
    """Those of `rows` that are read before they are written. Nothing else carries over from sweep to sweep."""
    marks = np.zeros(len(graph), np.int8)
    marks[rows] = 1
    _mark_early(graph.edges.bounds, graph.edges.sources, rows, marks)
    return rows[marks[rows] == 2]


@kernel
def _count_costs(costs: Array, edges: Edges, rows: Array, product: int) -> None:
    for i, row in enumerate(rows):
        costs[i] = 2
        for slot in edges.slots[edges.bounds[row] : edges.bounds[row + 1]]:
            costs[i] += 1 if slot == PLAIN else product


@kernel
def _mark_early(bounds: Array, sources: Array, rows: Array, marks: Array) -> None:
    for row in rows:
        for source in sources[bounds[row] : bounds[row + 1]]:
            if marks[source] == 1:
                marks[source] = 2
        if marks[row] == 1:
            marks[row] = 0


@kernel
def _sweep(system: _System, values: ScaledMatrices, rescale: bool, work: Array, rows: Array) -> int:
    """Computes as many of `rows` as the allowance covers, and returns how many."""
    (model, nodes, (bounds, sources, slots, _, weights), norms), (matrices, scales) = system, values
    entered, pulled, total, held, visited = work[3, 1], work[4, 0], work[4, 1], -1, 0
    for done, row in enumerate(rows):
        if visited > model.allowance:
            return done
        visited += bounds[row + 1] - bounds[row]
        scale = -np.inf if rescale else scales[row]
        if rescale:
            for e in range(bounds[row], bounds[row + 1]):
                scale = max(scale, weights[e] + scales[sources[e]])
        if scale == -np.inf:
            scales[row] = scale
            continue
        clear(total)
        for e in range(bounds[row], bounds[row + 1]):
            source, slot = sources[e], slots[e]
            fetch_ahead(model, nodes, system.edges, values, e, 1)
            if scales[source] == -np.inf:
                continue
            term = matrices[source]
            if slot != PLAIN and nodes.kinds[source] == SUM:
                if source != held:
                    pull_environment(entered, term, left_for(model, nodes.contexts[source], work)[0], work)
                term, held = entered, source
            if slot > PLAIN and source == FINISH:
                term = model.effects[operator_of(model, slot)]
            elif slot not in (PLAIN, LEFT):
                pull_environment(pulled, term, model.bank[operator_of(model, slot)], work)
                term = pulled
            if rescale and slot != PLAIN:
                norms[e] = np.sqrt(dot(term, term))
            add(total, term, np.exp(weights[e] + scales[source] - scale))
        norm = np.sqrt(dot(total, total)) if rescale else 1.0
        assign(matrices[row], total, 1 / norm if norm > 0 else 0.0)
        if rescale:
            scales[row] = scale + np.log(norm)
        held = -1 if held == row else held
    return len(rows)
