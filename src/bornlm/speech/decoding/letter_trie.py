"""A trie of spelled words, as the lexicon and the hotwords use it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.bisection import place_of
from bornlm.compute.jit import helper

ROOT, OUTSIDE = 0, -1


class Branches(NamedTuple):
    """The children of node n are those from firsts[n] to firsts[n + 1], and their letters rise."""

    firsts: Array
    letters: Array


@dataclass(frozen=True, eq=False)
class LetterTrie:
    """Nodes are numbered by depth."""

    branches: Branches
    parents: Array
    levels: list[int]  # the first node of each depth, and then the number of nodes
    visits: Array  # the node that each letter of each word leads to
    ends: Array  # each word's last node

    @classmethod
    def of(cls, letters: Array, starts: Array) -> "LetterTrie":
        """Word w is letters[starts[w]:starts[w + 1]]."""
        base, lengths = int(letters.max(initial=0)) + 1, np.diff(starts)
        visits, ends = np.zeros(len(letters), np.int32), np.zeros(len(lengths), np.int64)
        edges, levels, words = [np.array([-base])], [0, 1], np.flatnonzero(lengths)
        while len(words):
            depth = len(edges) - 1
            places = starts[words] + depth
            distinct, ranks = np.unique(ends[words] * base + letters[places], return_inverse=True)
            ends[words] = visits[places] = levels[-1] + ranks
            edges.append(distinct)
            levels.append(levels[-1] + len(distinct))
            words = words[lengths[words] > depth + 1]
        parents, labels = np.divmod(np.concatenate(edges), base)
        firsts = np.searchsorted(parents, np.arange(len(parents) + 1))
        return cls(Branches(firsts.astype(np.int32), labels.astype(np.int32)), parents, levels, visits, ends)

    def __len__(self) -> int:
        return len(self.parents)

    def gather(self, values: Array, combine: np.ufunc, empty: float) -> Array:
        """For each node, the `values` of all the words that pass through it, combined."""
        totals = np.full(len(self), empty, float)
        combine.at(totals, self.ends, values)
        for first, stop in reversed(list(pairwise(self.levels[1:]))):
            combine.at(totals, self.parents[first:stop], totals[first:stop].copy())
        return totals


@helper
def descend(branches: Branches, node: int, letter: int) -> int:
    """The node's child for a letter, or OUTSIDE."""
    child = place_of(branches.letters, branches.firsts[node], branches.firsts[node + 1], letter)
    return child if child >= 0 else OUTSIDE
