"""`bornlm.train`: from what the user gives to a corpus and settings."""

from collections.abc import Hashable, Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from bornlm import storage
from bornlm.errors import BornlmError, yes_or_no
from bornlm.fitting.checkpoint import checkpoint_at
from bornlm.fitting.loop import conclude
from bornlm.fitting.progress import Progress
from bornlm.fitting.settings import with_keywords_of
from bornlm.model import LanguageModel, Sequences, encode
from bornlm.model.sketch import CorpusSketch
from bornlm.text import Corpus, Unit, make_corpus, restrict
from bornlm.training.inventory import describe_inventory
from bornlm.training.processes import Processes
from bornlm.training.settings import TrainingSettings
from bornlm.training.trainer import train_corpus


@with_keywords_of(TrainingSettings)
def train(
    sequences: Sequences,
    dev: Sequences | None = None,
    *,
    unit: Unit | None = None,
    weights: Iterable[float] | None = None,
    groups: Iterable[Hashable] | None = None,
    keep_empty: bool = False,
    min_count: int = 1,
    vocabulary: Iterable[str] | None = None,
    checkpoint: storage.PathLike | None = None,
    resume: bool = False,
    progress: bool = False,
    **options: Any,
) -> LanguageModel:
    """Train a language model on lines, lists of symbols, or what `read_corpus` gives.

    Args:
        dev: Sequences that choose the best epoch. Without them, some are held out.
        unit: How a line is split: "token" (at white space, the default), "char", or "segment" (for IPA).
        weights: How many times each sequence counts.
        groups: A key for each sequence. Those with one key stay on one side of the automatic split.
        keep_empty: Read a blank line as the empty sequence, instead of skipping it.
        min_count, vocabulary: Read rarer symbols, or those not in this list, as <unk>.
        checkpoint: A file that is rewritten as training goes. With `resume`, training goes on from it; without, the
            file of an unfinished run is refused.
        progress: Show the inventory and each epoch's perplexity on standard error.

    After Ctrl-C it warns and returns the best model so far, whose `training["interrupted"]` is true. So it does
    after a NaN late in training, with `training["diverged"]`.
    """
    settings = TrainingSettings(**options)
    resume, progress = yes_or_no("resume", resume), yes_or_no("progress", progress)
    if not isinstance(sequences, Corpus):
        sequences = make_corpus(sequences, unit=unit, weights=weights, groups=groups, keep_empty=keep_empty)
    elif weights is not None or groups is not None or unit not in (None, sequences.vocabulary.unit):
        raise BornlmError("a Corpus has its own unit, weights and groups; give them to read_corpus")
    if not sequences.vocabulary.symbols:
        raise BornlmError("there are no symbols in the training set")
    corpus = restrict(sequences, min_count, vocabulary)
    held_out = None if dev is None else encode(dev, corpus.vocabulary, keep_empty)
    if held_out is not None and not held_out.weights.any():
        raise BornlmError("there are no sequences in the dev set")

    sketch = CorpusSketch.of(corpus, held_out)
    fingerprint = _fingerprint(settings, corpus, held_out)
    with Processes.join(settings) as processes:
        if processes.agree(fingerprint) != fingerprint:
            raise BornlmError("the processes have different data or settings")
        saving = checkpoint_at(checkpoint, fingerprint, resume, writes=processes.rank == 0)
        shown = Progress(progress and processes.rank == 0)
        if processes.device.startswith("cuda"):
            shown.note("A GPU adds in no fixed order, so a `seed` does not repeat its model exactly.")
        shown.note(f"Read {describe_inventory(corpus)}")
        model = train_corpus(corpus, held_out, settings, processes, saving, shown)
    conclude(model.training, saving)
    return replace(model, sketch=sketch)


def _fingerprint(settings: TrainingSettings, corpus: Corpus, dev: Corpus | None) -> int:
    """Of all that decides the result, so that a run may resume on another device but not on other data."""
    arrays: dict[str, np.ndarray | None] = {
        "symbols": corpus.symbols,
        "weights": corpus.weights,
        "groups": corpus.groups,
    }
    if dev is not None:
        arrays |= {"dev": dev.symbols, "dev_weights": dev.weights}
    choices = {**asdict(settings), "device": None, "backend": None, "distributed": None}
    present = {name: array for name, array in arrays.items() if array is not None}
    return storage.checksum(repr((choices, corpus.vocabulary)), present)
