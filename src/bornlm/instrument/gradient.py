"""The log-probability of a batch and its gradient with respect to every operator, on the CPU."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import adjoint, assign, clear, push, unpack_turned
from bornlm.compute.jit import helper, kernel
from bornlm.compute.planes import from_planes, zeros
from bornlm.compute.threads import in_parallel, share_out
from bornlm.compute.vector import multiply, multiply_packed


class Batch(NamedTuple):
    """Windows on a corpus. A window is a whole sequence, or part of a long one."""

    starts: Array
    stops: Array
    weights: Array
    resumes: Array  # the lane whose carried state the window starts from, or -1 for the start state
    leaves: Array  # the lane that gets its last state, or -1


class Sweep:
    """Runs batches over one table of operators, shaped (slots, r, 2, P, P), and holds what they produce.

    After `run`, the gradient for a slot is the sum
    of `gradients[thread, slot]` over the threads where `touched[thread, slot]`; the rest is stale, so that a batch
    costs nothing for the operators that it does not use.
    """

    def __init__(self, operators: Array, start: Array, window: int, threads: int) -> None:
        self.operators, self.start = operators, start
        self.gradients = zeros(threads, *operators.shape, dtype=start.dtype)
        self.touched = np.zeros((threads, len(operators)), np.bool_)
        self._states = zeros(threads, window + 1, *start.shape, dtype=start.dtype)
        self._probabilities = np.zeros((threads, window))
        self._work = zeros(threads, 4, 2, *start.shape, dtype=start.dtype)

    def run(self, batch: Batch, slots: Array, carried: Array) -> float:
        """The weighted sum of log-probabilities, where token t applies the operator `slots[t]`.

        `carried` holds each lane's packed state, and is updated.
        """
        threads, before = len(self.gradients), carried.copy()
        bounds = share_out(batch.stops - batch.starts, threads)
        self.touched[:] = False

        def job(i: int) -> float:
            windows = (column[bounds[i] : bounds[i + 1]] for column in batch)
            scratch = self._states[i], self._probabilities[i], self._work[i]
            outputs = carried, self.gradients[i], self.touched[i]
            return _sweep(self.operators, slots, self.start, before, *windows, *outputs, *scratch)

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
        begin_backward(weights[n], work)
        for t in range(len(steps) - 1, -1, -1):
            step_back(gradients[steps[t]], touched[steps[t]], states[t], operators[steps[t]], probabilities[t], work)
            touched[steps[t]] = True
    return total


@helper
def begin_backward(weight: float, work: Array) -> None:
    """After a window's last token, the environment `work[0, 0]` is its weight times I."""
    clear(work[0, 0])
    for i in range(work.shape[2]):
        work[0, 0, i, i] = weight


@helper
def step_back(gradient: Array, add: bool, state: Array, operators: Array, probability: float, work: Array) -> None:
    """dK_a = 2 rho K_a E / p is written or added, and then the environment `work[0, 0]` is sum_a K_a E K_a^H / p."""
    environment, scaled, pulled, spare = work[0, 0], work[1], work[2], work[3]
    unpack_turned(scaled, environment, 1 / probability)
    for a in range(len(operators)):
        multiply(pulled, operators[a], scaled, False)
        multiply_packed(gradient[a], state, pulled, add)  # (1 - i)(1 + i) = 2
        adjoint(spare, pulled)
        multiply(environment, operators[a], spare, a > 0)
