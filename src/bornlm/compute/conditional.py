"""Looking ahead: environments pulled back through operators.

The environment E of a node says what is still to come: tr(rho E) is the probability that a sequence in state rho
there goes on to match. It is held as a packed matrix times exp(scale), so that no probability underflows.
"""

from typing import NamedTuple

from numpy import ndarray as Array

from bornlm.compute.algebra import adjoint, dot
from bornlm.compute.backoff import find_entry
from bornlm.compute.jit import helper
from bornlm.compute.vector import multiply_adjoint, multiply_packed

PLAIN = -1  # the slot of an edge with no operator. A move m has the slot m, and left[c] has PLAIN - 1 - c.
PAGE = 64


class Moves(NamedTuple):
    """An instrument's routes, in which entries with the same symbol, operator and target are one *move*."""

    rows: Array
    parents: Array
    backoffs: Array
    listed: Array  # each entry's symbol
    weights: Array
    of_entry: Array
    symbols: Array  # of each move, as are the next two
    operators: Array
    targets: Array


class Nodes(NamedTuple):
    """A node is a state of a pattern's automaton with an item of a model's circuit."""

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


class Outlook(NamedTuple):
    """A graph with its environments, and one thread's scratch space."""

    bank: Array
    moves: Moves
    nodes: Nodes
    environments: Array
    scales: Array
    effects: Array  # a cache: key k has the place k % len(effects)
    holders: Array  # the key that is in each place, or -1
    work: Array  # (2, 2, P, P)


@helper
def pull(out: Array, environment: Array, operators: Array, work: Array) -> None:
    """One step back: out = sum_a K_a environment K_a^H, both packed."""
    for a in range(len(operators)):
        adjoint(work[1], operators[a])
        multiply_packed(work[0], environment, work[1], False)
        multiply_adjoint(out, work[1], work[0], a > 0)


@helper
def look_up(moves: Moves, context: int, symbol: int) -> tuple[int, float]:
    """A symbol's move in a context, and its weight."""
    entry, weight = find_entry(moves.rows, moves.parents, moves.backoffs, moves.listed, context, symbol)
    return moves.of_entry[entry], weight * moves.weights[entry]


@helper
def find(nodes: Nodes, state: int, item: int) -> int:
    """The node, or -1."""
    return nodes.pages[nodes.directory[state, item // PAGE], item % PAGE] - 1


@helper
def move_weight(outlook: Outlook, move: int, target: int, state: Array) -> float:
    """tr(state F) in the scale of the node `target`, F being its environment pulled back through the move."""
    key = outlook.nodes.states[target] * len(outlook.moves.symbols) + move
    place = key % len(outlook.effects)
    effect = outlook.effects[place]
    if outlook.holders[place] != key:
        pull(effect, outlook.environments[target], outlook.bank[outlook.moves.operators[move]], outlook.work)
        outlook.holders[place] = key
    return dot(state, effect)
