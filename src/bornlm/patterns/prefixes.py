"""Reading forward through a conditioned model, with many prefixes at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.conditional import Outlook, edge_weight
from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, thread_count
from bornlm.patterns.conditioning import Conditioned
from bornlm.patterns.graph import FINISH, START
from bornlm.patterns.sweeps import Scaled, Sums


class Prefixes(NamedTuple):
    """Each row is a prefix, or several that reach the same node, with its unnormalised state."""

    nodes: Array
    states: Scaled


class Reader:
    """Extends prefixes, and weighs their extensions. It holds scratch space, so each query makes its own."""

    def __init__(self, conditioned: Conditioned) -> None:
        self._conditioned = conditioned
        self._outlooks = [conditioned.outlook() for _ in range(thread_count())]

    def empty(self) -> Prefixes:
        return Prefixes(np.array([START]), Scaled(self._conditioned.operators.start[None], np.zeros(1)))

    def weigh(self, prefixes: Prefixes) -> Array:
        """log tr(rho' E) after each prefix and symbol: the mass of the matches that go on in that way."""
        nodes, (states, scales) = prefixes
        out = np.empty((len(nodes), self._conditioned.graph.targets.shape[1]))
        threads = thread_count(len(nodes), least=30)
        rows = np.array_split(np.argsort(nodes), threads)  # a node's effects stay in the processor's cache
        in_parallel(lambda i: _weigh(self._outlooks[i], rows[i], nodes, states, scales, out), threads)
        return out

    def extend(self, prefixes: Prefixes, parents: Array, symbols: Array, groups: Array) -> Prefixes:
        """Row g of the result sums the extensions (parent, symbol) in group g, which all reach one node."""
        graph, operators = self._conditioned.graph, self._conditioned.operators
        count, sources = groups.max(initial=-1) + 1, prefixes.nodes[parents]
        result = Prefixes(np.zeros(count, np.int64), Scaled.zeros(operators, count))
        result.nodes[groups] = graph.targets[sources, symbols]
        sums = Sums.of(operators, False, count, groups, parents, graph.slots(sources, symbols))
        sums.apply(np.arange(count), prefixes.states, result.states)
        return result

    def by_position(self) -> Iterator[Array]:
        """For each position in turn, the probability given a match of each symbol there, the end included."""
        prefixes, conditioned = self.empty(), self._conditioned
        while len(prefixes.nodes):
            yield np.exp(self.weigh(prefixes) - conditioned.log_mass).sum(axis=0)
            targets = conditioned.graph.targets[prefixes.nodes]
            parents, symbols = np.nonzero(targets > FINISH)
            groups = np.unique(targets[parents, symbols], return_inverse=True)[1]
            prefixes = self.extend(prefixes, parents, symbols, groups)


@kernel
def _weigh(outlook: Outlook, rows: Array, nodes: Array, states: Array, scales: Array, out: Array) -> None:
    for row in rows:
        node = nodes[row]
        scale = scales[row] + outlook.scales[node]
        for symbol in range(out.shape[1]):
            out[row, symbol] = -np.inf
            if outlook.targets[node, symbol] >= 0 and scale > -np.inf:
                out[row, symbol] = scale + np.log(max(edge_weight(outlook, node, symbol, states[row]), 0.0))
