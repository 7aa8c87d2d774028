"""The `paper` family: Basile and Tamburini's V(w) = prod_j U_j^alpha_j(w)."""

from dataclasses import replace

import numpy as np

from bornlm.appendix import Unitaries
from bornlm.compute.planes import padded
from bornlm.instrument import Instrument
from bornlm.training.batches import lane_count, spread, steps_per_epoch
from bornlm.training.capacity import check_fits
from bornlm.training.ends import with_calibrated_ends
from bornlm.training.learner import PreparedTraining
from bornlm.training.paper import embedding, optimisers
from bornlm.training.paper.bigrams import Bigrams
from bornlm.training.paper.learner import PaperLearner
from bornlm.training.processes import Processes
from bornlm.training.settings import TrainingSettings
from bornlm.training.split import TrainingText

SHAPES = {"small": (4, 4), "default": (8, 4), "large": (16, 8)}  # D and p


def prepare(
    text: TrainingText, settings: TrainingSettings, processes: Processes, random: np.random.Generator
) -> PreparedTraining:
    memory, count = settings.memory or SHAPES[settings.size][0], settings.unitaries or SHAPES[settings.size][1]
    learn_alpha = settings.alpha is None if settings.learn_alpha is None else settings.learn_alpha
    settings = replace(
        settings, memory=memory, unitaries=count, learn_alpha=learn_alpha,
        start=settings.start or "learned", optimiser=settings.optimiser or "adam",
    )  # fmt: skip
    corpus, spans, vocabulary = text.corpus, text.spans, text.corpus.vocabulary
    words = len(vocabulary) - (not vocabulary.saw_unknown)
    shape = f"{count} unitaries of size DN = {memory} x {words:,} = {memory * words:,}"
    check_fits(settings, shape, lambda other: _bytes_needed(other, words), 'use `family="free"`, or `min_count`')

    bigrams, summary = Bigrams.of(corpus, spans, words), f"Training {shape}."
    if settings.alpha is None:
        alpha = embedding.from_counts(bigrams.counts, count)
    else:
        alpha, missing = embedding.from_file(settings.alpha, vocabulary.names[:words], count)
        summary += f" {len(missing)} symbols have no vector, and get the mean: {' '.join(missing[:10])}" * bool(missing)

    if spans.tokens < 5000:
        summary += ' This family has no smoothing, so on a corpus this small `family="free"` does far better.'

    # A step's products of DN x DN matrices outweigh tens of thousands of tokens, so batches are large.
    spans = spread(spans)
    steps = steps_per_epoch(spans, settings.batch_tokens, min(spans.tokens // 10, 40_000))
    rules = [optimisers.step_adam if settings.optimiser == "adam" else optimisers.step_cayley]
    rules += [optimisers.step_alpha] * learn_alpha
    learner = PaperLearner(
        bigrams, alpha, memory, settings.start == "learned", rules, lane_count(spans.tokens, steps), random
    )
    epochs = settings.epochs or max(2, min(80 // steps, 40))

    def finish() -> tuple[Instrument, Unitaries]:
        instrument, unitaries = learner.finish()
        return with_calibrated_ends(instrument, text.whole), unitaries

    return PreparedTraining(learner, learner.evaluate, finish, settings, spans, steps, epochs, summary)


def _bytes_needed(settings: TrainingSettings, words: int) -> float:
    """Each unitary has a dozen matrices of its own in single precision, and as many again at the end in double."""
    memory, count = settings.memory or 0, settings.unitaries or 0
    return words**2 * (8.0 * memory**2 * (24 * count + 12) + 64 * padded(memory) ** 2)
