"""The `free` family: any operators that satisfy the constraint, scaled by an n-gram."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.planes import padded
from bornlm.compute.threads import thread_count
from bornlm.instrument import Instrument
from bornlm.instrument.rounding import rounded
from bornlm.training.batches import WINDOW, Spans, lane_count, spread, steps_per_epoch
from bornlm.training.capacity import check_fits
from bornlm.training.ends import with_calibrated_ends
from bornlm.training.free import shapes
from bornlm.training.free.blocks import choose_blocks
from bornlm.training.free.cpu_learner import CpuLearner
from bornlm.training.free.learner import FreeLearner, NgramLearner, Structure
from bornlm.training.free.parameters import Parameters, initial_parameters
from bornlm.training.learner import PreparedTraining
from bornlm.training.ngram import fit_ngram
from bornlm.training.ngram.histories import count_entries
from bornlm.training.processes import Processes
from bornlm.training.settings import TrainingSettings
from bornlm.training.split import TrainingText


class Plan(NamedTuple):
    structure: Structure
    parameters: Parameters
    entries: Array  # of each token
    text: TrainingText
    shape: shapes.Shape
    spans: Spans
    steps: int  # in an epoch


def plan(text: TrainingText, settings: TrainingSettings, random: np.random.Generator) -> Plan:
    """The n-gram, the untrained parameters and the batches' size. A shape that would not fit is refused here."""
    vocabulary = text.corpus.vocabulary
    shape = shapes.choose_shape(settings, text)
    ngram, entries, text, _ = fit_ngram(text, shape.ngram)
    blocks, light = choose_blocks(ngram, vocabulary, shape), spread(text.spans)
    structure = Structure(ngram, blocks, shape.memory, sets_unknown_aside=not vocabulary.saw_unknown)
    rows, stored = len(blocks.parents), len(structure.stored_contexts())
    steps = steps_per_epoch(light, settings.batch_tokens, shapes.usual_batch(light.tokens, rows))

    def bytes_needed(other: TrainingSettings) -> float:
        """Blocks are held as values, as the bank, by each thread, by the best epoch, by a checkpoint and an export."""
        plane, threads = 4.0 * padded(other.memory or 0) ** 2, thread_count()
        block = 2 * plane * (other.rank or 0)
        in_torch = 8 * (rows + light.tokens / steps) * (block + 2 * plane) * (other.backend == "torch")
        planes = (3 + threads) * rows + (4 + threads) * stored + 4 * threads * WINDOW
        return (7 + threads) * rows * block + planes * plane + in_torch + 40 * len(blocks.of_entry) + 12 * len(entries)

    what = f"{len(vocabulary) - 2:,} symbols at memory {shape.memory} and rank {shape.rank}"
    chosen = replace(settings, memory=shape.memory, rank=shape.rank)
    check_fits(chosen, what, bytes_needed, 'use `size="small"`, or `min_count`')
    return Plan(structure, initial_parameters(blocks, shape, steps, random), entries, text, shape, light, steps)


def prepare(
    text: TrainingText, settings: TrainingSettings, processes: Processes, random: np.random.Generator
) -> PreparedTraining:
    learner: FreeLearner | NgramLearner
    if settings.memory == 1:
        vocabulary = text.corpus.vocabulary
        ngram, entries, text, _ = fit_ngram(text, shapes.choose_shape(settings, text).ngram)
        learner, spans, steps, epochs = NgramLearner(ngram, not vocabulary.saw_unknown), text.spans, 1, 0
        settings = replace(settings, rank=1)
        lengths = ngram.histories.lengths
        summary = f"Counted an n-gram of order {lengths[-1] + 1}: {len(lengths):,} contexts."
    else:
        chosen = plan(text, settings, random)
        structure, _, entries, text, shape, spans, steps = chosen
        ngram, learner = structure.ngram, learner_for(chosen, processes if settings.backend == "torch" else None)
        settings = replace(settings, memory=shape.memory, rank=shape.rank)
        epochs = settings.epochs or shapes.epoch_count(shape, spans.tokens, steps)
        summary = (
            f"Training memory {shape.memory}, rank {shape.rank}: "
            f"{len(ngram.histories.lengths):,} contexts, {len(structure.blocks.parents):,} blocks of operators."
        )

    def finish() -> tuple[Instrument, None]:
        """The dev set has served its purpose, so the n-gram counts what was held out too."""
        instrument = learner.export(count_entries(entries, text.whole, len(ngram.own_counts)))
        return rounded(with_calibrated_ends(instrument, text.whole)), None

    return PreparedTraining(learner, learner.evaluate, finish, settings, spans, steps, epochs, summary)


def learner_for(chosen: Plan, torch_processes: Processes | None) -> FreeLearner:
    """In torch if its processes are given, and otherwise with the kernels."""
    structure, parameters, entries, _, shape, spans, steps = chosen
    lanes = lane_count(spans.tokens, steps)
    if torch_processes is None:
        threads = thread_count(spans.tokens / steps + len(parameters.values), least=500)
        return CpuLearner(structure, parameters, entries, shape.heaviness, lanes, threads)
    from bornlm.training.free.torch_learner import TorchLearner

    return TorchLearner(structure, parameters, entries, shape.heaviness, lanes, torch_processes)
