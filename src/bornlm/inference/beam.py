"""What every beam search shares, as helpers that kernels call.

A search keeps its own array of hypotheses. At each step it

1. extends them, and scores the new symbols with `beam_histories.extend`, for one model or a mixture;
2. merges those that are the same, by giving each a key with `mix` and looking that up with `find_or_add`;
3. keeps the best, with `cutoff`.

A `beam_tree.Tree` records how each hypothesis came about. Kernels cannot allocate, so every array has a fixed size. A
kernel that finds one full gives up its step and returns. Python then frees what no hypothesis needs, or makes the
array larger, and the kernel takes that step again.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import helper

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which spreads keys evenly
_HALF = np.uint64(32)
_NEGLIGIBLE = -24.0  # a term that many nats below another adds under 1e-10 to their sum


class KeyTable(NamedTuple):
    """A hash table from 64-bit keys to indices, which `forget` empties at no cost."""

    cells: Array  # (a power of two, 2): a key, and then its generation times 2^32 plus its index
    generation: Array  # (1): cells of any other generation are empty


def new_key_table(most_keys: int) -> KeyTable:
    return KeyTable(np.zeros((1 << (2 * most_keys - 1).bit_length(), 2), np.uint64), np.ones(1, np.uint64))


@helper
def mix(key: np.uint64, value: int) -> np.uint64:
    """The key of a sequence, from its last value and the key of the rest. Two sequences share one once in 2^64."""
    mixed = (np.uint64(key) ^ np.uint64(value + 1)) * _GOLDEN + _GOLDEN
    return mixed ^ (mixed >> _HALF)


@helper
def find_or_add(table: KeyTable, key: np.uint64, index: int) -> int:
    """The index that the table holds for `key`. If it has none, that becomes `index`."""
    cells, generation, last = table.cells, table.generation[0], np.uint64(len(table.cells) - 1)
    cell = ((key * _GOLDEN) >> _HALF) & last
    while cells[cell, 1] >> _HALF == generation:
        if cells[cell, 0] == key:
            return int(np.int32(cells[cell, 1]))
        cell = (cell + np.uint64(1)) & last
    cells[cell, 0], cells[cell, 1] = key, (generation << _HALF) | np.uint64(index)
    return index


@helper
def forget(table: KeyTable) -> None:
    table.generation[0] += np.uint64(1)
    if table.generation[0] >> _HALF:  # the count starts again, so no old cell may be left
        table.generation[0] = 1
        for cell in range(len(table.cells)):
            table.cells[cell, 1] = 0


@helper
def log_add(first: float, second: float) -> float:
    """log(exp(first) + exp(second)), either of which may be -inf."""
    larger, smaller = max(first, second), min(first, second)
    return larger + np.log(1 + np.exp(smaller - larger)) if smaller - larger > _NEGLIGIBLE else larger


@helper
def cutoff(scores: Array, count: int, width: int) -> float:
    """The `width`-th largest of the first `count` scores, which it reorders; or -inf if there are fewer.

    This is quickselect, with a partition that has no branch for the processor to guess.
    """
    if count < width:
        return -np.inf
    low, high = 0, count
    while high - low > 1:
        middle = (low + high) >> 1
        pivot = scores[middle]
        scores[middle] = scores[high - 1]
        larger, equal = low, 0
        for i in range(low, high - 1):
            score = scores[i]
            scores[i], scores[larger] = scores[larger], score
            larger, equal = larger + (score > pivot), equal + (score == pivot)
        if larger >= width:
            high = larger
        elif larger + equal + 1 >= width:
            return pivot
        else:
            scores[high - 1] = scores[larger]
            low = larger + 1
    return scores[low]
