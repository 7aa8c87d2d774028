"""Fitting an n-gram's smoothing to a dev set, by gradient ascent on its likelihood."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.fitting.adam import adam_direction
from bornlm.instrument.contexts import ContextAutomaton, find_own_entry
from bornlm.text import Corpus
from bornlm.training.ngram.smoothing import EXTRA, STRENGTH, Ngram, count_classes

MOST_TOKENS = 30_000  # of a larger dev set, an evenly spaced sample is used
_LIMITS = np.array([1.0, 2.0, 3.0])  # no discount exceeds its count

# Each number is moved, as a logit or a logarithm, by an amount that all lengths share and by one of its own length.
# These are the standard deviations of their priors, which keep a small dev set from being fitted too closely.
_SHARED_SPREAD = np.array([1.0, 1.0, 1.0, 3.0, 3.0])
_OWN_SPREAD = 0.7


class _Evidence(NamedTuple):
    """For each dev token, a row for each of its contexts: from the empty history to the longest."""

    bounds: Array  # (tokens + 1)
    weights: Array  # (tokens)
    counts: Array  # (rows): of the token's symbol in that context
    sums: Array  # (rows, 4): the context's total count, and its `count_classes`
    uniform: float


class Tuner:
    """Fits one n-gram after another, each from where the last one ended."""

    def __init__(self, usual: Array, dev: Corpus) -> None:
        self._usual, self._dev = usual, dev
        self._offsets = np.zeros_like(usual)  # row 0 is shared by all lengths, since the empty history is not fitted

    def fit(self, ngram: Ngram, steps: int, rate: float) -> tuple[Ngram, float]:
        """The n-gram with its best smoothing, and its loss on the dev set, in nats a token."""
        evidence, offsets = _evidence(ngram, self._dev), self._offsets
        spreads = np.vstack([_SHARED_SPREAD, np.full_like(offsets[1:], _OWN_SPREAD)])
        mean, square, work = np.zeros_like(offsets), np.zeros_like(offsets), np.empty((3, len(offsets) + 1))
        for count in range(1, steps + 2):
            smoothing, gradient = self._smoothing(), np.zeros_like(offsets)
            logprob = _likelihood(evidence, smoothing, gradient, work)
            if count <= steps:
                gradient *= smoothing
                gradient[:, :3] *= 1 - smoothing[:, :3] / _LIMITS
                gradient[0] = gradient[1:].sum(0)
                gradient -= offsets / spreads**2
                offsets += rate * (1 - count / (steps + 1)) * adam_direction(gradient, mean, square, count)
        return ngram._replace(smoothing=smoothing), -logprob / max(evidence.weights.sum(), 1e-300)

    def _smoothing(self) -> Array:
        factors = np.exp(self._offsets + self._offsets[0])
        factors[0] = 1
        smoothing = self._usual * factors
        smoothing[:, :3] /= 1 + (factors - 1)[:, :3] * self._usual[:, :3] / _LIMITS
        return smoothing


def _evidence(ngram: Ngram, dev: Corpus) -> _Evidence:
    """Tokens that training never saw are left out, as they are from a perplexity without unknown words."""
    histories, counts = ngram.histories, ngram.counts()
    automaton = histories.automaton._replace(weights=counts, backoffs=np.zeros(len(histories.lengths)))
    contexts = automaton.follow(histories.start_context, dev.symbols, dev.offsets[:-1], dev.offsets[1:]).contexts
    weights = np.repeat(dev.weights, np.diff(dev.offsets))
    chosen = np.flatnonzero((counts[dev.symbols] > 0) & (weights > 0))
    chosen = chosen[:: max(1, -(-len(chosen) // MOST_TOKENS))]
    contexts, weights = contexts[chosen], weights[chosen]
    bounds = np.append(0, np.cumsum(histories.lengths[contexts] + 1))
    row_contexts, row_counts = np.empty(bounds[-1], np.int32), np.empty(bounds[-1])
    _walk_back(automaton, contexts, dev.symbols[chosen], bounds, row_contexts, row_counts)
    distinct, of_row = np.unique(row_contexts, return_inverse=True)
    sums = np.zeros((len(distinct), 4))
    _sum_rows(sums, automaton, distinct)
    weights *= len(weights) / max(weights.sum(), 1e-300)  # against the priors, a token counts once on average
    return _Evidence(bounds, weights, row_counts, sums[of_row], 1 / automaton.alphabet)


@kernel
def _walk_back(
    automaton: ContextAutomaton, contexts: Array, symbols: Array, bounds: Array, row_contexts: Array, row_counts: Array
) -> None:
    for token, context in enumerate(contexts):
        for row in range(bounds[token + 1] - 1, bounds[token] - 1, -1):
            entry = find_own_entry(automaton, context, symbols[token])
            row_contexts[row], row_counts[row] = context, automaton.weights[entry] if entry >= 0 else 0.0
            context = automaton.parents[context]


@kernel
def _sum_rows(sums: Array, automaton: ContextAutomaton, contexts: Array) -> None:
    for n, context in enumerate(contexts):
        for count in automaton.weights[automaton.rows[context] : automaton.rows[context + 1]]:
            sums[n, 0] += count
            for k, share in enumerate(count_classes(count)):
                sums[n, 1 + k] += share


@kernel
def _likelihood(evidence: _Evidence, smoothing: Array, gradient: Array, work: Array) -> float:
    """The dev set's log-probability. Its gradient with respect to `smoothing` is added to `gradient`."""
    probabilities, spares, scales, total = work[0], work[1], work[2], 0.0
    for token, weight in enumerate(evidence.weights):
        first, depth = evidence.bounds[token], evidence.bounds[token + 1] - evidence.bounds[token]
        probabilities[0] = evidence.uniform
        for length in range(depth):
            numbers, sums, kept = smoothing[length], evidence.sums[first + length], evidence.counts[first + length]
            spares[length] = added = numbers[STRENGTH] + numbers[EXTRA] * (sums[1] + sums[2] + sums[3])
            for k, share in enumerate(count_classes(evidence.counts[first + length])):
                kept -= numbers[k] * share
                spares[length] += numbers[k] * sums[1 + k]
            scales[length] = 1 / (sums[0] + added)
            probabilities[length + 1] = (kept + spares[length] * probabilities[length]) * scales[length]
        total += weight * np.log(probabilities[depth])
        slope = weight / probabilities[depth]
        for length in range(depth - 1, 0, -1):
            sums, slope = evidence.sums[first + length], slope * scales[length]
            for k, share in enumerate(count_classes(evidence.counts[first + length])):
                gradient[length, k] += slope * (sums[1 + k] * probabilities[length] - share)
            change = slope * (probabilities[length] - probabilities[length + 1])
            gradient[length, EXTRA] += change * (sums[1] + sums[2] + sums[3])
            gradient[length, STRENGTH] += change
            slope *= spares[length]
    return total
