"""Drawing matches, with no rejection.

As for plain samples the state stays a vector v, but each choice is weighted by what can follow it:
(w, a) is drawn with weight v'^H E[next] v', where v' = K[c,w,a]^H v. Every term of the graph is positive, so a draw
is a walk along its edges, and never lists a context's symbols. Once whatever follows is accepted, the plain sampler
draws the rest.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import assign
from bornlm.compute.jit import helper, kernel
from bornlm.compute.planes import padded, unpack, zeros
from bornlm.compute.pure import apply, pick, project, stream, uniform
from bornlm.compute.threads import raise_if_cancelled
from bornlm.errors import BornlmError
from bornlm.inference.backoff import SUM
from bornlm.inference.conditioning import ConditionedModel, Conditioner, RankedEdges
from bornlm.inference.graph import FINISH, LEFT, PLAIN, LookAhead, edge_effect, overlap
from bornlm.inference.operators import left_for, operator_of
from bornlm.instrument.sampling import Job, Origins, Sampler, SampleRequest, Samples, pure_states
from bornlm.text import END

_OTHER_STREAM = 1 << 63  # no seed that a caller gives has this bit


class _Walker(NamedTuple):
    """All that a thread keeps between calls of the kernel, which may return in the middle of a sequence."""

    starts: Array  # the pure states that a sequence can start in
    start_weights: Array
    vectors: Array  # the state, and room for three more
    projector: Array
    counter: Array  # one number: that of the random stream
    place: Array  # the whole sequences drawn, their symbols, the length of the next so far, and its node
    origins: Origins  # where those that are not finished go on from


@dataclass(frozen=True)
class MatchSampler:
    conditioned: ConditionedModel
    conditioner: Conditioner
    starts: tuple[Array, Array]

    def draw(self, seed: int, first: int, count: int, max_length: int) -> Samples:
        """As for a plain `Sampler`."""
        vectors = zeros(count, 2, padded(self.conditioned.operators.memory))
        origins = Origins(first, np.full(count, -1, np.int32), vectors)
        heads = Sampler(partial(self._prepare, self.conditioned.ranking, origins)).draw(seed, first, count, max_length)
        if origins.contexts.max(initial=-1) < 0:
            return heads
        tails = self.conditioner.samplers_from(origins).draw(seed | _OTHER_STREAM, first, count, max_length)
        return _joined(heads, tails, max_length)

    def _prepare(self, ranking: RankedEdges, origins: Origins) -> Job:
        lookahead, projector = self.conditioned.lookahead(), self.conditioned.operators.matrices()
        vectors, counter = zeros(4, 2, len(projector), dtype=np.float64), np.zeros(1, np.uint64)
        walker = _Walker(*self.starts, vectors, projector, counter, np.zeros(4, np.int64), origins)

        def fill(
            seed: np.uint64, first: int, max_length: int, out: Array, lengths: Array, cut: Array
        ) -> tuple[int, int]:
            walker.place[:] = 0, 0, 0, self.conditioned.graph.start
            while not _draw(lookahead, ranking, walker, SampleRequest(seed, first, max_length, out, lengths, cut)):
                raise_if_cancelled()
            return int(walker.place[0]), int(walker.place[1])

        return fill


def match_sampler(conditioned: ConditionedModel, conditioner: Conditioner) -> MatchSampler:
    memory, start, first = conditioned.operators.memory, conditioned.model.start, conditioned.environments.matrices[-1]
    starts, weights = pure_states(unpack(start, memory), unpack(first, memory), np.float64)
    if not len(starts):
        raise BornlmError("the pattern's probability cannot be told from 0, so there is nothing to sample")
    return MatchSampler(conditioned, conditioner, (np.ascontiguousarray(starts[..., : len(start)]), weights))


def _joined(heads: Samples, tails: Samples, max_length: int) -> Samples:
    lengths = heads.lengths + tails.lengths
    in_head = np.repeat(np.arange(2 * len(lengths)) % 2 == 0, np.column_stack([heads.lengths, tails.lengths]).ravel())
    symbols = np.empty(len(in_head), np.int32)
    symbols[in_head], symbols[~in_head] = heads.symbols, tails.symbols
    kept = np.arange(len(symbols)) - np.repeat(np.cumsum(lengths) - lengths, lengths) < max_length
    return Samples(symbols[kept], np.minimum(lengths, max_length), heads.cut | tails.cut | (lengths > max_length))


@helper
def _choose(lookahead: LookAhead, ranking: RankedEdges, node: int, projector: Array, draw: float) -> tuple[int, int]:
    """The edge on which a uniform draw falls, and the number of those that were weighed."""
    first, last = lookahead.edges.bounds[node], lookahead.edges.bounds[node + 1]
    chosen, left = first, draw * overlap(projector, lookahead.environments[node])
    for candidate in range(first, last):
        if ranking.shares[candidate] > 0:
            weight = ranking.shares[candidate] * overlap(projector, edge_effect(lookahead, ranking.order[candidate])[0])
            if weight > 0:  # if rounding leaves something over, it goes to the last that is possible
                chosen, left = candidate, left - weight
                if left < 0:
                    break
    return ranking.order[chosen], chosen + 1 - first


@helper
def _follow(lookahead: LookAhead, walker: _Walker, edge: int, counter: np.uint64) -> np.uint64:
    """Take the state through an edge's operators, drawing one of its symbol's Kraus operators."""
    model, source, slot = lookahead.model, lookahead.edges.sources[edge], lookahead.edges.slots[edge]
    vector, chosen, entering, total = walker.vectors[0], walker.vectors[1], lookahead.nodes.kinds[source] == SUM, 0.0
    left = left_for(model, lookahead.nodes.contexts[source], lookahead.work)[0] if entering else model.bank[0]
    operators = left if slot == LEFT else model.bank[operator_of(model, slot)]
    for a in range(len(operators)):
        moved = vector
        for turn in range(1 + (entering and slot != LEFT)):
            norm = apply(walker.vectors[2 + turn], left[0] if turn else operators[a], moved)
            moved = walker.vectors[2 + turn]
        weight = norm
        if len(operators) > 1:
            project(walker.projector, moved)
            weight = overlap(walker.projector, lookahead.environments[source])
        counter, draw = uniform(counter)
        total += weight
        if draw * total < weight:
            assign(chosen, moved, 1 / np.sqrt(norm))
    assign(vector, chosen, 1.0)
    return counter


@kernel
def _draw(lookahead: LookAhead, ranking: RankedEdges, walker: _Walker, request: SampleRequest) -> bool:
    """Walks an edge at a time while the allowance lasts. Returns whether `lengths` or `out` is full."""
    model, edges, origins, vector, place = (
        lookahead.model,
        lookahead.edges,
        walker.origins,
        walker.vectors[0],
        walker.place,
    )
    n, used, length, node, counter = place[0], place[1], place[2], place[3], walker.counter[0]
    start, visited, full, moved = len(lookahead.scales) - 1, 0, n == len(request.lengths), True
    while visited <= model.allowance and not full:
        if node == start:
            counter, draw = uniform(stream(request.seed, request.first + n))
            assign(vector, walker.starts[pick(walker.start_weights, draw)], 1.0)
            moved = True
        edge, weighed = edges.bounds[node], 1
        if edges.bounds[node + 1] > edge + 1:
            if moved:
                project(walker.projector, vector)
            counter, draw = uniform(counter)
            (edge, weighed), moved = _choose(lookahead, ranking, node, walker.projector, draw), False
        node, slot, visited = np.int64(edges.sources[edge]), edges.slots[edge], visited + weighed
        symbol = model.automaton.symbols[slot] if slot >= 0 else -1
        stopped = symbol == END or (symbol > END and length == request.max_length)
        if symbol > END and not stopped:
            if used + length == len(request.out):
                full = True
                break
            request.out[used + length], length = symbol, length + 1
        if slot != PLAIN and not stopped:
            counter, moved = _follow(lookahead, walker, edge, counter), True
        if node == FINISH and not stopped:
            row = request.first + n - origins.first
            origins.contexts[row] = model.automaton.targets[slot] if slot >= 0 else model.start_context
            for plane in range(2):
                for i in range(model.memory):
                    origins.vectors[row, plane, i] = vector[plane, i]
        if node == FINISH or stopped:
            request.lengths[n], request.cut[n] = length, stopped and symbol != END
            n, used, length, node = n + 1, used + length, 0, start
            full = n == len(request.lengths)
    place[0], place[1], place[2], place[3], walker.counter[0] = n, used, length, node, counter
    return full
