"""Training the `free` family in plain torch: the GPU path, and the reference for the CPU kernels."""

import numpy as np
import torch
from numpy import ndarray as Array

from bornlm.instrument.core import Instrument
from bornlm.instrument.gradient import Batch
from bornlm.instrument.recurrence import run_windows
from bornlm.training.free.parameters import EPSILON, SMOOTHING, Parameters


class TorchLearner:
    def __init__(self, parameters: Parameters, lanes: int, device: str) -> None:
        self._parameters, self._device = parameters, torch.device(device)
        self._state = {name: self._tensor(array) for name, array in parameters.arrays().items()}
        real = self._state["own"].dtype
        self._decays = {name: self._tensor(getattr(parameters, name).decays).to(real) for name in ("own", "shared")}
        self._scales = self._tensor(parameters.scales).to(real)[..., None, None, None]
        self._identity = self._complex(self._tensor(parameters.identity))
        self._pair_of_slot = self._tensor(np.flatnonzero(parameters.pairs.slot_of >= 0))
        # The last row, which lane -1 names, is the start state.
        start = torch.eye(parameters.memory, dtype=self._identity.dtype, device=self._device) / parameters.memory
        self._carried = start.repeat(lanes + 1, 1, 1)

    def state(self) -> dict[str, Array]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self._state.items()}

    def restore(self, state: dict[str, Array]) -> None:
        self._state = {name: self._tensor(state[name]) for name in self._state}

    def step(self, batch: Batch, count: int, pace: float) -> float:
        leaves = {name: self._state[name].detach().requires_grad_() for name in ("own", "shared")}
        operators = self._operators(**leaves).flatten(0, 1)[self._pair_of_slot]
        states = self._carried[self._tensor(batch.resumes)]
        logprobs, states = run_windows(operators, self._parameters.pairs.slots, batch.starts, batch.stops, states)
        total = (logprobs * self._tensor(batch.weights)).sum()
        gradients = torch.autograd.grad(total, list(leaves.values()))

        going_on = np.flatnonzero(batch.leaves >= 0)
        self._carried[self._tensor(batch.leaves[going_on])] = states.detach()[self._tensor(going_on)]
        for name, gradient in zip(leaves, gradients, strict=True):
            values, powers = self._state[name].flatten(1), self._state[f"{name}_powers"]
            powers.lerp_(gradient.flatten(1).square().sum(1).to(powers.dtype), 1 - SMOOTHING)
            rate = pace * getattr(self._parameters, name).rate * np.sqrt(1 - SMOOTHING**count)
            values.mul_(1 - pace * self._decays[name][:, None])
            values.addcmul_(gradient.flatten(1), (rate / (powers.sqrt() + EPSILON)).to(values.dtype)[:, None])
        return total.item()

    def export(self) -> Instrument:
        kraus = self._operators(self._state["own"], self._state["shared"]).cpu().resolve_conj().numpy()
        memory = self._parameters.memory
        return Instrument.from_kraus(kraus, self._parameters.pairs.next_context, 0, np.eye(memory) / memory)

    def _operators(self, own: torch.Tensor, shared: torch.Tensor) -> torch.Tensor:
        """K, shaped (contexts, symbols, rank, D, D)."""
        common = (self._complex(shared) + self._identity).repeat(len(self._scales), 1, 1, 1)
        raw = common.index_add(0, self._pair_of_slot, self._complex(own))
        raw = self._scales * raw.unflatten(0, self._scales.shape[:2])
        rows = raw.movedim(3, 1).flatten(2)  # each context's operators side by side
        lower, _ = torch.linalg.cholesky_ex(rows @ rows.mH)
        rows = torch.linalg.solve_triangular(lower, rows, upper=False)
        return rows.unflatten(2, (*raw.shape[1:3], -1)).movedim(1, 3)

    def _complex(self, planes: torch.Tensor) -> torch.Tensor:
        memory = self._parameters.memory
        return torch.complex(*planes[..., :memory, :memory].unbind(-3))

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, device=self._device)
