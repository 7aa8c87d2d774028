"""A model conditioned on a pattern: the environments that every query starts from.

    E[q, c] = sum over w, a of K[c,w,a] E[delta(q,w), next_context[c,w]] K[c,w,a]^H

with E = I after the end symbol in an accepting state, and P(pattern) = tr(rho_0 E[start]).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.conditional import Outlook
from bornlm.errors import BornlmError
from bornlm.instrument import Instrument
from bornlm.patterns.circuit import Circuit, build_circuit
from bornlm.patterns.graph import FINISH, START, Graph, product
from bornlm.patterns.operators import Operators
from bornlm.patterns.pattern import Pattern, anything
from bornlm.patterns.solver import solve
from bornlm.patterns.sweeps import Scaled, Sums
from bornlm.text import Vocabulary

CACHE_BYTES = 64 << 20  # of moves' effects, for each thread
COPY_ROWS = 512


class Ranking(NamedTuple):
    """A graph's edges, with each node's in falling order of `ceilings`."""

    bounds: Array
    sources: Array
    slots: Array
    shares: Array  # the edge's weight, times its source's scale over its node's
    ceilings: Array  # the most that the edge can add to tr(rho E), in the node's scale, for a rho of norm 1


@dataclass(frozen=True, eq=False)
class Conditioned:
    operators: Operators
    circuit: Circuit
    graph: Graph
    environments: Scaled
    log_normaliser: float = 0.0  # log P(the sequence holds only usable symbols)

    @property
    def log_mass(self) -> float:
        """log tr(rho_0 E[start])"""
        overlap = np.vdot(self.operators.start, self.environments.matrices[START])
        return float(np.log(overlap) + self.environments.scales[START]) if overlap > 0 else -np.inf

    @property
    def logprob(self) -> float:
        return min(self.log_mass - self.log_normaliser, 0.0)

    def possible(self) -> "Conditioned":
        if self.log_mass == -np.inf:
            raise BornlmError("the model gives probability 0 to every sequence that matches the pattern")
        return self

    def outlook(self) -> Outlook:
        """What a kernel needs to look ahead. Each thread takes its own."""
        nodes, operators = self.graph.nodes, self.operators
        places = min(len(nodes.transitions) * len(operators.strengths), max(1, CACHE_BYTES // operators.start.nbytes))
        scratch = operators.matrices(places), np.full(places, -1), operators.matrices(2, 2)
        return Outlook(operators.bank, operators.moves, nodes, *self.environments, *scratch)

    @cached_property
    def ranking(self) -> Ranking:
        (bounds, sources, slots, weights), rows, scales = self.graph.edges, self.graph.rows, self.environments.scales
        gaps = scales[sources] - np.where(scales > -np.inf, scales, np.inf)[rows]
        shares = weights * np.exp(np.minimum(gaps, 600))
        ceilings = shares * np.where(slots >= 0, self.operators.strengths[slots.clip(0)], 1)
        # Positive floats sort as their bits do. Rounding up keeps each ceiling a bound.
        ceilings = np.nextafter(np.minimum(ceilings, 1e38).astype(np.float32), np.float32(np.inf))
        order = np.argsort((rows.astype(np.int64) << 32) - ceilings.view(np.int32), kind="stable")
        return Ranking(bounds, sources[order], slots[order], shares[order], ceilings[order])


class Conditioner:
    """Conditions one model on patterns, and keeps each result for as long as its pattern lives."""

    def __init__(self, instrument: Instrument, vocabulary: Vocabulary) -> None:
        self.anything = anything(vocabulary)
        self._operators = Operators.of(instrument)
        self._circuit = build_circuit(instrument.routes, self._operators.moves)
        self._results: WeakKeyDictionary[Pattern, Conditioned] = WeakKeyDictionary()

    def __call__(self, pattern: Pattern) -> Conditioned:
        if pattern not in self._results:
            self._results[pattern] = self._condition(pattern)
        return self._results[pattern]

    def _condition(self, pattern: Pattern) -> Conditioned:
        operators, graph = self._operators, product(pattern.automaton, self._operators, self._circuit)
        # A state that accepts everything has E = I, but for the unknown symbol's mass. That is solved once a model.
        free = None if pattern is self.anything else self(self.anything)
        environments, sums = Scaled.zeros(operators, len(graph)), Sums(operators, True, graph.edges)
        (matrices, scales), items = environments, graph.nodes.items
        matrices[FINISH], scales[FINISH] = planes.pad(np.eye(operators.memory)), 0
        universal = np.append(pattern.automaton.universal, False)[graph.nodes.states]
        universal[START] = False
        stages, nodes = graph.stages, np.flatnonzero(universal)
        if free is None:
            contexts = items[nodes] < len(operators.left)
            matrices[nodes[contexts]], scales[nodes[contexts]] = matrices[FINISH], 0
            sums.run(sums.plan(nodes[~contexts & ~graph.summing[nodes]], graph.phases), environments, environments)
        else:
            stages = [stage for stage in stages if not universal[stage.nodes[:1]].any()]
            for part in np.split(nodes, range(COPY_ROWS, len(nodes), COPY_ROWS)):
                same = free.graph.in_state(0, items[part])
                matrices[part], scales[part] = (array[same] for array in free.environments)
        solve(sums, stages, graph.phases, environments)
        result = Conditioned(operators, self._circuit, graph, environments)
        return replace(result, log_normaliser=(free or result).log_mass)
