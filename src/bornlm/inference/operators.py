"""An instrument in double precision. No other part of a query reads the instrument's matrices."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.algebra import add, dot, pull
from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, thread_count, until_done
from bornlm.compute.vector import multiply_packed
from bornlm.errors import BornlmError
from bornlm.inference.lookahead import Arcs, ScaledMatrices
from bornlm.instrument import Instrument
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.instrument.core import effects_of
from bornlm.instrument.totals import fill_totals, terms_of
from bornlm.text import END

MAX_BYTES = 4 << 30
WORK_PER_CALL = 1 << 29  # in units of rank * D^3: about a tenth of a second, which is as long as Ctrl-C has to wait


@dataclass(frozen=True, eq=False)
class PreciseOperators:
    """K[c,w] = sqrt(weight) * left[c] @ bank[operator], as in the instrument, but even a dense one has a `left`.

    That is normalised again, so that sum K K^H = I holds to double precision and not just to single.
    """

    bank: Array  # planes: (operators, rank, 2, P, P)
    left: Array  # planes: (contexts, 1, 2, P, P)
    strengths: Array  # for each arc, the Frobenius norm of sum_a X_a X_a^H
    arcs: Arcs
    start_context: int
    start: Array  # rho_0, packed
    memory: int
    allowance: int  # the edges that a kernel may visit before it returns to Python

    @classmethod
    def of(cls, instrument: Instrument) -> "PreciseOperators":
        automaton, square, contexts = instrument.automaton, instrument.start.shape, instrument.contexts
        if 2 * instrument.bank.nbytes + 4 * contexts * instrument.start.nbytes > MAX_BYTES:
            raise BornlmError(
                f"this model is too large for exact queries: its operators would take over {MAX_BYTES >> 30} GiB "
                "in double precision; train one with fewer contexts or less memory"
            )
        shapes = instrument.bank.shape, (contexts, 1, 2, *square), (contexts, *square)
        bank, left, totals = (planes.zeros(*shape, dtype=np.float64) for shape in shapes)
        identity = planes.to_planes(np.eye(instrument.memory), np.float64)
        bank[:], left[:, 0] = instrument.bank, instrument.lefts(np.arange(contexts))
        effects, threads = effects_of(bank), thread_count(contexts, least=200)
        fill_totals(totals, terms_of(automaton, np.arange(contexts), len(bank)), effects, threads)
        allowance = max(1, WORK_PER_CALL // (instrument.rank * square[0] ** 3))

        def normalise(i: int) -> None:
            work, part = planes.zeros(3, 2, *square, dtype=np.float64), np.array_split(np.arange(contexts), threads)[i]
            until_done(lambda rest: _normalise(left, totals, identity[0], work, rest[: allowance // 4 + 1]), part)

        in_parallel(normalise, threads)

        arcs, start = _arcs(automaton), instrument.start_state
        strengths = np.sqrt(np.einsum("nij,nij->n", effects, effects))[arcs.operators]
        packed = planes.pack(start / np.trace(start).real, np.float64)
        return cls(bank, left, strengths, arcs, instrument.start_context, packed, instrument.memory, allowance)

    def matrices(self, *shape: int) -> Array:
        """Room for packed matrices."""
        return planes.zeros(*shape, *self.start.shape, dtype=np.float64)

    def zeros(self, count: int) -> ScaledMatrices:
        return ScaledMatrices(self.matrices(count), np.full(count, -np.inf))


def _arcs(automaton: ContextAutomaton) -> Arcs:
    targets = np.where(automaton.symbols == END, 0, automaton.targets)  # nothing follows the end
    keys = (targets.astype(np.int64) * automaton.alphabet + automaton.symbols) * (automaton.operators.max() + 1)
    _, firsts, of_entry = np.unique(keys + automaton.operators, return_index=True, return_inverse=True)
    return Arcs(
        automaton, of_entry.astype(np.int32), automaton.symbols[firsts], automaton.operators[firsts], targets[firsts]
    )


@kernel
def _normalise(left: Array, totals: Array, identity: Array, work: Array, contexts: Array) -> int:
    """With L total L^H = I + F, the Newton-Schulz step L <- (I - F / 2) L squares the error F."""
    error = work[2, 0]
    for c in contexts:
        for _ in range(20):
            pull(error, totals[c], left[c], work)
            add(error, identity, -1.0)
            multiply_packed(work[0], error, left[c, 0], False)  # (1 - i) F L
            add(left[c, 0], work[0], -0.25)
            add(left[c, 0, 0], work[0, 1], 0.25)
            add(left[c, 0, 1], work[0, 0], -0.25)
            if dot(error, error) < 1e-15:
                break
    return len(contexts)
