"""The choices that a user can make about training."""

from dataclasses import dataclass
from typing import Literal, get_args

from bornlm.errors import BornlmError, whole_number

Family = Literal["free"]
Backend = Literal["numba", "torch"]


@dataclass(frozen=True)
class Settings:
    """`bornlm.train` explains each. None leaves the choice to the trainer."""

    family: Family
    memory: int
    rank: int
    contexts: int | None
    epochs: int | None
    batch_tokens: int | None
    seed: int
    device: str
    backend: Backend

    def __post_init__(self) -> None:
        for name in ("memory", "rank", "contexts", "epochs", "batch_tokens", "seed"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(name, value, 0 if name == "seed" else 1))
        for name, choices in (("family", get_args(Family)), ("backend", get_args(Backend))):
            if getattr(self, name) not in choices:
                raise BornlmError(f"the {name} is {' or '.join(choices)}, not {getattr(self, name)!r}")
        if self.contexts not in (None, 1):
            raise BornlmError("--contexts can only be 1; leave it out for one context a symbol")
        if self.device != "cpu":
            self._check_gpu()

    def _check_gpu(self) -> None:
        kind, _, index = str(self.device).partition(":")
        if kind != "cuda" or not (index or "0").isdecimal():
            raise BornlmError(f"the device is cpu, cuda or cuda:N, not {self.device!r}")
        if self.backend != "torch":
            raise BornlmError("the numba back end runs on the CPU only; leave out --backend")
        import torch

        if int(index or 0) >= torch.cuda.device_count():
            raise BornlmError(f"torch finds no device {self.device}; use --device cpu, or install torch for CUDA")
