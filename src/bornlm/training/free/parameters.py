"""The family's parameters, where they start, and the rule that moves them. Both back ends follow this file.

    X[c,w,a] = sqrt(P(w | c)) * (A[c,w,a] + B[w,a] + [a = 0] I sqrt(D) / 2),    K[c] = L^-1 X[c],    L L^H = sum X X^H

so the constraint holds at every step, and at A = B = 0 the model is the smoothed bigram P. Only a pair that
occurs in training has an A.

The rule is RMSprop with decoupled weight decay, and one step size for each A[c,w] and each B[w]: their entries
have no preferred basis. A pair or symbol decays faster the rarer it is, which backs it off towards the bigram.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.training.pairs import Pairs

SMOOTHING = 0.99  # of the squared gradient
EPSILON = 1e-12


class Blocks(NamedTuple):
    """A or B, with the optimiser's state."""

    values: Array  # planes: (blocks, rank, 2, P, P)
    powers: Array  # each block's running squared gradient norm
    decays: Array  # the share of each block that a step at the full rate removes
    rate: float  # the norm of a block's typical step at the full rate


@dataclass(frozen=True)
class Parameters:
    pairs: Pairs
    scales: Array  # (contexts, symbols)
    identity: Array  # planes: (rank, 2, P, P)
    own: Blocks  # A, by slot
    shared: Blocks  # B, by symbol
    memory: int

    def arrays(self) -> dict[str, Array]:
        """All that training changes."""
        return {
            "own": self.own.values,
            "own_powers": self.own.powers,
            "shared": self.shared.values,
            "shared_powers": self.shared.powers,
        }


def initial_parameters(
    pairs: Pairs, memory: int, rank: int, steps: int, random: np.random.Generator, dtype: type = np.float32
) -> Parameters:
    """`steps` is the number of batches in an epoch."""
    shape = (rank, 2, memory, memory)
    # A rare block's normalised gradient averages steps^-1/2, so its decay has to scale likewise. The other
    # constants were chosen on dev sets, for corpora of 300 to a million tokens.
    caution = 8 * (200_000 / pairs.counts.sum()) ** 0.45 / np.sqrt(steps)

    def blocks(values: Array, counts: Array, rate: float, decay: float) -> Blocks:
        decays = np.minimum(rate * (decay + caution / np.sqrt(counts + EPSILON)), 0.5)
        return Blocks(values, np.zeros(len(values)), decays, rate * np.sqrt(np.prod(shape)))

    noise = planes.pad(0.5 * random.standard_normal((pairs.counts.shape[1], *shape)), dtype)
    pair_counts = pairs.counts[pairs.slot_of >= 0]
    identity = np.zeros(shape)
    identity[0, 0] = np.eye(memory) * np.sqrt(memory) / 2
    own = blocks(planes.zeros(len(pair_counts), *noise.shape[1:], dtype=dtype), pair_counts, rate=0.15, decay=0.04)
    shared = blocks(noise, pairs.counts.sum(0), rate=0.1, decay=0.1)
    return Parameters(pairs, np.sqrt(pairs.bigram), planes.pad(identity, dtype), own, shared, memory)
