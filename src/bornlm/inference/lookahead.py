"""Looking ahead: environments pulled back through operators.

The environment E of a node says what is still to come: tr(rho E) is the probability that a sequence in state rho
there goes on to match. It is held as a packed matrix times exp(scale), so that no probability underflows.
"""

from typing import NamedTuple

from numpy import ndarray as Array

from bornlm.compute.algebra import dot, pull
from bornlm.compute.jit import helper
from bornlm.instrument.contexts import ContextAutomaton, find_entry

PLAIN = -1  # the slot of an edge with no operator. An arc m has the slot m, and left[c] has PLAIN - 1 - c.
PAGE = 64


class Arcs(NamedTuple):
    """An instrument's automaton, in which entries with the same symbol, operator and target are one *arc*."""

    automaton: ContextAutomaton
    of_entry: Array
    symbols: Array  # of each arc, as are the next two
    operators: Array
    targets: Array


class Nodes(NamedTuple):
    """A node is a state of a pattern's acceptor with an item of a model's graph of sums."""

    transitions: Array  # symbol w takes state q to transitions[q, column_of[w]], which is negative if there is none
    column_of: Array
    directory: Array  # (states, items / PAGE): a row of `pages`; row 0 is empty
    pages: Array  # (pages, PAGE): one more than a node
    states: Array  # of each node
    items: Array


class Edges(NamedTuple):
    """Row i is the sum, for e in `bounds[i]:bounds[i + 1]`, of `weights[e]` times `sources[e]` through `slots[e]`."""

    bounds: Array
    sources: Array
    slots: Array
    weights: Array


class ScaledMatrices(NamedTuple):
    """Matrix i is `matrices[i] * exp(scales[i])`, packed. A zero matrix has the scale -inf."""

    matrices: Array
    scales: Array


class LookAhead(NamedTuple):
    """A graph with its environments, and one thread's scratch space."""

    bank: Array
    left: Array
    arcs: Arcs
    nodes: Nodes
    environments: Array
    scales: Array
    effects: Array  # a cache: key k has the place k % len(effects)
    holders: Array  # the key that is in each place, or -1
    work: Array  # (2, 2, P, P)
    allowance: int  # the edges that a kernel may visit before it returns to Python


@helper
def look_up(arcs: Arcs, context: int, symbol: int) -> tuple[int, float]:
    """A symbol's arc in a context, and its weight."""
    entry, weight = find_entry(arcs.automaton, context, symbol)
    return arcs.of_entry[entry], weight * arcs.automaton.weights[entry]


@helper
def find(nodes: Nodes, state: int, item: int) -> int:
    """The node, or -1."""
    return nodes.pages[nodes.directory[state, item // PAGE], item % PAGE] - 1


@helper
def arc_weight(lookahead: LookAhead, arc: int, target: int, state: Array) -> float:
    """tr(state F) in the scale of the node `target`, F being its environment pulled back through the arc."""
    key = lookahead.nodes.states[target] * len(lookahead.arcs.symbols) + arc
    place = key % len(lookahead.effects)
    effect = lookahead.effects[place]
    if lookahead.holders[place] != key:
        pull(effect, lookahead.environments[target], lookahead.bank[lookahead.arcs.operators[arc]], lookahead.work)
        lookahead.holders[place] = key
    return dot(state, effect)
