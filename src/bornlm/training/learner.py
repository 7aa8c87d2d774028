"""What a family of language models gives the trainer, and what it is told."""

from typing import NamedTuple, Protocol

from bornlm.instrument import Instrument
from bornlm.training.loop import Learner


class LanguageLearner(Learner, Protocol):
    def export(self) -> Instrument: ...


class Workload(NamedTuple):
    steps: int  # in an epoch
    lanes: int
    threads: int
