"""An instrument in double precision. No other part of a query reads the instrument's matrices."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.algebra import add, clear, dot, inverse_cholesky, pull, push
from bornlm.compute.jit import Kernel, helper, kernel
from bornlm.compute.threads import in_parallel, thread_count, until_done
from bornlm.compute.vector import multiply_packed
from bornlm.errors import TooLargeError
from bornlm.instrument import Instrument
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.instrument.core import effects_of
from bornlm.instrument.totals import add_total, fill_totals, frequent_contexts, terms_of

MAX_BYTES = 4 << 30
FEW_BYTES = 16 << 20  # if every context's `left` fits in this, all are stored from the start
STORED_BYTES = 1 << 30  # and if not in this, they never are
WORK_PER_CALL = 1 << 27  # in units of rank * D^3: under a tenth of a second, which is as long as Ctrl-C has to wait


class PreciseArrays(NamedTuple):
    """K[c,w] = sqrt(weight) * left[c] @ bank[operator], as in the instrument. A memory of 1 is not padded."""

    automaton: ContextAutomaton
    bank: Array  # planes: (operators + 1, rank, 2, P, P); the last is that of a symbol that is set aside
    effects: Array  # sum_a X_a X_a^H, packed, for each X in the bank
    strengths: Array  # their Frobenius norms
    places: Array  # for each context, its row of `totals`, or -1
    totals: Array
    left: Array  # planes: a row for each context, or else for each of `totals`
    unknown: int  # the symbol that is set aside, or -1
    start_context: int
    start: Array  # rho_0, packed
    memory: int
    allowance: int  # the edges that a kernel may visit before it returns to Python


class PreciseOperators:
    """Every context has a `left`, with which sum K K^H = I to double precision, leaving out a symbol set aside.

    With `as_scored`, an n-gram keeps its weights as they are, and is not normalised.
    """

    def __init__(self, instrument: Instrument, as_scored: bool) -> None:
        self.memory, self.contexts, self._instrument = instrument.memory, instrument.contexts, instrument
        self.unnormalised = as_scored and instrument.is_ngram
        size = 1 if self.memory == 1 else len(instrument.start)
        self._square, self.matrix_bytes = (size, size), 8 * size**2
        derived = instrument.left is None or (instrument.is_ngram and not as_scored)
        all_stored = not derived or 2 * self.contexts * self.matrix_bytes <= FEW_BYTES
        stored = np.arange(self.contexts) if all_stored else frequent_contexts(instrument.automaton)
        if 2 * instrument.bank.nbytes + 3 * len(stored) * self.matrix_bytes > MAX_BYTES:
            raise TooLargeError(
                f"this model is too large for exact queries: its operators would take over {MAX_BYTES >> 30} GiB "
                'in double precision; train one with `size="small"`, or with fewer `contexts` or less `memory`'
            )
        bank, effects = self._bank()
        if self.unnormalised:
            places, totals, stored = np.empty(0, np.int32), self.matrices(0), stored[:0]
        else:
            terms, totals = terms_of(instrument.automaton, stored, len(bank)), self.matrices(len(stored))
            fill_totals(totals, terms, effects, thread_count(len(terms.operators) * size**2, least=3_000_000))
            places = terms.places
        start = instrument.start_state
        self.arrays = PreciseArrays(
            automaton=instrument.automaton,
            bank=bank,
            effects=effects,
            strengths=np.sqrt(np.einsum("nij,nij->n", effects, effects)),
            places=places,
            totals=totals,
            left=self.matrices(self.contexts if self.unnormalised else len(stored), 2),
            unknown=-1 if instrument.unknown_operators is None else instrument.symbols - 1,
            start_context=int(instrument.start_context),
            start=self.packed(start / np.trace(start).real),
            memory=int(self.memory),
            allowance=max(1, WORK_PER_CALL // (instrument.rank * len(instrument.start) ** 3)),
        )
        if self.unnormalised:
            self.arrays.left[:, 0] = 1
        elif derived or self.memory == 1:
            self._in_parts(_invert_totals, self.arrays.left, stored)
        else:
            self.arrays.left[:] = instrument.lefts(stored)
            self._in_parts(_refine, self.arrays.left, stored)

    def arrays_for(self, uses: int) -> PreciseArrays:
        """For work that needs a context's `left` so many times. If that is often, all of them are stored."""
        lacking = len(self.arrays.left) < self.contexts
        worthwhile = uses > 4 * self.contexts and 2 * self.contexts * self.matrix_bytes <= STORED_BYTES
        return self._with_every_left if lacking and worthwhile else self.arrays

    def totals(self, contexts: Array) -> Array:
        """Each one's sum over all symbols of weight * effect, which its `left` turns into the identity."""
        out = self.matrices(len(contexts))
        self._in_parts(_sum_totals, out, contexts)
        return out

    def matrices(self, *shape: int) -> Array:
        """Room for packed matrices."""
        return planes.zeros(*shape, *self._square, dtype=np.float64)

    def packed(self, hermitian: Array) -> Array:
        out = self.matrices()
        out[: self.memory, : self.memory] = hermitian.real + hermitian.imag
        return out

    def new_work(self) -> Array:
        """Scratch space for one thread. The helpers here use its first four rows, and leave the last to kernels."""
        return self.matrices(5, 2)

    @cached_property
    def _with_every_left(self) -> PreciseArrays:
        left = self.matrices(self.contexts, 2)
        self._in_parts(_invert_totals, left, np.arange(self.contexts))
        return self.arrays._replace(left=left)

    def _bank(self) -> tuple[Array, Array]:
        instrument, size = self._instrument, self._square[0]
        bank = planes.zeros(len(instrument.bank) + 1, *instrument.bank.shape[1:], dtype=np.float64)
        bank[:-1], bank[-1] = (
            instrument.bank,
            0 if instrument.unknown_operators is None else instrument.unknown_operators,
        )
        effects = effects_of(bank)
        return np.ascontiguousarray(bank[..., :size, :size]), np.ascontiguousarray(effects[:, :size, :size])

    def _in_parts(self, job: Kernel, out: Array, contexts: Array) -> None:
        """On all cores, have `job` fill a row of `out` for each of `contexts`."""
        threads, step = thread_count(out.size, least=200_000), self.arrays.allowance // 4 + 1
        parts, contexts = np.array_split(np.arange(len(out)), threads), contexts.astype(np.int64)

        def run(i: int) -> None:
            work = self.new_work()
            until_done(lambda rows: job(self.arrays, out, contexts, work, rows[:step]), parts[i])

        in_parallel(run, threads)


