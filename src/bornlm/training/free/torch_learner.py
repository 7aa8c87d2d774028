"""Training the `free` family in plain torch: on a GPU or several processes, and as the CPU kernels' reference."""

import numpy as np
import torch
from numpy import ndarray as Array
from torch.nn.parallel import DistributedDataParallel

from bornlm.compute import planes
from bornlm.errors import BornlmError
from bornlm.fitting.loop import State
from bornlm.instrument.contexts import Lookups
from bornlm.instrument.gradient import Batch
from bornlm.instrument.recurrence import run_windows
from bornlm.training.batches import ranges
from bornlm.training.free.backward import CountedText
from bornlm.training.free.learner import FreeLearner, Structure
from bornlm.training.free.operators import TorchOperators
from bornlm.training.free.parameters import EPSILON, POWER_DECAY, Parameters
from bornlm.training.processes import Processes


class TorchLearner(FreeLearner):
    def __init__(
        self, structure: Structure, parameters: Parameters, entries: Array, heaviness: float,
        lanes: int, processes: Processes,
    ) -> None:  # fmt: skip
        super().__init__(structure, parameters, entries, heaviness)
        self._processes, self._module = processes, TorchOperators(parameters, structure.memory).to(processes.device)
        self._shared = DistributedDataParallel(self._module) if processes.size > 1 else self._module
        self._decays, self._powers = self._tensor(parameters.decays), self._tensor(parameters.powers)
        # Each lane's state, real as in `planes.pack`. The last row, which lane -1 names, is the start state.
        start = self._tensor(np.eye(structure.memory, dtype=np.float32) / structure.memory)
        self._carried = start.repeat(lanes + 1, 1, 1)

    def state(self) -> State:
        return super().state() | {"carried": planes.pad(self._carried[:-1].cpu().numpy())}

    def restore(self, state: State) -> None:
        super().restore(state)
        memory = self.structure.memory
        self._module.blocks.detach().copy_(self._tensor(state["blocks"][..., :memory, :memory]))
        self._powers = self._tensor(state["powers"])
        self._carried[:-1] = self._tensor(state["carried"][..., :memory, :memory])

    def _step(self, text: CountedText, batch: Batch, count: int, pace: float) -> float:
        processes, blocks = self._processes, self._module.blocks
        # A process with no window of its own must still take part, so it runs one that counts for nothing.
        idle = not (mine := processes.share(batch)).any()
        batch = Batch(*(column[[0] if idle else mine] for column in batch))
        lengths = batch.stops - batch.starts
        tokens = ranges(batch.starts, lengths)
        entries, firsts, slots = np.unique(text.entries[tokens], return_index=True, return_inverse=True)
        distinct = Lookups(text.contexts[tokens[firsts]], entries, text.automaton.weights[entries])
        operators = self._shared(text.automaton, distinct, text.left_out[entries])
        carried = self._carried[self._tensor(batch.resumes)]
        logprobs, states = run_windows(operators, slots, lengths, (carried - 1j * carried.mT) * (0.5 + 0.5j))
        total = (logprobs * self._tensor(np.repeat(batch.weights * (not idle), lengths))).sum()
        blocks.grad = None
        (total * processes.size).backward()  # DDP averages

        with torch.no_grad():
            going_on = np.flatnonzero(batch.leaves >= 0)
            packed = states.real + states.imag
            self._carried[self._tensor(batch.leaves[going_on])] = packed[self._tensor(going_on)]
            processes.gather_lanes(self._carried[:-1])
            assert blocks.grad is not None
            values, gradient = blocks.flatten(1), blocks.grad.flatten(1)
            self._powers.lerp_(gradient.square().sum(1).double(), 1 - POWER_DECAY)
            rates = pace * np.sqrt(1 - POWER_DECAY**count) * self.parameters.rate / (self._powers.sqrt() + EPSILON)
            values.mul_((1 - pace * self._decays).float()[:, None]).addcmul_(gradient, rates.float()[:, None])
        logprob, counts = processes.total(total.item(), count)
        if counts != count * processes.size:
            raise BornlmError("the processes resumed at different steps; each must be able to read the checkpoint")
        return logprob

    def _store(self) -> None:
        self._module.store_in(self.parameters)
        self.parameters.powers[...] = self._powers.cpu().numpy()

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, device=self._processes.device)
