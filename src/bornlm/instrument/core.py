"""The instrument: Kraus operators, a context automaton and a start state."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.algebra import add_effect, adjoint, assign, push, scale
from bornlm.compute.jit import kernel
from bornlm.compute.vector import multiply
from bornlm.errors import BornlmError
from bornlm.instrument.routes import Routes
from bornlm.instrument.sums import Sums

TOLERANCE = 1e-3  # on the constraint; single precision leaves about 1e-6


@dataclass(frozen=True, eq=False)
class Instrument:
    """In context c, symbol w takes the memory's state rho to sum_a K[c,w,a]^H rho K[c,w,a].

    The trace of the result is the probability of w, and sum over w, a of K K^H = I in every context, so these
    sum to one. This is Basile and Tamburini's convention: a textbook's Kraus operator is K^H.
    Symbol 0 ends a sequence.

    K[c,w] = sqrt(weight) * left[c] @ bank[operator], for the entry that `routes` gives the pair. A *dense* instrument
    has an operator for each pair and no `left`, and is the quickest; a *factored* one grows only with its entries.
    """

    bank: Array  # float32 planes: (operators, rank, 2, P, P)
    left: Array  # float32 planes: (contexts or 0, 2, P, P)
    routes: Routes
    start_context: int
    start: Array  # rho_0, float32 and packed: (P, P)
    memory: int  # D

    def __post_init__(self) -> None:
        for name in ("bank", "left", "start"):
            object.__setattr__(self, name, planes.aligned(getattr(self, name)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Instrument, tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def dense(
        cls, operators: Array, next_context: Array, start_context: int, start: Array, memory: int
    ) -> "Instrument":
        """From planes, shaped (contexts, symbols, rank, 2, P, P), and a packed start state."""
        bank, no_left = operators.reshape(-1, *operators.shape[2:]), np.empty((0, *operators.shape[3:]))
        return cls(bank, no_left, Routes.dense(next_context), start_context, start, memory)

    @classmethod
    def from_kraus(cls, kraus: Array, next_context: Array, start_context: int, start: Array) -> "Instrument":
        """From complex operators, shaped (contexts, symbols, rank, D, D), and a D x D density matrix."""
        return cls.dense(planes.to_planes(kraus), next_context, start_context, planes.pack(start), len(start))

    @property
    def contexts(self) -> int:
        return len(self.routes.parents)

    @property
    def symbols(self) -> int:
        return self.routes.alphabet

    @property
    def rank(self) -> int:
        return self.bank.shape[1]

    @property
    def start_state(self) -> Array:
        return planes.unpack(self.start.astype(np.float64), self.memory)

    def kraus(self, context: int) -> Array:
        """The operators out of a context, in complex128: (symbols, rank, D, D)."""
        entries, weights = self.routes.row(context)
        kraus = planes.from_planes(self.bank[self.routes.operators[entries]].astype(np.float64), self.memory)
        if len(self.left):
            kraus = planes.from_planes(self.left[context], self.memory) @ kraus
        return np.sqrt(weights)[:, None, None, None] * kraus

    def successors(self, context: int) -> Array:
        """The context that each symbol leads to."""
        return self.routes.targets[self.routes.row(context)[0]]

    def densified(self) -> "Instrument":
        """The same instrument with every K multiplied out."""
        entries, weights = map(np.array, zip(*map(self.routes.row, range(self.contexts)), strict=True))
        operators = planes.zeros(*entries.shape, *self.bank.shape[1:])
        _multiply_out(operators, self.bank, self.left, self.routes.operators[entries], weights)
        return Instrument.dense(operators, self.routes.targets[entries], self.start_context, self.start, self.memory)

    @cached_property
    def effects(self) -> Array:
        """sum_a X_a X_a^H, packed, for each X in the bank."""
        return effects_of(self.bank)

    def constraint_error(self) -> float:
        """The largest entry of sum over w, a of K K^H - I, packed, in any context."""
        totals = planes.zeros(self.contexts, *self.start.shape)
        Sums(self.routes, self.routes.operators).fill(totals, self.effects, np.arange(self.contexts))
        _sandwich(totals, self.left, planes.zeros(3, 2, *self.start.shape))
        totals -= planes.pad(np.eye(self.memory))
        return float(np.abs(totals).max())

    def check(self) -> None:
        """Raise unless this is an instrument. Kernels do not check bounds, so foreign arrays pass here first."""
        square = (planes.padded(self.memory),) * 2
        if (
            0 in self.bank.shape
            or (self.bank.shape[2:], self.left.shape[1:], self.start.shape) != ((2, *square), (2, *square), square)
            or len(self.left) not in (0, self.contexts)
        ):
            raise BornlmError("the arrays' shapes do not fit together")
        self.routes.check(len(self.bank))
        if not 0 <= self.start_context < self.contexts:
            raise BornlmError("sequences start in a context that does not exist")
        if not (error := self.constraint_error()) < TOLERANCE:
            raise BornlmError(f"the operators do not satisfy sum K K^H = I (they are off by {error:.2g})")
        start = self.start_state
        if not (abs(np.trace(start) - 1) < TOLERANCE and np.linalg.eigvalsh(start)[0] > -TOLERANCE):
            raise BornlmError("the start state is not a density matrix")


def effects_of(operators: Array) -> Array:
    """sum_a K_a K_a^H, packed, for each row of (rows, rank, 2, P, P)."""
    square, dtype = operators.shape[-2:], operators.dtype
    effects = planes.zeros(len(operators), *square, dtype=dtype)
    _effects(effects, operators, planes.zeros(2, 2, *square, dtype=dtype))
    return effects


@kernel
def _effects(effects: Array, operators: Array, work: Array) -> None:
    for row in range(len(operators)):
        add_effect(effects[row], operators[row], work)


@kernel
def _sandwich(totals: Array, left: Array, work: Array) -> None:
    """totals[c] <- left[c] totals[c] left[c]^H"""
    for c in range(len(left)):
        adjoint(work[2], left[c])
        push(work[1, 0], totals[c], work[2:3], work)
        assign(totals[c], work[1, 0], 1.0)


@kernel
def _multiply_out(out: Array, bank: Array, left: Array, operators: Array, weights: Array) -> None:
    for c in range(len(out)):
        for w in range(out.shape[1]):
            for a in range(out.shape[2]):
                if len(left):
                    multiply(out[c, w, a], left[c], bank[operators[c, w], a], False)
                else:
                    assign(out[c, w, a], bank[operators[c, w], a], 1.0)
            scale(out[c, w], np.sqrt(weights[c, w]))
