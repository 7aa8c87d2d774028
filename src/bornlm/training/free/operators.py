"""The family's operators in plain torch."""

import numpy as np
import torch
from numpy import ndarray as Array

from bornlm.instrument.contexts import Lookups
from bornlm.training.free.parameters import Parameters


class Operators(torch.nn.Module):
    """K as a differentiable function of the blocks, by the formula in `parameters`."""

    def __init__(self, parameters: Parameters) -> None:
        super().__init__()
        self.structure, memory = parameters, parameters.memory
        self.blocks = torch.nn.Parameter(torch.tensor(parameters.values[..., :memory, :memory]))

    def forward(self, steps: Lookups) -> torch.Tensor:
        """The operators of these steps: (steps, rank, D, D), complex."""
        raw = self._raw()
        contexts, group = np.unique(steps.contexts, return_inverse=True)
        lower, _ = torch.linalg.cholesky_ex(self._grams((raw @ raw.mH).sum(1), contexts))
        identity = torch.eye(self.structure.memory, dtype=raw.dtype, device=raw.device)
        inverses = torch.linalg.solve_triangular(lower, identity, upper=False)
        chosen = raw.index_select(0, self._tensor(self.structure.sums.automaton.operators[steps.entries]))
        scaled = inverses.index_select(0, self._tensor(group)) * self._real(np.sqrt(steps.weights))[:, None, None]
        return scaled[:, None] @ chosen

    def store(self) -> Parameters:
        """The parameters that this was built from, with the blocks as they are now."""
        memory = self.structure.memory
        self.structure.values[..., :memory, :memory] = self.blocks.detach().cpu().numpy()
        return self.structure

    def _raw(self) -> torch.Tensor:
        """Each block's operator before its scale."""
        parents = self.structure.parents
        raw: torch.Tensor = self.blocks
        heirs, ancestors = np.arange(len(parents)), parents
        while (found := ancestors >= 0).any():
            heirs, ancestors = heirs[found], ancestors[found]
            raw = raw.index_add(0, self._tensor(heirs), self.blocks.index_select(0, self._tensor(ancestors)))
            ancestors = parents[ancestors]
        identity = np.zeros(raw.shape[1:])
        identity[0, 0] = self.structure.identity * np.eye(self.structure.memory)
        return torch.complex(*(raw + self._real(identity)).unbind(2))

    def _grams(self, effects: torch.Tensor, contexts: Array) -> torch.Tensor:
        sums = self.structure.sums
        active = sums.with_ancestors(contexts)
        place = np.full(len(sums.automaton.parents), -1)
        place[active] = np.arange(len(active))
        terms = np.flatnonzero(place[sums.contexts] >= 0)
        indices = self._tensor(np.array([place[sums.contexts[terms]], sums.keys[terms]]))
        shape = len(active), len(effects)
        weights = torch.sparse_coo_tensor(indices, self._real(sums.coefficients[terms]), shape, check_invariants=False)
        totals = own = torch.sparse.mm(weights, torch.view_as_real(effects).flatten(1))
        parents = self._tensor(place[sums.automaton.parents[active].clip(0)])  # the root's back-off weight is 0
        for _ in range(self.structure.histories.lengths[active[-1]]):
            totals = own + self._real(sums.backoffs[active])[:, None] * totals.index_select(0, parents)
        chosen = totals.index_select(0, self._tensor(place[contexts]))
        return torch.view_as_complex(chosen.unflatten(1, (*effects.shape[1:], 2)))

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.as_tensor(array, device=self.blocks.device)

    def _real(self, array: Array) -> torch.Tensor:
        return self._tensor(array).to(self.blocks.dtype)
