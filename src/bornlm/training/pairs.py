"""Which (context, symbol) pairs a training set holds, and how often."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.training.batches import Spans


@dataclass(frozen=True)
class Pairs:
    """Each pair that occurs has a *slot*; slots are numbered by context, then symbol."""

    next_context: Array  # (contexts, symbols); sequences start in context 0
    counts: Array  # (contexts, symbols), weighted
    slot_of: Array  # (contexts, symbols), or -1
    slots: Array  # for each token of the corpus

    @property
    def unigram(self) -> Array:
        totals = self.counts.sum(0) + 0.5
        return totals / totals.sum()

    @property
    def unseen_probability(self) -> float:
        """The chance that the next symbol is a new one: Good and Turing's estimate, kept small and positive."""
        totals = self.counts.sum(0)
        return float(np.clip((np.count_nonzero(totals <= 1) + 0.5) / totals.sum(), 1e-9, 0.01))

    @property
    def bigram(self) -> Array:
        """P(w | c), by Kneser-Ney smoothing with Witten-Bell's extra mass, which small corpora need."""
        seen = np.minimum(self.counts, 1)
        lower = seen.sum(0) + 0.5
        smoothed = self.counts - 0.7 * seen + (1.2 * seen.sum(1, keepdims=True) + 1) * lower / lower.sum()
        return smoothed / smoothed.sum(1, keepdims=True)


def distinct_pairs(symbols: Array) -> int:
    """How many different pairs of neighbours there are, without a table of all possible pairs."""
    seen = np.empty(0, np.int64)
    for start in range(0, len(symbols), 1 << 20):
        part = symbols[start : start + (1 << 20) + 1].astype(np.int64)
        codes = np.sort(np.append(seen, part[:-1] << 32 | part[1:]))
        seen = codes[np.diff(codes, prepend=-1) > 0]
    return len(seen) + 1


def count_pairs(symbols: Array, spans: Spans, alphabet: int, contexts: int) -> Pairs:
    """The context is the last symbol (the end symbol at the start), or always 0 if there is only one."""
    next_context = np.tile(np.arange(alphabet, dtype=np.int32) * (contexts > 1), (contexts, 1))
    pairs = symbols.copy()
    if contexts > 1:
        pairs[1:] += symbols[:-1] * np.int32(alphabet)
    counts = np.zeros(contexts * alphabet)
    _count(counts, pairs, *spans)
    slot_of = np.where(counts > 0, np.cumsum(counts > 0) - 1, -1).astype(np.int32)
    return Pairs(next_context, counts.reshape(contexts, -1), slot_of.reshape(contexts, -1), slot_of[pairs])


@kernel
def _count(counts: Array, pairs: Array, starts: Array, stops: Array, weights: Array) -> None:
    for n in range(len(starts)):
        for t in range(starts[n], stops[n]):
            counts[pairs[t]] += weights[n]
