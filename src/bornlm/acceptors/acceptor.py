"""Acceptors: deterministic automata that say which sequences of symbol ids are allowed."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import TopologicalSorter
from math import inf
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from bornlm.text import Vocabulary

DEAD = -1
RING_LOOPS = 4


class Component(NamedTuple):
    """States that all lead to each other, those nearest to acceptance first."""

    states: Array
    cyclic: bool
    parts: tuple["Component", ...] = ()  # if it is a long ring of loops: what is left when the ring is cut


@dataclass(frozen=True, eq=False)
class Acceptor:
    """State 0 is the start, and symbol w takes state q to `table[q, column_of[w]]`, which may be DEAD."""

    table: Array
    accepting: Array
    column_of: Array
    usable: range  # every other symbol leads to DEAD

    def __len__(self) -> int:
        return len(self.table)

    def complement(self) -> "Acceptor":
        columns = self._usable_columns
        table = self._completed()
        return replace(self, table=np.where(columns, table, DEAD), accepting=np.append(~self.accepting, True))

    def minimal(self) -> "Acceptor":
        """The same language in the fewest states, none of them hopeless. An empty language has no states."""
        table, accepting = self._completed(), np.append(self.accepting, False)
        block_of = _equivalent_states(table, accepting)
        dead = block_of[-1]
        firsts = np.sort(np.unique(block_of, return_index=True)[1])
        firsts = firsts[block_of[firsts] != dead]
        number = np.full(len(table), DEAD, np.int32)
        number[block_of[firsts]] = np.arange(len(firsts))
        return replace(self, table=number[block_of[table[firsts]]], accepting=accepting[firsts])

    @cached_property
    def universal(self) -> Array:
        """Whether each state accepts whatever follows. A minimal automaton has at most one that does."""
        stays = self.table[:, self._usable_columns] == np.arange(len(self))[:, None]
        return self.accepting & stays.all(axis=1)

    @cached_property
    def components(self) -> list[Component]:
        """The strongly connected components, each after all that it leads to."""
        sources, columns = np.nonzero(self.table != DEAD)
        targets = self.table[sources, columns]
        ends = np.array([targets, sources], np.int32)  # before scipy 1.15, dijkstra takes only 32-bit indices
        incoming = csr_array((np.ones(len(sources)), tuple(ends)), shape=(len(self), len(self)))
        distances = dijkstra(incoming, indices=np.flatnonzero(self.accepting), unweighted=True, min_only=True)
        components = _components(sources, targets, distances)
        labels, spans = np.zeros(len(self), np.int64), np.zeros(len(self))
        for label, (states, _, _) in enumerate(components):
            labels[states], spans[states] = label, np.ptp(distances[states])
        short = (labels[sources] != labels[targets]) | (distances[targets] - distances[sources] <= spans[sources] / 2)
        parts = defaultdict(list)
        for part in _components(sources[short], targets[short], distances):
            parts[labels[part.states[0]]].append(part)
        rings = {label: found for label, found in parts.items() if sum(part.cyclic for part in found) >= RING_LOOPS}
        return [whole._replace(parts=tuple(rings.get(label, ()))) for label, whole in enumerate(components)]

    def count_matches(self) -> float:
        """How many sequences a minimal automaton accepts, exactly while that is below 2^53."""
        if any(component.cyclic for component in self.components):
            return inf
        counts, widths = np.zeros(len(self) + 1), np.bincount(self.column_of)
        for (state,), _, _ in self.components:
            counts[state] = min(self.accepting[state] + widths @ counts[self.table[state]], 2.0**53)
        return counts[0] if counts[0] < 2.0**53 else inf

    @property
    def _usable_columns(self) -> Array:
        return np.bincount(self.column_of[self.usable], minlength=self.table.shape[1]) > 0

    def _completed(self) -> Array:
        """The table with a last row for DEAD."""
        table = np.vstack([self.table, np.full(self.table.shape[1], DEAD)])
        return np.where(table == DEAD, len(self), table)


def usable_ids(vocabulary: Vocabulary) -> range:
    """The symbols that a match can hold: the unknown one only if training saw it."""
    return range(1, vocabulary.unknown + vocabulary.saw_unknown)


def anything(vocabulary: Vocabulary) -> Acceptor:
    """The acceptor of every sequence."""
    usable, column_of = usable_ids(vocabulary), np.zeros(len(vocabulary), np.int64)
    column_of[usable] = 1
    return Acceptor(np.array([[DEAD, 0]], np.int32), np.array([True]), column_of, usable)


def _components(sources: Array, targets: Array, distances: Array) -> list[Component]:
    edges = csr_array((np.ones(len(sources)), (sources, targets)), shape=(len(distances), len(distances)))
    count, labels = connected_components(edges, connection="strong")
    follows: dict[int, set[int]] = {label: set() for label in range(count)}
    for source, target in zip(labels[sources].tolist(), labels[targets].tolist(), strict=True):
        follows[source].add(target)
    members = np.split(np.lexsort((distances, labels)), np.cumsum(np.bincount(labels))[:-1])
    order = TopologicalSorter({label: later - {label} for label, later in follows.items()}).static_order()
    return [Component(members[label], label in follows[label]) for label in order]


def _equivalent_states(table: Array, accepting: Array) -> Array:
    """Hopcroft's algorithm on a complete table whose last state is dead: each state's block."""
    incoming: list[list[tuple[int, int]]] = [[] for _ in table]
    for source, column in np.argwhere(table < len(table) - 1).tolist():
        incoming[table[source, column]].append((column, source))
    blocks = [set(np.flatnonzero(accepting == kind).tolist()) for kind in (False, True)]
    block_of, waiting = accepting.astype(int).tolist(), [1]
    while waiting:
        by_column = defaultdict(list)
        for target in blocks[waiting.pop()]:
            for column, source in incoming[target]:
                by_column[column].append(source)
        for sources in by_column.values():
            hit = defaultdict(set)
            for source in sources:
                hit[block_of[source]].add(source)
            for block, part in hit.items():
                if len(part) == len(blocks[block]):
                    continue
                # Block 0 keeps the dead state and never waits, so the many edges into that state are not needed.
                if block != 0 and 2 * len(part) > len(blocks[block]):
                    part = blocks[block] - part
                blocks[block] -= part
                for state in part:
                    block_of[state] = len(blocks)
                waiting.append(len(blocks))
                blocks.append(part)
    return np.array(block_of)
