"""The order in which an acceptor's states are solved: each after all that it leads to, as far as cycles allow."""

from collections import defaultdict
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel

RING_LOOPS = 4


class Component(NamedTuple):
    """States that all lead to each other, those nearest to acceptance first."""

    states: Array
    cyclic: bool
    parts: tuple["Component", ...] = ()  # if it is a long ring of loops: what is left when the ring is cut


class StateOrder(NamedTuple):
    states: Array  # an empty arc always leads to an earlier one
    cycles: list[Component]  # each is a run of `states`


def longest_paths(count: int, sources: Array, targets: Array, lengths: Array | None = None) -> Array | None:
    """For each of `count` states, the length of the longest path to it; or None if the arcs hold a cycle.

    `sources` must not fall. By default every arc has the length 1.
    """
    bounds, waiting = np.searchsorted(sources, np.arange(count + 1)), np.bincount(targets, minlength=count)
    lengths = np.ones(len(targets), np.int64) if lengths is None else lengths.astype(np.int64)
    depths = np.zeros(count, np.int64)
    reached = _walk(bounds, targets.astype(np.int64), lengths, waiting, np.empty(count, np.int64), depths)
    return depths if reached == count else None


def order_states(count: int, sources: Array, targets: Array, empty: Array) -> StateOrder:
    """The last state is the one that accepts, and the `empty` arcs hold no cycle."""
    if (depths := longest_paths(count, sources, targets)) is not None:
        return StateOrder(np.argsort(-depths, kind="stable"), [])
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    ends = np.array([targets, sources], np.int32)  # before scipy 1.15, dijkstra takes only 32-bit indices
    incoming = csr_array((np.ones(len(sources)), tuple(ends)), shape=(count, count))
    distances = np.minimum(dijkstra(incoming, indices=count - 1, unweighted=True), count)
    empty_depths = longest_paths(count, sources[empty], targets[empty])
    assert empty_depths is not None
    keys = distances - (count + 1) * empty_depths
    components = _components(sources, targets, keys)
    labels, spans = np.zeros(count, np.int64), np.zeros(count)
    for label, (states, _, _) in enumerate(components):
        labels[states], spans[states] = label, np.ptp(distances[states])
    short = (labels[sources] != labels[targets]) | (distances[targets] - distances[sources] <= spans[sources] / 2)
    parts = defaultdict(list)
    for part in _components(sources[short], targets[short], keys):
        parts[labels[part.states[0]]].append(part)
    rings = {label: found for label, found in parts.items() if sum(part.cyclic for part in found) >= RING_LOOPS}
    cycles = [whole._replace(parts=tuple(rings.get(i, ()))) for i, whole in enumerate(components) if whole.cyclic]
    return StateOrder(np.concatenate([component.states for component in components]), cycles)


def _components(sources: Array, targets: Array, keys: Array) -> list[Component]:
    """The strongly connected components, each after all that it leads to, and with its states in order of `keys`."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    edges = csr_array((np.ones(len(sources)), (sources, targets)), shape=(len(keys), len(keys)))
    count, labels = connected_components(edges, connection="strong")
    follows: dict[int, set[int]] = {label: set() for label in range(count)}
    for source, target in zip(labels[sources].tolist(), labels[targets].tolist(), strict=True):
        follows[source].add(target)
    members = np.split(np.lexsort((keys, labels)), np.cumsum(np.bincount(labels))[:-1])
    order = TopologicalSorter({label: later - {label} for label, later in follows.items()}).static_order()
    return [Component(members[label], label in follows[label]) for label in order]


@kernel
def _walk(bounds: Array, targets: Array, lengths: Array, waiting: Array, queue: Array, depths: Array) -> int:
    """Kahn's algorithm. `waiting` counts the arcs into each state. Returns how many states are behind no cycle."""
    done = queued = 0
    for state in range(len(waiting)):
        if waiting[state] == 0:
            queue[queued], queued = state, queued + 1
    while done < queued:
        state, done = queue[done], done + 1
        for arc in range(bounds[state], bounds[state + 1]):
            target = targets[arc]
            depths[target] = max(depths[target], depths[state] + lengths[arc])
            waiting[target] -= 1
            if waiting[target] == 0:
                queue[queued], queued = target, queued + 1
    return done


def useful_states(count: int, sources: Array, targets: Array, start: int, last: int) -> Array:
    """A mask of the states that lie on a path from `start` to `last`. The arcs may be in any order."""
    useful = np.ones(count, np.bool_)
    for origin, tails, heads in ((start, sources, targets), (last, targets, sources)):
        order, reached = np.argsort(tails, kind="stable"), np.zeros(count, np.bool_)
        bounds = np.searchsorted(tails[order], np.arange(count + 1))
        _flood(bounds, heads[order].astype(np.int64), int(origin), reached, np.empty(count, np.int64))
        useful &= reached
    return useful


@kernel
def _flood(bounds: Array, targets: Array, origin: int, reached: Array, stack: Array) -> None:
    stack[0], reached[origin], height = origin, True, 1
    while height:
        height -= 1
        for target in targets[bounds[stack[height]] : bounds[stack[height] + 1]]:
            if not reached[target]:
                stack[height], reached[target], height = target, True, height + 1
