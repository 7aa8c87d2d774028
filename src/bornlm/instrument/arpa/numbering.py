"""From a trie's nodes to a context automaton.

Entries are numbered by length, then by context, then by symbol, and contexts in the order of the entries that create
them. The automaton is made an array at a time while the nodes are freed, so memory stays near the model's size.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.instrument.contexts import ContextAutomaton

_CHUNK = 1 << 16


class _Numbering(NamedTuple):
    nodes: Array  # of each entry
    symbols: Array
    shorter: Array
    rows: Array
    bounds: list[int]  # the first entry of each length, and then the number of entries
    creators: Array  # the entry that creates each context after the first


def automaton_of(nodes: dict[str, Array], order: int) -> ContextAutomaton:
    """With operator 0 in every entry. It empties `nodes`. N-grams of the model's `order` are never contexts.

    An unlisted node gets the probability that backing off gives it, so that no score changes.
    """
    entry_nodes, symbols, shorter, rows, bounds, creators = _number(nodes, order)
    backoffs = _powers(nodes.pop("log_backoffs"), np.append(np.int32(0), entry_nodes[creators]))
    weights = _powers(nodes.pop("logprobs"), entry_nodes)
    del entry_nodes
    backoffs[0], parents, targets = 0, np.full(len(backoffs), -1, np.int32), np.zeros(len(symbols), np.int32)
    for first, stop in pairwise(bounds):
        if first:
            _gather(targets[:first], shorter[first:stop], targets[first:stop])
        low, high = np.searchsorted(creators, np.array([first, stop], np.int32))
        parents[low + 1 : high + 1] = targets[creators[low:high]]
        targets[creators[low:high]] = np.arange(low + 1, high + 1, dtype=np.int32)
        unlisted = (first + np.flatnonzero(np.isnan(weights[first:stop]))).astype(np.int32)
        weights[unlisted] = backoffs[np.searchsorted(rows, unlisted, "right") - 1] * weights[shorter[unlisted]]
    return ContextAutomaton(
        rows, parents, backoffs, symbols, targets, np.zeros(len(symbols), np.int32), weights, shorter
    )


def _number(nodes: dict[str, Array], order: int) -> _Numbering:
    is_context, count = _find_contexts(nodes, order), len(nodes["keys"])
    entry_nodes, symbols = np.empty(count, np.int32), np.empty(count, np.int32)
    entry_of = np.full(count + 1, -1, np.int32)  # the last is for no node
    bounds, rows, creators = [0], [], [np.array([-1], np.int32)]
    for length in range(1, order + 1):
        level = np.flatnonzero(nodes["lengths"] == length).astype(np.int32)
        keys = _gather(nodes["keys"], level, np.empty(len(level), np.int64))
        for part in _chunks(len(keys)):
            keys[part] = entry_of[keys[part] >> 32].astype(np.int64) << 32 | keys[part] & 0xFFFFFFFF
        first, ranks = bounds[-1], np.argsort(keys)
        bounds.append(first + len(level))
        level = _gather(level, ranks, entry_nodes[first : bounds[-1]])
        keys = _gather(keys, ranks, ranks)
        for part in _chunks(len(level)):
            entry_of[level[part]] = np.arange(first + part.start, first + part.stop, dtype=np.int32)
        symbols[first : bounds[-1]] = keys  # their low halves
        rows.append((first + np.searchsorted(keys, creators[-1].astype(np.int64) << 32)).astype(np.int32))
        creating = _gather(is_context, level, np.empty(len(level), np.bool_))
        creators.append((first + np.flatnonzero(creating)).astype(np.int32))
        del keys, ranks
    del nodes["keys"], nodes["lengths"]
    shorter = _gather(nodes.pop("suffixes"), entry_nodes, np.empty(count, np.int32))
    _gather(entry_of, shorter, shorter)
    all_rows = np.concatenate([*rows, np.array([count], np.int32)])
    return _Numbering(entry_nodes, symbols, shorter, all_rows, bounds, np.concatenate(creators[1:]))


def _find_contexts(nodes: dict[str, Array], order: int) -> Array:
    """Whether each node is one: it has children or a back-off weight. The last place is for no node."""
    is_context = np.append((nodes["log_backoffs"] != 0) & (nodes["lengths"] < order), False)
    for part in _chunks(len(nodes["keys"])):
        is_context[nodes["keys"][part] >> 32] = True
    return is_context


def _powers(logarithms: Array, places: Array) -> Array:
    """10 to the power of the logarithms at these places."""
    powers = np.empty(len(places))
    for part in _chunks(len(places)):
        np.exp(np.log(10) * logarithms.take(places[part]).astype(np.float64), out=powers[part])
    return powers


def _gather(values: Array, places: Array, out: Array) -> Array:
    """out[:] = values[places], with no large temporary array, and hearing Ctrl-C. `out` may be `places`."""
    for part in _chunks(len(places)):
        out[part] = values.take(places[part])
    return out


def _chunks(count: int) -> list[slice]:
    return [slice(first, min(first + _CHUNK, count)) for first in range(0, count, _CHUNK)]
