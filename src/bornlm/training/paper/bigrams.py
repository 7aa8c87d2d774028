"""What the `paper` family takes from counting."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from bornlm.instrument import Instrument
from bornlm.text import Corpus
from bornlm.training.batches import Spans, ranges


@dataclass(frozen=True)
class Bigrams:
    pairs: Array  # for each token of the corpus: N * the symbol before it + its own
    counts: Array  # (N, N), weighted
    has_unknown: bool  # whether <unk> is one of the N words

    @classmethod
    def of(cls, corpus: Corpus, spans: Spans, words: int) -> "Bigrams":
        pairs, lengths = np.roll(corpus.symbols, 1) * np.int32(words) + corpus.symbols, spans.stops - spans.starts
        counts = np.bincount(pairs[ranges(spans.starts, lengths)], np.repeat(spans.weights, lengths), words**2)
        return cls(pairs, counts.reshape(words, words), corpus.vocabulary.saw_unknown)

    @property
    def unigram(self) -> Array:
        totals = self.counts.sum(0) + 0.5
        return totals / totals.sum()

    @property
    def first(self) -> Array:
        """The first symbols' frequencies, with one more count spread over all so that none is impossible."""
        return (self.counts[0] + self.unigram) / (self.counts[0].sum() + 1)

    def instrument(self, blocks: Array) -> Instrument:
        """From the (N, N, D, D) blocks T, with <unk> added if it is not a word.

        It then always has Good and Turing's probability, leaves the memory as it is, and is followed by the unigram.
        """
        words, identity = len(blocks), np.eye(blocks.shape[-1])
        if not self.has_unknown:
            totals = self.counts.sum(0)
            unseen = np.clip((np.count_nonzero(totals[1:] <= 1) + 0.5) / totals.sum(), 1e-9, 0.01)
            known = np.concatenate([blocks, np.sqrt(self.unigram)[None, :, None, None] * identity])
            unknown = np.broadcast_to(np.sqrt(unseen) * identity, (words + 1, 1, *identity.shape))
            blocks = np.concatenate([np.sqrt(1 - unseen) * known, unknown], axis=1)
        last_symbol = np.tile(np.arange(len(blocks)), (len(blocks), 1))
        return Instrument.from_kraus(blocks[:, :, None], last_symbol, 0, identity / len(identity))
