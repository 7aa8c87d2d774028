"""The product of a pattern's acceptor and a model's graph of sums, as far as it can be reached."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors import DEAD, Acceptor, Component
from bornlm.compute.jit import helper, kernel
from bornlm.errors import BornlmError
from bornlm.inference.lookahead import PAGE, PLAIN, Arcs, Edges, Nodes, find, look_up
from bornlm.inference.operators import PreciseOperators
from bornlm.inference.sum_graph import BATCHES, SumGraph
from bornlm.text import END

MAX_PRODUCTS = 4_000_000  # edges with an arc
MAX_BYTES = 2 << 30  # for the nodes' matrices and the edges
EDGE_BYTES = 32
NARROW = 8  # a state that allows no more symbols than this looks each one up, and needs no other sums than S
EDGES_PER_CALL = 1 << 21  # after which the search returns to Python, so that Ctrl-C can act
FINISH, START = 0, 1


class Stage(NamedTuple):
    """Nodes that are solved together, in this order. Unless it is `cyclic`, each reads only those before it."""

    nodes: Array
    cyclic: bool
    parts: list["Stage"]  # solving these in turn gives a good first guess

    def reversed(self) -> "Stage":
        """For the system that runs forward."""
        return Stage(self.nodes[::-1].copy(), self.cyclic, [part.reversed() for part in self.parts[::-1]])


class _Narrow(NamedTuple):
    """The states that allow so few symbols that each is looked up."""

    widths: Array  # how many symbols each state allows, or 0 if it is not narrow
    symbols: Array  # (states, NARROW)


class _Growth(NamedTuple):
    """A graph that is being built, in arrays with room to spare."""

    nodes: Nodes
    edges: Edges
    counts: Array  # indexed by the constants below
    node_bytes: int
    most_bytes: int
    most_products: int


# The numbers of nodes found, of nodes whose edges are listed, of pages, of edges, and of edges with an arc.
_FOUND, _LISTED, _PAGES, _EDGES, _PRODUCTS = range(5)


@dataclass(frozen=True, eq=False)
class ProductGraph:
    """A match is a path from START to FINISH, and its symbols are those of the arcs on the way.

    The end symbol leads to one more state than the acceptor has. A node for T has the state after its arc, so all
    the states before it share it. Nothing leads back to START, and nothing leaves FINISH.
    """

    nodes: Nodes
    edges: Edges
    summing: Array  # whether each node is a sum
    phases: Array  # nodes of one phase do not read each other
    by_state: list[Array]  # each in order of phase, without START and FINISH
    stages: list[Stage]  # every node but FINISH, each stage after all that it leads to

    def __len__(self) -> int:
        return len(self.phases)

    @property
    def rows(self) -> Array:
        """Each edge's node."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.edges.bounds))

    def in_state(self, state: int, items: Array) -> Array:
        """The nodes of these items, or -1."""
        return find.py_func(self.nodes, state, items)


