"""Reading forward through a conditioned model, with many prefixes at once."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import dot
from bornlm.compute.jit import helper, kernel
from bornlm.compute.threads import in_parallel, raise_if_cancelled, thread_count, until_done
from bornlm.inference.conditioning import ConditionedModel, RankedEdges
from bornlm.inference.lookahead import PLAIN, Edges, LookAhead, ScaledMatrices, arc_weight, find, look_up
from bornlm.inference.product import START
from bornlm.inference.sweeps import Propagator
from bornlm.text import END


class Prefixes(NamedTuple):
    """Each row is a prefix, or a sum of them: the node of its S, and its unnormalised state taken through `left`."""

    nodes: Array
    states: ScaledMatrices


class Extensions(NamedTuple):
    parents: Array  # rows of some prefixes
    symbols: Array
    masses: Array  # log tr(rho' E): the mass of the matches that go on in this way

    def heaviest(self, count: int) -> "Extensions":
        """In falling order, with ties broken in a way that does not depend on the present one."""
        near = np.arange(len(self.masses))
        if len(near) > count:
            near = near[self.masses >= np.partition(self.masses, -count)[-count]]
        order = near[np.lexsort((self.symbols[near], self.parents[near], -self.masses[near]))[:count]]
        return Extensions(*(part[order] for part in self))


class _Descent(NamedTuple):
    """What a thread needs to walk down a prefix's sums to its heavy symbols."""

    ranking: RankedEdges
    summing: Array  # whether each node is a sum
    pieces: int  # the most edges among which one symbol's mass is split
    seen: Array  # for each symbol, the last prefix that was weighed with it
    stack: Array  # the sums that are still to be opened
    factors: Array  # and the weight with which each was reached


