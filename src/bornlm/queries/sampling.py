"""Drawing matches, with no rejection.

As for plain samples the state stays a vector v, but each choice is weighted by what can follow it:
(w, a) is drawn with weight v'^H E[next] v', where v' = K[c,w,a]^H v. Every term of the graph is positive, so a draw
is a walk along its edges, and never lists a context's symbols.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import assign, dot
from bornlm.compute.jit import helper, kernel
from bornlm.compute.planes import unpack, zeros
from bornlm.compute.pure import apply, pick, project, stream, uniform
from bornlm.compute.threads import raise_if_cancelled
from bornlm.errors import BornlmError
from bornlm.inference.conditioning import ConditionedModel, RankedEdges
from bornlm.inference.lookahead import PLAIN, LookAhead, arc_weight
from bornlm.inference.product import START
from bornlm.instrument.sampling import Job, Sampler, SampleRequest, pure_states
from bornlm.text import END


class _Walker(NamedTuple):
    """All that a thread keeps between calls of the kernel, which may return in the middle of a sequence."""

    starts: Array  # the pure states that a sequence can start in
    start_weights: Array
    vectors: Array  # the state, and room for two more
    projector: Array
    counter: Array  # one number: that of the random stream
    place: Array  # the whole sequences drawn, their symbols, the length of the next so far, and its node


def match_sampler(conditioned: ConditionedModel) -> Sampler:
    operators, ranking, first = conditioned.operators, conditioned.ranking, conditioned.environments.matrices[START]
    starts, weights = pure_states(
        unpack(operators.start, operators.memory), unpack(first, operators.memory), np.float64
    )
    if not len(starts):
        raise BornlmError("the pattern's probability cannot be told from 0, so there is nothing to sample")

    def prepare() -> Job:
        lookahead, vectors = conditioned.lookahead(), zeros(3, 2, len(operators.start), dtype=np.float64)
        walker = _Walker(starts, weights, vectors, operators.matrices(), np.zeros(1, np.uint64), np.zeros(4, np.int64))

        def fill(
            seed: np.uint64, first: int, max_length: int, out: Array, lengths: Array, cut: Array
        ) -> tuple[int, int]:
            walker.place[:] = 0, 0, 0, START
            while not _draw(lookahead, ranking, walker, SampleRequest(seed, first, max_length, out, lengths, cut)):
                raise_if_cancelled()
            return int(walker.place[0]), int(walker.place[1])

        return fill

    return Sampler(prepare)


@helper
def _choose(lookahead: LookAhead, ranking: RankedEdges, node: int, projector: Array, left: float) -> tuple[int, float]:
    """The edge on which a draw falls, and what is left of the draw, in the scale of the edge's source."""
    edge, last = ranking.bounds[node], left
    if ranking.bounds[node + 1] > edge + 1:
        for candidate in range(ranking.bounds[node], ranking.bounds[node + 1]):
            source, slot = ranking.sources[candidate], ranking.slots[candidate]
            if slot == PLAIN:
                weight = ranking.shares[candidate] * dot(projector, lookahead.environments[source])
            else:
                weight = ranking.shares[candidate] * arc_weight(lookahead, slot, source, projector)
            if weight > 0:  # if rounding leaves something over, it goes to the last that is possible
                edge, last = candidate, weight
                if left < weight:
                    break
                left -= weight
    return edge, min(left, last) / ranking.shares[edge]


@helper
def _observe(walker: _Walker, operators: Array, environment: Array, left: float) -> None:
    """Take the state through one of a symbol's Kraus operators: the one on which what is left of the draw falls."""
    vector, moved, chosen = walker.vectors[0], walker.vectors[1], walker.vectors[2]
    for a in range(len(operators)):
        norm = apply(moved, operators[a], vector)
        if norm > 0:
            assign(chosen, moved, 1 / np.sqrt(norm))
            if a + 1 < len(operators):
                project(walker.projector, chosen)
                left -= norm * dot(walker.projector, environment)
                if left < 0:
                    break
    assign(vector, chosen, 1.0)


@kernel
def _draw(lookahead: LookAhead, ranking: RankedEdges, walker: _Walker, request: SampleRequest) -> bool:
    """Draws a symbol at a time while the allowance lasts. Returns whether `lengths` or `out` is full."""
    vector, moved, projector, place = walker.vectors[0], walker.vectors[1], walker.projector, walker.place
    n, used, length, node, counter = place[0], place[1], place[2], place[3], walker.counter[0]
    visited, full = 0, n == len(request.lengths)
    while visited <= lookahead.allowance and not full:
        if node == START:
            counter, left = uniform(stream(request.seed, request.first + n))
            assign(vector, walker.starts[pick(walker.start_weights, left)], 1.0)
        norm = apply(moved, lookahead.left[lookahead.nodes.items[node], 0], vector)
        assign(vector, moved, 1 / np.sqrt(norm))
        project(projector, vector)
        node, arc = np.int64(ranking.sources[ranking.bounds[node]]), PLAIN
        counter, left = uniform(counter)
        left *= dot(projector, lookahead.environments[node])
        while arc == PLAIN:
            edge, left = _choose(lookahead, ranking, node, projector, left)
            visited += edge + 1 - ranking.bounds[node]
            node, arc = np.int64(ranking.sources[edge]), ranking.slots[edge]
        symbol = lookahead.arcs.symbols[arc]
        if symbol == END or length == request.max_length:
            request.lengths[n], request.cut[n] = length, symbol != END
            n, used, length, node = n + 1, used + length, 0, START
            full = n == len(request.lengths)
        elif used + length == len(request.out):
            full = True
        else:
            request.out[used + length] = symbol
            length += 1
            _observe(walker, lookahead.bank[lookahead.arcs.operators[arc]], lookahead.environments[node], left)
    place[0], place[1], place[2], place[3], walker.counter[0] = n, used, length, node, counter
    return full
