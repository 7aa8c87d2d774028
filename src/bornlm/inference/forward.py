"""Running a conditioned model's graph forward: R[node] is the sum of the states of the prefixes that reach it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import dot
from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, thread_count, until_done
from bornlm.inference.conditioning import ConditionedModel
from bornlm.inference.lookahead import Edges, LookAhead, ScaledMatrices, arc_weight
from bornlm.inference.product import START
from bornlm.inference.solver import solve
from bornlm.inference.sum_graph import edges_of
from bornlm.inference.sweeps import Propagator


class ForwardPass:
    """Forward sums over a conditioned model's graph. It holds scratch space, so each query makes its own."""

    def __init__(self, conditioned: ConditionedModel) -> None:
        self._conditioned, self._graph, self._operators = conditioned, conditioned.graph, conditioned.operators
        _, sources, slots, weights = self._graph.edges
        self._propagator = Propagator(
            self._operators, False, edges_of(len(self._graph), sources, self._graph.rows, slots, weights)
        )
        self._lookaheads = [conditioned.lookahead() for _ in range(thread_count())]

    def visits(self) -> ScaledMatrices:
        """R over the prefixes of all lengths."""
        visits = self._start()
        solve(self._propagator, [stage.reversed() for stage in self._graph.stages[-2::-1]], self._graph.phases, visits)
        return visits

    def by_position(self) -> Iterator[Array]:
        """For each position in turn, the probability given a match of each symbol there, the end included."""
        graph, values, arrived = self._graph, self._start(), np.array([START])
        while True:
            states = np.unique(graph.nodes.states[arrived[values.scales[arrived] > -np.inf]])
            following = np.unique(graph.nodes.transitions[states])
            if not len(following := following[following >= 0]):
                return
            sums = self._advance(values, states, summing=True)
            values.scales[arrived] = -np.inf
            arrived = self._advance(values, following, summing=False)
            yield self.flows(np.append(sums, arrived), values)
            values.scales[sums] = -np.inf

    def flows(self, nodes: Array, values: ScaledMatrices) -> Array:
        """For each symbol, the share of the matches' mass that leaves these nodes by one of its arcs."""
        threads = thread_count(len(nodes), least=30)
        parts, out = np.array_split(nodes, threads), np.zeros((threads, len(self._graph.nodes.column_of)))
        edges, total = self._graph.edges, self._conditioned.log_mass

        def job(i: int) -> None:
            until_done(partial(_flows, self._lookaheads[i], edges, values, total, out[i]), parts[i])

        in_parallel(job, threads)
        return out.sum(axis=0)

    def arrivals(
        self, values: ScaledMatrices, symbols: Array, block: int
    ) -> Iterator[tuple[Array, Array, ScaledMatrices]]:
        """What each node receives by each of `symbols`, in blocks of (symbols, nodes, states), in order of symbol."""
        (_, targets, slots, weights), count = self._graph.edges, len(self._graph)
        symbol_of = self._operators.arcs.symbols.astype(np.int64)
        chosen = np.flatnonzero((slots >= 0) & np.isin(symbol_of, symbols)[slots.clip(0)])
        keys, groups = np.unique(symbol_of[slots[chosen]] * count + targets[chosen], return_inverse=True)
        edges = edges_of(len(keys), groups, self._graph.rows[chosen], slots[chosen], weights[chosen])
        for first in range(0, len(keys), block):
            propagator = Propagator(
                self._operators, False, edges._replace(bounds=edges.bounds[first : first + block + 1])
            )
            lasts, nodes = np.divmod(keys[first : first + block], count)
            yield lasts, nodes, propagator.of(values)

    def _start(self) -> ScaledMatrices:
        values = self._operators.zeros(len(self._graph))
        values.matrices[START], values.scales[START] = self._operators.start, 0
        return values

    def _advance(self, values: ScaledMatrices, states: Array, summing: bool) -> Array:
        """Compute these states' sums, or else their other nodes. Returns the nodes."""
        nodes = np.concatenate([self._graph.by_state[state][::-1] for state in states])
        nodes = nodes[self._graph.summing[nodes] == summing]
        self._propagator.run(self._propagator.plan(nodes, self._graph.phases), values, values)
        return nodes


@kernel
def _flows(lookahead: LookAhead, edges: Edges, values: ScaledMatrices, total: float, out: Array, nodes: Array) -> int:
    """Adds the flows of as many of `nodes` as the allowance covers, and returns how many."""
    (states, scales), visited = values, 0
    for done, node in enumerate(nodes):
        if visited > lookahead.allowance:
            return done
        first, last = edges.bounds[node], edges.bounds[node + 1]
        visited += last - first
        for e in range(first, last):
            arc, target = edges.slots[e], edges.sources[e]
            if arc >= 0 and scales[node] > -np.inf:
                if last == first + 1:  # the node's own environment is the edge's
                    weight, scale = dot(states[node], lookahead.environments[node]), lookahead.scales[node]
                else:
                    weight = edges.weights[e] * arc_weight(lookahead, arc, target, states[node])
                    scale = lookahead.scales[target]
                if weight > 0:
                    out[lookahead.arcs.symbols[arc]] += weight * np.exp(scales[node] + scale - total)
    return len(nodes)
