"""From a pattern's tree to a deterministic acceptor: Thompson's construction, then subsets of its nodes."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from bornlm.acceptors import DEAD, Acceptor
from bornlm.acceptors.regex.syntax import Anchor, Chain, Choice, OneOf, Repeat, Side, Tree
from bornlm.errors import BornlmError

MAX_STATES = 10_000
MAX_PARTS = 200_000  # of the pattern, with its repeats written out
MAX_VISITS = 3_000_000  # to nodes, in all the subsets together
_ACCEPT = 0


@dataclass
class _Network:
    """A node reads one of a set of symbols, or checks an anchor, or does nothing; then it goes to its `exits`."""

    tests: list[frozenset[int] | Anchor | None] = field(default_factory=lambda: [None])
    exits: list[list[int]] = field(default_factory=lambda: [[]])
    parts: int = 0
    visits: int = 0

    def add(self, test: frozenset[int] | Anchor | None, *exits: int) -> int:
        self.tests.append(test)
        self.exits.append(list(exits))
        return len(self.tests) - 1

    def build(self, tree: Tree, then: int) -> int:
        """The node that matches `tree` and goes on to the node `then`."""
        self.parts += 1
        if self.parts > MAX_PARTS:
            raise _too_large(f"has more than {MAX_PARTS:,} parts once its repeats are written out")
        match tree:
            case OneOf(ids):
                return self.add(ids, then)
            case Anchor():
                return self.add(tree, then)
            case Choice(options):
                return self.add(None, *[self.build(option, then) for option in options])
            case Chain(parts):
                for part in reversed(parts):
                    then = self.build(part, then)
                return then
            case Repeat(body, least, most):
                node = self.add(None, then)
                if most is None:
                    self.exits[node].append(self.build(body, node))
                for _ in range((most or least) - least):
                    node = self.add(None, self.build(body, node), then)
                for _ in range(least):
                    node = self.build(body, node)
                return node

    def closure(self, nodes: frozenset[int], before: Side, after: Side) -> set[int]:
        """Where `nodes` lead without reading a symbol."""
        seen, stack = set(nodes), list(nodes)
        while stack:
            node = stack.pop()
            test = self.tests[node]
            if test is None or (isinstance(test, Anchor) and test.holds(before, after)):
                fresh = [following for following in self.exits[node] if following not in seen]
                seen.update(fresh)
                stack += fresh
        self.spend(len(seen))
        return seen

    def spend(self, visits: int) -> None:
        self.visits += visits
        if self.visits > MAX_VISITS:
            raise _too_large(f"takes more than {MAX_VISITS:,} steps to compile")


def determinise(tree: Tree, symbols: int, usable: range, word_ids: frozenset[int]) -> Acceptor:
    """The automaton over the `usable` ids among `symbols`. `word_ids` are those that \\b counts as in a word."""
    network = _Network()
    start = network.build(tree, _ACCEPT)
    if Anchor.BOUNDARY not in network.tests and Anchor.INSIDE not in network.tests:
        word_ids = frozenset()
    sets = {test for test in network.tests if isinstance(test, frozenset)}
    column_of = _columns([frozenset(usable), word_ids, *sets], symbols)
    columns = {ids: set(column_of[list(ids)].tolist()) for ids in (*sets, word_ids, frozenset(usable))}
    sides = {Side.OTHER: columns[frozenset(usable)] - columns[word_ids], Side.WORD: columns[word_ids]}
    readable = {side: {ids: columns[ids] & wanted for ids in sets} for side, wanted in sides.items() if wanted}

    states = [(frozenset([start]), Side.EDGE)]
    numbers, table, accepting = {states[0]: 0}, [], []
    for nodes, before in states:  # which grows meanwhile
        row = np.full(column_of.max() + 1, DEAD, np.int32)
        for after, columns_of in readable.items():
            for column, reached in _moves(network, network.closure(nodes, before, after), columns_of).items():
                state = frozenset(reached), after
                row[column] = numbers.setdefault(state, len(states))
                if len(numbers) > len(states):
                    states.append(state)
        if len(states) > MAX_STATES + 1:
            raise _too_large(f"needs an automaton of more than {MAX_STATES:,} states")
        table.append(row)
        accepting.append(_ACCEPT in network.closure(nodes, before, Side.EDGE))
    return Acceptor(np.array(table), np.array(accepting), column_of, usable)


def _moves(network: _Network, nodes: set[int], columns: dict[frozenset[int], set[int]]) -> dict[int, list[int]]:
    """The nodes that each column leads to."""
    by_test: defaultdict[frozenset[int], list[int]] = defaultdict(list)
    moves: defaultdict[int, list[int]] = defaultdict(list)
    for node in nodes:
        if isinstance(test := network.tests[node], frozenset):
            by_test[test] += network.exits[node]
    for test, reached in by_test.items():
        network.spend(len(columns[test]) * (len(reached) + 8) // 8)  # a copy is cheaper than a visit
        for column in columns[test]:
            moves[column] += reached
    return moves


def _columns(sets: list[frozenset[int]], symbols: int) -> np.ndarray:
    """Each symbol's column. Symbols that no set tells apart share one."""
    columns = np.zeros(symbols, np.int64)
    for ids in sets:
        columns *= 2
        columns[list(ids)] += 1
        columns = np.unique(columns, return_inverse=True)[1]
    return columns


def _too_large(problem: str) -> BornlmError:
    return BornlmError(f"the pattern {problem}; shorten its counted repeats, above all those that follow .*")
