"""Searches of a lattice that need no language model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import expm1
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.inference.beam import log_add
from bornlm.speech.lattices.lattice import NO_WORD, Lattice, WordArcs

_KEPT = 0.6  # of the arcs, by each round of pruning
_EDIT = 1 << 32  # one edit, in a number whose lower half says where in the reference the latest arc began


class _Alignment(NamedTuple):
    """State q has a cell for each number of words from `fewest[q]` to `most[q]`. They start at `firsts[q]`."""

    fewest: Array
    most: Array
    firsts: Array
    costs: Array
    arrivals: Array  # the arc by which each cell is best reached


class _WordUnits(NamedTuple):
    """Word i is units[bounds[i]:bounds[i + 1]]."""

    bounds: Array
    units: Array


def cheapest_path(lattice: Lattice, text: Sequence[int] | None = None) -> Array:
    """The arcs of the path of least cost; if there is a `text`, of those that read it, of which there must be one."""
    arcs, count, words = lattice.arcs, lattice.states, np.array(() if text is None else text, np.int64)
    if text is None:
        arcs = arcs._replace(labels=np.full(len(arcs.labels), NO_WORD))
    fewest, most = np.full(count, len(words) + 1), np.full(count, -1)
    _find_positions(arcs, words, fewest, most)
    firsts = np.append(0, np.cumsum((most - fewest + 1).clip(0)))
    cells = _Alignment(fewest, most, firsts, np.full(firsts[-1], np.inf), np.empty(firsts[-1], np.int64))
    path = np.empty(count, np.int64)
    return path[: _align(arcs, words, cells, path)][::-1]


def closest_path(lattice: Lattice, spellings: Sequence[Sequence[int]], reference: Sequence[int]) -> Array:
    """The arcs of a path with the fewest edits from the reference, when each word stands for its spelling's units."""
    bounds = np.cumsum([0, *map(len, spellings)])
    words = _WordUnits(bounds, np.array([unit for spelling in spellings for unit in spelling], np.int64))
    edits = np.full((lattice.states + 1, len(reference) + 1), np.iinfo(np.int64).max // 2)
    arrivals, path = np.empty(edits.shape, np.int32), np.empty(lattice.states, np.int64)
    return path[: _count_edits(lattice.arcs, words, np.array(reference, np.int64), edits, arrivals, path)][::-1]


def prunings(lattice: Lattice, weights: Array) -> Iterator[tuple[Lattice, float]]:
    """Ever fewer of its arcs, down to its best path: those with the highest posteriors, for these log weights of arcs.

    Each comes with the share of the paths' weight that it has lost.
    """
    arcs, (posteriors, total) = lattice.arcs, _posteriors(lattice, weights)
    best = cheapest_path(replace(lattice, arcs=arcs._replace(costs=-weights)))
    posteriors[best] = np.inf
    order, count = np.argsort(-posteriors, kind="stable"), len(weights)
    while count > len(best):
        count, kept = max(int(count * _KEPT), len(best)), weights.copy()
        kept[order[count:]] = -np.inf
        lost_mass = max(-expm1(_posteriors(lattice, kept)[1] - total), 0.0)
        yield lattice.with_arcs(arcs.take(np.sort(order[:count])), lattice.states - 1, lattice.times), lost_mass


def _posteriors(lattice: Lattice, weights: Array) -> tuple[Array, float]:
    """The logarithms of each arc's share of the paths' weight, and of that total."""
    arcs, (before, after) = lattice.arcs, np.full((2, lattice.states), -np.inf)
    _sum_paths(arcs, weights, before, after)
    return before[arcs.sources] + weights + after[arcs.targets] - after[0], float(after[0])


@kernel
def _sum_paths(arcs: WordArcs, weights: Array, before: Array, after: Array) -> None:
    before[0] = after[-1] = 0.0
    for arc in range(len(weights)):
        back = len(weights) - 1 - arc
        before[arcs.targets[arc]] = log_add(before[arcs.targets[arc]], before[arcs.sources[arc]] + weights[arc])
        after[arcs.sources[back]] = log_add(after[arcs.sources[back]], after[arcs.targets[back]] + weights[back])


@kernel
def _find_positions(arcs: WordArcs, text: Array, fewest: Array, most: Array) -> None:
    """Bounds on how many of the text's words a path has read when it reaches each state."""
    fewest[0] = most[0] = 0
    for arc, label in enumerate(arcs.labels):
        source, target = arcs.sources[arc], arcs.targets[arc]
        for read in range(fewest[source], most[source] + 1):
            if label == NO_WORD or (read < len(text) and text[read] == label):
                after = read + (label != NO_WORD)
                fewest[target], most[target] = min(fewest[target], after), max(most[target], after)


@kernel
def _align(arcs: WordArcs, text: Array, cells: _Alignment, path: Array) -> int:
    """Viterbi's algorithm. Writes the path from its end, and returns its length."""
    fewest, most, firsts, costs, arrivals = cells
    costs[0] = 0.0
    for arc, label in enumerate(arcs.labels):
        source, target = arcs.sources[arc], arcs.targets[arc]
        for read in range(fewest[source], most[source] + 1):
            if label == NO_WORD or (read < len(text) and text[read] == label):
                cost = costs[firsts[source] + read - fewest[source]] + arcs.costs[arc]
                cell = firsts[target] + read + (label != NO_WORD) - fewest[target]
                if cost < costs[cell]:
                    costs[cell], arrivals[cell] = cost, arc
    state, read, length = len(fewest) - 1, len(text), 0
    while state:
        path[length] = arc = arrivals[firsts[state] + read - fewest[state]]
        state, read, length = arcs.sources[arc], read - (arcs.labels[arc] != NO_WORD), length + 1
    return length


@kernel
def _count_edits(
    arcs: WordArcs, words: _WordUnits, reference: Array, edits: Array, arrivals: Array, path: Array
) -> int:
    """Levenshtein's table, with a row for each state and a last one to work in. Returns the path as `_align` does."""
    row = edits[-1]
    for i in range(len(row)):
        edits[0, i] = i * _EDIT
    for arc, label in enumerate(arcs.labels):
        source, target = arcs.sources[arc], arcs.targets[arc]
        for i in range(len(row)):
            row[i] = edits[source, i] // _EDIT * _EDIT + i
        for unit in words.units[words.bounds[max(label, 0)] : words.bounds[label + 1]]:
            diagonal = row[0]
            row[0] += _EDIT
            for i in range(1, len(row)):
                kept = diagonal + _EDIT * (unit != reference[i - 1])
                diagonal, row[i] = row[i], min(kept, min(row[i], row[i - 1]) + _EDIT)
        for i in range(len(row)):
            if row[i] < edits[target, i]:
                edits[target, i], arrivals[target, i] = row[i], arc
    state, position, length = len(edits) - 2, len(reference), 0
    while state:
        path[length] = arrivals[state, position]
        state, position, length = arcs.sources[path[length]], edits[state, position] % _EDIT, length + 1
    return length
