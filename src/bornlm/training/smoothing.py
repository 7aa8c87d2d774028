"""The n-gram model over a corpus's histories, which scales the operators."""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.training.histories import Histories, Visit

DISCOUNT = 0.7


class Smoothing:
    """Interpolated Kneser-Ney, in which a context also passes on `extra` counts for each symbol that it has seen."""

    def __init__(self, histories: Histories, extra: float) -> None:
        self._extra = extra
        self._automaton, counts = histories.automaton, histories.counts
        longer = self._automaton.shorter >= 0
        self._own = (counts - np.bincount(self._automaton.shorter[longer], counts[longer], len(counts))).clip(0)

    def estimate(self, without: Visit | None = None, unit: float = 1.0) -> tuple[Array, Array]:
        """Each entry's probability and each context's back-off weight, if need be with one batch left out.

        A weight of 1 in that batch stands for `unit` occurrences.
        """
        counts, automaton = self._own.copy(), self._automaton
        if without is not None:
            counts[without.entries] = (counts[without.entries] - unit * without.counts).clip(0)
        backoffs = np.zeros(len(automaton.parents))
        _smooth(counts, backoffs, automaton.rows, automaton.shorter, self._extra)
        return counts, backoffs


@kernel
def _smooth(values: Array, backoffs: Array, rows: Array, shorter: Array, extra: float) -> None:
    """`values` comes in counting each token at its longest context alone, and leaves as probabilities."""
    for entry in range(len(values) - 1, rows[1] - 1, -1):
        values[shorter[entry]] += min(values[entry], 1.0)
    total = values[: rows[1]].sum() + 0.5 * rows[1]
    for entry in range(rows[1]):
        values[entry] = (values[entry] + 0.5) / total
    for c in range(1, len(backoffs)):
        kept, spare = 0.0, 1.0
        for entry in range(rows[c], rows[c + 1]):
            seen = min(values[entry], 1.0)
            values[entry] -= DISCOUNT * seen
            kept, spare = kept + values[entry], spare + (DISCOUNT + extra) * seen
        backoffs[c] = spare / (kept + spare)
        for entry in range(rows[c], rows[c + 1]):
            values[entry] = values[entry] / (kept + spare) + backoffs[c] * values[shorter[entry]]
