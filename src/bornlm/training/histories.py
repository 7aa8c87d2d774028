"""The contexts of a corpus: its frequent histories, and the symbols that follow each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.instrument.contexts import ContextAutomaton
from bornlm.instrument.gradient import Batch
from bornlm.training.batches import Spans, ranges


class Visit(NamedTuple):
    """A batch, by the entries that it uses."""

    entries: Array  # distinct and rising, so grouped by context
    slots: Array  # for each token, a place in `entries`
    batch: Batch  # the same windows, on `slots`

    @property
    def counts(self) -> Array:
        return np.bincount(self.slots, np.repeat(self.batch.weights, self.batch.stops - self.batch.starts))


@dataclass(frozen=True)
class Histories:
    """Context 0 is the empty history. The others follow by length; a parent is a history less its oldest symbol."""

    automaton: ContextAutomaton  # with no operators or weights yet
    lengths: Array  # of each context
    counts: Array  # how often each entry's history and symbol occur, weighted
    entries: Array  # for each token of the corpus, the entry of its longest context

    @property
    def start_context(self) -> int:
        return int(self.automaton.targets[0])

    def visit(self, batch: Batch) -> Visit:
        lengths = batch.stops - batch.starts
        entries, slots = distinct(self.entries[ranges(batch.starts, lengths)], len(self.counts))
        stops = np.cumsum(lengths)
        return Visit(entries, slots, batch._replace(starts=stops - lengths, stops=stops))


def distinct(keys: Array, bound: int) -> tuple[Array, Array]:
    """`np.unique` with the inverse, for keys below `bound`; with no sort where a table is cheaper."""
    if bound > 8 * len(keys):
        values, inverse = np.unique(keys, return_inverse=True)
        return values, inverse.astype(np.int32)
    present = np.zeros(bound, np.bool_)
    present[keys] = True
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[keys]


def find_histories(symbols: Array, spans: Spans, alphabet: int, longest: int, least: float, most: int) -> Histories:
    """Every history of one symbol, and those of up to `longest` that occur `least` times; but at most `most` in all."""
    histories, frequencies = _grow(symbols, spans, alphabet, longest, 0, least)
    if len(frequencies) < most:
        return histories
    bar = np.nextafter(np.sort(frequencies)[-most], np.inf)
    return _grow(symbols, spans, alphabet, longest, bar, max(least, bar))[0]


def _grow(
    symbols: Array, spans: Spans, alphabet: int, longest: int, least_single: float, least: float
) -> tuple[Histories, Array]:
    """A length at a time: a frequent entry's history and symbol become a context. Also returns those frequencies."""
    sizes = spans.stops - spans.starts
    places, weights = ranges(spans.starts, sizes), np.repeat(spans.weights, sizes)
    entries, first = symbols.copy(), 0  # the newest length's entries are numbered from `first`
    contexts, listed, targets = np.zeros(alphabet, np.int64), np.arange(alphabet), np.zeros(alphabet, np.int64)
    counts, shorter = np.bincount(symbols[places], weights, alphabet), np.full(alphabet, -1)
    parents, lengths, frequencies = np.array([-1]), np.array([0]), np.empty(0)
    for length in range(1, longest + 1):
        # The end symbol, as a history of its own, is the start; nothing before it matters.
        frequent = counts[first:] >= max(least_single if length == 1 else least, np.finfo(float).tiny)
        grown = first + np.flatnonzero(frequent & ((listed[first:] > 0) | (length == 1)))
        if not len(grown):
            break
        base, context_of = len(parents), np.full(len(listed), -1)
        targets[grown] = context_of[grown] = base + np.arange(len(grown))
        parents = np.append(parents, targets[shorter[grown]] if length > 1 else np.zeros_like(grown))
        lengths, frequencies = np.append(lengths, np.full(len(grown), length)), np.append(frequencies, counts[grown])

        histories = context_of[entries[places - 1]]
        deep = histories >= 0
        if not deep.all():
            places, weights, histories = places[deep], weights[deep], histories[deep]
        keys, inverse = distinct((histories - base) * alphabet + symbols[places], len(grown) * alphabet)
        first, replaced = len(listed), np.empty(len(keys), np.int64)
        replaced[inverse], entries[places] = entries[places], first + inverse
        contexts, listed = np.append(contexts, base + keys // alphabet), np.append(listed, keys % alphabet)
        counts, shorter = np.append(counts, np.bincount(inverse, weights)), np.append(shorter, replaced)
        targets = np.append(targets, targets[replaced])
    rows = np.searchsorted(contexts, np.arange(len(parents) + 1))
    automaton = ContextAutomaton.checked(
        rows, parents, np.zeros(len(parents)), listed, targets, np.zeros_like(listed), np.ones(len(listed))
    )
    return Histories(automaton, lengths, counts, entries), frequencies
