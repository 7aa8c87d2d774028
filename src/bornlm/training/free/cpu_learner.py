"""Training the `free` family with the CPU kernels."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.threads import in_parallel, share_out
from bornlm.instrument import Instrument
from bornlm.instrument.gradient import Batch, Sweep
from bornlm.training.batches import WINDOW
from bornlm.training.free import kernels
from bornlm.training.free.parameters import SMOOTHING, Parameters

DENSE_BYTES = 1 << 26  # a model of up to this size is multiplied out, which scores half as fast again


class CpuLearner:
    def __init__(self, parameters: Parameters, lanes: int, threads: int) -> None:
        self._parameters, self._threads = parameters, threads
        memory, sums, (blocks, *block) = parameters.memory, parameters.sums, parameters.values.shape
        contexts, square = len(sums.automaton.parents), block[-2:]
        slots = min(len(sums.automaton.symbols), 2 * lanes * WINDOW)  # the most that a batch can use
        self._sweep = Sweep(planes.zeros(slots, *block), planes.pack(np.eye(memory) / memory), WINDOW, threads)
        self._carried = planes.zeros(lanes, *square)
        self._blocks = parameters.values, parameters.parents, planes.pad(parameters.identity * np.eye(memory))
        self._effects, self._grams = planes.zeros(blocks, *square), planes.zeros(contexts, *square)
        self._inverses = planes.zeros(min(contexts, slots), 2, *square)

        self._terms = _grouped(sums.keys, blocks)
        roots = np.append(np.flatnonzero(parameters.depths == 0), blocks)
        self._trees = roots[share_out(np.diff(roots) + np.diff(self._terms[0][roots]) / 40, threads)]
        self._sums = planes.zeros(threads, parameters.depths.max() + 1, *block)
        self._raw, self._work = planes.zeros(threads, 1, *block), planes.zeros(threads, 3, 2, *square)
        self._lower = np.zeros((threads, memory, memory), np.complex128)

    def state(self) -> dict[str, Array]:
        parameters = self._parameters
        return {"blocks": parameters.values.copy(), "powers": parameters.powers.copy(), "carried": self._carried.copy()}

    def restore(self, state: dict[str, Array]) -> None:
        self._parameters.values[...], self._parameters.powers[...] = state["blocks"], state["powers"]
        self._carried[...] = state["carried"]

    def step(self, batch: Batch, count: int, pace: float) -> float:
        parameters, sweep, sums = self._parameters, self._sweep, self._parameters.sums
        visit = parameters.histories.visit(batch)
        parameters.weigh_for(visit)
        contexts, starts = np.unique(sums.entry_contexts[visit.entries], return_index=True)
        bounds, active = np.append(starts, len(visit.entries)), sums.with_ancestors(contexts)
        blocks, scales = sums.automaton.operators[visit.entries], np.sqrt(sums.weights[visit.entries])
        self._assemble(None, active)
        self._build(contexts, bounds, blocks, scales, self._inverses)
        logprob = sweep.run(visit.batch, visit.slots, self._carried)

        pressures = self._grams
        pressures[active] = 0
        gradient = sweep.operators, sweep.gradients, sweep.touched

        def pull_back(i: int, part: slice) -> None:
            groups = contexts[part], bounds[part.start :], scales, self._inverses[part]
            kernels.pull_back(*groups, *gradient, pressures, self._raw[i, 0], self._work[i])

        self._by_group(bounds, pull_back)
        sums.hand_up(pressures, active)

        is_active = np.zeros(len(pressures), np.bool_)
        is_active[active] = True
        pressed = *self._terms, sums.contexts, sums.coefficients, is_active, pressures
        pulled = *_grouped(blocks, len(parameters.values)), sweep.operators
        rule = parameters.powers, pace * np.sqrt(1 - SMOOTHING**count) * parameters.rates, pace * parameters.decays

        def ascend(i: int) -> None:
            scratch = self._sums[i], self._raw[i, 0], self._work[i]
            kernels.ascend(
                *self._trees[i : i + 2], *self._blocks, parameters.depths, *pressed, *pulled, *rule, *scratch
            )

        in_parallel(ascend, self._threads)
        return logprob

    def export(self) -> Instrument:
        parameters, contexts = self._parameters, np.arange(len(self._grams))
        bank, left = planes.zeros(*parameters.values.shape), planes.zeros(len(contexts), *self._inverses.shape[1:])
        parameters.weigh_for(None)
        self._assemble(bank, contexts)
        self._build(contexts, np.zeros(len(contexts) + 1, np.int64), np.empty(0, np.int32), np.empty(0), left)
        return parameters.instrument(bank, left)

    def finish(self) -> tuple[Instrument, None]:
        instrument = self.export()
        pairs = instrument.contexts * instrument.symbols
        small = instrument.contexts <= instrument.symbols and pairs * instrument.bank[0].nbytes <= DENSE_BYTES
        return instrument.densified() if small or instrument.contexts == 1 else instrument, None

    def _assemble(self, bank: Array | None, contexts: Array) -> None:
        """sum X X^H for these contexts."""

        def job(i: int) -> None:
            out = self._raw[i] if bank is None else bank
            kernels.assemble(*self._trees[i : i + 2], *self._blocks, self._effects, out, self._work[i])

        in_parallel(job, self._threads)
        self._parameters.sums.fill(self._grams, self._effects, contexts, self._threads)

    def _build(self, contexts: Array, bounds: Array, blocks: Array, scales: Array, inverses: Array) -> None:
        def job(i: int, part: slice) -> None:
            groups, outputs = (contexts[part], bounds[part.start :]), (inverses[part], self._sweep.operators)
            kernels.build(
                *groups, blocks, scales, *self._blocks, self._grams, *outputs, self._raw[i, 0], self._lower[i]
            )

        self._by_group(bounds, job)

    def _by_group(self, bounds: Array, job: Callable[[int, slice], None]) -> None:
        shares = share_out(np.diff(bounds) + 3, self._threads)
        in_parallel(lambda i: job(i, slice(*shares[i : i + 2])), self._threads)


def _grouped(keys: Array, count: int) -> tuple[Array, Array]:
    """`rows` and `order`, such that `order[rows[k]:rows[k + 1]]` are the places of key k."""
    return np.append(0, np.cumsum(np.bincount(keys, minlength=count))), np.argsort(keys, kind="stable")
