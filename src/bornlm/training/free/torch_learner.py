"""Training the `free` family in plain torch: on a GPU or several processes, and as the CPU kernels' reference."""

import numpy as np
import torch
from numpy import ndarray as Array
from torch.nn.parallel import DistributedDataParallel

from bornlm.compute import planes
from bornlm.compute.threads import thread_count
from bornlm.errors import BornlmError
from bornlm.instrument import Instrument
from bornlm.instrument.contexts import Lookups
from bornlm.instrument.gradient import Batch
from bornlm.instrument.recurrence import run_windows
from bornlm.training.free.cpu_learner import CpuLearner
from bornlm.training.free.operators import Operators
from bornlm.training.free.parameters import EPSILON, SMOOTHING, Parameters
from bornlm.training.processes import Processes


class TorchLearner:
    def __init__(self, parameters: Parameters, lanes: int, processes: Processes) -> None:
        self._processes, self._operators = processes, Operators(parameters).to(processes.device)
        self._shared = DistributedDataParallel(self._operators) if processes.size > 1 else self._operators
        self._rates, self._decays, self._powers = map(
            self._tensor, (parameters.rates, parameters.decays, parameters.powers)
        )
        # Each lane's state, real as in `planes.pack`. The last row, which lane -1 names, is the start state.
        start = self._tensor(np.eye(parameters.memory, dtype=np.float32) / parameters.memory)
        self._carried = start.repeat(lanes + 1, 1, 1)
        self._on_cpu = CpuLearner(parameters, 0, thread_count())  # holds the state in the kernels' layout

    def state(self) -> dict[str, Array]:
        return self._stored().state() | {"carried": planes.pad(self._carried[:-1].cpu().numpy())}

    def restore(self, state: dict[str, Array]) -> None:
        memory = self._operators.structure.memory
        self._operators.blocks.detach().copy_(self._tensor(state["blocks"][..., :memory, :memory]))
        self._powers = self._tensor(state["powers"])
        self._carried[:-1] = self._tensor(state["carried"][..., :memory, :memory])

    def step(self, batch: Batch, count: int, pace: float) -> float:
        parameters, processes, blocks = self._operators.structure, self._processes, self._operators.blocks
        parameters.weigh_for(parameters.histories.visit(batch))
        # A process with no window of its own must still take part, so it runs one that counts for nothing.
        idle = not (mine := processes.share(batch)).any()
        entries, slots, batch = parameters.histories.visit(Batch(*(column[[0] if idle else mine] for column in batch)))
        operators = self._shared(
            Lookups(parameters.sums.entry_contexts[entries], entries, parameters.sums.weights[entries])
        )
        lengths = batch.stops - batch.starts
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
            self._powers.lerp_(gradient.square().sum(1).double(), 1 - SMOOTHING)
            rates = pace * np.sqrt(1 - SMOOTHING**count) * self._rates / (self._powers.sqrt() + EPSILON)
            values.mul_((1 - pace * self._decays).float()[:, None]).addcmul_(gradient, rates.float()[:, None])
        logprob, counts = processes.total(total.item(), count)
        if counts != count * processes.size:
            raise BornlmError("the processes resumed at different steps; each must be able to read the checkpoint")
        return logprob

    def export(self) -> Instrument:
        return self._stored().export()

    def finish(self) -> tuple[Instrument, None]:
        return self._stored().finish()

    def _stored(self) -> CpuLearner:
        self._operators.store().powers[...] = self._powers.cpu().numpy()
        return self._on_cpu

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, device=self._processes.device)