def product(acceptor: Acceptor, operators: PreciseOperators, sum_graph: SumGraph) -> ProductGraph:
    """Breadth first, so that a graph past the limits is refused before any matrix is touched."""
    transitions, column_of = _with_end(acceptor)
    states, items, size = len(transitions), len(sum_graph.levels), operators.start.nbytes
    widest = max(NARROW, int(np.diff(sum_graph.edges.bounds).max()))  # what one node can add before the next check
    most = min(states * items, MAX_BYTES // size) + widest + 2
    room = min(states * (len(sum_graph.edges.sources) + NARROW * len(operators.left)), MAX_BYTES // EDGE_BYTES) + widest

    directory = np.zeros((states, items // PAGE + 1), np.int32)
    pages = np.zeros((min(most, directory.size) + 1, PAGE), np.int32)
    nodes = Nodes(transitions, column_of, directory, pages, np.empty(most, np.int32), np.empty(most, np.int32))
    edges = Edges(np.empty(most + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room))
    directory[-1, 0], pages[1, 0] = 1, FINISH + 1
    nodes.states[:2], nodes.items[:2], edges.bounds[:2] = (states - 1, 0), (0, operators.start_context), 0
    counts = np.zeros(5, np.int64)
    counts[[_FOUND, _LISTED, _PAGES]] = 2, START, 2
    growth, narrow = _Growth(nodes, edges, counts, size, MAX_BYTES, MAX_PRODUCTS), _narrow(transitions, column_of)
    while counts[_LISTED] < counts[_FOUND]:
        if not _explore(operators.arcs, sum_graph, narrow, growth, EDGES_PER_CALL):
            too_many = counts[_PRODUCTS] > MAX_PRODUCTS
            excess = f"{MAX_PRODUCTS:,} matrix products a sweep" if too_many else f"{MAX_BYTES >> 30} GiB"
            raise BornlmError(
                f"the pattern needs more than {excess}; shorten its counted repeats, or use a smaller model"
            )
    count, used = counts[_FOUND], counts[_EDGES]
    nodes = nodes._replace(states=nodes.states[:count], items=nodes.items[:count])
    edges = Edges(edges.bounds[: count + 1], edges.sources[:used], edges.slots[:used], edges.weights[:used])
    return ProductGraph(nodes, edges, sum_graph.summing[nodes.items], *_schedule(acceptor, sum_graph, nodes))


def _with_end(acceptor: Acceptor) -> tuple[Array, Array]:
    """The acceptor's table, with a last column for the end symbol and a last row for the state after it."""
    transitions = np.pad(acceptor.table.astype(np.int32), (0, 1), constant_values=DEAD)
    transitions[np.flatnonzero(acceptor.accepting), -1] = len(acceptor)
    column_of = acceptor.column_of.astype(np.int32)
    column_of[END] = transitions.shape[1] - 1
    return transitions, column_of


def _narrow(transitions: Array, column_of: Array) -> _Narrow:
    live = transitions != DEAD
    counts = np.einsum("qc,c->q", live, np.bincount(column_of, minlength=live.shape[1]))
    counts[counts > min(NARROW, len(column_of) // 2)] = 0
    allowed = np.zeros((len(live), NARROW), np.int64)
    for state in np.flatnonzero(counts):
        allowed[state, : counts[state]] = np.flatnonzero(live[state][column_of])
    return _Narrow(counts, allowed)


def _schedule(acceptor: Acceptor, sum_graph: SumGraph, nodes: Nodes) -> tuple[Array, list[Array], list[Stage]]:
    """A state on a cycle is cut into batches, so that a sweep uses some of its own results."""
    cyclic = np.zeros(len(nodes.transitions), np.bool_)
    for component in acceptor.components:
        cyclic[component.states] = component.cyclic
    batches = nodes.states.astype(np.int64) * BATCHES + sum_graph.batches[nodes.items] * cyclic[nodes.states]
    phases = batches * (sum_graph.levels.max() + 1) + sum_graph.levels[nodes.items]
    sizes = np.bincount(nodes.states[START + 1 :], minlength=len(cyclic))
    by_state = np.split(np.argsort(phases[START + 1 :], kind="stable") + START + 1, np.cumsum(sizes)[:-1])

    def convert(components: Iterable[Component]) -> list[Stage]:
        return [
            Stage(np.concatenate([by_state[state] for state in members]), cyclic, convert(parts))
            for members, cyclic, parts in components
            if sizes[members].any()
        ]

    stages = [Stage(by_state[-1], False, []), *convert(acceptor.components), Stage(np.array([START]), False, [])]
    return phases, by_state, stages


@helper
def _reach(nodes: Nodes, counts: Array, state: int, item: int) -> int:
    """The node, which is added if it is new."""
    if nodes.directory[state, item // PAGE] == 0:
        nodes.directory[state, item // PAGE] = counts[_PAGES]
        counts[_PAGES] += 1
    if find(nodes, state, item) < 0:
        nodes.states[counts[_FOUND]], nodes.items[counts[_FOUND]] = state, item
        counts[_FOUND] += 1
        nodes.pages[nodes.directory[state, item // PAGE], item % PAGE] = counts[_FOUND]
    return find(nodes, state, item)


@kernel
def _explore(arcs: Arcs, sum_graph: SumGraph, narrow: _Narrow, growth: _Growth, allowance: int) -> bool:
    """Lists the edges of the next nodes, looking at about `allowance`. Returns whether the limits still hold."""
    nodes, edges, counts, contexts = growth.nodes, growth.edges, growth.counts, len(arcs.automaton.parents)
    bounds, sources, slots, weights = sum_graph.edges
    while counts[_LISTED] < counts[_FOUND] and allowance > 0:
        state, item = nodes.states[counts[_LISTED]], nodes.items[counts[_LISTED]]
        summing, first, used, products = sum_graph.summing[item], bounds[item], counts[_EDGES], counts[_PRODUCTS]
        by_symbol = summing and narrow.widths[state] > 0
        width = narrow.widths[state] if by_symbol else bounds[item + 1] - first
        for i in range(width):
            if by_symbol:
                slot, weight = look_up(arcs, item - contexts, narrow.symbols[state, i])
                source = 0
            else:
                source, slot, weight = sources[first + i], slots[first + i], weights[first + i]
            after = state
            if summing and slot >= 0:
                after = nodes.transitions[state, nodes.column_of[arcs.symbols[slot]]]
                source, slot = (2 * contexts + slot, PLAIN) if sum_graph.shared[slot] else (arcs.targets[slot], slot)
            if after != DEAD and weight > 0:
                edges.sources[used] = _reach(nodes, counts, after, source)
                edges.slots[used], edges.weights[used] = slot, weight
                used, products = used + 1, products + (slot >= 0)
        counts[_LISTED] += 1
        edges.bounds[counts[_LISTED]], counts[_EDGES], counts[_PRODUCTS] = used, used, products
        if (
            products > growth.most_products
            or counts[_FOUND] * growth.node_bytes + used * EDGE_BYTES > growth.most_bytes
        ):
            return False
        allowance -= width
    return True
