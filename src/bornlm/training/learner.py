"""What a family of language models gives the trainer."""

from typing import NamedTuple, Protocol

from bornlm.appendix import Unitaries
from bornlm.fitting.loop import Learner
from bornlm.instrument import Instrument
from bornlm.training.batches import Spans
from bornlm.training.settings import TrainingSettings


class LanguageLearner(Learner, Protocol):
    def export(self) -> Instrument: ...

    def finish(self) -> tuple[Instrument, Unitaries | None]:
        """The instrument in the form that is quickest to use, and the parameters that are saved with it."""


class PreparedTraining(NamedTuple):
    learner: LanguageLearner
    settings: TrainingSettings  # with the family's choices filled in
    spans: Spans
    steps: int  # in an epoch
    epochs: int
    summary: str
