"""The choices that a user can make about training a language model."""

import os
from dataclasses import dataclass
from typing import Literal

from bornlm.errors import BornlmError, yes_or_no
from bornlm.fitting.settings import check_settings, setting

Size = Literal["small", "default", "large"]


@dataclass(frozen=True)
class TrainingSettings:
    """Each is a keyword of `bornlm.train` and a flag of the command. None leaves the choice to the family."""

    family: Literal["free", "paper"] = setting("free", "paper is Basile and Tamburini's model.")
    size: Size = setting("default", "Chooses, from the corpus, whatever of the shape is not given.")
    memory: int | None = setting(None, "The dimension of the quantum memory. 1 gives a plain n-gram.", metavar="D")
    rank: int | None = setting(None, "Kraus operators for each context and symbol.", family="free", metavar="R")
    contexts: int | None = setting(
        None, "the most contexts to keep; 1 is a hidden quantum Markov model.", family="free"
    )
    order: int | None = setting(
        None,
        "keep every n-gram of up to N symbols, as KenLM does. [default: those that pay]",
        family="free",
        most=32,
    )
    unitaries: int | None = setting(None, "the number of unitaries.", family="paper", metavar="P")
    start: Literal["learned", "paper"] | None = setting(
        None, "how a sequence starts; paper uses the first symbols' frequencies. [default: learned]", family="paper"
    )
    alpha: str | None = setting(
        None, "a text file of word2vec or GloVe vectors, for the exponents.", family="paper", metavar="FILE"
    )
    learn_alpha: bool | None = setting(
        None,
        "whether training moves the exponents. [default: yes, unless they are from a file]",
        family="paper",
        flag="learn-alpha/fixed-alpha",
    )
    optimiser: Literal["adam", "cayley"] | None = setting(
        None, "adam on eigenvectors and phases, or cayley steps along equation (6). [default: adam]", family="paper"
    )
    epochs: int | None = setting(None, "Passes over the corpus. [default: fitted to it]")
    batch_tokens: int | None = setting(None, "Tokens in a step. [default: fitted to the corpus]")
    seed: int = setting(0, "One seed gives one model, on one machine's CPU.", least=0)
    device: str = setting("cpu", "Where to compute.", metavar="cpu|cuda")
    backend: Literal["numba", "torch"] | None = setting(
        None, "What computes. [default: numba for one process on the CPU, else torch]"
    )
    distributed: bool = setting(False, "Share each batch among torchrun's processes, which must all make this call.")

    def __post_init__(self) -> None:
        alone_on_cpu = not yes_or_no("distributed", self.distributed) and str(self.device) == "cpu"
        if self.backend is None:
            object.__setattr__(self, "backend", "numba" if alone_on_cpu else "torch")
        if isinstance(self.alpha, os.PathLike):
            object.__setattr__(self, "alpha", os.fspath(self.alpha))
        check_settings(self, in_any_family=["rank"] if self.rank == 1 else [])  # the paper's operators have rank 1
        if self.backend == "torch" and self.family == "paper":
            raise BornlmError('`family="paper"` trains in one process on the CPU, without torch')
        if self.backend != "torch" and not alone_on_cpu:
            raise BornlmError("the numba back end runs in one process on the CPU; leave out `backend`")
