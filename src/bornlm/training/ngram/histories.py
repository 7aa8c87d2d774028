"""The contexts of a corpus: its histories, and the symbols that follow each."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.training.batches import Spans
from bornlm.training.capacity import check_entries_fit


class ContextTree(NamedTuple):
    """Context 0 is the empty history. The others follow by length; a parent is a history less its oldest symbol.

    The end symbol, as a history of its own, is the start of a sequence. Nothing before it matters.
    """

    automaton: ContextAutomaton  # with no operators or weights yet
    lengths: Array  # of each context's history
    creators: Array  # for each context, the entry whose history and symbol make its history; -1 for context 0

    @property
    def start_context(self) -> int:
        return int(self.automaton.targets[0])


class Reach(NamedTuple):
    """Which histories become contexts."""

    longest: int
    least: float  # a history is *rare* if it occurs less often than this
    rare_lengths: int  # of the rare histories that end at one place, so many of the shortest are kept


class _NewEntries(NamedTuple):
    """The entries of all the contexts of one length."""

    symbols: Array
    shorter: Array
    counts: Array  # weighted


class _Occurrences(NamedTuple):
    """Those that have a context of the length in hand, sorted by symbol, so that every row fills in rising order."""

    places: Array
    symbols: Array
    weights: Array
    contexts: Array  # numbered from the first of that length


def find_histories(symbols: Array, spans: Spans, alphabet: int, reach: Reach) -> tuple[ContextTree, Array]:
    """The contexts of whole sequences, and for each token the entry of its longest one.

    They grow a length at a time: an entry's history and symbol become a context, whose entries are then counted.
    """
    tokens, entries = _sorted_tokens(symbols, spans, alphabet), symbols.copy()
    counts = np.bincount(tokens.symbols, tokens.weights, alphabet)
    level = _NewEntries(np.arange(alphabet, dtype=np.int32), np.full(alphabet, -1, np.int32), counts)
    listed, shorter, targets = [], [], []
    sizes, parents, creators = [np.array([alphabet])], [np.array([-1])], [np.array([-1])]
    first, contexts = 0, 1  # the number of the level's first entry, and of the next context
    rare_run, inherited = np.zeros(alphabet, np.int8), np.zeros(alphabet, np.int32)
    for length in range(1, reach.longest + 2):
        rare_run = (rare_run + 1) * (level.counts < reach.least)
        grows = (rare_run <= reach.rare_lengths) & (level.counts > 0) & ((level.symbols > 0) | (length == 1))
        grown = np.flatnonzero(grows & (length <= reach.longest))
        listed.append(level.symbols)
        shorter.append(level.shorter)
        parents.append(inherited[grown])
        creators.append((first + grown).astype(np.int32))
        inherited[grown] = contexts + np.arange(len(grown))
        targets.append(inherited)
        if not len(grown):
            break
        tokens, row_sizes = _advance(tokens, entries, first, inherited - contexts, len(grown))
        check_entries_fit(first + len(inherited) + int(row_sizes.sum()))
        level = _count(tokens, entries, first + len(inherited), row_sizes)
        below = level.shorter - first
        first, contexts = first + len(inherited), contexts + len(grown)
        rare_run, inherited = rare_run[below], inherited[below]
        sizes.append(row_sizes)
    del tokens, level

    def joined(parts: list) -> Array:
        whole = np.concatenate(parts, dtype=np.int32)
        parts.clear()
        return whole

    lengths = np.repeat(np.arange(len(parents), dtype=np.int8), [len(part) for part in parents])
    rows, unset = np.cumsum(joined([[0], *sizes]), dtype=np.int32), np.empty(0)
    automaton = ContextAutomaton(
        rows, joined(parents), unset, joined(listed), joined(targets), np.empty(0, np.int32), unset, joined(shorter)
    )
    return ContextTree(automaton, lengths, joined(creators)), entries


def count_entries(entries: Array, spans: Spans, count: int) -> Array:
    """How often each of `count` entries is that of a token of the spans, by their weights."""
    counts = np.zeros(count)
    _add_counts(counts, entries, spans)
    return counts


def _sorted_tokens(symbols: Array, spans: Spans, alphabet: int) -> _Occurrences:
    tokens = _Occurrences(*(np.empty(spans.tokens, dtype) for dtype in (np.int32, np.int32, np.float32, np.int32)))
    sizes = count_entries(symbols, spans._replace(weights=np.ones(len(spans.weights))), alphabet).astype(np.int64)
    _sort_by_symbol(tokens, symbols, spans, np.cumsum(sizes) - sizes)
    return tokens


def _advance(
    tokens: _Occurrences, entries: Array, first: int, created: Array, contexts: int
) -> tuple[_Occurrences, Array]:
    """The tokens that follow an entry which has `created` a context, and the size of each such context's row."""
    rows = np.zeros((contexts, 2), np.int32)
    kept = _find_contexts(tokens, entries, first, created, rows)
    return _Occurrences(*(column[:kept] for column in tokens)), rows[:, 0].copy()


