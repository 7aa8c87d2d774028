"""Acceptors: deterministic automata that say which sequences of symbol ids are allowed."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors.arcs import END_COLUMN, ArcTable, Columns
from bornlm.text import END, Vocabulary

DEAD = -1


@dataclass(frozen=True, eq=False)
class Acceptor:
    """State 0 is the start, and symbol w takes state q to `table[q, column_of[w]]`, which may be DEAD."""

    table: Array
    accepting: Array
    column_of: Array
    usable: range  # every other symbol leads to DEAD

    @classmethod
    def of_set(cls, table: ArcTable, usable: range) -> "Acceptor":
        """The inverse of `arc_table`."""
        full = np.full((len(table) - 1, len(table.columns.bounds) - 1), DEAD, np.int32)
        full[table.sources, table.arcs.columns] = table.arcs.targets
        accepting, full[:, END_COLUMN] = full[:, END_COLUMN] != DEAD, DEAD
        return cls(full, accepting, table.columns.of_symbol.astype(np.int64), usable)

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
    def arc_table(self) -> ArcTable:
        of_symbol, table = self.column_of + 1, np.column_stack([np.where(self.accepting, len(self), DEAD), self.table])
        of_symbol[END] = END_COLUMN
        sources, columns = np.nonzero(table != DEAD)
        arcs, universal = (columns, table[sources, columns], np.zeros(len(sources))), np.flatnonzero(self.universal)
        return ArcTable.of(len(self) + 1, sources, arcs, Columns.of(of_symbol), int(np.append(universal, -1)[0]))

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
