"""The recurrence in plain torch: differentiable, for any device, and the reference for the CPU kernels."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.errors import BornlmError
from bornlm.extras import require
from bornlm.instrument.core import Instrument

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")

_CHUNK_BYTES = 1 << 28  # of operators gathered at once for scoring
_DEPTH = 32  # tokens of each sequence in one chunk


def torch_device(name: str) -> torch.device:
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
        raise BornlmError(f"the device is cpu, cuda or cuda:N, not {name!r}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        found = torch.cuda.device_count()
        remedy = f"it finds only {found}, numbered from 0" if found else 'use `device="cpu"`, or install torch for CUDA'
        raise BornlmError(f"torch finds no device {name}; {remedy}")
    return torch.device(name)


@contextmanager
def within_memory(remedy: str) -> Iterator[None]:
    """Turns torch's reports that memory has run out into one line."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.cuda.OutOfMemoryError) or "out of memory" in str(error):
            raise BornlmError(f'the GPU has too little free memory; {remedy}, or use `device="cpu"`') from None
        if "DefaultCPUAllocator" in str(error):
            raise MemoryError from None
        raise


def run_windows(
    operators: torch.Tensor, slots: Array, lengths: Array, states: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each token's log-probability, and each window's last state.

    The windows lie end to end, and none is empty. From `states[n]`, window n's token t applies `operators[slots[t]]`,
    complex and shaped (rank, D, D): rho <- sum_a K_a^H rho K_a / p, with p the trace.
    """

    def tensor(array: Array) -> torch.Tensor:
        return torch.as_tensor(array, device=operators.device)

    order = np.argsort(-lengths, kind="stable")  # longest first, so those still running are a prefix
    starts = (np.cumsum(lengths) - lengths)[order]
    running = np.searchsorted(-lengths[order], -np.arange(lengths.max())).tolist()
    tokens = np.concatenate([starts[:count] + t for t, count in enumerate(running)])
    steps = operators.index_select(0, tensor(slots[tokens])).split(running)

    state, probabilities, finals = states[tensor(order)], [], []
    for kraus, staying in zip(steps, [*running[1:], 0], strict=True):
        state = (kraus.mH @ state[:, None] @ kraus).sum(1)
        probabilities.append(state.diagonal(dim1=1, dim2=2).real.sum(1))
        state = state / probabilities[-1].clamp(min=1e-30)[:, None, None]
        finals.append(state[staying:])
        state = state[:staying]
    logprobs = torch.cat(probabilities).clamp(min=0).log()
    return logprobs[tensor(np.argsort(tokens))], torch.cat(finals[::-1])[tensor(np.argsort(order))]


@within_memory("free some")
@torch.inference_mode()
def token_logprobs(instrument: Instrument, symbols: Array, starts: Array, stops: Array, device: str) -> Array:
    """As `scoring.token_logprobs`, on a torch device."""
    place, automaton = torch_device(device), instrument.automaton

    def tensor(array: Array) -> torch.Tensor:
        return torch.as_tensor(array, device=place)

    def matrices(array: Array) -> torch.Tensor:
        return tensor(planes.from_planes(array, instrument.memory))

    model = instrument.arrays
    bank = matrices(instrument.bank)
    start = tensor(instrument.start_state.astype(np.complex64))
    steps, logprobs = automaton.follow(instrument.start_context, symbols, starts, stops), np.zeros(len(symbols))
    order, width = np.argsort(starts - stops), max(1, _CHUNK_BYTES // (_DEPTH * instrument.bank[0].nbytes))
    for first in range(0, len(order), width):
        begins, ends = starts[order[first : first + width]], stops[order[first : first + width]]
        states = start.expand(len(begins), -1, -1)
        while (going := begins < ends).any():
            begins, ends, states = begins[going], ends[going], states[tensor(going)]
            lengths = np.minimum(ends - begins, _DEPTH)
            tokens = (begins[:, None] + np.arange(_DEPTH))[np.arange(_DEPTH) < lengths[:, None]]
            operators = bank[tensor(automaton.operators[steps.entries[tokens]])]
            contexts, group = np.unique(steps.contexts[tokens], return_inverse=True)
            if len(model.left):
                operators = matrices(instrument.lefts(contexts))[tensor(group)][:, None] @ operators
            aside = symbols[tokens] == model.unknown
            operators[tensor(aside)] = matrices(model.unknown_operators)
            shares = np.where(aside, 1, 1 - instrument.unknown_shares(contexts)[group])
            found, states = run_windows(operators, np.arange(len(tokens)), lengths, states)
            logprobs[tokens] = found.cpu().numpy() + np.log(shares * steps.weights[tokens])
            begins = begins + lengths
    return logprobs
