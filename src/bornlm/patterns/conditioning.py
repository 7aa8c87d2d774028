"""A model conditioned on a pattern: the environments that every query starts from.

    E[q, c] = sum over w, a of K[c,w,a] E[delta(q,w), next_context[c,w]] K[c,w,a]^H

with E = I after the end symbol in an accepting state, and P(pattern) = tr(rho_0 E[start]).
"""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from bornlm.compute import planes
from bornlm.compute.conditional import Outlook
from bornlm.errors import BornlmError
from bornlm.instrument import Instrument
from bornlm.patterns.automaton import DEAD
from bornlm.patterns.graph import FINISH, START, Graph, product
from bornlm.patterns.operators import Operators
from bornlm.patterns.pattern import Pattern, anything
from bornlm.patterns.solver import solve
from bornlm.patterns.sweeps import Scaled, Sums
from bornlm.text import Vocabulary

CACHE_BYTES = 64 << 20  # of edges' effects, for each thread


@dataclass(frozen=True, eq=False)
class Conditioned:
    operators: Operators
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
        graph, operators = self.graph, self.operators
        places = min(graph.targets.size, max(1, CACHE_BYTES // operators.start.nbytes))
        scratch = operators.matrices(places), np.full(places, -1), operators.matrices(2, 2)
        return Outlook(operators.table, graph.contexts, graph.targets, *self.environments, *scratch)


class Conditioner:
    """Conditions one model on patterns, and keeps each result for as long as its pattern lives."""

    def __init__(self, instrument: Instrument, vocabulary: Vocabulary) -> None:
        self.anything = anything(vocabulary)
        self._operators = Operators.of(instrument, self.anything.automaton.usable)
        self._results: WeakKeyDictionary[Pattern, Conditioned] = WeakKeyDictionary()

    def __call__(self, pattern: Pattern) -> Conditioned:
        if pattern not in self._results:
            self._results[pattern] = self._condition(pattern)
        return self._results[pattern]

    def _condition(self, pattern: Pattern) -> Conditioned:
        operators, stages = self._operators, []
        graph = product(pattern.automaton, operators)
        environments = Scaled.zeros(operators, len(graph))
        matrices, scales = environments
        matrices[FINISH], scales[FINISH] = planes.pad(np.eye(operators.memory)), 0
        # A state that accepts everything has E = I, but for the unknown symbol's mass. That is solved once a model.
        free = None if pattern is self.anything else self(self.anything)
        for stage in graph.stages:
            if not (stage.cyclic and pattern.automaton.universal[graph.states[stage.nodes[0]]]):
                stages.append(stage)
            elif free is None:
                matrices[stage.nodes], scales[stage.nodes] = matrices[FINISH], 0
                stages.append(stage)
            else:
                node_of = np.zeros(len(operators.next_context), np.int64)
                node_of[free.graph.contexts[START + 1 :]] = np.arange(START + 1, len(free.graph))
                same = node_of[graph.contexts[stage.nodes]]
                matrices[stage.nodes], scales[stage.nodes] = (part[same] for part in free.environments)
        nodes, symbols = np.nonzero(graph.targets != DEAD)
        edges = nodes, graph.targets[nodes, symbols], graph.slots(nodes, symbols)
        solve(Sums.of(operators, True, len(graph), *edges), stages, environments)
        result = Conditioned(operators, graph, environments)
        return replace(result, log_normaliser=(free or result).log_mass)
