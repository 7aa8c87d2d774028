"""The family's parameters, where they start, and the rule that moves them. Both back ends follow this file.

Each entry of the n-gram P has a *block* A of parameters, or shares one. With the sum running over that block and its
ancestors,

    X[c,w,a] = sqrt(P(w | c)) (sum A[a] + [a = 0] I sqrt(D)),      K[c] = L^-1 X[c],      L L^H = sum X X^H

so the constraint holds at every step, and at A = 0 the model is P.

The rule is RMSprop with decoupled weight decay, and one step size for each block, whose entries have no preferred
basis. A block decays faster the rarer it is, which backs it off towards its parent.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.algebra import add, add_effect, assign, clear, dot, prefetch_all, turn
from bornlm.compute.jit import helper, kernel
from bornlm.compute.vector import flat, multiply_packed
from bornlm.training.free.blocks import Blocks
from bornlm.training.free.shapes import Shape

POWER_DECAY = 0.99  # of the running squared gradient
EPSILON = 1e-12
_RATE = 0.15  # a typical step of one number in a block
_FULL_BATCH = 2000  # tokens; a smaller batch is noisier, and takes a shorter step


class Parameters(NamedTuple):
    parents: Array  # (blocks), or -1
    depths: Array
    identity: Array  # I sqrt(D)
    rate: float  # the norm of a block's typical step at the full pace
    decays: Array  # the share of a block that a step at the full pace removes
    values: Array  # planes: (blocks, rank, 2, P, P)
    powers: Array  # each block's running squared gradient norm


class Bank(NamedTuple):
    """Each block's operator before its weight, and then a row of zeros for a symbol that is set aside."""

    operators: Array
    effects: Array


class Gradients(NamedTuple):
    """What each thread has found for a batch. The first axis is the thread's."""

    operators: Array  # with respect to the bank, other than through the totals; stale where not `touched`
    touched: Array
    effects: Array  # with respect to the bank's effects, packed
    totals: Array  # with respect to the stored totals, packed


def initial_parameters(blocks: Blocks, shape: Shape, steps: int, random: np.random.Generator) -> Parameters:
    """`steps` is the number of batches in an epoch. The roots start at random, since A = 0 is a saddle point."""
    memory, is_root = shape.memory, blocks.parents < 0
    block = shape.rank, 2, memory, memory
    values = planes.zeros(len(is_root), shape.rank, 2, *[planes.padded(memory)] * 2)
    values[is_root, ..., :memory, :memory] = 0.5 * random.standard_normal((is_root.sum(), *block), np.float32)
    rate = _RATE * min(1, blocks.counts[is_root].sum() / (steps * _FULL_BATCH)) ** 0.3
    # A rare block's normalised gradient averages steps^-1/2, so its decay has to scale likewise.
    rarity = shape.decay / np.sqrt(steps * blocks.counts + EPSILON)
    decays = np.minimum(rate * (np.where(is_root, 0.04, 0.06) + rarity), 0.5)
    norm, identity = float(rate * np.sqrt(np.prod(block))), planes.pad(np.sqrt(memory) * np.eye(memory))
    return Parameters(blocks.parents, blocks.depths, identity, norm, decays, values, np.zeros(len(values)))


def bank_of(parameters: Parameters) -> Bank:
    blocks, *block = parameters.values.shape
    bank = Bank(planes.zeros(blocks + 1, *block), planes.zeros(blocks + 1, *block[-2:]))
    _assemble_all(bank, parameters, planes.zeros(2, *block[1:]))
    return bank


@kernel
def _assemble_all(bank: Bank, parameters: Parameters, work: Array) -> None:
    _assemble(bank, parameters, 0, len(parameters.parents), work)


@helper
def _assemble(bank: Bank, parameters: Parameters, first: int, stop: int, work: Array) -> None:
    for block in range(first, stop):
        operators, parent = bank.operators[block], parameters.parents[block]
        assign(operators, parameters.values[block], 1.0)
        if parent < 0:
            add(operators[0, 0], parameters.identity, 1.0)
        else:
            add(operators, bank.operators[parent], 1.0)
        clear(bank.effects[block])
        add_effect(bank.effects[block], operators, work)


@kernel
def ascend(
    parameters: Parameters, bank: Bank, gradients: Gradients, first: int, stop: int, pace: float, correction: float,
    sums: Array, work: Array,
) -> None:  # fmt: skip
    """Move the blocks `first:stop`, which are whole trees, and bring the bank up to date. The gradients are cleared.

    Going backwards, a block comes after its descendants, which have left their gradients in `sums[its depth]`.
    """
    for block in range(stop - 1, first - 1, -1):
        depth = parameters.depths[block]
        _look_ahead(parameters, bank, gradients, max(block - 2, 0))
        _collect(sums[depth], gradients, block, bank.operators[block], work)
        _move(parameters, block, sums[depth], pace, correction)
        if depth:
            add(sums[depth - 1], sums[depth], 1.0)
        else:
            _assemble(bank, parameters, block, stop, work)
            stop = block
        clear(sums[depth])


@helper
def _look_ahead(parameters: Parameters, bank: Bank, gradients: Gradients, block: int) -> None:
    prefetch_all(parameters.values[block])
    prefetch_all(bank.operators[block])
    for thread in range(len(gradients.touched)):
        prefetch_all(gradients.effects[thread, block])
        if gradients.touched[thread, block]:
            prefetch_all(gradients.operators[thread, block])


@helper
def _collect(out: Array, gradients: Gradients, block: int, operators: Array, work: Array) -> None:
    """A gradient F with respect to the effect sum_a X_a X_a^H is 2 F X_a with respect to X_a."""
    by_effect = work[1, 0]
    clear(by_effect)
    for thread in range(len(gradients.touched)):
        add(by_effect, gradients.effects[thread, block], 1.0)
        clear(gradients.effects[thread, block])
        if gradients.touched[thread, block]:
            add(out, gradients.operators[thread, block], 1.0)
            gradients.touched[thread, block] = False
    for a in range(len(operators)):
        turn(work[0], operators[a])
        multiply_packed(out[a], by_effect, work[0], True)  # (1 - i)(1 + i) = 2


@helper
def _move(parameters: Parameters, block: int, gradient: Array, pace: float, correction: float) -> None:
    power = POWER_DECAY * parameters.powers[block] + (1 - POWER_DECAY) * dot(gradient, gradient)
    parameters.powers[block] = power
    values, direction = flat(parameters.values[block]), flat(gradient)
    rate = values.dtype.type(pace * correction * parameters.rate / (np.sqrt(power) + EPSILON))
    keep = values.dtype.type(1 - pace * parameters.decays[block])
    for i in range(len(values)):
        values[i] = keep * values[i] + rate * direction[i]
