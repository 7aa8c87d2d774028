"""The processes that train one model together under torchrun. Without it, there is just one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bornlm.errors import BornlmError
from bornlm.instrument.gradient import Batch
from bornlm.training.settings import TrainingSettings

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Processes:
    device: str = "cpu"
    rank: int = 0
    size: int = 1

    @classmethod
    @contextmanager
    def join(cls, settings: TrainingSettings) -> Iterator["Processes"]:
        if settings.backend != "torch":
            yield cls()
            return
        from bornlm.instrument.recurrence import torch_device, within_memory

        device = torch_device(_own_device(settings))
        with within_memory("lower `batch_tokens`, `memory` or `contexts`"):
            if settings.distributed:
                with _process_group(device) as (rank, size):
                    yield cls(str(device), rank, size)
            else:
                yield cls(str(device))

    def total(self, *values: float) -> list[float]:
        """Each value, summed over the processes."""
        if self.size == 1:
            return list(values)
        import torch

        totals = torch.tensor(values, dtype=torch.float64, device=self.device)
        torch.distributed.all_reduce(totals)
        return totals.tolist()

    def agree(self, value: int) -> int:
        """The first process's value."""
        return round(self.total(value * (self.rank == 0))[0])

    def gather_lanes(self, carried: "torch.Tensor") -> None:
        """Give every process the state of every lane, so that the first can write it in a checkpoint."""
        if self.size > 1:
            import torch

            carried[torch.arange(len(carried), device=carried.device) % self.size != self.rank] = 0
            torch.distributed.all_reduce(carried)

    def share(self, batch: Batch) -> np.ndarray:
        """Which windows are this process's. A lane stays with one process, which holds its state."""
        lanes = np.maximum(batch.resumes, batch.leaves)
        return np.where(lanes >= 0, lanes, np.arange(len(lanes))) % self.size == self.rank


def _own_device(settings: TrainingSettings) -> str:
    """Under torchrun, each process on a machine takes the GPU of its own number."""
    if not (settings.distributed and settings.device.startswith("cuda")):
        return settings.device
    own = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if settings.device == "cuda":
        return own
    if settings.device != own and os.environ.get("LOCAL_WORLD_SIZE", "1") != "1":
        raise BornlmError(
            f'`device="{settings.device}"` would put several processes on one GPU; use `device="cuda"`, '
            "which gives each its own, and choose the GPUs with CUDA_VISIBLE_DEVICES"
        )
    return settings.device


@contextmanager
def _process_group(device: "torch.device") -> Iterator[tuple[int, int]]:
    """This process's rank and the number of processes, in the caller's group or else in a new one."""
    import torch
    from torch import distributed

    ours = not distributed.is_initialized()
    if ours and "RANK" not in os.environ:
        raise BornlmError("distributed training must be started by torchrun")
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if ours:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank(), distributed.get_world_size()
    finally:
        if ours:
            distributed.destroy_process_group()
