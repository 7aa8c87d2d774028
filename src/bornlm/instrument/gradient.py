"""The log-probability of a batch and its gradient with respect to every operator, on the CPU."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import adjoint, assign, push, turn
from bornlm.compute.jit import helper, kernel
from bornlm.compute.planes import from_planes, zeros
from bornlm.compute.threads import in_parallel, share_out
from bornlm.compute.vector import multiply, multiply_packed, transpose


class Batch(NamedTuple):
    """Windows on a corpus. A window is a whole sequence, or part of a long one."""

    starts: Array
    stops: Array
    weights: Array
    resumes: Array  # the lane whose carried state the window starts from, or -1 for the start state
    leaves: Array  # the lane that gets its last state, or -1


class Sweep:
    """Runs batches over one table of operators, shaped (slots, r, 2, P, P), and holds what they produce.

    `slots[t]` is the operator that token t of the corpus applies. After `run`, the gradient for a slot is the sum
    of `gradients[thread, slot]` over the threads where `touched[thread, slot]`; the rest is stale, so that a batch
    costs nothing for the operators that it does not use.
    """

    def __init__(self, operators: Array, slots: Array, start: Array, window: int, threads: int) -> None:
        self.operators, self.slots, self.start = operators, slots, start
        self.gradients = zeros(threads, *operators.shape, dtype=start.dtype)
        self.touched = np.zeros((threads, len(operators)), np.bool_)
        self._states = zeros(threads, window + 1, *start.shape, dtype=start.dtype)
        self._probabilities = np.zeros((threads, window))
        self._work = zeros(threads, 4, 2, *start.shape, dtype=start.dtype)

    def run(self, batch: Batch, carried: Array) -> float:
        """The weighted sum of log-probabilities. `carried` holds each lane's packed state, and is updated."""
        threads, before = len(self.gradients), carried.copy()
        bounds = share_out(batch.stops - batch.starts, threads)
        self.touched[:] = False

        def job(i: int) -> float:
            windows = (column[bounds[i] : bounds[i + 1]] for column in batch)
            scratch = self._states[i], self._probabilities[i], self._work[i]
            outputs = carried, self.gradients[i], self.touched[i]
            return _sweep(self.operators, self.slots, self.start, before, *windows, *outputs, *scratch)

        return sum(in_parallel(job, threads))

    def total(self, memory: int) -> Array:
        """The last run's gradient as complex matrices: (slots, r, D, D)."""
        return from_planes(self.gradients.sum(0, where=self.touched[..., None, None, None, None]), memory)


@kernel
def _sweep(
    operators: Array, slots: Array, start: Array, before: Array,
    starts: Array, stops: Array, weights: Array, resumes: Array, leaves: Array,
    carried: Array, gradients: Array, touched: Array, states: Array, probabilities: Array, work: Array,
) -> float:  # fmt: skip
    total = 0.0
    for n in range(len(starts)):
        steps = slots[starts[n] : stops[n]]
        assign(states[0], start if resumes[n] < 0 else before[resumes[n]], 1.0)
        for t in range(len(steps)):
            probabilities[t] = push(work[1, 0], states[t], operators[steps[t]], work)
            assign(states[t + 1], work[1, 0], 1 / probabilities[t])
            total += weights[n] * np.log(probabilities[t])
        if leaves[n] >= 0:
            assign(carried[leaves[n]], states[len(steps)], 1.0)
        _backward(operators, steps, weights[n], states, probabilities, gradients, touched, work)
    return total


@helper
def _backward(
    operators: Array, steps: Array, weight: float, states: Array, probabilities: Array,
    gradients: Array, touched: Array, work: Array,
) -> None:  # fmt: skip
    """From E = weight * I after the last token: dK_a += 2 rho K_a E / p, then E <- sum_a K_a E K_a^H / p."""
    environment, scaled, pulled, spare = work[0, 0], work[1], work[2], work[3]
    last = len(steps) - 1
    for t in range(last, -1, -1):
        slot = steps[t]
        if t < last:
            assign(scaled[1], environment, 1 / probabilities[t])
            transpose(scaled[0], scaled[1])  # (1 + i) E / p
        for a in range(operators.shape[1]):
            if t < last:
                multiply(pulled, operators[slot, a], scaled, False)
            else:
                assign(spare, operators[slot, a], weight / probabilities[t])
                turn(pulled, spare)
            multiply_packed(gradients[slot, a], states[t], pulled, touched[slot])  # (1 - i)(1 + i) = 2
            if t > 0:
                adjoint(spare, pulled)
                multiply(environment, operators[slot, a], spare, a > 0)
        touched[slot] = True
