"""The instrument: Kraus operators, a context automaton and a start state."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.algebra import add_effect, adjoint, assign, inverse_cholesky, push
from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, thread_count
from bornlm.errors import BornlmError
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.instrument.step import InstrumentArrays, left_of, new_work
from bornlm.instrument.totals import fill_totals, frequent_contexts, terms_of

TOLERANCE = 1e-3  # on the constraint; single precision leaves about 1e-6


@dataclass(frozen=True, eq=False)
class Instrument:
    """In context c, symbol w takes the memory's state rho to sum_a K[c,w,a]^H rho K[c,w,a].

    The trace of the result is the probability of w, and sum over w, a of K K^H = I in every context, so these
    sum to one. This is Basile and Tamburini's convention: a textbook's Kraus operator is K^H.
    Symbol 0 ends a sequence.

    K[c,w] = sqrt(weight) * left[c] @ bank[operator], for the entry that `automaton` gives the pair. `left` is one of:

    - *derived* (None): the inverse Cholesky factor of the context's total, which meets the constraint for any bank;
    - *given*, with a row for each context;
    - the identity (no rows), as in an n-gram, or a *dense* instrument, which has an operator for each pair.

    With `unknown_operators`, the last symbol is *set aside*. Only contexts with no parent list it, its row of the bank
    is zero, and K[c,unknown] = sqrt(u) * unknown_operators, where u is its weight in c. Those keep the trace, so its
    probability is u in any state. A derived `left` then makes the other symbols a whole instrument of their own, which
    is scaled by sqrt(1 - u) for scoring. Samples and queries use it unscaled, with no need to solve for its mass.
    """

    bank: Array  # float32 planes: (operators, rank, 2, P, P)
    left: Array | None  # float32 planes: (contexts or 0, 2, P, P)
    automaton: ContextAutomaton
    start_context: int
    start: Array  # rho_0, float32 and packed: (P, P)
    memory: int  # D
    unknown_operators: Array | None = None  # float32 planes: (rank, 2, P, P)

    def __post_init__(self) -> None:
        """Kernels check no bounds, so an instrument whose arrays do not fit together is never made."""
        for name in ("bank", "left", "start", "unknown_operators"):
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, planes.aligned(array))
        square = (planes.padded(self.memory),) * 2
        if (
            0 in self.bank.shape
            or (self.bank.shape[2:], self.start.shape) != ((2, *square), square)
            or (self.left is not None and self.left.shape not in ((0, 2, *square), (self.contexts, 2, *square)))
            or (self.unknown_operators is not None and self.unknown_operators.shape != self.bank.shape[1:])
        ):
            raise BornlmError("the arrays' shapes do not fit together")
        if self.automaton.operators.max() >= len(self.bank):
            raise BornlmError("an entry names an operator that does not exist")
        if not 0 <= self.start_context < self.contexts:
            raise BornlmError("sequences start in a context that does not exist")

    def __reduce__(self) -> tuple[Any, ...]:
        return Instrument, tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def dense(
        cls, operators: Array, next_context: Array, start_context: int, start: Array, memory: int
    ) -> "Instrument":
        """From planes, shaped (contexts, symbols, rank, 2, P, P), and a packed start state."""
        bank, no_left = operators.reshape(-1, *operators.shape[2:]), np.empty((0, *operators.shape[3:]))
        return cls(bank, no_left, ContextAutomaton.dense(next_context), start_context, start, memory)

    @classmethod
    def from_kraus(cls, kraus: Array, next_context: Array, start_context: int, start: Array) -> "Instrument":
        """From complex operators, shaped (contexts, symbols, rank, D, D), and a D x D density matrix."""
        return cls.dense(planes.to_planes(kraus), next_context, start_context, planes.pack(start), len(start))

    @property
    def contexts(self) -> int:
        return len(self.automaton.parents)

    @property
    def symbols(self) -> int:
        return self.automaton.alphabet

    @property
    def rank(self) -> int:
        return self.bank.shape[1]

    @property
    def is_ngram(self) -> bool:
        """Whether there is no memory and no `left`, so that the weights and the bank give probabilities directly."""
        return self.memory == 1 and self.left is not None and not len(self.left)

    @property
    def start_state(self) -> Array:
        return planes.unpack(self.start.astype(np.float64), self.memory)

    @cached_property
    def effects(self) -> Array:
        """sum_a X_a X_a^H, packed, for each X in the bank."""
        return effects_of(self.bank)

    @cached_property
    def arrays(self) -> InstrumentArrays:
        """What kernels read."""
        square, aside = self.start.shape, self.unknown_operators
        if self.left is None:
            stored = frequent_contexts(self.automaton)
            places, totals = self._totals(stored, self.effects)
            left, shares = planes.zeros(len(totals), 2, *square), self.unknown_shares(stored)
            _invert(left, totals, self.memory)
        else:
            left, totals = self.left, planes.zeros(0, *square)
            places, shares = np.arange(len(left), dtype=np.int32), np.zeros(len(left))
        return InstrumentArrays(
            automaton=self.automaton,
            bank=self.bank,
            effects=self.effects,
            places=places,
            left=left,
            totals=totals,
            unknown_shares=shares,
            unknown=-1 if aside is None else self.symbols - 1,
            unknown_operators=self.bank[0] if aside is None else aside,
            start_context=int(self.start_context),
            start=self.start,
            memory=int(self.memory),
        )

    def lefts(self, contexts: Array) -> Array:
        """The `left` of each of these contexts, as planes. Their numbers are not checked."""
        out = planes.zeros(len(contexts), 2, *self.start.shape)
        if len(self.arrays.left):
            _gather_lefts(out, self.arrays, contexts.astype(np.int64), new_work(self.arrays))
        else:
            out[:] = planes.to_planes(np.eye(self.memory))
        return out

    def unknown_shares(self, contexts: Array) -> Array:
        """For each of these contexts, the share u by which a derived `left` is scaled down; otherwise 0."""
        if self.left is not None or self.unknown_operators is None:
            return np.zeros(len(contexts))
        return self.automaton.weights_of(self.symbols - 1, contexts)

    def kraus(self, context: int) -> Array:
        """The operators out of a context, in complex128: (symbols, rank, D, D)."""
        entries, weights = self.automaton.row(context)
        kraus = planes.from_planes(self.bank[self.automaton.operators[entries]].astype(np.float64), self.memory)
        kraus = planes.from_planes(self.lefts(np.array([context])), self.memory) @ kraus
        if self.unknown_operators is not None:
            kraus[-1] = planes.from_planes(self.unknown_operators, self.memory)
            weights[:-1] *= 1 - self.unknown_shares(np.array([context]))
        return np.sqrt(weights)[:, None, None, None] * kraus

    def successors(self, context: int) -> Array:
        """The context that each symbol leads to."""
        return self.automaton.targets[self.automaton.row(context)[0]]

    def constraint_error(self) -> float:
        """The largest entry of sum over w, a of K K^H - I, packed, in any context that stores its `left`."""
        model, identity = self.arrays, planes.pad(np.eye(self.memory))
        if self.is_ngram:  # it may have millions of contexts, so they go without padding
            identity = np.ones((1, 1))
            _, totals = self._totals(np.arange(self.contexts), self.effects[:, :1, :1].astype(np.float64))
        else:
            derived = self.left is None
            totals = model.totals.copy() if derived else self._totals(np.arange(self.contexts), self.effects)[1]
            _sandwich(totals, model.left, new_work(model))
        totals -= identity
        if self.left is not None and self.unknown_operators is not None:
            totals += self.automaton.weights_of(self.symbols - 1, np.arange(self.contexts))[:, None, None] * identity
        errors = [totals.max(), -totals.min()]
        if self.unknown_operators is not None:
            errors.append(np.abs(effects_of(self.unknown_operators[None]) - planes.pad(np.eye(self.memory))).max())
        return float(np.max(errors))

    def check(self, normalised: bool = True) -> None:
        """Raise unless this is an instrument. If it need not be `normalised`, any finite operators will do."""
        if self.unknown_operators is not None:
            listed = np.flatnonzero(self.automaton.symbols == self.symbols - 1)
            if (self.automaton.shorter[listed] >= 0).any() or self.bank[self.automaton.operators[listed]].any():
                raise BornlmError("the unknown symbol is set aside, and yet has operators in the bank")
        if not normalised:
            aside = () if self.unknown_operators is None else self.unknown_operators
            if not (np.isfinite(self.effects).all() and np.isfinite(aside).all()):
                raise BornlmError("an operator is infinite, or not a number")
        elif not (error := self.constraint_error()) < TOLERANCE:
            raise BornlmError(f"the operators do not satisfy sum K K^H = I (they are off by {error:.2g})")
        elif (self.arrays.unknown_shares > 1).any():
            raise BornlmError("the unknown symbol's probability is above 1")
        start = self.start_state
        if not (abs(np.trace(start) - 1) < TOLERANCE and np.linalg.eigvalsh(start)[0] > -TOLERANCE):
            raise BornlmError("the start state is not a density matrix")

    def _totals(self, contexts: Array, effects: Array) -> tuple[Array, Array]:
        """Every context's place among `contexts`, and their totals."""
        terms = terms_of(self.automaton, contexts, len(self.bank))
        totals = planes.zeros(len(contexts), *effects.shape[1:], dtype=effects.dtype)
        fill_totals(totals, terms, effects, thread_count(len(terms.operators), least=50_000))
        return terms.places, totals