def _count(tokens: _Occurrences, entries: Array, first: int, row_sizes: Array) -> _NewEntries:
    """The new contexts' entries, which are numbered from `first`. They replace the tokens' in `entries`."""
    total, rows = int(row_sizes.sum()), np.zeros((len(row_sizes), 2), np.int32)
    rows[:, 0] = np.cumsum(row_sizes) - row_sizes - 1
    level = _NewEntries(np.empty(total, np.int32), np.empty(total, np.int32), np.zeros(total))
    _fill_rows(level, tokens, entries, first, rows)
    return level


@kernel
def _add_counts(counts: Array, entries: Array, spans: Spans) -> None:
    for n, weight in enumerate(spans.weights):
        for entry in entries[spans.starts[n] : spans.stops[n]]:
            counts[entry] += weight


@kernel
def _sort_by_symbol(tokens: _Occurrences, symbols: Array, spans: Spans, next_free: Array) -> None:
    for n, weight in enumerate(spans.weights):
        for place in range(spans.starts[n], spans.stops[n]):
            i = next_free[symbols[place]]
            tokens.places[i], tokens.symbols[i], tokens.weights[i] = place, symbols[place], weight
            next_free[symbols[place]] += 1


@kernel
def _find_contexts(tokens: _Occurrences, entries: Array, first: int, created: Array, rows: Array) -> int:
    """Each of `rows` is the number of a context's symbols so far, and one more than the latest of them."""
    for i, place in enumerate(tokens.places):  # a loop of its own, so that its cache misses overlap
        before = entries[place - 1] - first  # the corpus's last token is an end symbol, so it serves as token -1
        tokens.contexts[i] = created[max(before, 0)] if before >= 0 else -1
    kept = 0
    for i, context in enumerate(tokens.contexts):
        tokens.places[kept], tokens.symbols[kept] = tokens.places[i], tokens.symbols[i]
        tokens.weights[kept], tokens.contexts[kept] = tokens.weights[i], context
        kept += context >= 0
    for i in range(kept):
        row = rows[tokens.contexts[i]]
        row[0] += row[1] != tokens.symbols[i] + 1
        row[1] = tokens.symbols[i] + 1
    return kept


@kernel
def _fill_rows(level: _NewEntries, tokens: _Occurrences, entries: Array, first: int, rows: Array) -> None:
    """Each of `rows` is a context's latest entry, and one more than that entry's symbol."""
    for i, place in enumerate(tokens.places):
        row, symbol = rows[tokens.contexts[i]], tokens.symbols[i]
        entry = row[0] + (row[1] != symbol + 1)
        row[0], row[1] = entry, symbol + 1
        level.symbols[entry], level.shorter[entry] = symbol, entries[place]
        level.counts[entry] += tokens.weights[i]
        entries[place] = first + entry
