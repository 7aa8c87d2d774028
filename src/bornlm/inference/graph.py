"""The product of a model and an acceptor, as a graph whose nodes hold matrices.

A node's *environment* says what is still to come: tr(rho E) is the weight with which a sequence in the state rho there
goes on to be accepted. It is the weighted sum, over the node's edges, of their sources' environments pulled back
through operators. Each node has a state q of the acceptor, and is of one of these kinds:

    ENVIRONMENT   left[c] SUM[q, c] left[c]^H, plus what q's empty arcs and a symbol that is set aside lead to
    SUM           context c's sum over all symbols, before its `left`; a REST and a branch are parts of one
    TERM          X E X^H, for one entry's operator X, and the environment E of q and the entry's target

An ENVIRONMENT is stored only where it has to be; elsewhere an edge leads straight to the SUM, and applies `left` too.
Likewise a TERM that only one edge would read is not stored, and that edge applies the entry's operator.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import dot
from bornlm.compute.jit import helper
from bornlm.compute.vector import prefetch
from bornlm.inference.backoff import SUM, TERM
from bornlm.inference.operators import PreciseArrays, left_for, operator_of, pull_environment

FINISH = 0  # the node whose environment is I: after the end symbol, or where whatever follows is accepted
PLAIN, LEFT = -1, -2  # slots other than an entry: no operator, and the `left` of the source's context
NO_ARC = -1
_AHEAD = 8  # edges


class Nodes(NamedTuple):
    kinds: Array
    states: Array
    contexts: Array  # a TERM has its entry's target


class Edges(NamedTuple):
    """Node i has the edges `bounds[i]:bounds[i + 1]`."""

    bounds: Array
    sources: Array
    slots: Array
    arcs: Array  # of the acceptor, for an edge on which a symbol is chosen or an empty arc is taken; else NO_ARC
    weights: Array  # natural logarithms


class ScaledMatrices(NamedTuple):
    """Matrix i is `matrices[i] * exp(scales[i])`, packed, so that nothing underflows. Zero has the scale -inf."""

    matrices: Array
    scales: Array


class Stage(NamedTuple):
    """Nodes that are solved together, in this order. Unless it is `cyclic`, each reads only those before it."""

    nodes: Array
    cyclic: bool
    parts: list["Stage"]  # solving these in turn gives a good first guess


@dataclass(frozen=True, eq=False)
class ProductGraph:
    """An accepted path is a walk along edges from the last node, the start, to FINISH.

    A node reads only earlier ones, except in a cyclic stage, and there only by an edge on which a symbol is chosen.
    """

    nodes: Nodes
    edges: Edges
    groups: Array  # it never falls; in one phase, group // FAMILIES, nodes of different groups do not read each other
    stages: list[Stage]  # every node but FINISH

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def start(self) -> int:
        return len(self) - 1

    @cached_property
    def products(self) -> int:
        """The edges with an operator."""
        return int(np.count_nonzero(self.edges.slots != PLAIN))

    @property
    def rows(self) -> Array:
        """Each edge's node."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.edges.bounds))


class LookAhead(NamedTuple):
    """A graph with its environments, and one thread's scratch space."""

    model: PreciseArrays
    nodes: Nodes
    edges: Edges
    environments: Array
    scales: Array
    norms: Array  # the Frobenius norm of each edge's `edge_effect`
    effects: Array  # a cache: edge e has the place e % len(effects)
    holders: Array  # the edge that is in each place, or -1
    work: Array


@helper
def chooses_symbol(nodes: Nodes, edges: Edges, edge: int) -> bool:
    return edges.arcs[edge] != NO_ARC and (edges.slots[edge] >= 0 or nodes.kinds[edges.sources[edge]] == TERM)


@helper
def entry_of(nodes: Nodes, edges: Edges, edge: int) -> int:
    """The entry whose symbol is chosen on an edge."""
    source = edges.sources[edge]
    return edges.slots[edges.bounds[source] if nodes.kinds[source] == TERM else edge]


@helper
def edge_effect(lookahead: LookAhead, edge: int) -> tuple[Array]:
    """The environment of an edge's source, pulled back through its operators. The weight and the scale are left out."""
    model, source, slot = lookahead.model, lookahead.edges.sources[edge], lookahead.edges.slots[edge]
    environment, work = lookahead.environments[source], lookahead.work
    if slot == PLAIN:
        return (environment,)
    if source == FINISH:
        return (model.effects[operator_of(model, slot)],)
    place = edge % len(lookahead.effects)
    effect = lookahead.effects[place]
    if lookahead.holders[place] != edge:
        if lookahead.nodes.kinds[source] == SUM:
            moved = effect if slot == LEFT else work[3, 1]
            pull_environment(moved, environment, left_for(model, lookahead.nodes.contexts[source], work)[0], work)
            environment = moved
        if slot != LEFT:
            pull_environment(effect, environment, model.bank[operator_of(model, slot)], work)
        lookahead.holders[place] = edge
    return (effect,)


@helper
def fetch_ahead(
    model: PreciseArrays, nodes: Nodes, edges: Edges, values: ScaledMatrices, edge: int, direction: int
) -> None:
    """Start to bring into the processor's cache what the edges after this one read, or with -1 those before it."""
    far, near = edge + _AHEAD * direction, edge + 2 * direction  # an edge with an operator takes longer
    if 0 <= far < len(edges.sources):
        prefetch(values.scales, np.int64(edges.sources[far]))
        _fetch_row(values.matrices, edges.sources[far])
        if edges.slots[near] >= 0:
            _fetch_row(model.bank, model.automaton.operators[edges.slots[near]])
            prefetch(model.automaton.operators, np.int64(edges.slots[far]))
            if len(model.left) == len(model.automaton.parents):
                _fetch_row(model.left, nodes.contexts[edges.sources[near]])


@helper
def _fetch_row(array: Array, row: int) -> None:
    size = array.strides[0] >> 3
    for line in range(0, min(size, 256), 8):
        prefetch(array, row * size + line)


@helper
def overlap(state: Array, environment: Array) -> float:
    """tr(state environment), which rounding alone could make negative."""
    return max(state[0, 0] * environment[0, 0] if len(state) == 1 else dot(state, environment), 0.0)