def effects_of(operators: Array) -> Array:
    """sum_a K_a K_a^H, packed, for each row of (rows, rank, 2, P, P)."""
    square, dtype, threads = operators.shape[-2:], operators.dtype, thread_count(operators.size, least=2_000_000)
    effects = planes.zeros(len(operators), *square, dtype=dtype)
    works = planes.zeros(threads, 2, 2, *square, dtype=dtype)
    outputs, inputs = np.array_split(effects, threads), np.array_split(operators, threads)
    in_parallel(lambda i: _effects(outputs[i], inputs[i], works[i]), threads)
    return effects


@kernel
def _effects(effects: Array, operators: Array, work: Array) -> None:
    for row in range(len(operators)):
        add_effect(effects[row], operators[row], work)


@kernel
def _invert(left: Array, totals: Array, memory: int) -> None:
    for place in range(len(left)):
        inverse_cholesky(left[place], totals[place], memory)


@kernel
def _gather_lefts(out: Array, model: InstrumentArrays, contexts: Array, work: Array) -> None:
    for n, context in enumerate(contexts):
        assign(out[n : n + 1], left_of(model, context, work)[0], 1.0)


@kernel
def _sandwich(totals: Array, left: Array, work: Array) -> None:
    """totals[c] <- left[c] totals[c] left[c]^H"""
    for c in range(len(left)):
        adjoint(work[2], left[c])
        push(work[1, 0], totals[c], work[2:3], work)
        assign(totals[c], work[1, 0], 1.0)
