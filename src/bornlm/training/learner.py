"""What a family of language models gives the trainer."""

from collections.abc import Callable
from typing import NamedTuple

from bornlm.appendix import Unitaries
from bornlm.fitting.loop import Learner
from bornlm.instrument import Instrument
from bornlm.training.batches import Spans
from bornlm.training.settings import TrainingSettings

Perplexity = Callable[[Instrument], float]  # on the dev set


class PreparedTraining(NamedTuple):
    learner: Learner
    evaluate: Callable[[Perplexity], float]  # of the learner as it stands, which may use it to tune itself
    finish: Callable[[], tuple[Instrument, Unitaries | None]]  # the model, and the parameters that are saved with it
    settings: TrainingSettings  # with the family's choices filled in
    spans: Spans
    steps: int  # in an epoch
    epochs: int
    summary: str
