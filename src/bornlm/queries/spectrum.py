"""How long a model's memory lasts, from the spectrum of its transfer operator:

    T(E)[c] = sum over a, and over w other than the end, of K[c,w,a] E[next_context[c,w]] K[c,w,a]^H

Far into a sequence, each symbol multiplies the chance of going on by T's largest eigenvalue. Relative to that, the
slowest trace of an earlier symbol shrinks by |second| / largest at each step.
"""

from math import inf, log
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors import anything
from bornlm.compute.threads import thread_count
from bornlm.errors import TooLargeError
from bornlm.inference.backoff import SUM, BackOff
from bornlm.inference.conditioning import too_large_to_sweep
from bornlm.inference.graph import PLAIN
from bornlm.inference.operators import PreciseOperators
from bornlm.inference.product import product
from bornlm.inference.sweeps import Propagator
from bornlm.instrument import Instrument
from bornlm.queries.arnoldi import leading_eigenvalues
from bornlm.text import Vocabulary

SMALL = 10_000  # numbers in E, up to which no effort is spared
BASIS = 100_000_000  # numbers in all the Krylov vectors
WORK = 200_000_000  # numbers in all the products' results
FOREVER = 1e-5  # single-precision operators cannot tell a smaller loss at each step from none


class Spectrum(NamedTuple):
    largest: float
    second: float  # its modulus
    length: float  # the symbols over which a trace of the past shrinks by a factor of e; it can be infinite
    converged: bool  # if not, these are estimates


def transfer_spectrum(instrument: Instrument, vocabulary: Vocabulary) -> Spectrum:
    """Over the contexts that a sequence can reach. As in pattern queries, "<unk>" counts only if training saw it."""
    if too_large_to_sweep(instrument):
        raise TooLargeError(
            f"{instrument.contexts:,} contexts are too many for a spectrum; train a model with fewer `contexts`"
        )
    transfer = _Transfer(instrument, vocabulary)
    if not (size := transfer.size):
        return Spectrum(0.0, 0.0, 0.0, True)
    band, tolerance, dtype = (2, 1e-6, np.float64) if size <= SMALL else (1, 2e-3, np.float32)
    starts = np.random.default_rng(0).standard_normal((band, size)).astype(dtype)
    room, steps = min(max(BASIS // size, 12), 48), min(max(WORK // size, 30), 400)
    values, converged = leading_eigenvalues(transfer, starts, room, steps, tolerance)
    largest, second = np.abs(values).tolist()
    ratio = second / largest if second > FOREVER * largest else 0
    return Spectrum(largest, second, inf if ratio > 1 - FOREVER else -1 / log(ratio) if ratio else 0.0, converged)


class _Transfer:
    """One backward sweep of the pattern that matches anything, with nothing coming from the end symbol.

    It acts on each context's sum before its `left`, which is a change of basis that leaves the eigenvalues as they are.
    """

    def __init__(self, instrument: Instrument, vocabulary: Vocabulary) -> None:
        operators, memory = PreciseOperators(instrument, as_scored=False), instrument.memory
        graph = product(anything(vocabulary).arc_table, operators, BackOff.of(instrument.automaton))
        nodes = np.flatnonzero(graph.nodes.states[: graph.start] == 0)
        kinds = graph.nodes.kinds[nodes]
        self._propagator = Propagator(operators, graph, thread_count())
        self._plan = self._propagator.plan(np.concatenate([nodes[kinds > SUM], nodes[kinds <= SUM]]))
        self._values = self._propagator.zeros()
        self._values.scales[nodes] = 0
        read = np.zeros(len(graph), np.bool_)  # the sums of the contexts that a sequence can reach
        read[graph.edges.sources[graph.edges.slots != PLAIN]] = True
        self._matrices, self._sums = self._values.matrices[:, :memory, :memory], nodes[(kinds == SUM) & read[nodes]]
        self.size = len(self._sums) * memory**2

    def __call__(self, vector: Array) -> Array:
        self._matrices[self._sums] = vector.reshape(-1, *self._matrices.shape[1:])
        self._propagator.run(self._plan, self._values, rescale=False)
        return self._matrices[self._sums].astype(vector.dtype).ravel()
