"""Training a language model, from the corpus to the finished model."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bornlm import storage
from bornlm.compute.threads import thread_count
from bornlm.errors import BornlmError, BornlmWarning
from bornlm.instrument.unknown import with_unknown
from bornlm.model import LanguageModel, Sequences, encode
from bornlm.text import Corpus, Unit, describe_inventory, make_corpus
from bornlm.training import free, plan
from bornlm.training.batches import Spans, deal, lane_count, spread
from bornlm.training.capacity import check_fits
from bornlm.training.learner import Workload
from bornlm.training.loop import Checkpoint, Course, History, fit
from bornlm.training.pairs import count_pairs, distinct_pairs
from bornlm.training.progress import Progress
from bornlm.training.settings import Backend, Family, Settings
from bornlm.training.split import SMALL, hold_out

_SPLIT, _START, _SHUFFLE = range(3)  # the seed's independent streams


def train(
    sequences: Sequences,
    dev: Sequences | None = None,
    *,
    unit: Unit | None = None,
    weights: Iterable[float] | None = None,
    groups: Iterable[Hashable] | None = None,
    keep_empty: bool = False,
    family: Family = "free",
    memory: int = 16,
    rank: int = 2,
    contexts: int | None = None,
    epochs: int | None = None,
    batch_tokens: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    backend: Backend | None = None,
    checkpoint: storage.PathLike | None = None,
    resume: bool = False,
    progress: bool = False,
) -> LanguageModel:
    """Train a language model on lines, lists of symbols, or what `read_corpus` gives.

    Args:
        dev: Sequences that choose the best epoch. Without them, some are held out.
        unit: How a line is split: "token" (at white space, the default) or "char".
        weights: How many times each sequence counts.
        groups: A key for each sequence. Those with one key stay on one side of the automatic split.
        keep_empty: Read a blank line as the empty sequence, instead of skipping it.
        memory: D, the dimension of the quantum memory.
        rank: The number of Kraus operators for each context and symbol.
        contexts: 1 for a hidden quantum Markov model. By default the last symbol is the context.
        epochs, batch_tokens: By default, fitted to the corpus.
        device, backend: The CPU runs the "numba" kernels unless "torch" is asked for; "cuda" runs "torch".
        checkpoint: A file that is rewritten after each epoch. With `resume`, training goes on from it.
        progress: Show the inventory and each epoch's perplexity on standard error.

    After Ctrl-C it warns and returns the best model so far, whose `training["interrupted"]` is true.
    """
    backend = backend or ("numba" if device == "cpu" else "torch")
    settings = Settings(family, memory, rank, contexts, epochs, batch_tokens, seed, device, backend)
    if not isinstance(sequences, Corpus):
        sequences = make_corpus(sequences, unit=unit, weights=weights, groups=groups, keep_empty=keep_empty)
    elif weights is not None or groups is not None or unit not in (None, sequences.vocabulary.unit):
        raise BornlmError("a Corpus has its own unit, weights and groups; give them to read_corpus")
    held_out = None if dev is None else encode(dev, sequences.vocabulary, keep_empty)
    if not sequences.vocabulary.symbols or (held_out is not None and not held_out.weights.any()):
        raise BornlmError(f"there are no symbols in the {'dev' if sequences.vocabulary.symbols else 'training'} set")
    if resume and checkpoint is None:
        raise BornlmError("resume=True needs the checkpoint's path")
    saving = None
    if checkpoint is not None:
        storage.check_writable(checkpoint)
        saving = Checkpoint(Path(checkpoint), _fingerprint(settings, sequences, held_out), resume)
    model = _train(sequences, held_out, settings, saving, Progress(progress))
    if model.training["interrupted"]:
        warnings.warn("training was interrupted; this is the best model so far", BornlmWarning, stacklevel=2)
    return model


class _Result(NamedTuple):
    model: LanguageModel
    history: History
    epochs: int


def _train(
    corpus: Corpus, dev: Corpus | None, settings: Settings, checkpoint: Checkpoint | None, progress: Progress
) -> LanguageModel:
    progress.note(f"Read {describe_inventory(corpus)}")
    symbols, slots = len(corpus.vocabulary), distinct_pairs(corpus.symbols)
    check_fits(settings, symbols - 2, lambda shape: free.bytes_needed(shape, symbols, slots))
    # Counts are evidence, and weaken the smoothing; relative frequencies are scaled to count once on average.
    weights = corpus.weights / corpus.weights.max()
    weights *= np.clip(corpus.weights.max(), 1 / weights[weights > 0].mean(), 1e15)
    whole = spans = Spans(corpus.offsets[:-1], corpus.offsets[1:], weights)
    automatic = dev is None
    if automatic:
        spans, dev = hold_out(corpus, whole, np.random.default_rng([settings.seed, _SPLIT]))
        progress.note(
            f"Holding out {len(dev.symbols):,} tokens as the dev set." if dev else "No dev set can be held out."
        )
    model, history, epochs = _fit(corpus, spans, dev, settings, progress, checkpoint)
    if dev:
        progress.note(f"Best: epoch {history.best_epoch}, dev perplexity {history.best_dev:.3f}.")

    refitted = False
    if automatic and dev and whole.tokens <= SMALL and not history.interrupted:
        progress.note("Refitting on the whole corpus.")
        try:
            again = _fit(corpus, whole, None, replace(settings, epochs=epochs), progress, None, history.best_epoch)
            history.interrupted, refitted = again.history.interrupted, not again.history.interrupted
            model = again.model if refitted else model
        except KeyboardInterrupt:
            history.interrupted = True
    record = {
        **asdict(replace(settings, epochs=epochs)),
        "sequences": len(corpus),
        "tokens": whole.tokens,
        "longest": int((whole.stops - whole.starts).max()) - 1,
        "train_perplexities": history.train,
        "dev_perplexities": history.dev,
        "best_epoch": history.best_epoch,
        "dev_perplexity": history.best_dev,
        "refitted": refitted,
        "interrupted": history.interrupted,
    }
    return replace(model, training=record)


def _fit(
    corpus: Corpus,
    spans: Spans,
    dev: Corpus | None,
    settings: Settings,
    progress: Progress,
    checkpoint: Checkpoint | None,
    stop_after: int | None = None,
) -> _Result:
    vocabulary, spans = corpus.vocabulary, spans.take(spans.weights > 0)
    alphabet = len(vocabulary) - (not vocabulary.saw_unknown)
    pairs = count_pairs(corpus.symbols, spans, alphabet, settings.contexts or alphabet)
    spans, slots = spread(spans), int(np.count_nonzero(pairs.counts))
    steps = plan.steps_per_epoch(spans, slots, settings.batch_tokens)
    epochs = settings.epochs or plan.epoch_count(spans.tokens, steps)
    workload = Workload(steps, lane_count(spans.tokens, steps), thread_count(spans.tokens / steps + slots, least=300))
    learner = free.make_learner(settings, pairs, workload, np.random.default_rng([settings.seed, _START]))

    def export() -> LanguageModel:
        instrument = learner.export()
        if not vocabulary.saw_unknown:
            instrument = with_unknown(instrument, pairs.unseen_probability, pairs.unigram)
        return LanguageModel(vocabulary, instrument)

    course = Course(
        lambda epoch: deal(spans, steps, np.random.default_rng([settings.seed, _SHUFFLE, epoch])),
        epochs,
        spans.mass,
        None if dev is None else lambda: export().perplexity(dev),
    )
    history = fit(learner, course, progress, checkpoint, stop_after)
    model = export()
    model.instrument.check()
    return _Result(model, history, epochs)


def _fingerprint(settings: Settings, corpus: Corpus, dev: Corpus | None) -> int:
    """Of all that decides the result, so that a run may resume on another device but not on other data."""
    arrays: dict[str, np.ndarray | None] = {
        "symbols": corpus.symbols,
        "weights": corpus.weights,
        "groups": corpus.groups,
    }
    if dev is not None:
        arrays |= {"dev": dev.symbols, "dev_weights": dev.weights}
    choices = {name: value for name, value in asdict(settings).items() if name not in ("device", "backend")}
    present = {name: array for name, array in arrays.items() if array is not None}
    return storage.checksum(repr((choices, corpus.vocabulary)), present)
