"""Instruments that are plain n-grams: the automaton's weights are the probabilities, and there is nothing else."""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.jit import kernel
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.instrument.core import Instrument

_CONTEXTS_AT_ONCE = 1 << 15


def ngram_instrument(automaton: ContextAutomaton, start_context: int, may_set_aside: bool = True) -> Instrument:
    """For an automaton with operator 0 in every entry. An unknown symbol that is only a unigram may be set aside."""
    unknown, one = automaton.alphabet - 1, planes.to_planes(np.ones((1, 1, 1)))
    aside = may_set_aside and not has_unknown_in_longer_ngrams(automaton)
    automaton.operators[unknown] = aside
    bank, start = np.stack([one, 0 * one]), planes.pack(np.ones((1, 1)))
    return Instrument(bank, one[:0], automaton, start_context, start, 1, one if aside else None)


def has_unknown_in_longer_ngrams(automaton: ContextAutomaton) -> bool:
    unknown = automaton.alphabet - 1
    context = automaton.targets[unknown]
    has_entries_after = context and automaton.rows[context + 1] > automaton.rows[context]
    return bool(has_entries_after or np.count_nonzero(automaton.symbols == unknown) > 1)


def folded(instrument: Instrument) -> ContextAutomaton:
    """For a memory of 1, where the operators and `left` are numbers: an automaton whose weights are the probabilities.

    With s[c] the square of a context's `left`, an entry's weight gains s[c], and the back-off weight s[c] / s[parent].
    """
    automaton, unknown = instrument.automaton, instrument.symbols - 1
    effects = instrument.effects[:, 0, 0].astype(np.float64)
    weights, backoffs = automaton.weights * effects[automaton.operators], automaton.backoffs
    if not instrument.is_ngram:
        scales = _squared_lefts(instrument)
        weights *= np.repeat(scales, np.diff(automaton.rows))
        backoffs = backoffs * scales / scales[automaton.parents]
    result = automaton._replace(weights=weights, backoffs=backoffs, operators=np.zeros_like(automaton.operators))
    if instrument.unknown_operators is None:
        return result
    if instrument.is_ngram:
        np.copyto(weights, automaton.weights, where=automaton.symbols == unknown)
        return result
    # `left` does not act on a symbol that is set aside, so the new back-off weights do not suit it.
    return _listing_unknown(result, automaton.weights_of(unknown, np.arange(instrument.contexts)))


def _squared_lefts(instrument: Instrument) -> Array:
    scales = np.empty(instrument.contexts)
    for contexts in np.array_split(np.arange(len(scales)), len(scales) // _CONTEXTS_AT_ONCE + 1):
        lefts = instrument.lefts(contexts)[:, :, 0, 0].astype(np.float64)
        scales[contexts] = (lefts**2).sum(axis=1) * (1 - instrument.unknown_shares(contexts))
    return scales


def _listing_unknown(automaton: ContextAutomaton, weights: Array) -> ContextAutomaton:
    """The same automaton with operator 0 in every entry, where each context lists the unknown symbol at its weight."""
    unknown, rows = automaton.alphabet - 1, automaton.rows
    lacking = (rows[1:] == rows[:-1]) | (automaton.symbols[rows[1:] - 1] != unknown)
    listers = np.arange(len(lacking))
    while (waiting := lacking[listers]).any():
        listers[waiting] = automaton.parents[listers[waiting]]
    places, longer_rows = rows[1:][lacking], rows + np.append(0, np.cumsum(lacking))
    symbols = np.insert(automaton.symbols, places, unknown)
    targets = np.insert(automaton.targets, places, automaton.targets[rows[listers[lacking] + 1] - 1])
    all_weights = np.insert(automaton.weights, places, 0)
    all_weights[longer_rows[1:] - 1] = weights
    return ContextAutomaton.checked(
        longer_rows, automaton.parents, automaton.backoffs, symbols, targets, np.zeros_like(symbols), all_weights
    )


def completed(ngram: Instrument) -> Instrument:
    """The n-gram, with the unknown symbol taking all the probability that the others leave in each context."""
    automaton = folded(ngram)
    weights = automaton.weights_of(ngram.symbols - 1, np.arange(ngram.contexts)) + (1 - row_sums(automaton)).clip(0)
    return ngram_instrument(_listing_unknown(automaton, weights), ngram.start_context)


def normalised(automaton: ContextAutomaton) -> ContextAutomaton:
    """With each context's weights rescaled to sum to one."""
    sums = row_sums(automaton)
    weights = automaton.weights / sums[automaton.entry_contexts()]
    return automaton._replace(weights=weights, backoffs=automaton.backoffs * sums[automaton.parents] / sums)


def row_sums(automaton: ContextAutomaton) -> Array:
    """The sum of all symbols' weights in each context."""
    replaced = np.where(automaton.shorter < 0, 0, automaton.weights[automaton.shorter])
    contexts, count = automaton.entry_contexts(), len(automaton.parents)
    sums = np.bincount(contexts, automaton.weights - automaton.backoffs[contexts] * replaced, count)
    _inherit_sums(sums, automaton)
    return sums


@kernel
def _inherit_sums(sums: Array, automaton: ContextAutomaton) -> None:
    for context, parent in enumerate(automaton.parents):
        if parent >= 0:
            sums[context] += automaton.backoffs[context] * sums[parent]
