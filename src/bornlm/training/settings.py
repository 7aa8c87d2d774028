"""The choices that a user can make about training."""

from dataclasses import dataclass, fields
from typing import get_args

from bornlm.choices import Backend, Family, Optimiser, Size, Start
from bornlm.errors import BornlmError, whole_number

_CHOICES = {"family": Family, "size": Size, "backend": Backend, "start": Start, "optimiser": Optimiser}
_ONLY_FOR = {
    "free": ("rank", "contexts"),
    "paper": ("unitaries", "start", "alpha", "learn_alpha", "optimiser"),
}


@dataclass(frozen=True)
class TrainingSettings:
    """`bornlm.train` explains each. None leaves the choice to the family."""

    family: Family = "free"
    size: Size = "default"
    memory: int | None = None
    rank: int | None = None
    contexts: int | None = None
    unitaries: int | None = None
    start: Start | None = None
    alpha: str | None = None
    learn_alpha: bool | None = None
    optimiser: Optimiser | None = None
    epochs: int | None = None
    batch_tokens: int | None = None
    seed: int = 0
    device: str = "cpu"
    backend: Backend = "numba"
    distributed: bool = False

    def __post_init__(self) -> None:
        given = {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}
        for name, value in given.items():
            if name in ("memory", "rank", "contexts", "unitaries", "epochs", "batch_tokens", "seed"):
                object.__setattr__(self, name, whole_number(name, value, 0 if name == "seed" else 1))
            if name in _CHOICES and value not in get_args(_CHOICES[name]):
                raise BornlmError(f"the {name} is {' or '.join(get_args(_CHOICES[name]))}, not {value!r}")
        if self.family == "paper" and self.rank == 1:
            del given["rank"]
        for family, names in _ONLY_FOR.items():
            if family != self.family and (misplaced := [name for name in names if name in given]):
                raise BornlmError(f"--{misplaced[0].replace('_', '-')} is an option of --family {family}")
        if self.backend == "torch" and self.family == "paper":
            raise BornlmError("--family paper trains in one process on the CPU, without torch")
        if self.backend != "torch" and (self.device != "cpu" or self.distributed):
            raise BornlmError("the numba back end runs in one process on the CPU; leave out --backend")
