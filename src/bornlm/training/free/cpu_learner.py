"""Training the `free` family with the CPU kernels."""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.threads import in_parallel, share_out
from bornlm.instrument.core import Instrument, effects_of
from bornlm.instrument.gradient import Batch, Sweep
from bornlm.training.batches import WINDOW, ranges
from bornlm.training.free import kernels
from bornlm.training.free.parameters import SMOOTHING, Parameters


class CpuLearner:
    def __init__(self, parameters: Parameters, lanes: int, threads: int) -> None:
        self._parameters, self._threads = parameters, threads
        pairs, memory, dtype = parameters.pairs, parameters.memory, parameters.identity.dtype
        (contexts, symbols), block = pairs.counts.shape, parameters.identity.shape
        self._start = planes.pack(np.eye(memory) / memory, dtype)
        self._bounds = share_out((pairs.slot_of >= 0).sum(1) + 4, threads)

        def zeros(*shape: int) -> Array:
            return planes.zeros(*shape, dtype=dtype)

        self._sweep = Sweep(zeros(*parameters.own.values.shape), pairs.slots, self._start, WINDOW, threads)
        self._carried = zeros(lanes, *self._start.shape)
        self._common, self._inverses = zeros(symbols, *block), zeros(contexts, *block[1:])
        self._shared_gradients = zeros(threads, symbols, *block)
        self._pressures = zeros(threads, symbols, *block[1:])
        self._holders = np.zeros((threads, symbols), np.int64)
        self._raw, self._work = zeros(threads, 2, *block), zeros(threads, 3, *block[1:])
        self._lower = np.zeros((threads, memory, memory), np.complex128)

    def state(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self._parameters.arrays().items()}

    def restore(self, state: dict[str, Array]) -> None:
        for name, array in self._parameters.arrays().items():
            array[...] = state[name]

    def step(self, batch: Batch, count: int, pace: float) -> float:
        parameters, sweep = self._parameters, self._sweep
        slot_of, own, shared = parameters.pairs.slot_of, parameters.own, parameters.shared
        used = np.zeros(len(own.values) + 1, np.bool_)
        used[sweep.slots[ranges(batch.starts, batch.stops - batch.starts)]] = True
        self._build(np.where(used[slot_of], slot_of, -1), sweep.operators)
        logprob = sweep.run(batch, self._carried)

        corrected = pace * np.sqrt(1 - SMOOTHING**count)
        model = slot_of, parameters.scales, own.values, self._common, self._inverses
        gradient = sweep.operators, sweep.gradients, sweep.touched
        rule = own.powers, pace * own.decays, corrected * own.rate

        def job(i: int) -> None:
            sums = self._shared_gradients[i], self._pressures[i]
            scratch = self._holders[i], *self._raw[i], self._work[i]
            kernels.step_own(*self._bounds[i : i + 2], *model, *gradient, *rule, *sums, *scratch)

        in_parallel(job, self._threads)
        rule = shared.powers, pace * shared.decays, corrected * shared.rate
        kernels.step_shared(shared.values, *rule, self._common, self._shared_gradients, self._pressures)
        return logprob

    def export(self) -> Instrument:
        pairs, block = self._parameters.pairs, self._common.shape[1:]
        operators = planes.zeros(*pairs.counts.shape, *block, dtype=self._common.dtype)
        every_pair = np.arange(pairs.counts.size, dtype=np.int32).reshape(pairs.counts.shape)
        self._build(every_pair, operators.reshape(-1, *block))
        return Instrument(operators, pairs.next_context, 0, self._start, self._parameters.memory)

    def _build(self, targets: Array, operators: Array) -> None:
        parameters = self._parameters
        common = np.add(parameters.shared.values, parameters.identity, out=self._common)
        model = parameters.pairs.slot_of, parameters.scales, parameters.own.values, common, effects_of(common)

        def job(i: int) -> None:
            scratch = self._raw[i, 0], self._work[i], self._lower[i]
            kernels.build(*self._bounds[i : i + 2], *model, self._inverses, targets, operators, *scratch)

        in_parallel(job, self._threads)
