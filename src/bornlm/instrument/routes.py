"""The classical half of an instrument: an automaton with back-off, as in an ARPA file."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.backoff import find_entry
from bornlm.compute.jit import kernel
from bornlm.errors import BornlmError


class Steps(NamedTuple):
    """Some (context, symbol) pairs, looked up."""

    contexts: Array
    entries: Array
    weights: Array  # with the back-off weights on the way


@dataclass(frozen=True, eq=False)
class Routes:
    """Each context lists *entries* for some symbols. For any other it defers to its parent, times its back-off weight.

    A context with no parent lists every symbol, a parent lists all that its children do, and parents come first.
    """

    rows: Array  # (contexts + 1): context c's entries are rows[c]:rows[c + 1]
    parents: Array  # (contexts), or -1
    backoffs: Array  # (contexts)
    symbols: Array  # (entries), rising within a row
    targets: Array  # (entries): the next context
    operators: Array  # (entries): a row of the bank
    weights: Array  # (entries): the square of the operator's scale

    def __post_init__(self) -> None:
        for name, array in self.arrays().items():
            dtype = np.float64 if name in ("backoffs", "weights") else np.int32
            object.__setattr__(self, name, np.require(array, dtype, ["C", "W"]))

    @classmethod
    def dense(cls, next_context: Array) -> "Routes":
        """Every pair has its own operator, at row `context * symbols + symbol` of the bank."""
        contexts, symbols = next_context.shape
        pairs = np.arange(contexts * symbols)
        rows, parents = np.arange(contexts + 1) * symbols, np.full(contexts, -1)
        return cls(rows, parents, np.zeros(contexts), pairs % symbols, next_context.ravel(), pairs, np.ones(len(pairs)))

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def alphabet(self) -> int:
        return int(self.rows[1])

    @cached_property
    def contexts(self) -> Array:
        """Each entry's context."""
        return np.repeat(np.arange(len(self.parents), dtype=np.int32), np.diff(self.rows))

    @cached_property
    def shorter(self) -> Array:
        """Each entry's namesake in its context's parent, or -1."""
        keys, parents = self._keys(self.contexts), self.parents[self.contexts]
        return np.where(parents < 0, -1, np.searchsorted(keys, self._keys(parents))).astype(np.int32)

    def _keys(self, contexts: Array) -> Array:
        return contexts.astype(np.int64) * self.alphabet + self.symbols

    def row(self, context: int) -> tuple[Array, Array]:
        """The entry and the weight of every symbol in one context."""
        own = np.arange(self.rows[context], self.rows[context + 1])
        if self.parents[context] < 0:
            return own, self.weights[own]
        entries, weights = self.row(self.parents[context])
        weights *= self.backoffs[context]
        entries[self.symbols[own]], weights[self.symbols[own]] = own, self.weights[own]
        return entries, weights

    def follow(self, context: int, symbols: Array, starts: Array, stops: Array) -> Steps:
        """The step that each of `symbols` takes, when each span `starts[n]:stops[n]` is read from `context`."""
        steps = Steps(np.zeros(len(symbols), np.int32), np.zeros(len(symbols), np.int32), np.ones(len(symbols)))
        table = self.rows, self.parents, self.backoffs, self.symbols, self.targets, self.weights
        _follow(*table, context, symbols, starts, stops, *steps)
        return steps

    def check(self, bank: int) -> None:
        """Raise unless the invariants hold, and every index is in range for a bank of this many operators."""
        contexts, entries = len(self.parents), len(self.symbols)
        shapes = [(contexts + 1,), *[(contexts,)] * 2, *[(entries,)] * 4]
        if not contexts or [array.shape for array in self.arrays().values()] != shapes:
            raise BornlmError("the arrays' shapes do not fit together")
        if self.rows[0] or self.rows[-1] != entries or self.alphabet < 1 or np.diff(self.rows).min() < 0:
            raise BornlmError("the contexts' rows do not cover the entries")
        ranges = (
            ("context", self.targets, contexts),
            ("operator", self.operators, bank),
            ("symbol", self.symbols, self.alphabet),
        )
        for name, indices, count in ranges:
            if indices.min() < 0 or indices.max() >= count:
                raise BornlmError(f"an entry names a {name} that does not exist")
        keys, deferring = self._keys(self.contexts), self.parents[self.contexts] >= 0
        if not (
            (np.diff(keys) > 0).all()
            and (self.parents < np.arange(contexts)).all()
            and (np.diff(self.rows)[self.parents < 0] == self.alphabet).all()
            and (keys[self.shorter] == self._keys(self.parents[self.contexts]))[deferring].all()
            and min(self.weights.min(), self.backoffs.min()) >= 0
        ):
            raise BornlmError("the contexts do not back off in order")


@kernel
def _follow(
    rows: Array, parents: Array, backoffs: Array, listed: Array, targets: Array, listed_weights: Array,
    first: int, symbols: Array, starts: Array, stops: Array, contexts: Array, entries: Array, weights: Array,
) -> None:  # fmt: skip
    for n in range(len(starts)):
        context = first
        for t in range(starts[n], stops[n]):
            contexts[t] = context
            entry, weight = find_entry(rows, parents, backoffs, listed, context, symbols[t])
            entries[t], weights[t], context = entry, weight * listed_weights[entry], targets[entry]
