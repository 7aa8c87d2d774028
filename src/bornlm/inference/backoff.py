"""Each context's sum over all symbols, in about one piece an entry, and with nothing subtracted.

    SUM[c] = sum over w of weight(c, w) * TERM[entry(c, w)]

An entry that makes its parent's move, with at least the backed-off weight, only adds its excess to the parent's sum
times the back-off weight. Any other *replaces* the parent's entry. To subtract that one would lose a sum that is far
smaller than it. So the child takes the parent's other entries instead, as a few BRANCHes of one tree over all entries,
and the parent's REST, which is all that the parent takes from its own parent.

The pieces of a sum follow from the automaton, so only those that a pattern reaches are ever listed.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.instrument.contexts import ContextAutomaton

# The kinds of node, in the order in which they are computed. A branch of height h, from 1, has the kind h - 1.
HEIGHTS = 12
REST, SUM, ENVIRONMENT, TERM = range(HEIGHTS, HEIGHTS + 4)
BITS = 2  # a branch has 2^BITS parts
FAMILIES = 256


class BackOff(NamedTuple):
    replacing: Array  # for each entry. One that is replaced counts as replacing too, so that it holds its whole weight
    split: Array  # for each context, whether a child replaces one of its entries
    families: Array  # for each context. In an n-gram, a family is the histories that end with one symbol
    dense: bool  # whether no context has a parent
    depth: int  # the most pieces into which one symbol's weight is split

    @classmethod
    def of(cls, automaton: ContextAutomaton) -> "BackOff":
        contexts, dense = len(automaton.parents), bool(automaton.parents.max() < 0)
        replacing, split = np.zeros(len(automaton.symbols), np.bool_), np.zeros(contexts, np.bool_)
        backoff = cls(replacing, split, np.zeros(contexts, np.uint8), dense, 0)
        return backoff._replace(depth=_mark(automaton, backoff, np.zeros(contexts, np.int32)))


class Pieces(NamedTuple):
    """Scratch space for the pieces of one sum. A TERM's index is an entry."""

    kinds: Array
    indices: Array
    contexts: Array
    weights: Array

    @classmethod
    def new(cls, alphabet: int) -> "Pieces":
        room = 2 * alphabet + 2
        return cls(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))


@helper
def add_piece(pieces: Pieces, count: int, kind: int, index: int, context: int, weight: float) -> int:
    pieces.kinds[count], pieces.indices[count], pieces.contexts[count] = kind, index, context
    pieces.weights[count] = weight
    return count + (weight > 0)


@helper
def list_pieces(
    pieces: Pieces, automaton: ContextAutomaton, backoff: BackOff, kind: int, index: int, context: int
) -> int:
    """Of a SUM, a REST or a branch. Returns how many there are."""
    rows, parent, weight, count = automaton.rows, automaton.parents[context], automaton.backoffs[context], 0
    if kind != REST:
        start, stop, height = rows[context], rows[context + 1], HEIGHTS * backoff.split[context]
        if kind != SUM:
            start, stop, height = index << BITS * (kind + 1), (index + 1) << BITS * (kind + 1), kind
        count = _cover(pieces, count, automaton, backoff, context, (start, stop, height), 1.0)
        if kind != SUM or parent < 0:
            return count
        if backoff.split[context]:
            return add_piece(pieces, count, REST, context, context, 1.0)
    start = rows[parent]
    for entry in range(rows[context], rows[context + 1] + 1):
        last = entry == rows[context + 1]
        if last and start == rows[parent]:
            return add_piece(pieces, count, SUM, parent, parent, weight)
        if last or backoff.replacing[entry]:
            stop = rows[parent + 1] if last else automaton.shorter[entry]
            count, start = _cover(pieces, count, automaton, backoff, parent, (start, stop, HEIGHTS), weight), stop + 1
    return add_piece(pieces, count, REST, parent, parent, weight * (automaton.parents[parent] >= 0))


@helper
def shared_entry(automaton: ContextAutomaton, backoff: BackOff, entry: int) -> int:
    """The entry that stands for all those that make the same move."""
    while not backoff.replacing[entry]:
        entry = automaton.shorter[entry]
    return entry


@helper
def _cover(
    pieces: Pieces, count: int, automaton: ContextAutomaton, backoff: BackOff,
    context: int, run: tuple[int, int, int], factor: float,
) -> int:  # fmt: skip
    """A run of a context's entries, given as (start, stop, greatest height), in the fewest pieces."""
    start, stop, highest = run
    while start < stop:
        height, size = 0, 1 << BITS
        while height < highest and start & (size - 1) == 0 and start + size <= stop:
            height, size = height + 1, size << BITS
        if height:
            kind, weight = height - 1, 1.0
        else:
            kind, weight = TERM, automaton.weights[start]
            if not backoff.replacing[start]:
                weight -= automaton.backoffs[context] * automaton.weights[automaton.shorter[start]]
        count = add_piece(pieces, count, kind, start >> BITS * height, context, factor * weight)
        start += 1 << BITS * height
    return count


@kernel
def _mark(automaton: ContextAutomaton, backoff: BackOff, depths: Array) -> int:
    """Fills in the arrays, and returns the depth."""
    parents, replacing, weights, deepest = automaton.parents, backoff.replacing, automaton.weights, 0
    for context, parent in enumerate(parents):
        depths[context] = 1 if parent < 0 else depths[parent] + 1
        backoff.families[context] = context % FAMILIES if depths[context] <= 2 else backoff.families[parent]
        deepest = max(deepest, depths[context])
    for context in range(len(parents) - 1, -1, -1):
        for entry in range(automaton.rows[context], automaton.rows[context + 1]):
            shorter = automaton.shorter[entry]
            if shorter < 0:
                replacing[entry] = True
            elif (
                replacing[entry]
                or automaton.operators[entry] != automaton.operators[shorter]
                or (automaton.targets[entry] != automaton.targets[shorter] and automaton.symbols[entry] != 0)
                or weights[entry] < automaton.backoffs[context] * weights[shorter]
            ):
                replacing[entry] = replacing[shorter] = backoff.split[parents[context]] = True
    return deepest
