"""Each context's sum over all symbols, as a graph with about one edge an entry, in which nothing is subtracted.

    S[c] = sum over w of weight(c, w) * T[arc(c, w)]

An entry that has its parent's arc, with at least the backed-off weight, only adds its excess to the parent's sum
times the back-off weight. Any other *replaces* the parent's entry. To subtract that one would lose a sum that is far
smaller than it, so a parent keeps the entries that some child replaces out of its *rest*, in a tree of partial sums.
The child takes the rest, and the few branches that cover what it does not replace.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.inference.lookahead import PLAIN, Arcs, Edges
from bornlm.instrument.contexts import ContextAutomaton

BRANCHES = 4
BATCHES = 4


class SumGraph(NamedTuple):
    """Its *items* are, in order, each context's E = left S left^H, each context's S, each arc's T = X E[target] X^H,
    and the rests and branches. Those other than E and T are *sums*.

    A sum's edge to a T has the arc as its slot. If no other sum reads that T, a graph leads the edge straight to E.
    """

    edges: Edges
    shared: Array  # for each arc, whether it is read through its T
    levels: Array  # an item reads only lower levels, except that a sum reads E and T, which are the highest
    batches: Array  # an item reads only its own batch and batch 0, with the same exception
    summing: Array  # whether each item is a sum
    pieces: int  # the most terms into which one symbol's weight is split


def build_sum_graph(automaton: ContextAutomaton, arcs: Arcs) -> SumGraph:
    contexts, count = len(automaton.parents), len(arcs.symbols)
    depths, batches = _depths_and_batches(automaton.parents)
    builder = _Builder(automaton, 2 * contexts + arcs.of_entry, 2 * contexts + count)
    rows, sources, weights = (np.concatenate(part) for part in zip(*builder.edges, strict=True))
    rows, sources, weights = rows[weights > 0], sources[weights > 0], weights[weights > 0]

    terms, everywhere = 2 * contexts + np.arange(count), np.arange(contexts)
    shared, arc = np.bincount(sources, minlength=builder.size)[terms] > 1, sources - 2 * contexts
    slots = np.where((arc >= 0) & (arc < count), arc, PLAIN)
    edges = edges_of(
        builder.size,
        np.concatenate([rows, everywhere, terms]),
        np.concatenate([sources, contexts + everywhere, arcs.targets]),
        np.concatenate([slots, PLAIN - 1 - everywhere, np.arange(count)]),
        np.concatenate([weights, np.ones(contexts + count)]),
    )
    height = len(builder.item_contexts) - 1
    top = height + 2 * depths.max() + 2
    levels = [np.full(contexts, top), height + 2 * depths + 1, np.full(count, top + 1)]
    levels += [
        height + 2 * depths[builder.item_contexts[0]],
        np.repeat(np.arange(height), list(map(len, builder.item_contexts[1:]))),
    ]
    level = np.concatenate(levels)
    item_contexts = np.concatenate([everywhere, everywhere, arcs.targets, *builder.item_contexts])
    return SumGraph(edges, shared, level, batches[item_contexts], level < top, int(depths.max()) + 1)


def edges_of(count: int, rows: Array, sources: Array, slots: Array, weights: Array) -> Edges:
    """From edges in any order, for `count` rows."""
    order = np.argsort(rows, kind="stable")
    bounds = np.append(0, np.cumsum(np.bincount(rows, minlength=count)))
    return Edges(bounds, sources[order].astype(np.int32), slots[order].astype(np.int32), weights[order])


class _Builder:
    """The sums' edges, as (rows, sources, weights). `terms` is each entry's T, and new items start at `size`."""

    def __init__(self, automaton: ContextAutomaton, terms: Array, size: int) -> None:
        self.edges: list[tuple[Array, Array, Array]] = []
        self.item_contexts: list[Array] = []  # the contexts of the rests, and then of each level of branches
        self.size, self._backoffs = size, automaton.backoffs
        context_of, shorter, contexts = automaton.entry_contexts(), automaton.shorter, len(automaton.parents)

        excess = automaton.weights - np.where(
            shorter < 0, 0, automaton.backoffs[context_of] * automaton.weights[shorter]
        )
        replacing = (shorter >= 0) & ((terms != terms[shorter]) | (excess < 0))
        fresh = np.flatnonzero(replacing)
        while len(fresh):  # an entry that is replaced must hold its symbol's whole weight
            fresh = shorter[fresh]
            fresh = fresh[(shorter[fresh] >= 0) & ~replacing[fresh]]
            replacing[fresh] = True
        replacers = np.bincount(shorter[replacing], minlength=len(terms))
        apart, kept = np.flatnonzero(replacers), replacers == 0
        apart = apart[np.lexsort((-replacers[apart], context_of[apart]))]  # what is often replaced shares a branch

        self._totals = totals = contexts + np.arange(contexts)
        self._rests = rests = totals.copy()
        split, children = np.unique(context_of[apart]), np.flatnonzero(automaton.parents >= 0)
        rests[split] = self._new_items(split)
        replaces, parents = (
            np.bincount(context_of[replacing], minlength=contexts)[children] > 0,
            automaton.parents[children],
        )
        self.edges += [
            (totals[split], rests[split], np.ones(len(split))),
            (rests[context_of[kept]], terms[kept], np.where(replacing, automaton.weights, excess)[kept]),
            (rests[children], np.where(replaces, rests[parents], totals[parents]), automaton.backoffs[children]),
        ]
        place = np.zeros(len(terms), np.int64)
        place[apart] = np.arange(len(apart))
        readers = context_of[replacing].astype(np.int64)
        self._grow_trees(context_of[apart], terms[apart], automaton.weights[apart], readers, place[shorter[replacing]])

    def _new_items(self, contexts: Array) -> Array:
        self.item_contexts.append(contexts)
        self.size += len(contexts)
        return np.arange(self.size - len(contexts), self.size)

    def _grow_trees(self, contexts: Array, items: Array, weights: Array, children: Array, omitted: Array) -> None:
        """All the trees' leaves, by context; context `children[i]` takes its parent's but for `omitted[i]`."""
        while count := len(items):
            firsts = np.searchsorted(contexts, contexts)
            leading = (np.arange(count) - firsts) % BRANCHES == 0
            branch, starts = np.cumsum(leading) - 1, np.flatnonzero(leading)

            touched, which = np.unique(children * count + branch[omitted], return_inverse=True)
            children, touched = np.divmod(touched, count)
            taken = np.arange(BRANCHES) < np.bincount(branch)[touched, None]
            taken[which, omitted - starts[branch[omitted]]] = False
            which, offsets = np.nonzero(taken)
            readers, members = children[which], starts[touched[which]] + offsets
            self.edges.append((self._rests[readers], items[members], self._backoffs[readers] * weights[members]))

            goes_on = np.bincount(firsts)[firsts[starts]] > BRANCHES  # otherwise the branch is its tree's top
            sums = self._totals[contexts[starts]]
            contexts = contexts[starts[goes_on]]
            sums[goes_on] = self._new_items(contexts)
            self.edges.append((sums[branch], items, weights))
            items, weights = sums[goes_on], np.ones(len(contexts))
            children, omitted = children[goes_on[touched]], (np.cumsum(goes_on) - 1)[touched[goes_on[touched]]]


def _depths_and_batches(parents: Array) -> tuple[Array, Array]:
    """A batch holds whole families. In an n-gram model, a family is the histories that end with one symbol."""
    depths, heads, above = np.zeros(len(parents), np.int64), np.arange(len(parents)), parents.copy()
    while len(deep := np.flatnonzero(above >= 0)):
        depths[deep] += 1
        heads[deep] = np.where(parents[above[deep]] >= 0, above[deep], heads[deep])
        above[deep] = parents[above[deep]]
    heads[parents[depths == 1]] = 0
    return depths, heads % BATCHES
