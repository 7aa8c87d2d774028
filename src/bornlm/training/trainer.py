"""Training a language model, from the corpus to the finished model."""

from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from bornlm.errors import BornlmError
from bornlm.fitting.checkpoint import Checkpoint, History
from bornlm.fitting.loop import Schedule, fit
from bornlm.fitting.progress import Progress
from bornlm.interrupts import despite_ctrl_c
from bornlm.model import LanguageModel
from bornlm.text import Corpus
from bornlm.training.batches import deal
from bornlm.training.capacity import check_corpus_fits
from bornlm.training.free.shapes import memory_first
from bornlm.training.learner import PreparedTraining
from bornlm.training.processes import Processes
from bornlm.training.settings import TrainingSettings
from bornlm.training.split import SMALL, TrainingText

_SPLIT, _START, _SHUFFLE = range(3)  # the seed's independent streams


def train_corpus(
    corpus: Corpus,
    dev: Corpus | None,
    settings: TrainingSettings,
    processes: Processes,
    checkpoint: Checkpoint | None,
    progress: Progress,
) -> LanguageModel:
    check_corpus_fits(len(corpus.symbols))
    text, automatic = TrainingText.of(corpus, dev, np.random.default_rng([settings.seed, _SPLIT])), dev is None
    whole, dev = text.whole, text.dev
    if automatic:
        progress.note(
            f"Holding out {len(dev.symbols):,} tokens as the dev set." if dev else "No dev set can be held out."
        )
    model, history, chosen = _train(text, settings, processes, progress, checkpoint)
    if dev:
        best = f"Best: epoch {history.best_epoch}, dev" if chosen.epochs else "Dev"
        progress.note(f"{best} perplexity {history.best_dev:.3f}.")

    refitted = False
    try:
        if not dev or history.interrupted or history.diverged:
            pass
        elif settings.family == "free" and (rival := memory_first(settings, text)):
            progress.note("Trying a model that leaves more to its memory.")
            second, again, its_settings = _train(text, rival, processes, progress, checkpoint)
            history.interrupted = again.interrupted
            is_better = (again.best_dev or np.inf) * _doubt(dev) < (history.best_dev or np.inf)
            if processes.agree(is_better) and not again.diverged:
                model, history, chosen = second, again, its_settings
            progress.note(f"The {'second' if model is second else 'first'} model is kept.")
        elif settings.family == "paper" and automatic and whole.tokens <= SMALL:
            # A small corpus cannot spare its dev set. The other family has put that back in its n-gram's counts.
            progress.note("Refitting on the whole corpus.")
            everything, epochs = text._replace(spans=whole, dev=None), processes.agree(history.best_epoch)
            second, again, _ = _train(everything, settings, processes, progress, checkpoint, stop_after=epochs)
            history.interrupted, refitted = again.interrupted, not (again.interrupted or again.diverged)
            model = second if refitted else model
    except KeyboardInterrupt:
        history.interrupted = True
    except (BornlmError, MemoryError) as error:  # it diverged or did not fit, and the first model stands
        progress.note(f"The second run is dropped: {error}.")
    record = {
        **{name: value for name, value in asdict(chosen).items() if value is not None},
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


def _train(
    text: TrainingText,
    settings: TrainingSettings,
    processes: Processes,
    progress: Progress,
    checkpoint: Checkpoint | None,
    stop_after: int | None = None,
) -> tuple[LanguageModel, History, TrainingSettings]:
    """One run. The settings come back with the family's choices filled in."""
    family, vocabulary, dev = import_module(f"bornlm.training.{settings.family}"), text.corpus.vocabulary, text.dev
    job: PreparedTraining = family.prepare(text, settings, processes, np.random.default_rng([settings.seed, _START]))
    progress.note(job.summary)
    schedule = Schedule(
        lambda epoch: deal(job.spans, job.steps, np.random.default_rng([settings.seed, _SHUFFLE, epoch])),
        job.epochs,
        job.spans.mass,
        dev_perplexity=None,
    )
    if dev:
        schedule = schedule._replace(
            dev_perplexity=lambda: job.evaluate(lambda tried: LanguageModel(vocabulary, tried).perplexity(dev)),
            untrained_handicap=_doubt(dev),
        )
    history = fit(job.learner, schedule, progress, checkpoint, stop_after)
    (instrument, unitaries), stopped_finishing = despite_ctrl_c(job.finish)
    _, stopped_checking = despite_ctrl_c(instrument.check)
    history.interrupted |= stopped_finishing or stopped_checking
    model = LanguageModel(vocabulary, instrument, unitaries=unitaries)
    return model, history, replace(job.settings, epochs=job.epochs or None)


def _doubt(dev: Corpus) -> float:
    """A model that is usually the worse one has to win by this ratio, since a small dev set often errs."""
    return 1 + 5 / len(dev.symbols)
