"""Gathering n-grams in any order, and arranging them as a context automaton.

Each n-gram is a *node*, found by its prefix's node and its last symbol. Symbol w's unigram is node w. The end symbol's
node also stands for <s>: it has the probability of the one, and the back-off weight and the children of the other.

A pruned file may lack an n-gram's prefix or suffix, which the automaton needs. Those are added, with the probability
that backing off gives them, so that no score changes.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.errors import BornlmError
from bornlm.instrument.arpa.lines import SCATTER, Lines
from bornlm.instrument.arpa.spelling import START, UNUSED
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.text import END

LN10 = np.log(10)
MOST_NODES = 2**31 - 1
HIGHEST_ORDER = 255
_MOST_TO_RESERVE = 1 << 25  # nodes, on the word of a header that may be wrong
_NODES_IN_A_CALL = 1 << 21


class _TrieNodes(NamedTuple):
    keys: Array  # the prefix's node, or -1, times 2^32, plus the last symbol
    suffixes: Array  # the node without the first symbol, or -1
    lengths: Array
    logprobs: Array  # to base 10, or NaN if the file does not list the n-gram
    log_backoffs: Array


class _NodeTable(NamedTuple):
    """A hash table from a key to its node. It holds no unigram, so 0 marks a free slot."""

    slots: Array
    shift: int  # from a 64-bit hash to a slot
    size: Array  # (1): the number of nodes


class Trie:
    def __init__(self, logprobs: Array, log_backoffs: Array, expected: int) -> None:
        """From each symbol's unigram, with room for about `expected` n-grams in all."""
        count = self._symbols = len(logprobs)
        self._size = np.array([count])
        keys, suffixes, lengths = np.arange(count) - (1 << 32), np.full(count, -1, np.int32), np.ones(count, np.uint8)
        self._nodes = _TrieNodes(keys, suffixes, lengths, logprobs.astype(np.float32), log_backoffs.astype(np.float32))
        self._reserve(max(count, min(expected, _MOST_TO_RESERVE)) + 2 * HIGHEST_ORDER)

    def add(self, lines: Lines, symbols: Array) -> None:
        """Add n-grams of one order. `symbols` has what each word stands for. Of two equal n-grams, the first counts."""
        prefixes = np.empty(len(lines.words), np.int32)
        while not _add(self._nodes, self._table, lines, symbols, prefixes):
            if len(self._nodes.keys) == MOST_NODES:
                raise BornlmError(f"a model holds at most {MOST_NODES:,} n-grams; prune this one")
            self._reserve(min(len(self._nodes.keys) * 3 // 2, MOST_NODES))

    def _reserve(self, capacity: int) -> None:
        size, bits = int(self._size[0]), (capacity * 3 // 2).bit_length()
        old, self._nodes = self._nodes, _TrieNodes._make(np.empty(capacity, array.dtype) for array in self._nodes)
        for new_array, old_array in zip(self._nodes, old, strict=True):
            new_array[:size] = old_array[:size]
        self._table = _NodeTable(np.zeros(1 << bits, np.int32), 64 - bits, self._size)
        for first in range(self._symbols, size, _NODES_IN_A_CALL):
            _fill_slots(self._nodes, self._table, first, min(first + _NODES_IN_A_CALL, size))

    def finish(self, order: int) -> ContextAutomaton:
        """The automaton, with operator 0 in every entry. N-grams of the model's `order` are never contexts.

        Entries are numbered by length, then by context, then by symbol. Contexts come in the order of their entries.
        """
        nodes = _TrieNodes._make(array[: self._size[0]] for array in self._nodes)
        del self._table, self._nodes
        is_context = _find_contexts(nodes, order)
        entries, contexts = len(nodes.keys), 1 + np.count_nonzero(is_context)
        automaton = ContextAutomaton(
            rows=np.zeros(contexts + 1, np.int32),
            parents=np.full(contexts, -1, np.int32),
            backoffs=np.zeros(contexts),
            symbols=np.empty(entries, np.int32),
            targets=np.empty(entries, np.int32),
            operators=np.zeros(entries, np.int32),
            weights=np.empty(entries),
            shorter=np.empty(entries, np.int32),
        )
        entry_of, entry, context = np.empty(entries, np.int32), 0, 1
        for length in range(1, order + 1):
            level = np.flatnonzero(nodes.lengths == length).astype(np.int32)
            keys = nodes.keys[level]
            if length > 1:
                _name_contexts(keys, automaton, entry_of)
            ranks = np.argsort(keys)
            for first in range(0, len(level), _NODES_IN_A_CALL):
                part = ranks[first : first + _NODES_IN_A_CALL]
                context = _fill_entries(automaton, nodes, is_context, entry_of, level[part], keys[part], entry, context)
                entry += len(part)
        np.cumsum(automaton.rows, out=automaton.rows)
        return automaton


def _find_contexts(nodes: _TrieNodes, order: int) -> Array:
    """Whether each node is one: it has children or a back-off weight, or is the suffix of a context."""
    is_context = (nodes.log_backoffs != 0) & (nodes.lengths < order)
    _mark_contexts(nodes, is_context)
    return is_context


@kernel
def _mark_contexts(nodes: _TrieNodes, is_context: Array) -> None:
    for node in range(len(is_context)):
        if nodes.keys[node] >= 0:
            is_context[nodes.keys[node] >> 32] = True
    for node in range(len(is_context)):
        while is_context[node] and nodes.suffixes[node] >= 0 and not is_context[nodes.suffixes[node]]:
            node = nodes.suffixes[node]
            is_context[node] = True


@kernel
def _name_contexts(keys: Array, automaton: ContextAutomaton, entry_of: Array) -> None:
    """Replace the prefix's node in each key by its context."""
    for n in range(len(keys)):
        keys[n] = np.int64(automaton.targets[entry_of[keys[n] >> 32]]) << 32 | keys[n] & 0xFFFFFFFF


@kernel
def _fill_entries(
    automaton: ContextAutomaton, nodes: _TrieNodes, is_context: Array, entry_of: Array, level: Array, keys: Array,
    first_entry: int, next_context: int,
) -> int:  # fmt: skip
    """Make an entry of each node in `level`, and count it in `rows`. Returns the number of the next new context."""
    for n, node in enumerate(level):  # a loop of its own, so that the processor fetches many nodes at once
        entry_of[node], suffix = first_entry + n, nodes.suffixes[node]
        automaton.shorter[first_entry + n] = -1 if suffix < 0 else entry_of[suffix]
        automaton.weights[first_entry + n] = nodes.logprobs[node]
    for n, node in enumerate(level):
        entry, context = first_entry + n, max(keys[n] >> 32, 0)
        shorter, logprob = automaton.shorter[entry], automaton.weights[entry]
        automaton.rows[context + 1] += 1
        automaton.symbols[entry] = keys[n] & 0xFFFFFFFF
        automaton.targets[entry] = 0 if shorter < 0 else automaton.targets[shorter]
        if np.isnan(logprob):
            automaton.weights[entry] = automaton.backoffs[context] * automaton.weights[shorter]
        else:
            automaton.weights[entry] = np.exp(LN10 * logprob)
        if is_context[node]:
            automaton.parents[next_context] = automaton.targets[entry]
            automaton.backoffs[next_context] = np.exp(LN10 * nodes.log_backoffs[node])
            automaton.targets[entry], next_context = next_context, next_context + 1
    return next_context


@kernel
def _add(nodes: _TrieNodes, table: _NodeTable, lines: Lines, symbols: Array, prefixes: Array) -> bool:
    """Returns False if there is no more room, and then the same lines may be added again.

    All lines take each step together, so that the processor waits for many nodes at once. No text reaches an n-gram
    with <s> after its start, </s> before its end or an unused word, so those are left out.
    """
    order = lines.words.shape[1]
    for n in range(len(prefixes)):
        first = symbols[lines.words[n, 0]]
        prefixes[n] = END if first == START else first if first > END else UNUSED
        for place in range(1, order):
            if symbols[lines.words[n, place]] < (END if place == order - 1 else END + 1):
                prefixes[n] = UNUSED
    for place in range(1, order):
        for n in range(len(prefixes)):
            if table.size[0] + order > len(nodes.keys):
                return False
            if prefixes[n] != UNUSED:
                prefixes[n] = _find_or_add(nodes, table, prefixes[n], symbols[lines.words[n, place]])
    for n, node in enumerate(prefixes):
        if node != UNUSED and np.isnan(nodes.logprobs[node]):
            nodes.logprobs[node] = lines.logprobs[n]
            nodes.log_backoffs[node] = 0 if symbols[lines.words[n, order - 1]] == END else lines.log_backoffs[n]
    return True


@helper
def _find_or_add(nodes: _TrieNodes, table: _NodeTable, prefix: int, symbol: int) -> int:
    """The node of a prefix and a symbol. It is added if it is new, and so are its suffixes."""
    first_new = new = table.size[0]
    found = symbol
    while prefix >= 0:
        key = int(np.int64(prefix) << 32 | symbol)
        slot = _find_slot(nodes, table, key)
        if table.slots[slot]:
            found = table.slots[slot]
            break
        table.slots[slot], nodes.keys[new], nodes.suffixes[new] = new, key, new + 1
        nodes.lengths[new], nodes.logprobs[new], nodes.log_backoffs[new] = nodes.lengths[prefix] + 1, np.nan, 0
        prefix, new = nodes.suffixes[prefix], new + 1
    if new == first_new:
        return found
    nodes.suffixes[new - 1], table.size[0] = found, new
    return first_new


@helper
def _find_slot(nodes: _TrieNodes, table: _NodeTable, key: int) -> int:
    """The key's slot, or the free one where it belongs."""
    mask = len(table.slots) - 1
    slot = ((key ^ key >> 29) * SCATTER >> table.shift) & mask
    while table.slots[slot] and nodes.keys[table.slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _fill_slots(nodes: _TrieNodes, table: _NodeTable, first: int, stop: int) -> None:
    for node in range(first, stop):
        table.slots[_find_slot(nodes, table, nodes.keys[node])] = node
