"""Extending the prefixes of texts by one symbol, and weighing each extension by all the paths that go on from it.

A text can have many paths, so a prefix has one state of the model and a weighted set of nodes, its *frontier*.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors.arcs import END_COLUMN, Arcs, first_arc
from bornlm.compute.algebra import assign, scale
from bornlm.compute.jit import helper, kernel
from bornlm.compute.threads import raise_if_cancelled
from bornlm.inference.backoff import ENVIRONMENT, TERM
from bornlm.inference.conditioning import ConditionedModel
from bornlm.inference.graph import FINISH, LookAhead, chooses_symbol, edge_effect, entry_of, overlap
from bornlm.inference.operators import left_for, operator_of, push_state
from bornlm.instrument.contexts import find_entry
from bornlm.text import END

_NONE = -1


class Extensions(NamedTuple):
    """Prefixes, each of which is one label longer than its parent."""

    parents: Array
    labels: Array  # the symbol, unless the acceptor has labels
    entries: Array
    masses: Array  # the logarithm of the mass of the texts that start in this way
    frontiers: Array  # the first of its links

    def heaviest(self, count: int) -> "Extensions":
        """In falling order, with ties broken in a way that does not depend on the present one."""
        near = np.arange(len(self.masses))
        if len(near) > count:
            near = near[self.masses >= np.partition(self.masses, -count)[-count]]
        return self.take(near[np.lexsort((self.labels[near], self.parents[near], -self.masses[near]))[:count]])

    def take(self, rows: Array | slice) -> "Extensions":
        return Extensions(*(part[rows] for part in self))


class Links(NamedTuple):
    """Linked lists of nodes, with the logarithms of their weights."""

    nodes: Array
    weights: Array
    following: Array


class PrefixStates(NamedTuple):
    matrices: Array  # (prefixes, 2, P, P): the memory, with the trace 1, and the same after the context's `left`
    scales: Array  # the logarithm of the trace that was taken out
    ends: Array  # the logarithm of the mass of the text that ends here


class Level(NamedTuple):
    """Prefixes of one length, and the states of their parents."""

    prefixes: Extensions
    links: Links
    before: PrefixStates


class _Tally(NamedTuple):
    """Sums that cannot overflow: each is `sums[i] * exp(references[i])`. It is empty if `sums[i]` is 0."""

    references: Array
    sums: Array


class _Descent(NamedTuple):
    """What is needed to walk down from a frontier to the edges on which a symbol is chosen."""

    arcs: Arcs
    pieces: int  # for a set of sequences, the most edges among which one symbol's mass is split; otherwise 0
    node_weights: _Tally
    heap: Array  # of the nodes that are still to be opened, with the latest on top
    label_masses: _Tally
    label_entries: Array
    label_links: Array
    touched: Array  # the labels that have a link
    links: Links  # of the prefix in hand
    counts: Array  # of `heap`, `touched` and `links`; and then of the extensions and links that have been put out


_HEAP, _TOUCHED, _LINKS, _PUT_OUT, _LINKS_OUT = range(5)


class PrefixExtender:
    """It holds scratch space, so each query makes its own."""

    def __init__(self, conditioned: ConditionedModel) -> None:
        self._conditioned, self._lookahead, acceptor = conditioned, conditioned.lookahead(), conditioned.acceptor
        nodes, edges = len(conditioned.graph), len(conditioned.graph.edges.sources)
        self._labels = labels = max(len(acceptor.columns.of_symbol), int(acceptor.arcs.labels.max(initial=0)) + 1)
        self._descent = _Descent(
            arcs=acceptor.arcs,
            pieces=conditioned.pieces,
            node_weights=_Tally(np.empty(nodes), np.zeros(nodes)),
            heap=np.empty(nodes, np.int64),
            label_masses=_Tally(np.empty(labels), np.zeros(labels)),
            label_entries=np.empty(labels, np.int64),
            label_links=np.full(labels, _NONE),
            touched=np.empty(labels, np.int64),
            links=_new_links(labels if conditioned.pieces else edges),
            counts=np.zeros(5, np.int64),
        )

    def first_level(self) -> Level:
        """The empty prefix."""
        prefixes = Extensions(*(np.array([value]) for value in (0, END, _NONE, 0.0, 0)))
        links = Links(np.array([self._conditioned.graph.start]), np.zeros(1), np.array([_NONE]))
        return Level(prefixes, links, self._new_states(1))

    def extend(self, level: Level, count: int, floor: float) -> Level:
        """The `count` heaviest extensions above `floor`, other than by the end. Heavy prefixes should come first."""
        size, counts, bar, done = len(level.prefixes.masses), self._descent.counts, floor, 0
        room, states = 2 * min(count, size * self._labels) + self._labels, self._new_states(size)
        out = Extensions(*(np.empty(room, part.dtype) for part in level.prefixes))
        links = _new_links(2 * len(self._descent.links.nodes))
        counts[:] = 0
        while done < size:
            raise_if_cancelled()
            if counts[_PUT_OUT] + self._labels > room:  # keep the heaviest, which raises the bar for the rest
                kept = out.take(slice(counts[_PUT_OUT])).heaviest(count)
                counts[_PUT_OUT], bar = count, np.nextafter(kept.masses[-1], -np.inf)
                for part, values in zip(out, kept, strict=True):
                    part[:count] = values
            if (used := counts[_LINKS_OUT]) + len(self._descent.links.nodes) > len(links.nodes):
                old, links = links, _new_links(2 * len(links.nodes))
                for part, values in zip(links, old, strict=True):
                    part[:used] = values[:used]
            done = _extend(self._lookahead, self._descent, level, Level(out, links, states), bar, done)
        return Level(out.take(slice(counts[_PUT_OUT])).heaviest(count), links, states)

    def _new_states(self, count: int) -> PrefixStates:
        return PrefixStates(self._conditioned.operators.matrices(count, 2), np.empty(count), np.empty(count))


def _new_links(count: int) -> Links:
    return Links(np.empty(count, np.int64), np.empty(count), np.empty(count, np.int64))


@helper
def _add_to(tally: _Tally, i: int, logarithm: float, factor: float) -> None:
    """Add factor * exp(logarithm), for a factor above 0."""
    gap = logarithm - tally.references[i]
    if tally.sums[i] == 0:
        tally.references[i], tally.sums[i] = logarithm, factor
    elif gap > 0:
        tally.references[i], tally.sums[i] = logarithm, tally.sums[i] * np.exp(-gap) + factor
    else:
        tally.sums[i] += factor * np.exp(gap)


@helper
def _take_from(tally: _Tally, i: int) -> float:
    """The logarithm of a sum, which is then emptied."""
    total, tally.sums[i] = tally.sums[i], 0.0
    if total == 0:
        return -np.inf
    return tally.references[i] + (0.0 if total == 1 else np.log(total))


@helper
def _reach(descent: _Descent, node: int, weight: float) -> None:
    heap = descent.heap
    if descent.node_weights.sums[node] == 0:
        place = descent.counts[_HEAP]
        descent.counts[_HEAP] += 1
        while place > 0 and heap[(place - 1) >> 1] < node:
            heap[place], place = heap[(place - 1) >> 1], (place - 1) >> 1
        heap[place] = node
    _add_to(descent.node_weights, node, weight, 1.0)


@helper
def _pop(descent: _Descent) -> int:
    descent.counts[_HEAP] -= 1
    heap, count, place = descent.heap, descent.counts[_HEAP], 0
    top, last = heap[0], heap[count]
    while 2 * place + 1 < count:
        child = 2 * place + 1
        if child + 1 < count and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] < last:
            break
        heap[place], place = heap[child], child
    heap[place] = last
    return top


@helper
def _link(descent: _Descent, label: int, entry: int, node: int, weight: float) -> None:
    """A path with this label and weight leads to the node."""
    counts, links, link = descent.counts, descent.links, descent.counts[_LINKS]
    if descent.label_links[label] == _NONE:
        descent.touched[counts[_TOUCHED]], descent.label_entries[label] = label, entry
        counts[_TOUCHED] += 1
    links.nodes[link], links.weights[link], links.following[link] = node, weight, descent.label_links[label]
    descent.label_links[label], counts[_LINKS] = link, link + 1


@helper
def _advance(lookahead: LookAhead, level: Level, row: int, states: PrefixStates) -> int:
    """Work out a prefix's state from its parent's, and return its context."""
    model, work, parent, entry = (
        lookahead.model,
        lookahead.work,
        level.prefixes.parents[row],
        level.prefixes.entries[row],
    )
    memory, context, states.scales[row] = states.matrices[row, 0], model.start_context, 0.0
    if entry == _NONE:
        assign(memory, model.start, 1.0)
    else:
        before = level.before.matrices[parent, 0 if model.automaton.symbols[entry] == model.unknown else 1]
        trace = push_state(memory, before, model.bank[operator_of(model, entry)], work)
        scale(memory, 1 / trace)
        context, states.scales[row] = model.automaton.targets[entry], level.before.scales[parent] + np.log(trace)
    push_state(states.matrices[row, 1], memory, left_for(model, context, work)[0], work)
    return context


@helper
def _descend(lookahead: LookAhead, descent: _Descent, states: Array, context: int, base: float, least: float) -> int:
    """Open the nodes on the heap, and those that they lead to. Returns the number of edges that it looked at.

    For a set of sequences, the frontier is one node with the weight `base`, no piece of a sum is opened that is lighter
    than `least`, and a symbol of which a piece is heavier gets its whole weight. The end symbol is then left out.
    """
    model, nodes, edges, scales, visited = lookahead.model, lookahead.nodes, lookahead.edges, lookahead.scales, 0
    automaton, pruning, norm = model.automaton, descent.pieces > 0, np.sqrt(overlap(states[1], states[1]))
    while descent.counts[_HEAP]:
        node = _pop(descent)
        weight, state = _take_from(descent.node_weights, node), states[0 if nodes.kinds[node] == ENVIRONMENT else 1]
        visited += edges.bounds[node + 1] - edges.bounds[node]
        for e in range(edges.bounds[node], edges.bounds[node + 1]):
            source, chosen, reached = edges.sources[e], chooses_symbol(nodes, edges, e), weight + edges.weights[e]
            if scales[source] == -np.inf:
                continue
            if pruning and nodes.kinds[node] != ENVIRONMENT:
                needed = np.exp(least - reached - scales[source])
                if norm * lookahead.norms[e] < needed:
                    continue
                if not chosen and overlap(state, lookahead.environments[source]) < needed:
                    continue
            if not chosen:
                _reach(descent, source, reached)
                continue
            entry = entry_of(nodes, edges, e)
            label = descent.arcs.labels[edges.arcs[e]] if len(descent.arcs.labels) else automaton.symbols[entry]
            if pruning and (label == END or descent.label_links[label] != _NONE):
                continue
            if pruning and descent.pieces > 1:
                own, backoff = find_entry(automaton, context, label)
                reached = base + np.log(backoff * automaton.weights[own])
            response = overlap(state, edge_effect(lookahead, e)[0])
            if response > 0:
                _add_to(descent.label_masses, label, reached + scales[source], response)
                if nodes.kinds[source] == TERM:
                    only = edges.bounds[source]
                    source, reached = edges.sources[only], reached + edges.weights[only]
                _link(descent, label, entry, source, reached)
    return visited


@helper
def _scan(lookahead: LookAhead, descent: _Descent, state: Array, context: int, base: float, least: float) -> int:
    """The same where whatever follows is accepted, so that the model's own entries are the edges."""
    model, automaton, above, visited = lookahead.model, lookahead.model.automaton, context, 0
    bar = np.exp(least - base) / np.sqrt(overlap(state, state))
    while above >= 0:
        for listed in range(automaton.rows[above], automaton.rows[above + 1]):
            symbol = automaton.symbols[listed]
            if automaton.weights[listed] * model.strengths[automaton.operators[listed]] <= bar:
                continue
            if symbol != END and descent.label_links[symbol] == _NONE:
                entry, backoff = find_entry(automaton, context, symbol)
                weight = backoff * automaton.weights[entry]
                response = weight * overlap(state, model.effects[automaton.operators[entry]])
                if response > 0:
                    _add_to(descent.label_masses, symbol, base, response)
                    _link(descent, symbol, entry, FINISH, base + np.log(weight))
        visited += automaton.rows[above + 1] - automaton.rows[above]
        bar, above = bar / automaton.backoffs[above], automaton.parents[above]
    return visited


