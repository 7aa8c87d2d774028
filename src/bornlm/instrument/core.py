"""The instrument: Kraus operators, a context automaton and a start state."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.algebra import add_effect
from bornlm.compute.jit import kernel
from bornlm.errors import BornlmError

TOLERANCE = 1e-3  # on the constraint; single precision leaves about 1e-6


@dataclass(frozen=True, eq=False)
class Instrument:
    """In context c, symbol w takes the memory's state rho to sum_a K[c,w,a]^H rho K[c,w,a].

    The trace of the result is the probability of w, and sum over w, a of K K^H = I in every context, so these
    sum to one. This is Basile and Tamburini's convention: a textbook's Kraus operator is K^H.
    Symbol 0 ends a sequence.
    """

    operators: Array  # float32 planes: (contexts, symbols, rank, 2, P, P)
    next_context: Array  # int32: (contexts, symbols)
    start_context: int
    start: Array  # rho_0, float32 and packed: (P, P)
    memory: int  # D

    def __post_init__(self) -> None:
        for name in ("operators", "start"):
            object.__setattr__(self, name, planes.aligned(getattr(self, name)))
        object.__setattr__(self, "next_context", np.require(self.next_context, np.int32, ["C", "W"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Instrument, tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def from_kraus(cls, kraus: Array, next_context: Array, start_context: int, start: Array) -> "Instrument":
        """From complex operators, shaped (contexts, symbols, rank, D, D), and a D x D density matrix."""
        return cls(planes.to_planes(kraus), next_context, start_context, planes.pack(start), len(start))

    @property
    def contexts(self) -> int:
        return self.operators.shape[0]

    @property
    def symbols(self) -> int:
        return self.operators.shape[1]

    @property
    def rank(self) -> int:
        return self.operators.shape[2]

    @property
    def start_state(self) -> Array:
        return planes.unpack(self.start.astype(np.float64), self.memory)

    def kraus(self, context: int) -> Array:
        """The operators out of a context, in complex128: (symbols, rank, D, D)."""
        return planes.from_planes(self.operators[context].astype(np.float64), self.memory)

    @cached_property
    def effects(self) -> Array:
        """F[c,w] = sum_a K K^H, packed, so that P(w) = tr(rho F[c,w])."""
        return effects_of(self.operators.reshape(-1, *self.operators.shape[2:])).reshape(
            self.contexts, self.symbols, *self.start.shape
        )

    @cached_property
    def end_effects(self) -> Array:
        return effects_of(np.ascontiguousarray(self.operators[:, 0]))

    def constraint_error(self) -> float:
        """The largest entry of |sum over w, a of K K^H - I|, in any context."""
        totals = effects_of(self.operators.reshape(self.contexts, -1, *self.operators.shape[3:]))
        return float(np.abs(planes.unpack(totals, self.memory) - np.eye(self.memory)).max())

    def check(self) -> None:
        """Raise unless this is an instrument. Kernels do not check bounds, so foreign arrays pass here first."""
        size, shape = planes.padded(self.memory), self.operators.shape
        if (
            0 in shape
            or shape[3:] != (2, size, size)
            or self.start.shape != (size, size)
            or self.next_context.shape != shape[:2]
        ):
            raise BornlmError("the arrays' shapes do not fit together")
        reached = np.append(self.next_context, self.start_context)
        if reached.min() < 0 or reached.max() >= self.contexts:
            raise BornlmError("a symbol leads to a context that does not exist")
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
