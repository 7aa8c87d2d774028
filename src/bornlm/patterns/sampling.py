"""Drawing matches, with no rejection.

As for plain samples the state stays a vector v, but each choice is weighted by what can follow it:
(w, a) is drawn with weight v'^H E[next] v', where v' = K[c,w,a]^H v.
"""

from functools import partial

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import assign, dot
from bornlm.compute.conditional import Outlook, edge_weight
from bornlm.compute.jit import kernel
from bornlm.compute.planes import unpack, zeros
from bornlm.compute.pure import apply, pick, project, stream, uniform
from bornlm.instrument.sampling import Job, Sampler, pure_states
from bornlm.patterns.automaton import DEAD
from bornlm.patterns.conditioning import Conditioned
from bornlm.patterns.graph import START


def match_sampler(conditioned: Conditioned) -> Sampler:
    graph, operators, (environments, scales) = conditioned.graph, conditioned.operators, conditioned.environments
    memory = operators.memory
    starts = pure_states(unpack(operators.start, memory), unpack(environments[START], memory), np.float64)
    with np.errstate(divide="ignore"):
        rough = np.log(operators.weights)[graph.contexts] + scales[graph.targets]
    rough[graph.targets == DEAD] = -np.inf
    likely_first, degrees = np.argsort(-rough, kind="stable"), (rough > -np.inf).sum(axis=1)

    def prepare() -> Job:
        scratch = zeros(3, 2, len(operators.start), dtype=np.float64), operators.matrices()
        return partial(_draw, conditioned.outlook(), likely_first, degrees, *starts, *scratch)

    return Sampler(prepare)


@kernel
def _draw(
    outlook: Outlook, likely_first: Array, degrees: Array, starts: Array, start_weights: Array,
    vectors: Array, projector: Array,
    seed: np.uint64, first: int, max_length: int, out: Array, lengths: Array, cut: Array,
) -> tuple[int, int]:  # fmt: skip
    vector, moved, chosen = vectors[0], vectors[1], vectors[2]
    used = 0
    for n in range(len(lengths)):
        counter, left = uniform(stream(seed, first + n))
        assign(vector, starts[pick(start_weights, left)], 1.0)
        project(projector, vector)
        node, length = np.int64(START), 0
        while True:
            counter, left = uniform(counter)
            left *= dot(projector, outlook.environments[node])
            symbol, last = 0, 0.0
            for candidate in likely_first[node, : degrees[node]]:
                weight = edge_weight(outlook, node, candidate, projector)
                if weight > 0:  # if rounding leaves something over, it goes to the last that is possible
                    symbol, last = candidate, weight
                    if left < weight:
                        break
                    left -= weight
            if symbol == 0 or length == max_length:
                break
            if used + length == len(out):
                return n, used
            out[used + length] = symbol
            length += 1

            operators = outlook.operators[outlook.contexts[node] * outlook.targets.shape[1] + symbol]
            target = outlook.targets[node, symbol]
            left = min(left, last) * np.exp(outlook.scales[node] - outlook.scales[target])
            for a in range(len(operators)):  # what is left of the draw picks the Kraus index
                norm = apply(moved, operators[a], vector)
                if norm > 0:
                    assign(chosen, moved, 1 / np.sqrt(norm))
                    project(projector, chosen)
                    left -= norm * dot(projector, outlook.environments[target])
                    if left < 0:
                        break
            assign(vector, chosen, 1.0)
            node = target
        lengths[n], cut[n] = length, symbol != 0
        used += length
    return len(lengths), used
