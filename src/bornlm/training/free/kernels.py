"""Building the operators from the parameters, and the way back, fused with the optimiser's step.

Both passes go one context at a time, while its operators are in the cache. With K = L^-1 X as in `parameters`,
a gradient G with respect to K becomes

    dX = L^-H G - J X,    J = L^-H H L^-1,    H = the Hermitian matrix with the lower triangle of sum G K^H.

`common` is B + I. A pair that never occurs has no A and no G, so it costs no product: its share of sum X X^H is a
multiple of common common^H, and its share of dB is summed over the contexts first.
"""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import add, add_effect, adjoint, assign, clear, dot
from bornlm.compute.jit import helper, kernel
from bornlm.compute.vector import flat, multiply, multiply_adjoint
from bornlm.training.free.parameters import EPSILON, SMOOTHING


@helper
def _combine(out: Array, own: Array, common: Array, scale: float) -> None:
    out, own, common = flat(out), flat(own), flat(common)
    scale = out.dtype.type(scale)
    for i in range(len(out)):
        out[i] = scale * (own[i] + common[i])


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
    first: int, last: int, slot_of: Array, scales: Array, own: Array, common: Array, common_effects: Array,
    inverses: Array, targets: Array, operators: Array, raw: Array, work: Array, lower: Array,
) -> None:  # fmt: skip
    """For contexts `first` to `last`: L^-1, and K[c,w] in `operators[targets[c,w]]` where that is not -1."""
    gram = work[2, 0]
    for c in range(first, last):
        clear(gram)
        for w in range(len(common)):
            if slot_of[c, w] < 0:
                add(gram, common_effects[w], scales[c, w] ** 2)
            else:
                _combine(raw, own[slot_of[c, w]], common[w], scales[c, w])
                add_effect(gram, raw, work)
        _inverse_cholesky(inverses[c], gram, lower)
        for w in range(len(common)):
            if targets[c, w] >= 0:
                if slot_of[c, w] < 0:
                    assign(raw, common[w], scales[c, w])
                else:
                    _combine(raw, own[slot_of[c, w]], common[w], scales[c, w])
                for a in range(len(raw)):
                    multiply(operators[targets[c, w], a], inverses[c], raw[a], False)


@helper
def _gather(slot: int, gradients: Array, touched: Array) -> int:
    """Sum a slot's gradient over the threads. Returns the thread whose table holds the sum, or -1."""
    holder = -1
    for thread in range(len(touched)):
        if touched[thread, slot]:
            if holder < 0:
                holder = thread
            else:
                add(gradients[holder, slot], gradients[thread, slot], 1.0)
    return holder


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
def step_own(
    first: int, last: int, slot_of: Array, scales: Array, own: Array, common: Array, inverses: Array,
    operators: Array, gradients: Array, touched: Array, powers: Array, decays: Array, rate: float,
    shared_gradients: Array, pressures: Array, holders: Array, raw: Array, change: Array, work: Array,
) -> None:  # fmt: skip
    """For contexts `first` to `last`: move A, and sum dB. Pairs that never occur sum -P(w | c) J in `pressures`."""
    product, spare, pressure = work[0], work[1], work[2]
    clear(shared_gradients)
    clear(pressures)
    for c in range(first, last):
        clear(product)
        for w in range(len(common)):
            slot = slot_of[c, w]
            holders[w] = _gather(slot, gradients, touched) if slot >= 0 else -1
            if holders[w] >= 0:
                for a in range(len(raw)):
                    adjoint(spare, operators[slot, a])
                    multiply(product, gradients[holders[w], slot, a], spare, True)
        for i in range(product.shape[1]):  # -H
            product[0, i, i], product[1, i, i] = -product[0, i, i], 0
            for j in range(i):
                real, imaginary = -product[0, i, j], -product[1, i, j]
                product[0, i, j], product[0, j, i] = real, real
                product[1, i, j], product[1, j, i] = imaginary, -imaginary
        multiply(spare, product, inverses[c], False)
        multiply_adjoint(pressure, inverses[c], spare, False)  # -J

        for w in range(len(common)):
            slot, scale = slot_of[c, w], scales[c, w]
            if slot < 0:
                add(pressures[w], pressure, scale**2)
                continue
            _combine(raw, own[slot], common[w], scale)
            for a in range(len(raw)):
                multiply(change[a], pressure, raw[a], False)
                if holders[w] >= 0:
                    multiply_adjoint(change[a], inverses[c], gradients[holders[w], slot, a], True)
            add(shared_gradients[w], change, scale)
            powers[slot] = _ascend(own[slot], powers[slot], change, rate, decays[slot])


@kernel
def step_shared(
    shared: Array,
    powers: Array,
    decays: Array,
    rate: float,
    common: Array,
    gradients: Array,
    pressures: Array,
) -> None:
    """Finish dB from each thread's sums, and move B."""
    for w in range(len(shared)):
        for thread in range(1, len(gradients)):
            add(gradients[0, w], gradients[thread, w], 1.0)
            add(pressures[0, w], pressures[thread, w], 1.0)
        for a in range(shared.shape[1]):
            multiply(gradients[0, w, a], pressures[0, w], common[w, a], True)
        powers[w] = _ascend(shared[w], powers[w], gradients[0, w], rate, decays[w])
