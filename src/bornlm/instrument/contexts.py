"""The classical half of an instrument: an n-gram automaton with back-off, as in an ARPA file."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike

from bornlm.compute.bisection import place_of
from bornlm.compute.jit import helper, kernel
from bornlm.compute.vector import prefetch
from bornlm.errors import BornlmError

_TOKENS_IN_A_CALL = 1 << 20
_ENTRIES_IN_A_CALL = 1 << 20


class Lookups(NamedTuple):
    """What each token of a text finds in the automaton."""

    contexts: Array  # in which the token is read
    entries: Array
    weights: Array  # the entry's, times the back-off weights on the way to it


class ContextAutomaton(NamedTuple):
    """Each context lists *entries* for some symbols. For any other it defers to its parent, times its back-off weight.

    A context with no parent lists every symbol, a parent lists all that its children do, and parents come first.
    Indices are int32, and weights are float64.
    """

    rows: Array  # (contexts + 1): context c's entries are rows[c]:rows[c + 1]
    parents: Array  # (contexts), or -1
    backoffs: Array  # (contexts)
    symbols: Array  # (entries), rising within a row
    targets: Array  # (entries): the next context
    operators: Array  # (entries): a row of the bank
    weights: Array  # (entries): the square of the operator's scale
    shorter: Array  # (entries): the parent's entry for the same symbol, or -1

    @classmethod
    def checked(
        cls,
        rows: ArrayLike,
        parents: ArrayLike,
        backoffs: ArrayLike,
        symbols: ArrayLike,
        targets: ArrayLike,
        operators: ArrayLike,
        weights: ArrayLike,
    ) -> "ContextAutomaton":
        """From foreign arrays. Kernels check no bounds, so this raises unless all the invariants hold."""
        given = rows, parents, backoffs, symbols, targets, operators, weights
        arrays = (
            np.require(array, np.float64 if name in ("backoffs", "weights") else np.int32, ["C", "W"])
            for name, array in zip(cls._fields, given, strict=False)
        )
        automaton = cls._make([*arrays, np.empty(np.shape(symbols), np.int32)])
        _check_ranges(automaton)
        context = 0
        while context < len(automaton.parents):
            if (context := _find_shorter(automaton, context)) < 0:
                raise BornlmError("the contexts do not back off in order")
        return automaton

    @classmethod
    def dense(cls, next_context: Array) -> "ContextAutomaton":
        """Every pair has its own operator, at row `context * symbols + symbol` of the bank."""
        contexts, symbols = next_context.shape
        pairs = np.arange(contexts * symbols)
        rows, parents, backoffs = np.arange(contexts + 1) * symbols, np.full(contexts, -1), np.zeros(contexts)
        return cls.checked(rows, parents, backoffs, pairs % symbols, next_context.ravel(), pairs, np.ones(len(pairs)))

    @property
    def alphabet(self) -> int:
        """The number of symbols."""
        return int(self.rows[1])

    def entry_contexts(self) -> Array:
        """The context that lists each entry."""
        return np.repeat(np.arange(len(self.parents), dtype=np.int32), np.diff(self.rows))

    def row(self, context: int) -> tuple[Array, Array]:
        """The entry and the weight of every symbol in one context."""
        if not 0 <= context < len(self.parents):
            raise BornlmError(f"the contexts are numbered from 0 to {len(self.parents) - 1}, not {context}")
        entries, weights = np.empty(self.alphabet, np.int32), np.empty(self.alphabet)
        _row(self, int(context), entries, weights)
        return entries, weights

    def weights_of(self, symbol: int, contexts: Array) -> Array:
        """One symbol's weight in each of these contexts."""
        weights = np.empty(len(contexts))
        _weights_of(self, symbol, contexts.astype(np.int64), weights)
        return weights

    def follow(self, context: int, symbols: Array, starts: Array, stops: Array) -> Lookups:
        """Look up each of `symbols`, when each span `starts[n]:stops[n]` is read from `context`."""
        found = Lookups(np.zeros(len(symbols), np.int32), np.zeros(len(symbols), np.int32), np.ones(len(symbols)))
        span = token = 0
        while span < len(starts):
            span, token = _follow(self, context, symbols, starts, stops, found, span, token)
        return found


@helper
def find_entry(automaton: ContextAutomaton, context: int, symbol: int) -> tuple[int, float]:
    """A symbol's entry in a context, and the product of the back-off weights on the way to it."""
    backoff = 1.0
    while automaton.parents[context] >= 0:
        entry = find_own_entry(automaton, context, symbol)
        if entry >= 0:
            return entry, backoff
        backoff, context = backoff * automaton.backoffs[context], automaton.parents[context]
    return automaton.rows[context] + symbol, backoff


