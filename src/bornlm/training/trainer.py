"""Training a language model, from the corpus to the finished model."""

from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from bornlm.fitting.checkpoint import Checkpoint, History
from bornlm.fitting.loop import DivergenceError, Schedule, fit
from bornlm.fitting.progress import Progress
from bornlm.interrupts import despite_ctrl_c
from bornlm.model import LanguageModel
from bornlm.text import Corpus
from bornlm.training.batches import Spans, deal
from bornlm.training.capacity import check_corpus_fits
from bornlm.training.inventory import describe_inventory
from bornlm.training.learner import PreparedTraining
from bornlm.training.processes import Processes
from bornlm.training.settings import TrainingSettings
from bornlm.training.split import SMALL, hold_out

_SPLIT, _START, _SHUFFLE = range(3)  # the seed's independent streams


def train_corpus(
    corpus: Corpus,
    dev: Corpus | None,
    settings: TrainingSettings,
    processes: Processes,
    checkpoint: Checkpoint | None,
    progress: Progress,
) -> LanguageModel:
    progress.note(f"Read {describe_inventory(corpus)}")
    check_corpus_fits(len(corpus.symbols))
    whole = spans = Spans.of(corpus)
    automatic = dev is None
    if automatic:
        spans, dev = hold_out(corpus, whole, np.random.default_rng([settings.seed, _SPLIT]))
        progress.note(
            f"Holding out {len(dev.symbols):,} tokens as the dev set." if dev else "No dev set can be held out."
        )
    job = _prepare(corpus, spans, settings, processes)
    progress.note(job.summary)
    model, history = _fit(job, corpus, dev, progress, checkpoint)
    settings = replace(job.settings, epochs=job.epochs)
    del job
    if dev:
        progress.note(f"Best: epoch {history.best_epoch}, dev perplexity {history.best_dev:.3f}.")

    refitted = False
    if automatic and dev and whole.tokens <= SMALL and not (history.interrupted or history.diverged):
        progress.note("Refitting on the whole corpus.")
        try:
            job = _prepare(corpus, whole, settings, processes)
            second, again = _fit(job, corpus, None, progress, checkpoint, processes.agree(history.best_epoch))
            history.interrupted, refitted = again.interrupted, not (again.interrupted or again.diverged)
            model = second if refitted else model
        except KeyboardInterrupt:
            history.interrupted = True
        except DivergenceError as error:
            progress.note(f"The refit is dropped: {error}.")
    record = {
        **{name: value for name, value in asdict(settings).items() if value is not None},
        "sequences": len(corpus),
        "tokens": whole.tokens,
        "longest": int((whole.stops - whole.starts).max()) - 1,
        "train_perplexities": history.train,
        "dev_perplexities": history.dev,
        "best_epoch": history.best_epoch,
        "dev_perplexity": history.best_dev,
        "refitted": refitted,
        **history.ending(),
    }
    if settings.alpha:  # a shared model should not tell where its author keeps things
        record["alpha"] = Path(settings.alpha).name
    return replace(model, training=record)


def _prepare(corpus: Corpus, spans: Spans, settings: TrainingSettings, processes: Processes) -> PreparedTraining:
    family = import_module(f"bornlm.training.{settings.family}")
    random = np.random.default_rng([settings.seed, _START])
    return family.prepare(corpus, spans.take(spans.weights > 0), settings, processes, random)


def _fit(
    job: PreparedTraining,
    corpus: Corpus,
    dev: Corpus | None,
    progress: Progress,
    checkpoint: Checkpoint | None,
    stop_after: int | None = None,
) -> tuple[LanguageModel, History]:
    schedule = Schedule(
        lambda epoch: deal(job.spans, job.steps, np.random.default_rng([job.settings.seed, _SHUFFLE, epoch])),
        job.epochs,
        job.spans.mass,
        None if dev is None else lambda: LanguageModel(corpus.vocabulary, job.learner.export()).perplexity(dev),
    )
    history = fit(job.learner, schedule, progress, checkpoint, stop_after)
    (instrument, unitaries), stopped_finishing = despite_ctrl_c(job.learner.finish)
    _, stopped_checking = despite_ctrl_c(instrument.check)
    history.interrupted |= stopped_finishing or stopped_checking
    return LanguageModel(corpus.vocabulary, instrument, unitaries=unitaries), history