@helper
def _put_out(descent: _Descent, row: int, shift: float, bar: float, out: Level) -> None:
    """The extensions of the prefix in hand that are above the bar, once `shift` is added to their masses."""
    counts, (prefixes, links, _) = descent.counts, out
    for label in descent.touched[: counts[_TOUCHED]]:
        mass, link = shift + _take_from(descent.label_masses, label), descent.label_links[label]
        if mass > bar:
            new, first = counts[_PUT_OUT], _NONE
            while link != _NONE:
                copy = counts[_LINKS_OUT]
                links.nodes[copy], links.weights[copy] = descent.links.nodes[link], descent.links.weights[link]
                links.following[copy], first, link = first, copy, descent.links.following[link]
                counts[_LINKS_OUT] += 1
            prefixes.parents[new], prefixes.labels[new], prefixes.entries[new] = (
                row,
                label,
                descent.label_entries[label],
            )
            prefixes.masses[new], prefixes.frontiers[new], counts[_PUT_OUT] = mass, first, new + 1
        descent.label_links[label] = _NONE
    counts[_TOUCHED] = counts[_LINKS] = 0


@kernel
def _extend(lookahead: LookAhead, descent: _Descent, level: Level, out: Level, bar: float, first: int) -> int:
    """Extends prefixes from the `first`, while room and allowance last. Returns the first that is not done."""
    model, counts, states, visited = lookahead.model, descent.counts, out.before, 0
    for row in range(first, len(level.prefixes.masses)):
        full = counts[_PUT_OUT] + len(descent.touched) > len(out.prefixes.masses)
        if full or counts[_LINKS_OUT] + len(descent.links.nodes) > len(out.links.nodes) or visited > model.allowance:
            return row
        context, link = _advance(lookahead, level, row, states), level.prefixes.frontiers[row]
        node, base, inner = level.links.nodes[link], level.links.weights[link], states.matrices[row, 1]
        if level.prefixes.entries[row] == _NONE:  # the start has one edge
            node = lookahead.edges.sources[lookahead.edges.bounds[node]]
        least, end = bar - states.scales[row], -np.inf
        if descent.pieces and node == FINISH:
            visited += 10 + _scan(lookahead, descent, inner, context, base, least)
        else:
            while link != _NONE:
                _reach(descent, level.links.nodes[link], level.links.weights[link])
                link = level.links.following[link]
            least -= np.log(max(descent.pieces, 1))
            visited += 10 + _descend(lookahead, descent, states.matrices[row], context, base, least)
            end = _take_from(descent.label_masses, END)
        if descent.pieces and (node == FINISH or _accepts(descent.arcs, lookahead.nodes.states[node])):
            entry, backoff = find_entry(model.automaton, context, END)
            response = overlap(inner, model.effects[model.automaton.operators[entry]])
            end = base + np.log(backoff * model.automaton.weights[entry] * response)
        states.ends[row] = states.scales[row] + end
        _put_out(descent, row, states.scales[row], bar, out)
    return len(level.prefixes.masses)


@helper
def _accepts(arcs: Arcs, state: int) -> bool:
    arc = first_arc(arcs, state, END_COLUMN)
    return arc < arcs.bounds[state + 1] and arcs.columns[arc] == END_COLUMN
