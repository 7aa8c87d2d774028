"""Running a conditioned model's graph forward: R[node] is the sum of the states of the prefixes that reach it.

R is held in such units that tr(R E), for the node's matrix E without its scale, is the node's share of the whole mass.
So it needs no scale of its own.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import add, assign
from bornlm.compute.jit import kernel
from bornlm.compute.threads import until_done
from bornlm.inference.backoff import SUM, TERM
from bornlm.inference.conditioning import ConditionedModel
from bornlm.inference.graph import (
    FINISH,
    LEFT,
    NO_ARC,
    PLAIN,
    LookAhead,
    ScaledMatrices,
    chooses_symbol,
    entry_of,
    fetch_ahead,
    overlap,
)
from bornlm.inference.krylov import norm
from bornlm.inference.operators import left_for, operator_of, push_state
from bornlm.inference.solver import solve_linear
from bornlm.inference.sweeps import read_early

PERIOD = 12  # positions between two looks at whether R has become steady
STEADY = 1e-8


class Visits(NamedTuple):
    """R for each node that is `active`. The other matrices mean nothing."""

    matrices: Array
    active: Array


class Flows(NamedTuple):
    """The share of the mass that passes through each symbol, and through each of the acceptor's arcs."""

    symbols: Array
    arcs: Array


class _Rules(NamedTuple):
    """What a pass does with each active node."""

    lowest: int = FINISH + 1  # nothing is sent to a node before this one
    settled: bool = False  # if so a node keeps its R, and sends nothing back round a cycle
    counting: bool = True  # whether flows are added up
    stepping: bool = True  # whether anything is sent on past a symbol
    only_symbol: int = -1  # if there is one, no edge is followed but those with its operator


class ForwardPass:
    """Forward sums over a graph that was `expanded`. It holds scratch space, so each query makes its own."""

    def __init__(self, conditioned: ConditionedModel) -> None:
        self._conditioned, self._graph, self._lookahead = conditioned, conditioned.graph, conditioned.lookahead()

    def visits(self) -> tuple[Visits, Flows]:
        """Over the prefixes of all lengths."""
        visits, flows = self._start(), self._no_flows()
        for stage in self._graph.stages[::-1]:
            if stage.cyclic and len(returns := read_early(self._graph, stage.nodes)):
                self._add_returns(visits, stage.nodes, returns)
            self._spread(visits, visits, flows, _Rules(settled=True), stage.nodes[::-1].copy())
        return visits, flows

    def arc_flows(self) -> Array:
        """The share of the mass that passes through each of the acceptor's arcs, empty ones too."""
        return self.visits()[1].arcs

    def by_position(self, extrapolating: bool = False) -> Iterator[Array]:
        """For each position in turn, the share of each symbol there, the end included.

        Far into a sequence, R only shrinks by a constant factor. If `extrapolating`, the shares then follow from that.
        """
        now, later, is_term = self._start(), self._no_visits(), self._graph.nodes.kinds[::-1] == TERM
        rows = np.arange(len(self._graph))[::-1][np.argsort(is_term, kind="stable")]
        earlier, factor = Visits(np.empty(0), np.empty(0, np.bool_)), 0.0
        while not factor:
            period = []
            for _ in range(PERIOD):
                if not now.active.any():
                    return
                self._spread(now, later, flows := self._no_flows(), _Rules(), rows)
                now, later = later, now
                period.append(flows.symbols)
                yield flows.symbols
            if extrapolating:
                latest = Visits(now.matrices[now.active], now.active.copy())
                earlier, factor = latest, _common_factor(earlier, latest)
        for repeats in count(1):
            yield from (factor**repeats * shares for shares in period)

    def after(self, visits: Visits, symbols: Array) -> Iterator[Array]:
        """For each of `symbols`, the share of each symbol that directly follows it."""
        graph, arrivals, slots = self._graph, self._no_visits(), self._graph.edges.slots
        keys = np.unique(
            self._conditioned.model.automaton.symbols[slots[slots >= 0]].astype(np.int64) * len(graph)
            + graph.rows[slots >= 0]
        )
        sums = np.flatnonzero(graph.nodes.kinds != TERM)[::-1].copy()
        for symbol in symbols.tolist():
            first, last = np.searchsorted(keys, [symbol * len(graph), (symbol + 1) * len(graph)])
            flows, rules = self._no_flows(), _Rules(lowest=FINISH + 1, settled=True, counting=False, only_symbol=symbol)
            self._spread(visits, arrivals, flows, rules, keys[first:last] % len(graph))
            self._spread(arrivals, arrivals, flows, _Rules(stepping=False), sums)
            yield flows.symbols

    def _add_returns(self, visits: Visits, nodes: Array, returns: Array) -> None:
        """Add to a cyclic stage all that comes round again: y = F(R + y), where F is what one pass sends back."""
        rows, rules, flows = nodes[::-1].copy(), _Rules(lowest=int(nodes[0]), counting=False), self._no_flows()
        entered = nodes[visits.active[nodes]]
        arrivals = visits.matrices[entered]

        def go_round(out: Array) -> None:
            self._spread(visits, visits, flows, rules, rows)
            out[:] = visits.matrices[returns]
            out[~visits.active[returns]], visits.active[returns] = 0, False

        def apply(vector: Array, out: Array) -> None:
            visits.matrices[returns], visits.active[returns] = vector, True
            go_round(out)

        go_round(first_round := self._conditioned.operators.matrices(len(returns)))
        total = solve_linear(apply, first_round)
        visits.matrices[entered], visits.active[entered], visits.active[returns] = 0, True, True
        visits.matrices[returns] = total
        visits.matrices[entered] += arrivals

    def _spread(self, now: Visits, later: Visits, flows: Flows, rules: _Rules, rows: Array) -> None:
        until_done(partial(_spread, self._lookahead, now, later, flows, rules), rows)

    def _start(self) -> Visits:
        visits, start = self._no_visits(), self._conditioned.model.start
        visits.matrices[-1] = start / np.vdot(start, self._conditioned.environments.matrices[-1])
        visits.active[-1] = True
        return visits

    def _no_visits(self) -> Visits:
        return Visits(self._conditioned.operators.matrices(len(self._graph)), np.zeros(len(self._graph), np.bool_))

    def _no_flows(self) -> Flows:
        acceptor = self._conditioned.acceptor
        return Flows(np.zeros(len(acceptor.columns.of_symbol)), np.zeros(len(acceptor.arcs.targets)))


