"""A model conditioned on an acceptor: the environments that every query starts from.

    E[q, c] = sum over q's arcs (w, q', weight), and over a, of weight K[c,w,a] E[q', next_context[c,w]] K[c,w,a]^H

with E = I after the end symbol, and the total weight tr(rho_0 E[start]).
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors import ArcTable, anything
from bornlm.compute.threads import thread_count
from bornlm.errors import BornlmError
from bornlm.inference.backoff import SUM, BackOff
from bornlm.inference.graph import FINISH, LookAhead, ProductGraph, ScaledMatrices
from bornlm.inference.operators import PreciseArrays, PreciseOperators
from bornlm.inference.product import product
from bornlm.inference.solver import solve
from bornlm.inference.sweeps import Propagator
from bornlm.instrument import Instrument
from bornlm.instrument.sampling import Origins, Sampler, samplers_from
from bornlm.text import Vocabulary

CACHE_BYTES = 64 << 20  # of edges' effects, for each thread
SWEEPABLE = 20_000_000  # numbers in all the contexts' environments


def too_large_to_sweep(instrument: Instrument) -> bool:
    """Whether a few dozen sweeps over all its contexts would take more than seconds."""
    return instrument.contexts * max(instrument.memory**2, 8) > SWEEPABLE


class RankedEdges(NamedTuple):
    """A graph's edges, with each node's heavy ones first."""

    order: Array
    shares: Array  # the edge's weight, times its source's scale over its node's


@dataclass(frozen=True, eq=False)
class ConditionedModel:
    operators: PreciseOperators
    model: PreciseArrays
    acceptor: ArcTable
    graph: ProductGraph
    environments: ScaledMatrices
    norms: Array
    pieces: int  # for a set of sequences, the most edges among which one symbol's weight is split; otherwise 0
    log_normaliser: float = 0.0  # log P(the sequence holds only usable symbols)

    @property
    def log_mass(self) -> float:
        """log tr(rho_0 E[start])"""
        overlap = np.vdot(self.model.start, self.environments.matrices[-1])
        return float(np.log(overlap) + self.environments.scales[-1]) if overlap > 0 else -np.inf

    @property
    def logprob(self) -> float:
        return self.normalised(self.log_mass)

    def normalised(self, log_mass: float) -> float:
        return min(log_mass - self.log_normaliser, 0.0 if self.acceptor.is_set else np.inf)

    def possible(self) -> "ConditionedModel":
        if self.log_mass == -np.inf:
            raise BornlmError("the model gives probability 0 to every sequence that matches the pattern")
        return self

    @cached_property
    def ranking(self) -> RankedEdges:
        edges, rows, scales = self.graph.edges, self.graph.rows, self.environments.scales
        shares = np.exp(
            np.minimum(edges.weights + scales[edges.sources] - np.nan_to_num(scales, neginf=np.inf)[rows], 600)
        )
        typical = np.minimum(shares * self.norms, 1e38)
        order = np.argsort((rows.astype(np.int64) << 32) - typical.astype(np.float32).view(np.int32), kind="stable")
        return RankedEdges(order, shares[order])  # positive floats sort as their bits do

    def lookahead(self) -> LookAhead:
        """What a kernel needs to look ahead. Each thread takes its own."""
        places = max(1, min(len(self.graph.edges.sources), CACHE_BYTES // max(self.operators.matrix_bytes, 512)))
        return LookAhead(
            model=self.model,
            nodes=self.graph.nodes,
            edges=self.graph.edges,
            environments=self.environments.matrices,
            scales=self.environments.scales,
            norms=self.norms,
            effects=self.operators.matrices(places),
            holders=np.full(places, -1),
            work=self.operators.new_work(),
        )


class Conditioner:
    """Conditions one model on acceptors, and keeps each result for as long as its acceptor lives.

    Queries leave out the sequences that hold an unknown symbol. A model is *whole* if the others then have the total
    probability 1 from any state, so that the environment of "anything" is I. For any other it is solved, once.
    With `as_scored` nothing is left out or normalised, and each sequence has the probability that scoring gives it.
    """

    def __init__(self, instrument: Instrument, vocabulary: Vocabulary, as_scored: bool = False) -> None:
        self.anything = anything(vocabulary).arc_table
        self.operators = PreciseOperators(instrument, as_scored)
        self.backoff = BackOff.of(instrument.automaton)
        self._instrument, self._as_scored = instrument, as_scored
        self._whole = vocabulary.saw_unknown or self.operators.arrays.unknown >= 0 or self._never(vocabulary.unknown)
        self._results: dict[bool, WeakKeyDictionary[ArcTable, ConditionedModel]] = {
            expanded: WeakKeyDictionary() for expanded in (False, True)
        }

    def __call__(self, acceptor: ArcTable, expanded: bool = False) -> ConditionedModel:
        """Unless it is `expanded`, the graph may stop where whatever follows is accepted."""
        expanded = expanded or acceptor.universal < 0 or not self._whole or self._as_scored
        results = self._results[expanded]
        if acceptor not in results:
            twin = copy(acceptor)  # a result that held the key itself would never be freed
            if self._whole or self._as_scored:
                results[acceptor] = self.condition(twin, expanded)
            else:
                result = self._anything_solved if acceptor is self.anything else self.condition(twin)
                results[acceptor] = replace(result, log_normaliser=self._log_normaliser())
        return results[acceptor]

    def condition(
        self, acceptor: ArcTable, expanded: bool = True, threads: int | None = None, most_bytes: int | None = None
    ) -> ConditionedModel:
        """With no normaliser, and without keeping the result."""
        operators, stop_at = self.operators, -1 if expanded else acceptor.universal
        graph = product(
            acceptor, operators, self.backoff, stop_at=stop_at, as_scored=self._as_scored, most_bytes=most_bytes
        )
        propagator = Propagator(operators, graph, threads or thread_count())
        environments = propagator.zeros()
        environments.matrices[FINISH], environments.scales[FINISH] = operators.packed(np.eye(operators.memory)), 0
        stages = graph.stages
        if expanded and acceptor.universal >= 0:
            self._guess_anything(acceptor, propagator, environments)
            if self._whole or acceptor.arcs is not self.anything.arcs:  # the guess is right, so one sweep will do
                free = graph.nodes.states == acceptor.universal
                stages = [stage._replace(cyclic=False) if free[stage.nodes[0]] else stage for stage in stages]
        solve(propagator, stages, environments)
        pieces = self.backoff.depth if acceptor.is_set and not self._as_scored else 0
        return ConditionedModel(operators, propagator.model, acceptor, graph, environments, propagator.norms, pieces)

    def is_slow_to_expand(self, acceptor: ArcTable) -> bool:
        """Whether the acceptor has a cheap graph that stops early, and a whole one that would take minutes."""
        return self._whole and acceptor.universal >= 0 and too_large_to_sweep(self._instrument)

    @cached_property
    def samplers_from(self) -> Callable[[Origins], Sampler]:
        """For the part of a sample in which whatever follows is accepted."""
        return samplers_from(self._instrument)

    def _never(self, symbol: int) -> bool:
        automaton = self._instrument.automaton
        entries = np.flatnonzero(automaton.symbols == symbol)
        return not (automaton.weights[entries] * self.operators.arrays.strengths[automaton.operators[entries]]).any()

    def _log_normaliser(self) -> float:
        if (log_mass := self._anything_solved.log_mass) == -np.inf:
            raise BornlmError(
                "every sequence of this model holds <unk>, and queries leave such sequences out; "
                "build the model with `saw_unknown=True`"
            )
        return log_mass

    @cached_property
    def _anything_solved(self) -> ConditionedModel:
        return self.condition(self.anything)

    def _guess_anything(self, acceptor: ArcTable, propagator: Propagator, environments: ScaledMatrices) -> None:
        """A first guess for the state that accepts everything: I, or else what was solved for this model before."""
        kinds, states, contexts = propagator.graph.nodes
        nodes = np.flatnonzero(states[: propagator.graph.start] == acceptor.universal)
        sums, (matrices, scales) = nodes[kinds[nodes] == SUM], environments
        if self._whole or acceptor.arcs is self.anything.arcs:
            matrices[sums], scales[sums] = self.operators.totals(contexts[sums]), 0
        else:
            solved, places = self._anything_solved, np.zeros(self.operators.contexts, np.int64)
            known = np.flatnonzero(solved.graph.nodes.kinds == SUM)
            places[solved.graph.nodes.contexts[known]] = known
            matrices[sums], scales[sums] = (array[places[contexts[sums]]] for array in solved.environments)
        propagator.run(propagator.plan(nodes[kinds[nodes] > SUM]), environments)
