"""The recurrence in plain torch: differentiable, for any device, and the reference for the CPU kernels."""

import numpy as np
import torch
from numpy import ndarray as Array


def run_windows(
    operators: torch.Tensor, slots: Array, starts: Array, stops: Array, states: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each window's log-probability, and its last state.

    Window n applies `operators[slots[t]]`, complex and shaped (rank, D, D), to `states[n]` for t from `starts[n]`
    to `stops[n]`: rho <- sum_a K_a^H rho K_a / p, with p the trace. No window is empty.
    """
    device = operators.device
    order = np.argsort(starts - stops, kind="stable")  # longest first, so those still running are a prefix
    lengths = (stops - starts)[order]
    running = np.searchsorted(-lengths, -np.arange(lengths[0])).tolist()
    tokens = np.concatenate([starts[order[:count]] + t for t, count in enumerate(running)])
    steps = operators.index_select(0, torch.as_tensor(slots[tokens], device=device)).split(running)

    state = states[torch.as_tensor(order, device=device)]
    total = state.real.new_zeros(len(order))
    totals, finals = [], []
    for kraus, staying in zip(steps, [*running[1:], 0], strict=True):
        state = (kraus.mH @ state[:, None] @ kraus).sum(1)
        probability = state.diagonal(dim1=1, dim2=2).real.sum(1)
        state, total = state / probability[:, None, None], total + probability.log()
        totals.append(total[staying:])
        finals.append(state[staying:])
        state, total = state[:staying], total[:staying]
    back = torch.as_tensor(np.argsort(order), device=device)
    return torch.cat(totals[::-1])[back], torch.cat(finals[::-1])[back]
