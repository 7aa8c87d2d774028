"""The product of a pattern's automaton and a model's contexts, as far as it can be reached."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.patterns.automaton import DEAD, Automaton, Component
from bornlm.patterns.operators import Operators
from bornlm.text import END

MAX_TRIPLES = 4_000_000
MAX_BYTES = 1 << 30  # for one matrix and one row of targets a node
FINISH, START = 0, 1


class Stage(NamedTuple):
    """Nodes that are solved together. Unless it is `cyclic`, none of them leads to another."""

    by_state: list[Array]
    cyclic: bool
    parts: list["Stage"]  # solving these in turn gives a good first guess

    @property
    def nodes(self) -> Array:
        return np.concatenate(self.by_state)

    def reversed(self) -> "Stage":
        """For the system that runs forward."""
        return Stage(self.by_state[::-1], self.cyclic, [part.reversed() for part in self.parts[::-1]])


@dataclass(frozen=True, eq=False)
class Graph:
    """A node is a (state, context) pair, and a match is a path from START to FINISH that ends with the end symbol.

    Nothing leads back to START, and nothing leaves FINISH.
    """

    states: Array
    contexts: Array
    targets: Array  # (nodes, symbols): a node, or DEAD
    stages: list[Stage]  # every node but FINISH, each stage after all that it leads to

    def __len__(self) -> int:
        return len(self.targets)

    def slots(self, nodes: Array, symbols: Array) -> Array:
        """Where the operators of these edges are."""
        return self.contexts[nodes] * self.targets.shape[1] + symbols


def product(automaton: Automaton, operators: Operators) -> Graph:
    """Breadth first, so that a graph past the limits is refused before any matrix is touched."""
    contexts, symbols = operators.next_context.shape
    node_of = np.zeros(len(automaton) * contexts, np.int32)  # by pair, which is state * contexts + context
    frontier = np.zeros(1, np.int64)
    pairs, rows = [frontier, frontier], [np.full((1, symbols), DEAD, np.int32)]
    nodes, triples = 2, 0
    while len(frontier):
        state, context = np.divmod(frontier, contexts)
        following = automaton.table[state[:, None], automaton.column_of].astype(np.int64)
        possible = operators.weights[context] > 0
        live = (following != DEAD) & possible
        reached = (following * contexts + operators.next_context[context])[live]
        frontier = np.unique(reached[node_of[reached] == 0])
        node_of[frontier] = np.arange(nodes, nodes + len(frontier))
        nodes, triples = nodes + len(frontier), triples + len(reached)
        _check_size(triples, nodes * (operators.start.nbytes + 4 * symbols))
        targets = np.full(live.shape, DEAD, np.int32)
        targets[live] = node_of[reached]
        targets[automaton.accepting[state] & possible[:, END], END] = FINISH
        pairs.append(frontier)
        rows.append(targets)
    state, context = np.divmod(np.concatenate(pairs), contexts)
    return Graph(state, context, np.concatenate(rows), _stages(automaton, state))


def _stages(automaton: Automaton, states: Array) -> list[Stage]:
    inner = states[START + 1 :]
    sizes = np.bincount(inner, minlength=len(automaton))
    by_state = np.split(np.argsort(inner, kind="stable") + START + 1, np.cumsum(sizes)[:-1])

    def convert(components: Iterable[Component]) -> list[Stage]:
        return [
            Stage([by_state[state] for state in members], cyclic, convert(parts))
            for members, cyclic, parts in components
            if sizes[members].any()
        ]

    return [*convert(automaton.components), Stage([np.array([START])], False, [])]


def _check_size(triples: int, size: int) -> None:
    if triples > MAX_TRIPLES or size > MAX_BYTES:
        excess = f"{MAX_TRIPLES:,} (state, context, symbol) triples" if size <= MAX_BYTES else f"{MAX_BYTES >> 30} GiB"
        raise BornlmError(f"on this model the pattern needs more than {excess}; shorten its counted repeats")