class PrefixExtender:
    """Extends prefixes, and weighs their extensions. It holds scratch space, so each query makes its own."""

    def __init__(self, conditioned: ConditionedModel) -> None:
        self._conditioned = conditioned
        self._lookaheads = [conditioned.lookahead() for _ in range(thread_count())]

    def empty(self) -> Prefixes:
        return self.enter(np.array([START]), ScaledMatrices(self._conditioned.operators.start[None], np.zeros(1)))

    def enter(self, nodes: Array, states: ScaledMatrices) -> Prefixes:
        """From states at nodes for E, each of which has one edge."""
        bounds, sources, slots, weights = self._conditioned.graph.edges
        edges = bounds[nodes]
        return Prefixes(sources[edges], self._through(states, np.arange(len(nodes)), slots[edges], weights[edges]))

    def extend(self, prefixes: Prefixes, parents: Array, symbols: Array) -> Prefixes:
        """Each of the rows `parents` by its symbol, which must be possible there."""
        arcs, weights, targets = np.empty(len(parents), np.int32), np.empty(len(parents)), np.empty_like(parents)
        _steps(self._lookaheads[0], prefixes.nodes[parents], symbols, arcs, weights, targets)
        return self.enter(targets, self._through(prefixes.states, parents, arcs, weights))

    def weigh(self, prefixes: Prefixes, symbols: Array) -> Array:
        """The log mass of each prefix's extension by each of `symbols`."""
        nodes = prefixes.nodes
        out, threads = np.empty((len(nodes), len(symbols))), thread_count(len(nodes) * len(symbols), least=2000)
        rows = np.array_split(np.argsort(nodes), threads)  # a node's effects stay in the processor's cache
        in_parallel(
            lambda i: until_done(partial(_weigh, self._lookaheads[i], prefixes, symbols, out), rows[i]), threads
        )
        return out

    def heaviest(self, prefixes: Prefixes, count: int, floor: float) -> Extensions:
        """The `count` heaviest extensions above `floor`, other than by the end. Heavy prefixes should come first."""
        conditioned, threads = self._conditioned, thread_count(len(prefixes.nodes), least=100)
        alphabet, items = len(conditioned.graph.nodes.column_of), len(conditioned.sum_graph.levels)
        ranking, summing, pieces = conditioned.ranking, conditioned.graph.summing, conditioned.sum_graph.pieces

        def job(i: int) -> Extensions:
            rows, bar, used, room = np.arange(i, len(prefixes.nodes), threads), floor, 0, 2 * count + alphabet
            out = Extensions(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
            descent = _Descent(
                ranking, summing, pieces, np.full(alphabet, -1), np.empty(items, np.int64), np.empty(items)
            )
            while len(rows):
                raise_if_cancelled()
                if used > 2 * count:  # keep the heaviest, which raises the bar for the rest
                    kept = Extensions(*(part[:used] for part in out)).heaviest(count)
                    used, bar = count, np.nextafter(kept.masses[-1], -np.inf)
                    out.parents[:used], out.symbols[:used], out.masses[:used] = kept
                done, used = _collect(self._lookaheads[i], descent, prefixes, rows, bar, out, used)
                rows = rows[done:]
            return Extensions(*(part[:used] for part in out)).heaviest(count)

        return Extensions(*map(np.concatenate, zip(*in_parallel(job, threads), strict=True))).heaviest(count)

    def _through(self, states: ScaledMatrices, rows: Array, slots: Array, weights: Array) -> ScaledMatrices:
        edges = Edges(np.arange(len(rows) + 1), rows.astype(np.int32), slots, weights)
        return Propagator(self._conditioned.operators, False, edges).of(states)


@helper
def _step(lookahead: LookAhead, node: int, symbol: int) -> tuple[int, float, int]:
    """From a node for S: the symbol's arc, its weight, and the node that it leads to, or -1."""
    nodes, arcs = lookahead.nodes, lookahead.arcs
    state = nodes.transitions[nodes.states[node], nodes.column_of[symbol]]
    if state < 0:
        return 0, 0.0, -1
    arc, weight = look_up(arcs, nodes.items[node] - len(arcs.automaton.parents), symbol)
    return arc, weight, find(nodes, state, arcs.targets[arc])


@helper
def _log_mass(lookahead: LookAhead, node: int, symbol: int, state: Array) -> float:
    arc, weight, target = _step(lookahead, node, symbol)
    if target < 0:
        return -np.inf
    return lookahead.scales[target] + np.log(weight * max(arc_weight(lookahead, arc, target, state), 0.0))


@kernel
def _steps(lookahead: LookAhead, nodes: Array, symbols: Array, arcs: Array, weights: Array, targets: Array) -> None:
    for i in range(len(nodes)):
        arcs[i], weights[i], targets[i] = _step(lookahead, nodes[i], symbols[i])


@kernel
def _weigh(lookahead: LookAhead, prefixes: Prefixes, symbols: Array, out: Array, rows: Array) -> int:
    """Weighs as many of `rows` as the allowance covers, and returns how many."""
    nodes, (states, scales) = prefixes
    count = min(len(rows), lookahead.allowance // len(symbols) + 1)
    for row in rows[:count]:
        for i in range(len(symbols)):
            out[row, i] = scales[row] + _log_mass(lookahead, nodes[row], symbols[i], states[row])
    return count


@kernel
def _collect(
    lookahead: LookAhead, descent: _Descent, prefixes: Prefixes, rows: Array, bar: float, out: Extensions, used: int
) -> tuple[int, int]:
    """Adds the extensions above `bar` to `out`, while room and allowance last. Returns the rows done and places used.

    A symbol's mass is split among at most `pieces` edges, so no sum lighter than bar / pieces needs to be opened.
    """
    (ranking, summing, pieces, seen, stack, factors), (nodes, (states, scales)), visited = descent, prefixes, 0
    for done, row in enumerate(rows):
        if used + len(seen) > len(out.masses) or visited > lookahead.allowance:
            return done, used
        least = np.exp(bar - scales[row] - lookahead.scales[nodes[row]]) / pieces
        stack[0], factors[0], height = nodes[row], 1.0, 1
        while height:
            height -= 1
            node, factor = stack[height], factors[height]
            for e in range(ranking.bounds[node], ranking.bounds[node + 1]):
                if factor * ranking.ceilings[e] < least:
                    break
                visited += 1
                source, arc, share = ranking.sources[e], ranking.slots[e], factor * ranking.shares[e]
                if arc == PLAIN:
                    if share * max(dot(states[row], lookahead.environments[source]), 0.0) < least:
                        continue
                    if summing[source]:
                        stack[height], factors[height], height = source, share, height + 1
                        continue
                    arc = ranking.slots[ranking.bounds[source]]
                symbol = lookahead.arcs.symbols[arc]
                if symbol != END and seen[symbol] != row:
                    seen[symbol] = row
                    mass = scales[row] + _log_mass(lookahead, nodes[row], symbol, states[row])
                    if mass > bar:
                        out.parents[used], out.symbols[used], out.masses[used] = row, symbol, mass
                        used += 1
    return len(rows), used
