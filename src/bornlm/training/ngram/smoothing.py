"""Interpolated, modified Kneser-Ney smoothing (Chen and Goodman, 1998), with two more numbers for each length.

In a context whose entries have the counts n, and whose parent gives the probabilities P',

    P(w) = (n[w] - discount(n[w]) + spare P'(w)) / (kept + spare)
    kept = sum of n - discount(n)
    spare = strength + sum of discount(n) + extra min(n, 1)

The discount has a value each for the counts 1, 2, and 3 or more, and is linear in between. Unlike a discount, `extra`
and `strength` can outweigh any count, which a corpus with repeated lines needs. The empty history's parent is uniform.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.training.ngram.histories import ContextTree

EXTRA, STRENGTH = 3, 4  # a *smoothing* has a row for each length of history: three discounts, and then these columns
_POWER_LAW = np.array([12, 4, 2, 1.2])


class Ngram(NamedTuple):
    """Contexts, with what a corpus and a dev set say of them."""

    histories: ContextTree
    own_counts: Array  # for each entry, of the tokens whose longest context is its
    smoothing: Array

    def counts(self) -> Array:
        """Kneser-Ney's: an entry's own tokens, and one for each longer entry that has any."""
        return _with_longer(self, most=1.0)

    def occurrences(self) -> Array:
        """How often each entry's history and symbol occur."""
        return _with_longer(self, most=np.inf)

    def weighted(self, heaviness: float = 1.0, left_out: Array | None = None) -> ContextAutomaton:
        """The automaton with its probabilities, when all but the empty history pass on `heaviness` times their spare.

        `left_out` is filled with what each entry's probability would be, had one of its tokens not been counted.
        """
        contexts = len(self.histories.lengths)
        automaton = self.histories.automaton._replace(weights=self.counts(), backoffs=np.empty(contexts))
        wanted = np.empty(0) if left_out is None else left_out
        _smooth(automaton, self.histories.lengths, self.smoothing, float(heaviness), wanted)
        return automaton


def usual_smoothing(histories: ContextTree, own_counts: Array) -> Array:
    """Chen and Goodman's discounts, from how many entries of each length are seen one to four times."""
    counts, lengths = Ngram(histories, own_counts, np.empty(0)).counts(), histories.lengths
    bounds = histories.automaton.rows[np.searchsorted(lengths, np.arange(lengths[-1] + 2))]
    smoothing, seen = np.empty((lengths[-1] + 1, 5)), np.arange(1, 4)
    for length, row in enumerate(smoothing):
        of_length = counts[bounds[length] : bounds[length + 1]]
        # A few entries are added to each number, in the proportions of a power law, for lengths that have too few.
        numbers = np.bincount(np.minimum(of_length + 0.5, 5).astype(np.int8), minlength=5)[1:5] + _POWER_LAW
        scale = numbers[0] / (numbers[0] + 2 * numbers[1])
        row[:3] = np.clip(seen - (seen + 1) * scale * numbers[1:] / numbers[:3], 0.2 * seen, 0.95 * seen)
        row[EXTRA], row[STRENGTH] = (0.05, 0.2) if length else (0, 0.01)
    return smoothing


@helper
def count_classes(count: float) -> tuple[float, float, float]:
    """How far a count is one of 1, of 2, and of 3 or more."""
    first, second, third = min(count, 1.0), min(max(count - 1, 0.0), 1.0), min(max(count - 2, 0.0), 1.0)
    return first - second, second - third, third


@helper
def _shares(count: float, smoothing: Array) -> tuple[float, float]:
    """What an entry keeps, and what it adds to its context's spare."""
    once, twice, more = count_classes(count)
    discount = once * smoothing[0] + twice * smoothing[1] + more * smoothing[2]
    return count - discount, discount + smoothing[EXTRA] * min(count, 1.0)


def _with_longer(ngram: Ngram, most: float) -> Array:
    counts = ngram.own_counts.copy()
    _pass_down(counts, ngram.histories.automaton, most)
    return counts


@kernel
def _pass_down(counts: Array, automaton: ContextAutomaton, most: float) -> None:
    for entry in range(len(counts) - 1, automaton.rows[1] - 1, -1):
        counts[automaton.shorter[entry]] += min(counts[entry], most)


@kernel
def _smooth(automaton: ContextAutomaton, lengths: Array, smoothing: Array, heaviness: float, left_out: Array) -> None:
    """The automaton's weights come in as counts, and leave as probabilities."""
    weights, uniform = automaton.weights, 1 / automaton.rows[1]
    for context, length in enumerate(lengths):
        first, stop, numbers = automaton.rows[context], automaton.rows[context + 1], smoothing[length]
        factor, all_kept, all_spare = heaviness if length else 1.0, 0.0, numbers[STRENGTH]
        for entry in range(first, stop):
            kept, spare = _shares(weights[entry], numbers)
            all_kept, all_spare = all_kept + kept, all_spare + spare
        scale = 1 / (all_kept + factor * all_spare)
        automaton.backoffs[context] = factor * all_spare * scale if length else 0.0
        for entry in range(first, stop):
            count, shorter = weights[entry], automaton.shorter[entry]
            (kept, spare), backed_off = _shares(count, numbers), weights[shorter] if length else uniform
            weights[entry] = (kept + factor * all_spare * backed_off) * scale
            if len(left_out):
                if length and count < 2:  # the shorter entry loses a count too
                    lost = min(2 - count, 1.0)
                    backed_off = lost * left_out[shorter] + (1 - lost) * backed_off
                still_kept, still_spare = _shares(max(count - 1, 0.0), numbers)
                passed_on = factor * max(all_spare - spare + still_spare, numbers[STRENGTH])
                others = max(all_kept - kept, 0.0)
                left_out[entry] = (still_kept + passed_on * backed_off) / (others + still_kept + passed_on)