@helper
def find_own_entry(automaton: ContextAutomaton, context: int, symbol: int) -> int:
    """The entry that the context itself lists for a symbol, or -1."""
    return place_of(automaton.symbols, automaton.rows[context], automaton.rows[context + 1], symbol)


@helper
def prefetch_context(automaton: ContextAutomaton, context: int) -> None:
    """A large automaton is far from the processor, so kernels ask for a context some time before they read it."""
    prefetch(automaton.rows, context)
    prefetch(automaton.parents, context)
    prefetch(automaton.backoffs, context)


@helper
def prefetch_entry(automaton: ContextAutomaton, entry: int) -> None:
    prefetch(automaton.operators, entry)
    prefetch(automaton.weights, entry)
    prefetch(automaton.shorter, entry)


@helper
def list_row(automaton: ContextAutomaton, context: int, entries: Array, weights: Array) -> None:
    """What `find_entry` gives for every symbol at once, with each entry's own weight multiplied in."""
    entries[:] = -1
    backoff = 1.0
    while context >= 0:
        for entry in range(automaton.rows[context], automaton.rows[context + 1]):
            symbol = automaton.symbols[entry]
            if entries[symbol] < 0:
                entries[symbol], weights[symbol] = entry, backoff * automaton.weights[entry]
        backoff, context = backoff * automaton.backoffs[context], automaton.parents[context]


@kernel
def _row(automaton: ContextAutomaton, context: int, entries: Array, weights: Array) -> None:
    list_row(automaton, context, entries, weights)


@kernel
def _weights_of(automaton: ContextAutomaton, symbol: int, contexts: Array, weights: Array) -> None:
    for n, context in enumerate(contexts):
        entry, backoff = find_entry(automaton, context, symbol)
        weights[n] = backoff * automaton.weights[entry]


@kernel
def _follow(
    automaton: ContextAutomaton, first_context: int, symbols: Array, starts: Array, stops: Array, found: Lookups,
    span: int, done: int,
) -> tuple[int, int]:  # fmt: skip
    """Goes on after `done` tokens of span number `span`, and returns those two numbers for the next call."""
    budget = _TOKENS_IN_A_CALL
    for n in range(span, len(starts)):
        context = automaton.targets[found.entries[starts[n] + done - 1]] if done else first_context
        for t in range(starts[n] + done, stops[n]):
            if budget == 0:
                return n, t - starts[n]
            entry, backoff = find_entry(automaton, context, symbols[t])
            found.contexts[t], found.entries[t], found.weights[t] = context, entry, backoff * automaton.weights[entry]
            context, budget = automaton.targets[entry], budget - 1
        done = 0
    return len(starts), 0


def _check_ranges(automaton: ContextAutomaton) -> None:
    rows, contexts, entries = automaton.rows, automaton.parents.size, automaton.symbols.size
    shapes = [(contexts + 1,), *[(contexts,)] * 2, *[(entries,)] * 5]
    if not contexts or [array.shape for array in automaton] != shapes:
        raise BornlmError("the arrays' shapes do not fit together")
    if rows[0] or rows[-1] != entries or automaton.alphabet < 1 or (rows[1:] < rows[:-1]).any():
        raise BornlmError("the contexts' rows do not cover the entries")
    for name, indices, count in (
        ("context", automaton.targets, contexts),
        ("operator", automaton.operators, np.inf),
        ("symbol", automaton.symbols, automaton.alphabet),
    ):
        if indices.min() < 0 or indices.max() >= count:
            raise BornlmError(f"an entry names a {name} that does not exist")
    if not (automaton.weights.min() >= 0 and automaton.backoffs.min() >= 0):
        raise BornlmError("a weight is negative, or not a number")


@kernel
def _find_shorter(automaton: ContextAutomaton, first: int) -> int:
    """Fill `shorter` for some contexts from `first` on. Returns the next, or -1 if one does not back off as it must."""
    rows, symbols = automaton.rows, automaton.symbols
    for context in range(first, len(automaton.parents)):
        if rows[context] - rows[first] > _ENTRIES_IN_A_CALL:
            return context
        parent = automaton.parents[context]
        if parent >= context or parent < -1 or (parent < 0 and rows[context + 1] - rows[context] != rows[1]):
            return -1
        for entry in range(rows[context], rows[context + 1]):
            automaton.shorter[entry] = -1 if parent < 0 else find_own_entry(automaton, parent, symbols[entry])
            out_of_order = entry > rows[context] and symbols[entry] <= symbols[entry - 1]
            if out_of_order or (parent >= 0 and automaton.shorter[entry] < 0):
                return -1
    return len(automaton.parents)
