"""Numbering a product's nodes in the order in which they are computed."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors.ordering import Component, StateOrder
from bornlm.compute.jit import kernel
from bornlm.inference.backoff import ENVIRONMENT, FAMILIES, HEIGHTS, REST, BackOff
from bornlm.inference.graph import Edges, Nodes, ProductGraph, Stage
from bornlm.instrument.contexts import ContextAutomaton

BATCHES = 4  # a state on a cycle is cut into so many, so that a sweep uses some of its own results
_PHASES = 1 + 3 * BATCHES  # of a state: the sums of contexts with no parent, then each batch's sums and other kinds


class _Ranks(NamedTuple):
    """Of each of an acceptor's states."""

    places: Array
    cyclic: Array


def arrange(
    nodes: Nodes, edges: Edges, stored: Array, order: StateOrder, automaton: ContextAutomaton, backoff: BackOff
) -> ProductGraph:
    """From nodes of which the first two are FINISH and the start. One that is not `stored` merges with its reader."""
    states, steps = len(order.states), 2 * len(automaton.parents) + HEIGHTS
    ranks = _Ranks(np.empty(states, np.int64), np.zeros(states, np.bool_))
    ranks.places[order.states] = np.arange(states)
    for cycle in order.cycles:
        ranks.cyclic[cycle.states] = True
    kept = np.flatnonzero(stored)
    keys = np.empty(len(kept), np.int64)
    _sort_keys(keys, kept, nodes, ranks, automaton.parents, backoff)
    keys[:2] = -1, states * _PHASES * FAMILIES * steps
    by_key = np.argsort(keys)
    kept, groups = kept[by_key], keys[by_key] // steps

    numbers, count = np.full(len(stored), -1, np.int32), edges.bounds[len(stored)] - (len(stored) - len(kept))
    numbers[kept] = np.arange(len(kept))
    arranged = Edges(np.zeros(len(kept) + 1, np.int64), *(np.empty(count, array.dtype) for array in edges[1:]))
    _copy_edges(arranged, edges, kept, numbers)
    firsts = np.searchsorted(groups, np.arange(states + 1) * _PHASES * FAMILIES)
    stages = _stages(order.cycles, firsts[ranks.places], firsts[ranks.places + 1], len(kept))
    return ProductGraph(Nodes(*(array[kept] for array in nodes)), arranged, groups, stages)


def _stages(cycles: list[Component], starts: Array, stops: Array, count: int) -> list[Stage]:
    """State q has the nodes `starts[q]:stops[q]`."""

    def stage(component: Component) -> Stage:
        nodes = np.concatenate([np.arange(starts[state], stops[state]) for state in component.states])
        return Stage(nodes, component.cyclic, [found for part in component.parts if len((found := stage(part)).nodes)])

    stages, done = [], 1
    for cyclic in map(stage, cycles):
        if len(cyclic.nodes):
            stages += [Stage(np.arange(done, cyclic.nodes[0]), False, []), cyclic]
            done = cyclic.nodes[-1] + 1
    return [found for found in (*stages, Stage(np.arange(done, count), False, [])) if len(found.nodes)]


@kernel
def _sort_keys(keys: Array, kept: Array, nodes: Nodes, ranks: _Ranks, parents: Array, backoff: BackOff) -> None:
    """By state, phase and family. Within a family the branches come first, and then parents before their children."""
    for i, node in enumerate(kept):
        kind, state, context = np.int64(nodes.kinds[node]), nodes.states[node], np.int64(nodes.contexts[node])
        family = np.int64(backoff.families[context])
        phase = 1 + 3 * (family % BATCHES) * ranks.cyclic[state] + max(kind - ENVIRONMENT + 1, 0)
        if kind < ENVIRONMENT and parents[context] < 0 and not backoff.dense:
            phase = 0
        step = kind if kind < REST else HEIGHTS + 2 * context + (kind != REST)
        keys[i] = ((ranks.places[state] * _PHASES + phase) * FAMILIES + family) * (2 * len(parents) + HEIGHTS) + step


@kernel
def _copy_edges(out: Edges, edges: Edges, kept: Array, numbers: Array) -> None:
    used = 0
    for row, node in enumerate(kept):
        for edge in range(edges.bounds[node], edges.bounds[node + 1]):
            source, slot, weight = edges.sources[edge], edges.slots[edge], edges.weights[edge]
            if numbers[source] < 0:
                only = edges.bounds[source]
                source, slot, weight = edges.sources[only], edges.slots[only], weight + edges.weights[only]
            out.sources[used], out.slots[used], out.weights[used] = numbers[source], slot, weight
            out.arcs[used], used = edges.arcs[edge], used + 1
        out.bounds[row + 1] = used