@helper
def pull_environment(out: Array, environment: Array, operators: Array, work: Array) -> None:
    """`pull`, for a memory of 1 too."""
    if len(out) > 1:
        pull(out, environment, operators, work)
    else:
        out[0, 0] = environment[0, 0] * _squared_norm(operators)


@helper
def push_state(out: Array, state: Array, operators: Array, work: Array) -> float:
    """`push`, for a memory of 1 too."""
    if len(out) > 1:
        return push(out, state, operators, work)
    out[0, 0] = state[0, 0] * _squared_norm(operators)
    return out[0, 0]


@helper
def operator_of(model: PreciseArrays, entry: int) -> int:
    """An entry's row of the bank."""
    aside = model.automaton.symbols[entry] == model.unknown
    return len(model.bank) - 1 if aside else model.automaton.operators[entry]


@helper
def left_for(model: PreciseArrays, context: int, work: Array) -> tuple[Array]:
    """A context's `left`, shaped (1, 2, P, P). It may lie in `work[2]`, until the next call.

    Without its runtime, numba returns a view only inside a tuple.
    """
    place = context if len(model.left) == len(model.automaton.parents) else model.places[context]
    if place >= 0:
        return (model.left[place : place + 1],)
    _derive_left(work[2], model, context, work[3, 0])
    return (work[2:3],)


@helper
def _squared_norm(operators: Array) -> float:
    total = 0.0
    for a in range(len(operators)):
        total += operators[a, 0, 0, 0] ** 2 + operators[a, 1, 0, 0] ** 2
    return total


@helper
def _sum_total(out: Array, model: PreciseArrays, context: int) -> None:
    clear(out)
    add_total(out, 1.0, model.automaton, context, model.effects, model.places, model.totals, False)


@helper
def _derive_left(out: Array, model: PreciseArrays, context: int, total: Array) -> None:
    _sum_total(total, model, context)
    if len(total) == 1:
        out[0, 0, 0], out[1, 0, 0] = total[0, 0] ** -0.5 if total[0, 0] > 0 else 0.0, 0.0
    else:
        inverse_cholesky(out, total, model.memory)


@kernel
def _sum_totals(model: PreciseArrays, totals: Array, contexts: Array, work: Array, rows: Array) -> int:
    for row in rows:
        _sum_total(totals[row], model, contexts[row])
    return len(rows)


@kernel
def _invert_totals(model: PreciseArrays, left: Array, contexts: Array, work: Array, rows: Array) -> int:
    for row in rows:
        _derive_left(left[row], model, contexts[row], work[3, 0])
    return len(rows)


@kernel
def _refine(model: PreciseArrays, left: Array, contexts: Array, work: Array, rows: Array) -> int:
    """With L total L^H = I + F, the Newton-Schulz step L <- (I - F / 2) L squares the error F."""
    error = work[2, 0]
    for row in rows:
        for _ in range(20):
            pull(error, model.totals[contexts[row]], left[row : row + 1], work)
            for i in range(model.memory):
                error[i, i] -= 1
            multiply_packed(work[0], error, left[row], False)  # (1 - i) F L
            add(left[row], work[0], -0.25)
            add(left[row, 0], work[0, 1], 0.25)
            add(left[row, 1], work[0, 0], -0.25)
            if dot(error, error) < 1e-15:
                break
    return len(rows)
