"""The `free` family: any operators that satisfy the constraint."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bornlm.compute.planes import padded
from bornlm.compute.threads import thread_count
from bornlm.text import Corpus
from bornlm.training.batches import WINDOW, Spans, lane_count, spread, steps_per_epoch
from bornlm.training.capacity import check_fits
from bornlm.training.free import shapes
from bornlm.training.free.cpu_learner import DENSE_BYTES, CpuLearner
from bornlm.training.free.parameters import Parameters, initial_parameters
from bornlm.training.histories import find_histories
from bornlm.training.learner import LanguageLearner, PreparedTraining
from bornlm.training.processes import Processes
from bornlm.training.settings import TrainingSettings


class Plan(NamedTuple):
    parameters: Parameters
    settings: TrainingSettings
    spans: Spans
    steps: int
    epochs: int


def plan(corpus: Corpus, spans: Spans, settings: TrainingSettings, random: np.random.Generator) -> Plan:
    """The shape, the untrained parameters and the schedule. A shape that would not fit is refused here."""
    alphabet = len(corpus.vocabulary)
    shape = shapes.choose_shape(settings, alphabet, spans.tokens)
    settings = replace(settings, memory=shape.memory, rank=shape.rank)
    histories = find_histories(corpus.symbols, spans, alphabet, shape.longest, 2, shape.contexts)
    owners, light = shapes.choose_owners(histories, shape), spread(spans)
    blocks, contexts = int(owners.sum()), len(histories.lengths)
    steps = steps_per_epoch(light, settings.batch_tokens, shapes.usual_batch(light.tokens, blocks))

    def bytes_needed(other: TrainingSettings) -> float:
        """Blocks are held by the learner, the best epoch, an export and twice by the file that is being written."""
        plane, batch = 4.0 * padded(other.memory or 0) ** 2, 2 * light.tokens / steps
        block, threads = 2 * plane * (other.rank or 0), thread_count()
        working = min(len(owners), batch) * (threads + 1) if other.backend == "numba" else 8 * blocks + 4 * batch
        matrices = (6 * blocks + working) * block + (9 * contexts + 2 * blocks + threads * WINDOW) * plane
        return matrices + 2 * min(DENSE_BYTES, contexts * alphabet * block) + 100 * len(owners)

    what = f"{alphabet - 2:,} symbols at memory {shape.memory} and rank {shape.rank}"
    check_fits(settings, what, bytes_needed, 'use `size="small"`, or `min_count`')
    parameters = initial_parameters(histories, owners, shape, steps, spans.mass / light.mass, random)
    return Plan(parameters, settings, light, steps, settings.epochs or shapes.epoch_count(shape, light.tokens, steps))


def prepare(
    corpus: Corpus, spans: Spans, settings: TrainingSettings, processes: Processes, random: np.random.Generator
) -> PreparedTraining:
    parameters, settings, spans, steps, epochs = plan(corpus, spans, settings, random)
    lanes, blocks = lane_count(spans.tokens, steps), len(parameters.values)
    learner: LanguageLearner
    if settings.backend == "numba":
        learner = CpuLearner(parameters, lanes, thread_count(spans.tokens / steps + blocks, least=300))
    else:
        from bornlm.training.free.torch_learner import TorchLearner

        learner = TorchLearner(parameters, lanes, processes)
    summary = (
        f"Training memory {settings.memory}, rank {settings.rank}: "
        f"{len(parameters.histories.lengths):,} contexts, {blocks:,} blocks of operators."
    )
    return PreparedTraining(learner, settings, spans, steps, epochs, summary)