def _common_factor(before: Visits, after: Visits) -> float:
    """The number by which all of R has been multiplied, or 0 if there is none. `before` is overwritten."""
    if not np.array_equal(before.active, after.active) or not (size := norm(before.matrices)):
        return 0.0
    factor = norm(after.matrices) / size
    difference = np.subtract(
        np.multiply(before.matrices, factor, out=before.matrices), after.matrices, out=before.matrices
    )
    return factor if norm(difference) < STEADY * factor * size else 0.0


@kernel
def _spread(lookahead: LookAhead, now: Visits, later: Visits, flows: Flows, rules: _Rules, rows: Array) -> int:
    """Send each active node's R along its edges: to `later` through a symbol's operator, and otherwise to `now`.

    Does as many of `rows` as the allowance covers, and returns how many.
    """
    model, nodes, edges, scales, work = (
        lookahead.model,
        lookahead.nodes,
        lookahead.edges,
        lookahead.scales,
        lookahead.work,
    )
    symbols, visited = model.automaton.symbols, 0
    for done, node in enumerate(rows):
        if not now.active[node]:
            continue
        if visited > model.allowance:
            return done
        now.active[node], visited = rules.settled, visited + edges.bounds[node + 1] - edges.bounds[node]
        for e in range(edges.bounds[node], edges.bounds[node + 1]):
            source, slot, state = edges.sources[e], edges.slots[e], now.matrices[node]
            receivers = later.matrices if slot >= 0 else now.matrices
            fetch_ahead(model, nodes, edges, ScaledMatrices(receivers, scales), e, -1)
            if scales[source] == -np.inf or (
                rules.only_symbol >= 0 and (slot < 0 or symbols[slot] != rules.only_symbol)
            ):
                continue
            chosen = chooses_symbol(nodes, edges, e)
            counted = rules.counting and edges.arcs[e] != NO_ARC
            sent = source >= rules.lowest and (rules.stepping or not chosen)
            sent = sent and not (rules.settled and source > node and rules.only_symbol < 0)
            if not (counted or sent):
                continue
            share, environment = (
                np.exp(edges.weights[e] + scales[source] - scales[node]),
                lookahead.environments[source],
            )
            if slot > PLAIN and source == FINISH:
                environment = model.effects[operator_of(model, slot)]
            elif slot not in (PLAIN, LEFT):
                push_state(work[4, 0], state, model.bank[operator_of(model, slot)], work)
                state = work[4, 0]
            if slot != PLAIN and nodes.kinds[source] == SUM:
                push_state(work[4, 1], state, left_for(model, nodes.contexts[source], work)[0], work)
                state = work[4, 1]
            if counted:
                flow = share * overlap(state, environment)
                flows.arcs[edges.arcs[e]] += flow
                if chosen:
                    flows.symbols[symbols[entry_of(nodes, edges, e)]] += flow
            if sent:
                active = later.active if slot >= 0 else now.active
                if active[source]:
                    add(receivers[source], state, share)
                else:
                    assign(receivers[source], state, share)
                    active[source] = True
    return len(rows)
