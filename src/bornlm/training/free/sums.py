"""Sums over all the symbols of each context, at the cost of its entries alone."""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import add, clear
from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, share_out
from bornlm.instrument.contexts import ContextAutomaton


class Sums:
    """total[c] = sum over w of weight(c, w) * value[key of the entry for (c, w)], for any matrices `value`.

    That is the parent's total times the back-off weight, plus a *term* for each of c's entries, less a term for the
    parent's entry that it replaces. Where the two have one key, they are one term.
    """

    def __init__(self, automaton: ContextAutomaton, keys: Array) -> None:
        replaced = np.where(automaton.shorter < 0, -1, keys[automaton.shorter])
        apart = (replaced >= 0) & (replaced != keys)
        self._entries = entries = np.repeat(np.arange(len(keys), dtype=np.int32), 1 + apart)
        second = np.diff(entries, prepend=-1) == 0
        self._adds, self._subtracts = ~second, second | (replaced == keys)[entries]
        self.keys = np.where(second, replaced[entries], keys[entries]).astype(np.int32)
        self.entry_contexts = automaton.entry_contexts()
        self.contexts = self.entry_contexts[entries]
        self.automaton, self._rows = automaton, np.searchsorted(entries, automaton.rows)
        self.coefficients = np.empty(len(entries))
        self.reweigh(automaton.weights, automaton.backoffs)

    def reweigh(self, weights: Array, backoffs: Array) -> None:
        self.weights, self.backoffs = weights, backoffs
        terms = self._entries, self.contexts, self._adds, self._subtracts
        _coefficients(self.coefficients, *terms, self.automaton.shorter, weights, backoffs)

    def with_ancestors(self, contexts: Array) -> Array:
        """In rising order."""
        marked = np.zeros(len(self.automaton.parents) + 1, np.bool_)
        while len(contexts):
            marked[contexts] = True
            contexts = self.automaton.parents[contexts]
            contexts = contexts[(contexts >= 0) & ~marked[contexts]]
        return np.flatnonzero(marked)

    def fill(self, totals: Array, values: Array, contexts: Array, threads: int = 1) -> None:
        """The totals of these contexts, which are in rising order and include their own ancestors."""
        bounds = share_out(self._rows[contexts + 1] - self._rows[contexts] + 1, threads)
        terms = self._rows, self.keys, self.coefficients
        in_parallel(lambda i: _own_terms(totals, values, contexts[bounds[i] : bounds[i + 1]], *terms), threads)
        _inherit(totals, contexts, self.automaton.parents, self.backoffs, False)

    def hand_up(self, gradients: Array, contexts: Array) -> None:
        """From the gradient with respect to each total to that with respect to each context's own terms."""
        _inherit(gradients, contexts[::-1].copy(), self.automaton.parents, self.backoffs, True)


@kernel
def _coefficients(
    out: Array, entries: Array, contexts: Array, adds: Array, subtracts: Array,
    shorter: Array, weights: Array, backoffs: Array,
) -> None:  # fmt: skip
    for term in range(len(out)):
        out[term] = weights[entries[term]] if adds[term] else 0.0
        if subtracts[term]:
            out[term] -= backoffs[contexts[term]] * weights[shorter[entries[term]]]


@kernel
def _own_terms(totals: Array, values: Array, contexts: Array, rows: Array, keys: Array, coefficients: Array) -> None:
    for c in contexts:
        clear(totals[c])
        for term in range(rows[c], rows[c + 1]):
            add(totals[c], values[keys[term]], coefficients[term])


@kernel
def _inherit(totals: Array, contexts: Array, parents: Array, backoffs: Array, upwards: bool) -> None:
    for c in contexts:
        if parents[c] >= 0:
            target, source = (parents[c], c) if upwards else (c, parents[c])
            add(totals[target], totals[source], backoffs[c])
