"""Training the `free` family with the CPU kernels."""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.threads import in_parallel, raise_if_cancelled, share_out
from bornlm.fitting.loop import State
from bornlm.instrument.gradient import Batch
from bornlm.instrument.totals import divide_places, fill_totals
from bornlm.training.batches import ranges
from bornlm.training.free.backward import CountedText, Memories, hand_out, hand_up, mark_places, new_trail, run_windows
from bornlm.training.free.learner import FreeLearner, Structure
from bornlm.training.free.parameters import POWER_DECAY, Gradients, Parameters, ascend, bank_of

_PRODUCTS_IN_A_CALL = 1 << 27  # tokens times rank times D^3, which takes a fraction of a second


class CpuLearner(FreeLearner):
    """A step costs its batch, the terms of the stored totals that the batch needs, and a pass over the blocks."""

    def __init__(
        self, structure: Structure, parameters: Parameters, entries: Array, heaviness: float, lanes: int, threads: int
    ) -> None:
        super().__init__(structure, parameters, entries, heaviness)
        self._bank, self._threads, memory = bank_of(parameters), threads, structure.memory
        (rows, *block), square = self._bank.operators.shape, parameters.identity.shape
        self._start, self._carried = planes.pack(np.eye(memory) / memory), planes.zeros(lanes, *square)
        self._totals = planes.zeros(len(self._stored), *square)
        self._gradients = Gradients(
            operators=planes.zeros(threads, rows, *block),
            touched=np.zeros((threads, rows), np.bool_),
            effects=planes.zeros(threads, rows, *square),
            totals=planes.zeros(threads, *self._totals.shape),
        )
        self._trails = [new_trail(square[0]) for _ in range(threads)]
        self._sums = planes.zeros(threads, parameters.depths.max() + 1, *block)
        roots = np.append(np.flatnonzero(parameters.parents < 0), len(parameters.parents))
        self._trees = roots[share_out(np.diff(roots), threads)].tolist()

    def state(self) -> State:
        return super().state() | {"carried": self._carried.copy()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._bank, self._carried[...] = bank_of(self.parameters), state["carried"]

    def _step(self, text: CountedText, batch: Batch, count: int, pace: float) -> float:
        threads, gradients, needed = self._threads, self._gradients, np.zeros(len(self._totals), np.bool_)
        mark_places(needed, text, batch)
        places = np.flatnonzero(needed)
        fill_totals(self._totals, text.terms, self._bank.effects, threads, places)
        logprob = self._run(text, batch)

        hand_up(gradients.totals, text.terms, places)
        parts = divide_places(text.terms, places, threads)
        in_parallel(lambda i: hand_out(gradients.effects[i], gradients.totals[0], text.terms, parts[i]), threads)

        def move(i: int) -> None:
            rule = float(pace), (1 - POWER_DECAY**count) ** 0.5
            scratch = self._sums[i], self._trails[i].work
            ascend(self.parameters, self._bank, gradients, *self._trees[i : i + 2], *rule, *scratch)

        in_parallel(move, threads)
        return logprob

    def _run(self, text: CountedText, batch: Batch) -> float:
        memories = Memories(self._start, self._carried.copy(), self._carried, self.structure.memory)
        lengths, threads = batch.stops - batch.starts, self._threads
        cost = int(lengths.sum()) * self._bank.operators.shape[1] * len(self._start) ** 3
        calls = 1 + cost // (threads * _PRODUCTS_IN_A_CALL)
        bounds = share_out(lengths, threads * calls)

        def job(i: int) -> float:
            gradients, logprob = Gradients(*(array[i] for array in self._gradients)), 0.0
            for part in range(i * calls, (i + 1) * calls):
                raise_if_cancelled()
                windows = Batch(*(column[bounds[part] : bounds[part + 1]] for column in batch))
                tokens, trail = ranges(windows.starts, windows.stops - windows.starts), self._trails[i]
                logprob += run_windows(text, self._bank, self._totals, windows, tokens, memories, gradients, trail)
            return logprob

        return sum(in_parallel(job, threads))
