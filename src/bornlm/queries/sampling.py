"""Drawing matches, with no rejection.

As for plain samples the state stays a vector v, but each choice is weighted by what can follow it:
(w, a) is drawn with weight v'^H E[next] v', where v' = K[c,w,a]^H v. Every term of the graph is positive, so a draw
is a walk along its edges, and never lists a context's symbols.
"""

from functools import partial

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import assign, dot
from bornlm.compute.jit import helper, kernel
from bornlm.compute.planes import unpack, zeros
from bornlm.compute.pure import apply, pick, project, stream, uniform
from bornlm.inference.conditioning import ConditionedModel, RankedEdges
from bornlm.inference.lookahead import PLAIN, LookAhead, arc_weight
from bornlm.inference.product import START
from bornlm.instrument.sampling import Job, Sampler, pure_states


def match_sampler(conditioned: ConditionedModel) -> Sampler:
    operators, ranking, first = conditioned.operators, conditioned.ranking, conditioned.environments.matrices[START]
    starts = pure_states(unpack(operators.start, operators.memory), unpack(first, operators.memory), np.float64)

    def prepare() -> Job:
        scratch = zeros(3, 2, len(operators.start), dtype=np.float64), operators.matrices()
        return partial(_draw, conditioned.lookahead(), ranking, operators.left, *starts, *scratch)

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


@kernel
def _draw(
    lookahead: LookAhead, ranking: RankedEdges, lefts: Array, starts: Array, start_weights: Array,
    vectors: Array, projector: Array,
    seed: np.uint64, first: int, max_length: int, out: Array, lengths: Array, cut: Array,
) -> tuple[int, int]:  # fmt: skip
    vector, moved, chosen = vectors[0], vectors[1], vectors[2]
    used = 0
    for n in range(len(lengths)):
        counter, left = uniform(stream(seed, first + n))
        assign(vector, starts[pick(start_weights, left)], 1.0)
        node, length = np.int64(START), 0
        while True:
            norm = apply(moved, lefts[lookahead.nodes.items[node], 0], vector)
            assign(vector, moved, 1 / np.sqrt(norm))
            project(projector, vector)
            node, arc = np.int64(ranking.sources[ranking.bounds[node]]), PLAIN
            counter, left = uniform(counter)
            left *= dot(projector, lookahead.environments[node])
            while arc == PLAIN:
                edge, left = _choose(lookahead, ranking, node, projector, left)
                node, arc = np.int64(ranking.sources[edge]), ranking.slots[edge]
            symbol = lookahead.arcs.symbols[arc]
            if symbol == 0 or length == max_length:
                break
            if used + length == len(out):
                return n, used
            out[used + length] = symbol
            length += 1

            operators = lookahead.bank[lookahead.arcs.operators[arc]]
            for a in range(len(operators)):  # what is left of the draw picks the Kraus index
                norm = apply(moved, operators[a], vector)
                if norm > 0:
                    assign(chosen, moved, 1 / np.sqrt(norm))
                    if a + 1 < len(operators):
                        project(projector, chosen)
                        left -= norm * dot(projector, lookahead.environments[node])
                        if left < 0:
                            break
            assign(vector, chosen, 1.0)
        lengths[n], cut[n] = length, symbol != 0
        used += length
    return len(lengths), used
