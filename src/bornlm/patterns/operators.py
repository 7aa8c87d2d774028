"""An instrument's operators in double precision. No other part of a query reads them from the instrument."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.algebra import add_effect, assign, clear
from bornlm.compute.jit import kernel
from bornlm.compute.vector import multiply
from bornlm.errors import BornlmError
from bornlm.instrument import Instrument

MAX_BYTES = 4 << 30


@dataclass(frozen=True, eq=False)
class Operators:
    """Those of the contexts that a sequence can reach, numbered from 0 for the start context.

    They are normalised again, so that sum K K^H = I holds to 1e-15 and not just to single precision.
    """

    table: Array  # planes: (contexts * symbols, rank, 2, P, P); a row is called a slot
    next_context: Array  # (contexts, symbols)
    weights: Array  # (contexts, symbols): tr sum_a K K^H
    start: Array  # rho_0, packed
    memory: int

    @classmethod
    def of(cls, instrument: Instrument, usable: range) -> "Operators":
        memory, symbols, size = instrument.memory, instrument.symbols, planes.padded(instrument.memory)
        number = np.zeros(instrument.contexts, np.int32)
        contexts, known = [instrument.start_context], {instrument.start_context}
        for context in contexts:  # which grows meanwhile
            if len(contexts) * symbols * instrument.rank * 16 * size**2 > MAX_BYTES:
                raise BornlmError(
                    f"this model is too large for exact queries: its operators would take over {MAX_BYTES >> 30} GiB "
                    "in double precision; train one with fewer symbols, fewer contexts or less memory"
                )
            fresh = sorted(set(instrument.next_context[context, usable].tolist()) - known)
            contexts += fresh
            known.update(fresh)
        number[contexts] = np.arange(len(contexts))

        table = planes.zeros(len(contexts), symbols * instrument.rank, 2, size, size, dtype=np.float64)
        work = planes.zeros(3, 2, size, size, dtype=np.float64)
        for row, context in zip(table, contexts, strict=True):
            kraus = instrument.kraus(context).reshape(-1, memory, memory)
            row[:, 0, :memory, :memory], row[:, 1, :memory, :memory] = kraus.real, kraus.imag
            _total_effect(work[2, 0], row, work)
            values, vectors = np.linalg.eigh(planes.unpack(work[2, 0], memory))
            _premultiply(row, planes.to_planes((vectors / np.sqrt(values)) @ vectors.conj().T, np.float64), work[0])
        by_symbol = table.reshape(len(contexts), symbols, -1)
        start = instrument.start_state
        return cls(
            table.reshape(-1, instrument.rank, 2, size, size),
            number[instrument.next_context[contexts]],
            np.vecdot(by_symbol, by_symbol),
            planes.pack(start / np.trace(start).real, np.float64),
            memory,
        )

    def matrices(self, *shape: int) -> Array:
        """Room for packed matrices."""
        return planes.zeros(*shape, *self.start.shape, dtype=np.float64)


@kernel
def _total_effect(out: Array, operators: Array, work: Array) -> None:
    clear(out)
    add_effect(out, operators, work)


@kernel
def _premultiply(operators: Array, factor: Array, work: Array) -> None:
    for operator in range(len(operators)):
        multiply(work, factor, operators[operator], False)
        assign(operators[operator], work, 1.0)
