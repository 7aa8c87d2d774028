"""What the lengths of the training pairs say about a source that is unlike all of them.

A route belongs to positions, so it fits only the shapes of sentence that it has seen. On any other shape the model
still writes something, and its own probability does not show that it is guessing.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.rewrite.sentences import EncodedPairs

SIGNIFICANT = 0.1  # a word's range of lengths is taken to mean something if chance gives it less often than this
_RIDGE = 0.01
_FEWEST_PAIRS, _MOST_PAIRS = 10, 400  # that the target's length is fitted on


class LengthEvidence(NamedTuple):
    familiarity: Array  # [source words, longest source]: from 0 to 1, for the word in a source of length index + 1
    least_length: Array  # [source words]: summed over a padded source, a lower bound on its target's length

    def familiarity_of(self, sources: Array) -> Array:
        """That of each source's least familiar word."""
        return self.familiarity[sources, np.count_nonzero(sources, 1)[:, None] - 1].min(1)

    def least_length_of(self, sources: Array) -> Array:
        return self.least_length[sources].sum(1)


def length_evidence(pairs: EncodedPairs, source_words: int) -> LengthEvidence:
    """`source_words` counts the padding too."""
    distinct = np.array(list(dict.fromkeys(map(tuple, np.hstack(pairs).tolist()))))
    sources, targets = np.hsplit(distinct, [pairs.sources.shape[1]])
    every = -(-len(sources) // _MOST_PAIRS)
    least_length = _least_length(sources[::every], np.count_nonzero(targets[::every], 1), source_words)
    return LengthEvidence(_familiarity(sources, source_words).astype(np.float32), least_length.astype(np.float32))


def _familiarity(sources: Array, source_words: int) -> Array:
    """1 between the shortest and the longest source in which a word was seen, and beyond them, less.

    If a word is in n sources, and a share s of all sources is no longer than the longest of those, then chance alone
    keeps it from longer ones with probability s^n. Likewise for shorter ones, but only for a word that was seen at one
    length alone: there are few short sources, so most words are in none. A length that no source had is unfamiliar for
    every word.
    """
    longest, lengths = sources.shape[1], np.count_nonzero(sources, 1) - 1
    words = np.sort(sources, 1)
    is_first = np.diff(words, prepend=0) > 0
    counts = np.zeros((source_words, longest))
    np.add.at(counts, (words[is_first], lengths[is_first.nonzero()[0]]), 1)
    shares = np.bincount(lengths, minlength=longest) / len(sources)
    seen_in = counts.sum(1, keepdims=True)

    def beyond_the_last(counts: Array, shares: Array) -> Array:
        last = longest - 1 - (counts[:, ::-1] > 0).argmax(1)[:, None]
        return np.where(np.arange(longest) > last, shares.cumsum()[last] ** seen_in / SIGNIFICANT, 1)

    longer, shorter = beyond_the_last(counts, shares), beyond_the_last(counts[:, ::-1], shares[::-1])[:, ::-1]
    shorter[np.count_nonzero(counts, 1) > 1] = 1
    familiarity = np.minimum(longer, shorter)
    return np.minimum(familiarity, np.where(shares > 0, 1, 1 / (len(sources) + 1)))


def _least_length(sources: Array, target_lengths: Array, source_words: int) -> Array:
    """Each word's part of the target's length, by ridge regression, less the largest leave-one-out error.

    The padding counts as a word, so it stands in for the source's length. With counts X, lengths y and
    G = (X X^T + ridge)^-1, the parts are X^T G y, and leaving out pair i gives the error (G y)[i] / G[i, i].
    """
    pairs, width = sources.shape
    if pairs < _FEWEST_PAIRS:
        return np.zeros(source_words)
    counts = np.zeros((pairs, source_words))
    np.add.at(counts, (np.arange(pairs)[:, None], sources), 1)
    inverse, mean = np.linalg.inv(counts @ counts.T + _RIDGE * np.eye(pairs)), target_lengths.mean()
    pair_weights = inverse @ (target_lengths - mean)
    tolerance = np.abs(pair_weights / inverse.diagonal()).max() + 0.5
    return pair_weights @ counts + (mean - tolerance) / width
