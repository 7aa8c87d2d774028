"""The transfer operator: one step of an instrument, summed over every symbol but the end."""

import numpy as np
from numpy import ndarray as Array
from scipy.sparse import csr_array

from bornlm.compute import planes
from bornlm.compute.algebra import add, clear, push
from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, share_out, thread_count
from bornlm.instrument import Instrument
from bornlm.instrument.sums import Sums
from bornlm.text import END


class Transfer:
    """T(R)[c'] = sum of K[c,w,a]^H R[c] K[c,w,a] over all c, a and w other than the end that lead to c'.

    R holds a packed matrix for each context. No K is multiplied out: `Sums`, run backwards, gathers what passes through
    each *arc*, a bank operator with a target, so a step costs one product for each context and each arc.
    """

    def __init__(self, instrument: Instrument) -> None:
        routes, self._instrument, bank = instrument.routes, instrument, len(instrument.bank)
        ends = instrument.contexts * bank  # the end symbol's entries all make one arc, which sorts last
        codes = np.where(routes.symbols == END, ends, routes.targets.astype(np.int64) * bank + routes.operators)
        arcs, keys = np.unique(codes, return_inverse=True)
        self._sums = sums = Sums(routes, keys)
        self._terms = csr_array((sums.coefficients, (sums.keys, sums.contexts)), (len(arcs), instrument.contexts))
        targets, self._operators = np.divmod(arcs[:-1], bank)
        self._rows = np.searchsorted(targets, np.arange(instrument.contexts + 1))
        self.shape = (instrument.contexts, *instrument.start.shape)
        self._inner = planes.zeros(*self.shape)
        self._threads = thread_count(len(arcs) * instrument.start.size, least=500_000)
        self._bounds = share_out(np.diff(self._terms.indptr[self._rows]) + 10 * np.diff(self._rows), self._threads)

    def apply(self, out: Array, states: Array) -> None:
        instrument, terms, threads = self._instrument, self._terms, self._threads
        work = planes.zeros(threads, 3, 2, *self.shape[1:])
        if len(instrument.left):
            even = np.arange(threads + 1) * len(states) // threads
            in_parallel(lambda i: _enter(self._inner, states, instrument.left, even[i], even[i + 1], work[i]), threads)
        else:
            self._inner[:] = states
        self._sums.hand_up(self._inner, np.arange(len(states)))
        arcs = instrument.bank, self._rows, self._operators, terms.indptr, terms.indices, terms.data
        in_parallel(lambda i: _leave(out, self._inner, *arcs, *self._bounds[i : i + 2], work[i]), threads)


@kernel
def _enter(out: Array, states: Array, left: Array, first: int, last: int, work: Array) -> None:
    for c in range(first, last):
        push(out[c], states[c], left[c : c + 1], work)


@kernel
def _leave(
    out: Array, states: Array, bank: Array, rows: Array, operators: Array,
    terms: Array, contexts: Array, coefficients: Array, first: int, last: int, work: Array,
) -> None:  # fmt: skip
    gathered, pushed = work[2, 0], work[2, 1]
    for target in range(first, last):
        clear(out[target])
        for arc in range(rows[target], rows[target + 1]):
            clear(gathered)
            for term in range(terms[arc], terms[arc + 1]):
                add(gathered, states[contexts[term]], coefficients[term])
            push(pushed, gathered, bank[operators[arc]], work)
            add(out[target], pushed, 1.0)
