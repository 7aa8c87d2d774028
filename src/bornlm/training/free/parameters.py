"""The family's parameters, where they start, and the rule that moves them. Both back ends follow this file.

Each symbol has a tree of *blocks* A: one at the root, for the empty history, and one for each history after which the
symbol is frequent enough. With P a smoothed n-gram, and the sum running over the blocks of c and its suffixes,

    X[c,w,a] = sqrt(P(w | c)) (sum A[a] + [a = 0] I sqrt(D) / 2),      K[c] = L^-1 X[c],      L L^H = sum X X^H

so the constraint holds at every step, and at A = 0 the model is P.

The rule is RMSprop with decoupled weight decay, and one step size for each block, whose entries have no preferred
basis. A block decays faster the rarer it is, which backs it off towards its parent.
"""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.instrument import Instrument
from bornlm.training.free.shapes import Shape
from bornlm.training.free.sums import Sums
from bornlm.training.histories import Histories, Visit
from bornlm.training.smoothing import Smoothing

SMOOTHING = 0.99  # of the squared gradient
EPSILON = 1e-12


@dataclass(frozen=True)
class Parameters:
    """Blocks are in depth-first order, a symbol at a time."""

    histories: Histories
    smoothing: Smoothing
    sums: Sums  # its automaton give each entry's deepest block
    memory: int
    identity: float
    unit: float | None  # if set, P leaves each batch out, and a weight of 1 in a batch is this many occurrences
    parents: Array  # (blocks), or -1
    depths: Array
    rates: Array  # the norm of a block's typical step at the full rate
    decays: Array  # the share of a block that a step at the full rate removes
    values: Array  # planes: (blocks, rank, 2, P, P)
    powers: Array  # each block's running squared gradient norm

    def weigh_for(self, visit: Visit | None) -> None:
        """Set P for a batch, or for the finished model.

        An n-gram is far too sure of the tokens that it was counted on, so operators trained beside it would learn
        nothing of use on new text.
        """
        if self.unit is not None:
            self.sums.reweigh(*self.smoothing.estimate(visit, self.unit))

    def instrument(self, bank: Array, left: Array) -> Instrument:
        automaton = self.sums.automaton._replace(weights=self.sums.weights, backoffs=self.sums.backoffs)
        start = planes.pack(np.eye(self.memory) / self.memory)
        return Instrument(bank, left, automaton, self.histories.start_context, start, self.memory)


def initial_parameters(
    histories: Histories, owners: Array, shape: Shape, steps: int, unit: float, random: np.random.Generator
) -> Parameters:
    """`owners` marks the entries with a block: all of context 0's, and none without its shorter namesake.

    `steps` is the number of batches in an epoch, and a weight of 1 in one stands for `unit` occurrences.
    """
    memory, rank, automaton, smoothing = (
        shape.memory,
        shape.rank,
        histories.automaton,
        Smoothing(histories, shape.extra),
    )
    depth_of = histories.lengths[automaton.entry_contexts()]
    entries = _depth_first(np.flatnonzero(owners), automaton.shorter, depth_of)
    block_of = np.full(len(owners) + 1, -1, np.int32)
    block_of[entries] = np.arange(len(entries))
    for depth in range(1, depth_of.max() + 1):
        heirs = np.flatnonzero((depth_of == depth) & ~owners)
        block_of[heirs] = block_of[automaton.shorter[heirs]]
    weights, backoffs = smoothing.estimate()
    automaton = automaton._replace(operators=block_of[:-1], weights=weights, backoffs=backoffs)

    block, depths, counts = (rank, 2, memory, memory), depth_of[entries], histories.counts[entries]
    values = planes.zeros(len(entries), rank, 2, *[planes.padded(memory)] * 2)
    values[depths == 0, ..., :memory, :memory] = 0.5 * random.standard_normal((automaton.alphabet, *block), np.float32)
    # A rare block's normalised gradient averages steps^-1/2, so its decay has to scale likewise. The other
    # constants were chosen on dev sets, for corpora of 300 to a million tokens.
    caution = shape.caution * (200_000 / counts[depths == 0].sum()) ** 0.45 / np.sqrt(steps)
    rates = np.where(depths == 0, 0.1, 0.15)
    decays = np.minimum(rates * (np.where(depths == 0, 0.1, 0.04) + caution / np.sqrt(counts + EPSILON)), 0.5)
    return Parameters(
        histories, smoothing, Sums(automaton, automaton.operators), memory, np.sqrt(memory) / 2,
        None if owners.all() else unit, block_of[automaton.shorter[entries]], depths,
        rates * np.sqrt(np.prod(block)), decays, values, np.zeros(len(entries)),
    )  # fmt: skip


def _depth_first(entries: Array, shorter: Array, depth_of: Array) -> Array:
    """Sorts by the path from the root."""
    paths, ancestors = [], entries
    for depth in range(depth_of[entries].max(), -1, -1):
        here = depth_of[ancestors] == depth
        paths.append(np.where(here, ancestors, -1))
        ancestors = np.where(here, shorter[ancestors], ancestors)
    return entries[np.lexsort(paths)]
