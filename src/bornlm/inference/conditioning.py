"""A model conditioned on an acceptor: the environments that every query starts from.

    E[q, c] = sum over w, a of K[c,w,a] E[delta(q,w), next_context[c,w]] K[c,w,a]^H

with E = I after the end symbol in an accepting state, and P(accepted) = tr(rho_0 E[start]).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors import Acceptor, anything
from bornlm.compute import planes
from bornlm.errors import BornlmError
from bornlm.inference.lookahead import LookAhead, ScaledMatrices
from bornlm.inference.operators import PreciseOperators
from bornlm.inference.product import FINISH, START, ProductGraph, product
from bornlm.inference.solver import solve
from bornlm.inference.sum_graph import SumGraph, build_sum_graph
from bornlm.inference.sweeps import Propagator
from bornlm.instrument import Instrument
from bornlm.text import Vocabulary

CACHE_BYTES = 64 << 20  # of arcs' effects, for each thread
COPY_ROWS = 512


class RankedEdges(NamedTuple):
    """A graph's edges, with each node's in falling order of `ceilings`."""

    bounds: Array
    sources: Array
    slots: Array
    shares: Array  # the edge's weight, times its source's scale over its node's
    ceilings: Array  # the most that the edge can add to tr(rho E), in the node's scale, for a rho of norm 1


@dataclass(frozen=True, eq=False)
class ConditionedModel:
    operators: PreciseOperators
    sum_graph: SumGraph
    graph: ProductGraph
    environments: ScaledMatrices
    log_normaliser: float = 0.0  # log P(the sequence holds only usable symbols)

    @property
    def log_mass(self) -> float:
        """log tr(rho_0 E[start])"""
        overlap = np.vdot(self.operators.start, self.environments.matrices[START])
        return float(np.log(overlap) + self.environments.scales[START]) if overlap > 0 else -np.inf

    @property
    def logprob(self) -> float:
        return min(self.log_mass - self.log_normaliser, 0.0)

    def possible(self) -> "ConditionedModel":
        if self.log_mass == -np.inf:
            raise BornlmError("the model gives probability 0 to every sequence that matches the pattern")
        return self

    def lookahead(self) -> LookAhead:
        """What a kernel needs to look ahead. Each thread takes its own."""
        nodes, operators = self.graph.nodes, self.operators
        places = min(len(nodes.transitions) * len(operators.strengths), max(1, CACHE_BYTES // operators.start.nbytes))
        return LookAhead(
            bank=operators.bank,
            left=operators.left,
            arcs=operators.arcs,
            nodes=nodes,
            environments=self.environments.matrices,
            scales=self.environments.scales,
            effects=operators.matrices(places),
            holders=np.full(places, -1),
            work=operators.matrices(2, 2),
            allowance=operators.allowance,
        )

    @cached_property
    def ranking(self) -> RankedEdges:
        (bounds, sources, slots, weights), rows, scales = self.graph.edges, self.graph.rows, self.environments.scales
        gaps = scales[sources] - np.where(scales > -np.inf, scales, np.inf)[rows]
        shares = weights * np.exp(np.minimum(gaps, 600))
        ceilings = shares * np.where(slots >= 0, self.operators.strengths[slots.clip(0)], 1)
        # Positive floats sort as their bits do. Rounding up keeps each ceiling a bound.
        ceilings = np.nextafter(np.minimum(ceilings, 1e38).astype(np.float32), np.float32(np.inf))
        order = np.argsort((rows.astype(np.int64) << 32) - ceilings.view(np.int32), kind="stable")
        return RankedEdges(bounds, sources[order], slots[order], shares[order], ceilings[order])


class Conditioner:
    """Conditions one model on acceptors, and keeps each result for as long as its acceptor lives."""

    def __init__(self, instrument: Instrument, vocabulary: Vocabulary) -> None:
        self.anything = anything(vocabulary)
        self._operators = PreciseOperators.of(instrument)
        self._sum_graph = build_sum_graph(instrument.automaton, self._operators.arcs)
        self._results: WeakKeyDictionary[Acceptor, ConditionedModel] = WeakKeyDictionary()

    def __call__(self, acceptor: Acceptor) -> ConditionedModel:
        if acceptor not in self._results:
            self._results[acceptor] = self._condition(acceptor)
        return self._results[acceptor]

    def _condition(self, acceptor: Acceptor) -> ConditionedModel:
        operators, graph = self._operators, product(acceptor, self._operators, self._sum_graph)
        # A state that accepts everything has E = I, but for the unknown symbol's mass. That is solved once a model.
        free = None if acceptor is self.anything else self(self.anything)
        environments, propagator = operators.zeros(len(graph)), Propagator(operators, True, graph.edges)
        (matrices, scales), items = environments, graph.nodes.items
        matrices[FINISH], scales[FINISH] = planes.pad(np.eye(operators.memory)), 0
        universal = np.append(acceptor.universal, False)[graph.nodes.states]
        universal[START] = False
        stages, nodes = graph.stages, np.flatnonzero(universal)
        if free is None:
            contexts = items[nodes] < len(operators.left)
            matrices[nodes[contexts]], scales[nodes[contexts]] = matrices[FINISH], 0
            terms = nodes[~contexts & ~graph.summing[nodes]]
            propagator.run(propagator.plan(terms, graph.phases), environments, environments)
        else:
            stages = [stage for stage in stages if not universal[stage.nodes[:1]].any()]
            for part in np.split(nodes, range(COPY_ROWS, len(nodes), COPY_ROWS)):
                same = free.graph.in_state(0, items[part])
                matrices[part], scales[part] = (array[same] for array in free.environments)
        solve(propagator, stages, graph.phases, environments)
        result = ConditionedModel(operators, self._sum_graph, graph, environments)
        log_normaliser = (free or result).log_mass
        if log_normaliser == -np.inf:
            raise BornlmError(
                "every sequence of this model holds <unk>, and queries leave such sequences out; "
                "build the model with `saw_unknown=True`"
            )
        return replace(result, log_normaliser=log_normaliser)
