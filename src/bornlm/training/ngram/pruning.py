"""Keeping the contexts that gain the most."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.training.ngram.histories import ContextTree
from bornlm.training.ngram.smoothing import Ngram

_UNSEEN = 0.7  # a history that was counted n > 1 times is expected about this much less often in as much new text


class Pruned(NamedTuple):
    ngram: Ngram
    entries: Array  # for each entry before, the one that its tokens have now


def context_gains(ngram: Ngram) -> Array:
    """The nats that each context is expected to save on new text as long as the corpus, after Stolcke (1998).

    That is how often it is expected, times the divergence of its distribution from its parent's. A context is needed
    by its children and by the contexts that its entries create, so its gain is raised to theirs.
    """
    gains, expected, prefixes = (np.empty(len(ngram.histories.lengths), dtype) for dtype in "ffi")
    _expect(expected, prefixes, ngram.histories, ngram.occurrences(), automaton := ngram.weighted())
    _gains(gains, expected, prefixes, automaton)
    return gains


def best_contexts(gains: Array, most: int) -> Array:
    """A mask of at most so many. Of equal gains the earliest are taken, since later contexts may need them."""
    if most >= len(gains):
        return np.ones(len(gains), np.bool_)
    least = np.partition(gains, -most)[-most]
    kept = gains > least
    kept[np.flatnonzero(gains == least)[: most - np.count_nonzero(kept)]] = True
    return kept


def prune(ngram: Ngram, kept: Array) -> Pruned:
    """With only the contexts that are `kept`. The tokens of the others go to their nearest ancestors."""
    old, lengths = ngram.histories, ngram.histories.lengths[kept]
    sizes = np.diff(old.automaton.rows)[kept]
    rows = np.cumsum(np.append(0, sizes), dtype=np.int32)
    parents, creators, symbols, targets, shorter = (np.empty(n, np.int32) for n in (*[len(sizes)] * 2, *[rows[-1]] * 3))
    automaton = old.automaton._replace(rows=rows, parents=parents, symbols=symbols, targets=targets, shorter=shorter)
    new = Ngram(ContextTree(automaton, lengths, creators), np.zeros(rows[-1]), ngram.smoothing)
    pruned = Pruned(new, np.empty(len(ngram.own_counts), np.int32))
    _copy_kept(pruned, ngram, kept, np.empty(len(kept), np.int32))
    return pruned


@kernel
def _expect(
    expected: Array, prefixes: Array, histories: ContextTree, occurrences: Array, automaton: ContextAutomaton
) -> None:
    """How often each context is expected, and the context that lists its creator."""
    expected[0], prefixes[0], prefix = occurrences[: automaton.rows[1]].sum(), 0, 0
    for context in range(1, len(expected)):
        creator = histories.creators[context]
        while automaton.rows[prefix + 1] <= creator:
            prefix += 1
        count, by_chance = occurrences[creator], expected[prefix] * automaton.weights[creator]
        expected[context], prefixes[context] = count - _UNSEEN if count > 1 else min(count, by_chance), prefix


@kernel
def _gains(gains: Array, expected: Array, prefixes: Array, automaton: ContextAutomaton) -> None:
    gains[:] = 0
    for context in range(len(gains) - 1, 0, -1):
        divergence, unlisted = 0.0, 1.0
        for entry in range(automaton.rows[context], automaton.rows[context + 1]):
            probability = automaton.weights[entry]
            divergence += probability * np.log(probability / automaton.weights[automaton.shorter[entry]])
            unlisted -= probability
        divergence += max(unlisted, 0.0) * np.log(automaton.backoffs[context])
        gains[context] = max(gains[context], expected[context] * divergence)
        for needed in (automaton.parents[context], prefixes[context]):
            gains[needed] = max(gains[needed], gains[context])
    gains[0] = np.inf


@kernel
def _copy_kept(pruned: Pruned, ngram: Ngram, kept: Array, contexts: Array) -> None:
    """`contexts` is filled with each old context's nearest ancestor that is kept, or itself, by its new number."""
    old, new, entries, count = ngram.histories.automaton, pruned.ngram.histories.automaton, pruned.entries, 0
    for context, parent in enumerate(old.parents):
        contexts[context] = count if kept[context] else contexts[parent]
        count += kept[context]
    for context, number in enumerate(contexts):
        for entry in range(old.rows[context], old.rows[context + 1]):
            shorter = entries[old.shorter[entry]] if context else -1
            if kept[context]:
                entries[entry] = copy = new.rows[number] + entry - old.rows[context]
                new.symbols[copy], new.targets[copy] = old.symbols[entry], contexts[old.targets[entry]]
                new.shorter[copy] = shorter
            else:
                entries[entry] = shorter
            pruned.ngram.own_counts[entries[entry]] += ngram.own_counts[entry]
        if kept[context]:
            new.parents[number] = contexts[old.parents[context]] if context else -1
            pruned.ngram.histories.creators[number] = entries[ngram.histories.creators[context]] if context else -1
