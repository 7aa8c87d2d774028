"""From a lattice of words to an acceptor over a model's symbols.

Several words can have the same symbols, as all unknown words do. So the arc that ends a word has a label that names it.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors.arcs import EMPTY, ArcTable, Columns
from bornlm.acceptors.ordering import longest_paths
from bornlm.speech.lattices.lattice import NO_WORD, Lattice
from bornlm.text import END, Corpus, Vocabulary, make_corpus

NO_ARC = -1


class SpelledLattice(NamedTuple):
    table: ArcTable
    originals: Array  # for each of its arcs, the lattice's arc that it begins, or NO_ARC


class Speller:
    """Spells a text as scoring does: word by word, with a space between words unless the symbols are tokens."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._columns = vocabulary, Columns.of(np.arange(len(vocabulary)))
        self._space = self.encode([" "]).symbols[:-1]

    def encode(self, texts: Iterable[str]) -> Corpus:
        return make_corpus(texts, vocabulary=self._vocabulary, keep_empty=True)

    def words_of(self, labels: Iterable[int]) -> list[int]:
        """A lattice's words, from the labels of a path through its acceptor."""
        return [label - len(self._vocabulary) for label in labels if label >= len(self._vocabulary)]

    def spellings(self, lattice: Lattice) -> tuple[Array, Array]:
        """Word i is symbols[bounds[i]:bounds[i + 1]], the space before it included. Returns the two arrays."""
        corpus = self.encode(lattice.words)
        starts, count = corpus.offsets[:-1], len(corpus)
        symbols = np.insert(corpus.symbols, np.repeat(starts, len(self._space)), np.tile(self._space, count))
        return symbols[symbols != END], corpus.offsets + (len(self._space) - 1) * np.arange(count + 1)

    def spell(self, lattice: Lattice, weights: Array, symbol_weight: float) -> SpelledLattice:
        """`weights` are the logarithms for the lattice's arcs, and each symbol adds `symbol_weight`."""
        (symbols, bounds), arcs, count = self.spellings(lattice), lattice.arcs, lattice.states
        alphabet, worded, sizes = len(self._vocabulary), arcs.labels != NO_WORD, np.diff(bounds)
        labels = symbols.astype(np.int64)
        labels[bounds[1:] - 1] = alphabet + np.arange(len(sizes))

        # All but the first symbol of a word are read on a chain, which all its arcs to one state share.
        long = np.append(sizes, 0)[arcs.labels] > 1
        keys, chain_of = np.unique(arcs.targets[long] * len(sizes) + arcs.labels[long], return_inverse=True)
        ends, words = np.divmod(keys, len(sizes))
        firsts = np.append(0, np.cumsum(sizes[words] - 1))
        links = np.arange(firsts[-1])
        places = links + np.repeat(bounds[words] + 1 - firsts[:-1], sizes[words] - 1)
        onwards, heads = count + links + 1, arcs.targets.copy()
        onwards[firsts[1:] - 1], heads[long] = ends, count + firsts[chain_of]
        first, own = bounds[arcs.labels], np.arange(len(heads))
        reads, named = np.where(worded, np.append(symbols, 0)[first], EMPTY), np.append(labels, 0)[first]
        parts: list[tuple[Array, ...]] = [
            (arcs.sources, reads, heads, named, own),
            (count + links, symbols[places], onwards, labels[places], np.full(len(links), NO_ARC)),
        ]
        last, finals = count + len(links), [count - 1]
        if len(self._space):
            # No space comes before the first word. So until then a path is in copies of the states, from state 0 on.
            copies = np.append(0, last + np.arange(count - 1))
            leading = np.flatnonzero(arcs.sources == 0)
            parts[0] = tuple(column[len(leading) :] for column in parts[0])
            targets = np.where(worded, heads, copies[arcs.targets])
            parts.append((copies[arcs.sources], np.full(len(own), EMPTY), targets, named, own))
            last, finals = last + count - 1, [count - 1, copies[-1]]
        parts.append((np.array(finals), *(np.full(len(finals), value) for value in (END, last, END, NO_ARC))))
        sources, reads, targets, labels, originals = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((reads, sources))
        totals = np.append(weights, 0)[originals] + symbol_weight * (reads > END)
        table = ArcTable.of(last + 1, sources[order], (reads[order], targets[order], totals[order]), self._columns)
        table = replace(table, arcs=table.arcs._replace(labels=labels[order].astype(np.int32)))
        return SpelledLattice(table, originals[order])


def word_clock(lattice: Lattice) -> Array:
    """Each state's time; or if the lattice has none, the most words on a path to it."""
    if lattice.times is not None:
        return lattice.times
    arcs = lattice.arcs
    depths = longest_paths(lattice.states, arcs.sources, arcs.targets, arcs.spoken != NO_WORD)
    assert depths is not None
    return depths
