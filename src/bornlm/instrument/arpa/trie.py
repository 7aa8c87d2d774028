"""Gathering n-grams in any order.

Each n-gram is a *node*, found by its prefix's node and its last symbol. Symbol w's unigram is node w. The end symbol's
node also stands for <s>: it has the probability of the one, and the back-off weight and the children of the other.

A pruned file may lack an n-gram's prefix or suffix, which the automaton needs. Those are added as unlisted nodes.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper, kernel
from bornlm.compute.vector import prefetch
from bornlm.errors import BornlmError
from bornlm.instrument.arpa.lines import SCATTER, Lines
from bornlm.instrument.arpa.spelling import START, UNUSED
from bornlm.text import END

MOST_NODES = 2**31 - 1
HIGHEST_ORDER = 255
_MOST_TO_RESERVE = 1 << 25  # nodes, on the word of a header that may be wrong
_NODES_IN_A_CALL = 1 << 21
_BATCH = 128  # lines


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
        self._reserve(max(count, min(expected, _MOST_TO_RESERVE)) + 16 * _BATCH)

    def add(self, lines: Lines, symbols: Array) -> None:
        """Add n-grams of one order. `symbols` has what each word stands for. Of two equal n-grams, the first counts."""
        scratch = np.empty((3, _BATCH), np.int32)
        while not _add(self._nodes, self._table, lines, symbols, scratch):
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

    def hand_over(self) -> dict[str, Array]:
        """The nodes' arrays by name. The trie lets go of them, so that each is freed as soon as it has been used."""
        arrays = {name: array[: self._size[0]] for name, array in self._nodes._asdict().items()}
        del self._table, self._nodes
        return arrays


@kernel
def _add(nodes: _TrieNodes, table: _NodeTable, lines: Lines, symbols: Array, scratch: Array) -> bool:
    """Returns False if there is no more room, and then the same lines may be added again.

    A batch of lines takes each step together, so that the processor waits for many nodes at once.
    """
    order = lines.words.shape[1]
    for first in range(0, len(lines.words), _BATCH):
        count = min(_BATCH, len(lines.words) - first)
        reached, following, shorter = scratch[0, :count], scratch[1, :count], scratch[2, :count]
        for n in range(count):
            reached[n] = _first_node(lines.words[first + n], symbols)
        for place in range(1, order):
            if table.size[0] + count * order > len(nodes.keys):
                return False
            for n in range(count):
                following[n] = symbols[lines.words[first + n, place]]
            _fetch(nodes, table, reached, following)
            if place == order - 1:  # these nodes are new, so their suffixes will be needed
                for n in range(count):
                    shorter[n] = nodes.suffixes[max(reached[n], 0)]
                _fetch(nodes, table, shorter, following)
            for n in range(count):
                if reached[n] != UNUSED:
                    reached[n] = _find_or_add(nodes, table, reached[n], following[n], place + 1)
        for n, node in enumerate(reached):
            if node != UNUSED and np.isnan(nodes.logprobs[node]):
                nodes.logprobs[node] = lines.logprobs[first + n]
                nodes.log_backoffs[node] = 0 if following[n] == END else lines.log_backoffs[first + n]
    return True


@helper
def _first_node(words: Array, symbols: Array) -> int:
    """UNUSED if no text reaches the n-gram: it has <s> after its start, </s> before its end, or an unused word."""
    first = symbols[words[0]]
    usable = (first == START or first > END) and symbols[words[len(words) - 1]] >= END
    for place in range(1, len(words) - 1):
        usable &= symbols[words[place]] > END
    return max(first, END) if usable else UNUSED


@helper
def _fetch(nodes: _TrieNodes, table: _NodeTable, prefixes: Array, symbols: Array) -> None:
    """Bring into the cache what finding these nodes will read."""
    for n in range(len(prefixes)):
        prefetch(table.slots, _first_slot(table, _key(prefixes[n], symbols[n])))
    for n in range(len(prefixes)):
        slot = _first_slot(table, _key(prefixes[n], symbols[n]))
        for probe in range(2):
            prefetch(nodes.keys, np.int64(table.slots[(slot + probe) & (len(table.slots) - 1)]))


@helper
def _key(prefix: int, symbol: int) -> int:
    return np.int64(prefix) << 32 | symbol  # type: ignore[return-value]


@helper
def _first_slot(table: _NodeTable, key: int) -> int:
    return ((key ^ key >> 29) * SCATTER >> table.shift) & (len(table.slots) - 1)


@helper
def _find_or_add(nodes: _TrieNodes, table: _NodeTable, prefix: int, symbol: int, length: int) -> int:
    """The node of a prefix and a symbol. It is added if it is new, and so are its suffixes."""
    first_new = new = table.size[0]
    found = symbol
    while prefix >= 0:
        key = _key(prefix, symbol)
        slot = _find_slot(nodes, table, key)
        if table.slots[slot]:
            found = table.slots[slot]
            break
        table.slots[slot], nodes.keys[new], nodes.suffixes[new] = new, key, new + 1
        nodes.lengths[new], nodes.logprobs[new], nodes.log_backoffs[new] = length, np.nan, 0
        prefix, new, length = nodes.suffixes[prefix], new + 1, length - 1
    if new == first_new:
        return found
    nodes.suffixes[new - 1], table.size[0] = found, new
    return first_new


@helper
def _find_slot(nodes: _TrieNodes, table: _NodeTable, key: int) -> int:
    """The key's slot, or the free one where it belongs."""
    slot = _first_slot(table, key)
    while table.slots[slot] and nodes.keys[table.slots[slot]] != key:
        slot = (slot + 1) & (len(table.slots) - 1)
    return slot


@kernel
def _fill_slots(nodes: _TrieNodes, table: _NodeTable, first: int, stop: int) -> None:
    for node in range(first, stop):
        table.slots[_find_slot(nodes, table, nodes.keys[node])] = node
