"""Building a batch's operators from the blocks, and the way back, fused with the optimiser's step.

With K = L^-1 X as in `parameters`, a gradient G with respect to K becomes

    dX = L^-H G - J X,    J = L^-H H L^-1,    H = the Hermitian matrix with the lower triangle of sum G K^H.

The second part reaches every operator of the context, so the J are first summed for each block, as `Sums` in reverse.
A *group* is the run of a batch's slots, `bounds[g]:bounds[g + 1]`, that has the context `contexts[g]`.
"""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import add, add_effect, adjoint, assign, clear, dot, scale, turn
from bornlm.compute.jit import helper, kernel
from bornlm.compute.vector import flat, multiply, multiply_adjoint, multiply_packed
from bornlm.training.free.parameters import EPSILON, SMOOTHING


@helper
def _assemble(out: Array, block: int, values: Array, parents: Array, identity: Array) -> None:
    """A block's operator, before its scale: its own values, its ancestors' and the identity."""
    assign(out, values[block], 1.0)
    while parents[block] >= 0:
        block = parents[block]
        add(out, values[block], 1.0)
    add(out[0, 0], identity, 1.0)


@kernel
def assemble(
    first: int, last: int, values: Array, parents: Array, identity: Array, effects: Array, bank: Array, work: Array
) -> None:
    """For blocks `first` to `last`: the operator, in the bank or, if that has one row, in passing; and X X^H."""
    for block in range(first, last):
        raw = bank[min(block, len(bank) - 1)]
        _assemble(raw, block, values, parents, identity)
        clear(effects[block])
        add_effect(effects[block], raw, work)


@helper
def _inverse_cholesky(out: Array, gram: Array, lower: Array) -> None:
    """out = L^-1 for a packed L L^H, in double precision; NaN if that is not positive definite."""
    memory = len(lower)
    for i in range(memory):
        for j in range(i + 1):
            entry = complex(gram[i, j] + gram[j, i], gram[i, j] - gram[j, i]) / 2
            for k in range(j):
                entry -= lower[i, k] * lower[j, k].conjugate()
            lower[i, j] = entry * lower[j, j].real if j < i else 1 / np.sqrt(entry.real)  # the diagonal, inverted
    for i in range(memory):  # in place: row i of the inverse needs only the rows above it
        for j in range(i + 1):
            if j < i:
                entry = 0j
                for k in range(j, i):
                    entry -= lower[i, k] * lower[k, j]
                lower[i, j] = entry * lower[i, i].real
            out[0, i, j], out[1, i, j] = lower[i, j].real, lower[i, j].imag


@kernel
def build(
    contexts: Array, bounds: Array, blocks: Array, scales: Array, values: Array, parents: Array, identity: Array,
    grams: Array, inverses: Array, operators: Array, raw: Array, lower: Array,
) -> None:  # fmt: skip
    """For these groups: L^-1, and each slot's K."""
    for group, c in enumerate(contexts):
        _inverse_cholesky(inverses[group], grams[c], lower)
        for slot in range(bounds[group], bounds[group + 1]):
            _assemble(raw, blocks[slot], values, parents, identity)
            scale(raw, scales[slot])
            for a in range(len(raw)):
                multiply(operators[slot, a], inverses[group], raw[a], False)


@kernel
def pull_back(
    contexts: Array, bounds: Array, scales: Array, inverses: Array, operators: Array, gradients: Array, touched: Array,
    pressures: Array, total: Array, work: Array,
) -> None:  # fmt: skip
    """For these groups: -J / 2, packed, in `pressures[c]`; and each slot's scale * L^-H G, in place of its K."""
    product, spare, pressure = work[0], work[1], work[2]
    for group, c in enumerate(contexts):
        clear(product)
        for slot in range(bounds[group], bounds[group + 1]):
            clear(total)
            for thread in range(len(touched)):
                if touched[thread, slot]:
                    add(total, gradients[thread, slot], 1.0)
            for a in range(len(total)):
                adjoint(spare, operators[slot, a])
                multiply(product, total[a], spare, True)
                multiply_adjoint(operators[slot, a], inverses[group], total[a], False)
            scale(operators[slot], scales[slot])
        for i in range(product.shape[1]):  # H
            product[1, i, i] = 0
            for j in range(i):
                product[0, j, i], product[1, j, i] = product[0, i, j], -product[1, i, j]
        multiply(spare, product, inverses[group], False)
        multiply_adjoint(pressure, inverses[group], spare, False)
        assign(pressures[c], pressure[0], -0.5)
        add(pressures[c], pressure[1], -0.5)


@helper
def _ascend(values: Array, power: float, gradient: Array, rate: float, decay: float) -> float:
    """Move one block up its gradient. Returns the block's new running squared gradient norm."""
    power = SMOOTHING * power + (1 - SMOOTHING) * dot(gradient, gradient)
    values, gradient = flat(values), flat(gradient)
    rate, keep = values.dtype.type(rate / (np.sqrt(power) + EPSILON)), values.dtype.type(1 - decay)
    for i in range(len(values)):
        values[i] = keep * values[i] + rate * gradient[i]
    return power


@kernel
def ascend(
    first: int, last: int, values: Array, parents: Array, identity: Array, depths: Array,
    term_rows: Array, terms: Array, term_contexts: Array, coefficients: Array, active: Array, pressures: Array,
    slot_rows: Array, slots: Array, pulled: Array, powers: Array, rates: Array, decays: Array,
    sums: Array, raw: Array, work: Array,
) -> None:  # fmt: skip
    """Move the blocks `first` to `last`, which are whole trees.

    Going backwards, a block comes after its descendants, which have left their gradients in `sums[its depth]`.
    """
    pressure = work[1, 0]
    for block in range(last - 1, first - 1, -1):
        gradient, pressed = sums[depths[block]], False
        clear(pressure)
        for term in terms[term_rows[block] : term_rows[block + 1]]:
            if active[term_contexts[term]]:
                add(pressure, pressures[term_contexts[term]], coefficients[term])
                pressed = True
        if pressed:
            _assemble(raw, block, values, parents, identity)
            for a in range(len(raw)):
                turn(work[0], raw[a])
                multiply_packed(gradient[a], pressure, work[0], True)  # (1 - i)(1 + i) = 2
        for slot in slots[slot_rows[block] : slot_rows[block + 1]]:
            add(gradient, pulled[slot], 1.0)
        powers[block] = _ascend(values[block], powers[block], gradient, rates[block], decays[block])
        if depths[block]:
            add(sums[depths[block] - 1], gradient, 1.0)
        clear(gradient)
