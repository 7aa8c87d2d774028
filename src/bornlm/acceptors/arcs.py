"""The form in which queries read every acceptor: a table of weighted arcs."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors.ordering import StateOrder, longest_paths, order_states, useful_states
from bornlm.compute.jit import helper

EMPTY = -1  # the column of an arc that reads nothing
END_COLUMN = 0  # it holds the end symbol alone


class Columns(NamedTuple):
    """Symbols that no arc tells apart share a column, so that "any word" is one arc however many words there are."""

    of_symbol: Array
    bounds: Array  # column k has the symbols members[bounds[k]:bounds[k + 1]]
    members: Array

    @classmethod
    def of(cls, of_symbol: Array) -> "Columns":
        bounds = np.append(0, np.cumsum(np.bincount(of_symbol)))
        return cls(of_symbol.astype(np.int32), bounds, np.argsort(of_symbol, kind="stable").astype(np.int32))


class Arcs(NamedTuple):
    """State q has the arcs `bounds[q]:bounds[q + 1]`, in order of column."""

    bounds: Array
    columns: Array
    targets: Array
    weights: Array  # natural logarithms
    labels: Array  # with no rows, a path's text is its symbols; otherwise these, of which several may share a symbol


@dataclass(frozen=True, eq=False)
class ArcTable:
    """A path starts in state 0, and is accepted when it reads the end symbol, which leads to the last state."""

    arcs: Arcs
    columns: Columns
    universal: int = -1  # the state, if any, that gives the weight 1 to whatever follows

    @classmethod
    def of(
        cls, count: int, sources: Array, arcs: tuple[Array, Array, Array], columns: Columns, universal: int = -1
    ) -> "ArcTable":
        """For `count` states, from the sources, and then the columns, targets and weights, of arcs in any order."""
        order = np.lexsort((arcs[0], sources))
        bounds = np.searchsorted(sources[order], np.arange(count + 1))
        read, targets = (array[order].astype(np.int32) for array in arcs[:2])
        return cls(Arcs(bounds, read, targets, arcs[2][order], np.empty(0, np.int32)), columns, universal)

    @classmethod
    def trimmed(
        cls, count: int, rows: Array, columns: Columns, ends: tuple[int, int], universal: int = -1
    ) -> "ArcTable | None":
        """From a row of (source, column, target, weight) for each arc, with only what lies on a path between `ends`."""
        rows = rows[rows[:, 3] > -np.inf]
        sources, read, targets = rows[:, :3].astype(np.int64).T
        useful = useful_states(count, sources, targets, *ends)
        if not useful.any():
            return None
        kept, numbers = useful[sources] & useful[targets], np.full(count + 1, -1)
        useful[list(ends)] = False
        states = np.concatenate([ends[:1], np.flatnonzero(useful), ends[1:]])
        numbers[states] = np.arange(len(states))
        arcs = read[kept], numbers[targets[kept]], rows[kept, 3]
        return cls.of(len(states), numbers[sources[kept]], arcs, columns, int(numbers[universal]))

    def __len__(self) -> int:
        return len(self.arcs.bounds) - 1

    @cached_property
    def sources(self) -> Array:
        return np.repeat(np.arange(len(self)), np.diff(self.arcs.bounds))

    @cached_property
    def widths(self) -> Array:
        """How many symbols each arc reads."""
        return np.append(np.diff(self.columns.bounds), 0)[self.arcs.columns]

    @cached_property
    def repeated(self) -> Array:
        """Whether each arc has the state and the column of the one before it."""
        return (np.diff(self.sources, prepend=-1) == 0) & (np.diff(self.arcs.columns, prepend=EMPTY) == 0)

    @cached_property
    def is_set(self) -> bool:
        """Whether it is only a set of sequences: each has one path at most, with the weight 1."""
        arcs = self.arcs
        return not (self.repeated.any() or arcs.weights.any() or len(arcs.labels) or (arcs.columns == EMPTY).any())

    @cached_property
    def order(self) -> StateOrder:
        return order_states(len(self), self.sources, self.arcs.targets, self.arcs.columns == EMPTY)

    @cached_property
    def common_length(self) -> int | None:
        """The length of its sequences, if they all have the same."""
        reads = self.arcs.columns > END_COLUMN
        depths = longest_paths(len(self), self.sources, self.arcs.targets, reads)
        is_even = depths is not None and np.array_equal(depths[self.sources] + reads, depths[self.arcs.targets])
        return int(depths[-1]) if depths is not None and is_even else None

    @cached_property
    def longest(self) -> int:
        """The most symbols in a sequence, if there is no cycle."""
        depths = longest_paths(len(self), self.sources, self.arcs.targets, self.arcs.columns > END_COLUMN)
        assert depths is not None
        return int(depths[-1])

    def count_paths(self) -> float:
        """How many paths are accepted, exactly while that is below 2^53. Every state must lie on one."""
        if self.order.cycles:
            return inf
        counts, bounds, widths = np.zeros(len(self)), self.arcs.bounds, np.maximum(self.widths, 1)
        counts[-1] = 1
        for state in self.order.states[self.order.states < len(self) - 1]:
            own = slice(bounds[state], bounds[state + 1])
            counts[state] = min(widths[own] @ counts[self.arcs.targets[own]], 2.0**53)
        return counts[0] if counts[0] < 2.0**53 else inf


@helper
def first_arc(arcs: Arcs, state: int, column: int) -> int:
    """The first of a state's arcs whose column is at least this one, or else the end of its arcs."""
    low, high = arcs.bounds[state], arcs.bounds[state + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if arcs.columns[middle] < column else (low, middle)
    return low
