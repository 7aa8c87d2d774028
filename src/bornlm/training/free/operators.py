"""The family's operators in plain torch."""

import numpy as np
import torch
from numpy import ndarray as Array

from bornlm.instrument.contexts import ContextAutomaton, Lookups
from bornlm.instrument.totals import terms_of
from bornlm.training.free.parameters import Parameters


class TorchOperators(torch.nn.Module):
    """K as a differentiable function of the blocks, by the formulas in `parameters` and `backward`."""

    def __init__(self, parameters: Parameters, memory: int) -> None:
        super().__init__()
        self._parents, self._identity = parameters.parents, parameters.identity[:memory, :memory]
        self.blocks = torch.nn.Parameter(torch.tensor(parameters.values[..., :memory, :memory]))

    def forward(self, automaton: ContextAutomaton, tokens: Lookups, left_out: Array) -> torch.Tensor:
        """Each token's operators, (tokens, rank, D, D) and complex, when its probability is changed to `left_out`."""
        bank = self.bank()
        effects, operators = (bank @ bank.mH).sum(1), self._tensor(automaton.operators[tokens.entries])
        shifts = self._real((tokens.weights - left_out) / np.maximum(1 - tokens.weights, 1e-12))[:, None, None]
        totals = (1 + shifts) * self._totals(automaton, effects, tokens.contexts)
        lower, _ = torch.linalg.cholesky_ex(totals - shifts * effects.index_select(0, operators))
        scaled = bank.index_select(0, operators) * self._real(np.sqrt(left_out))[:, None, None, None]
        return torch.linalg.solve_triangular(lower[:, None], scaled, upper=False)

    def bank(self) -> torch.Tensor:
        """Each block's operator before its weight, and then a row of zeros."""
        summed: torch.Tensor = self.blocks
        blocks, ancestors = np.arange(len(self._parents)), self._parents
        while (found := ancestors >= 0).any():
            blocks, ancestors = blocks[found], ancestors[found]
            summed = summed.index_add(0, self._tensor(blocks), self.blocks.index_select(0, self._tensor(ancestors)))
            ancestors = self._parents[ancestors]
        identity = np.zeros(summed.shape[1:])
        identity[0, 0] = self._identity
        return torch.complex(*torch.cat([summed + self._real(identity), torch.zeros_like(summed[:1])]).unbind(2))

    def store_in(self, parameters: Parameters) -> None:
        memory = len(self._identity)
        parameters.values[..., :memory, :memory] = self.blocks.detach().cpu().numpy()

    def _totals(self, automaton: ContextAutomaton, effects: torch.Tensor, contexts: Array) -> torch.Tensor:
        generations = [np.unique(contexts)]
        while generations[-1][-1] > 0:
            generations.append(np.unique(automaton.parents[generations[-1]].clip(0)))
        terms = terms_of(automaton, np.unique(np.concatenate(generations)), len(effects))
        rows = np.repeat(np.arange(len(terms.parents)), np.diff(terms.rows))
        indices, shape = self._tensor(np.array([rows, terms.operators])), (len(terms.parents), len(effects))
        weights = torch.sparse_coo_tensor(indices, self._real(terms.coefficients), shape, check_invariants=False)
        totals = own = torch.sparse.mm(weights, torch.view_as_real(effects).flatten(1))
        parents, backoffs = self._tensor(terms.parents.clip(0)), self._real(terms.backoffs)[:, None]
        for _ in generations[1:]:  # the empty history's back-off weight is 0
            totals = own + backoffs * totals.index_select(0, parents)
        chosen = totals.index_select(0, self._tensor(terms.places[contexts]))
        return torch.view_as_complex(chosen.unflatten(1, (*effects.shape[1:], 2)))

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.as_tensor(array, device=self.blocks.device)

    def _real(self, array: Array) -> torch.Tensor:
        return self._tensor(array).to(self.blocks.dtype)
