"""Training the joint family: align the pairs, and train a language model on each reading of them."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError, BornlmWarning, quote
from bornlm.fitting.checkpoint import History
from bornlm.fitting.progress import Progress
from bornlm.model import LanguageModel
from bornlm.rewrite.joint.alignment import align
from bornlm.rewrite.joint.letters import decomposed, pays_to_decompose
from bornlm.rewrite.joint.model import MOST_SILENT, JointTransducer
from bornlm.rewrite.joint.readings import PlannedReading, Reading, ReadingModel, plan_readings
from bornlm.rewrite.joint.runs import Runs
from bornlm.rewrite.sentences import Words, known_words, text_of, vocabulary_of
from bornlm.rewrite.task import TrainingTask, WordPairs
from bornlm.text import Corpus, Vocabulary
from bornlm.training.processes import Processes
from bornlm.training.settings import TrainingSettings
from bornlm.training.trainer import train_corpus

CHUNK_LIMITS = 3, 12  # the longest chunk is the least in this range that aligns all but `_LEFT_OUT` of the pairs
RANK = 4  # of the model with a memory
_LEFT_OUT = 0.01
_RECORDED = "memory", "train_perplexities", "dev_perplexities", "best_epoch"


def train_joint(task: TrainingTask) -> JointTransducer:
    units, sides = (task.source.unit, task.target.unit), list(zip(*task.pairs, strict=True))
    in_nfd = pays_to_decompose(sides[0], units[0]), pays_to_decompose(sides[1], units[1])
    pairs, longest_chunk = _alignable(task, _decomposed(task.pairs, in_nfd))
    source, target = map(vocabulary_of, zip(*pairs, strict=True), units)
    as_read = task._replace(dev=_decomposed(task.dev or [], in_nfd), source=source, target=target)
    dev = as_read.usable_dev(lambda read, written: written <= longest_chunk * read)

    links, paths, dev_paths = _link(pairs, dev, source, target, longest_chunk)
    variants = len(set(pairs)) - len({source for source, _ in pairs})
    spaced = sum(" " in source for source, _ in pairs)
    task.progress.note(
        f"Aligned {len(pairs):,} pairs with {len(links) - 1:,} different links."
        + f" {variants:,} give a source a further target, and all are learned." * (variants > 0)
        + f" {spaced:,} have spaces in the source, which are read as letters." * (spaced > 0)
    )
    models, record = _train_models(task, plan_readings(links, paths), links, paths, dev_paths)
    record = {"unaligned": len(task.pairs) - len(pairs), "variants": variants, **record}
    return JointTransducer(source, target, record, links, models, _most_silent(links, paths), in_nfd)


def _decomposed(pairs: WordPairs, in_nfd: tuple[bool, bool]) -> WordPairs:
    first, second = (decomposed if wanted else tuple for wanted in in_nfd)
    return [(first(source), second(target)) for source, target in pairs]


def _alignable(task: TrainingTask, pairs: WordPairs) -> tuple[WordPairs, int]:
    """The pairs that can be aligned, and the longest chunk. The others, such as abbreviations, get a warning."""
    needs = np.array([-(-len(target) // len(source)) for source, target in pairs])
    spared = max(int(_LEFT_OUT * len(pairs)), len(pairs) > 10)
    longest = int(np.clip(np.sort(needs)[-1 - spared], *CHUNK_LIMITS))
    if longest > CHUNK_LIMITS[0]:  # with little to spare, the longest would be forced on symbols that do not need it
        longest = min(longest + 1, CHUNK_LIMITS[1])
    if left_out := np.flatnonzero(needs > longest).tolist():
        reason = f"a source symbol writes at most {longest} target symbols"
        if 2 * len(left_out) > len(pairs):
            raise BornlmError(f'most pairs cannot be aligned, since {reason}; try `source_unit="char"`')
        shown = [f"pair {n + 1}, {quote(text_of(task.pairs[n][0], task.source.unit))}" for n in left_out[:5]]
        warnings.warn(
            f"{len(left_out):,} of {len(pairs):,} pairs cannot be aligned and are left out, since {reason}: "
            + "; ".join(shown + ["..."] * (len(left_out) > 5)),
            BornlmWarning,
            stacklevel=5,
        )
    return [pair for pair, need in zip(pairs, needs.tolist(), strict=True) if need <= longest], longest


def _link(
    pairs: WordPairs, dev: WordPairs, source: Vocabulary, target: Vocabulary, longest_chunk: int
) -> tuple[Array, Runs, Runs | None]:
    """The table of the training pairs' links, and each pair as links. Dev pairs that need other links are left out."""
    sides: list[Sequence[Words]] = list(zip(*pairs, *dev, strict=True))
    sources, targets = Runs.of(sides[0], known_words(source)), Runs.of(sides[1], known_words(target))
    lengths = align(sources, targets, longest_chunk)
    rows = np.zeros((len(lengths), 1 + longest_chunk), np.int32)
    rows[:, 0], rows[:, 1:][np.arange(longest_chunk) < lengths[:, None]] = sources.values, targets.values
    keys = np.zeros(len(rows), np.int64)
    for column in rows.T:  # this sorts the rows several times faster than numpy's own way
        keys = np.unique(keys << 32 | column, return_inverse=True)[1]
    trained, firsts = np.unique(keys[: sources.offsets[len(pairs)]], return_index=True)
    numbers = np.zeros(keys.max() + 1, np.int32)
    numbers[trained] = np.arange(1, len(trained) + 1)
    paths = Runs(numbers[keys], sources.offsets)
    usable = np.flatnonzero(np.minimum.reduceat(paths.values, paths.offsets[:-1]))
    links = np.vstack([0 * rows[0], rows[firsts]])
    return (
        links,
        paths.take(usable[: len(pairs)]),
        paths.take(usable[len(pairs) :]) if usable[-1] >= len(pairs) else None,
    )


def _most_silent(links: Array, paths: Runs) -> int:
    text = paths.spelled(np.arange(len(links))[:, None], ends=1).values
    others = np.flatnonzero((text == 0) | (links[text, 1] != 0))
    return min(int(np.diff(others, prepend=-1).max()) - 1, MOST_SILENT)


def _train_models(
    task: TrainingTask, planned: list[PlannedReading], links: Array, paths: Runs, dev: Runs | None
) -> tuple[tuple[ReadingModel, ...], dict[str, Any]]:
    """After Ctrl-C, the models so far make the transducer."""
    models, record, ending = [], {}, History()
    try:
        for plan in planned:
            model = _train_model(task, plan, links, paths, dev)
            models.append(ReadingModel(plan.reading, model.instrument))
            record = {name: model.training[name] for name in _RECORDED}  # the last model is the one with epochs
            ending.diverged |= model.training.get("diverged", False)
            if model.training["interrupted"]:
                raise KeyboardInterrupt
    except KeyboardInterrupt:
        if not models:
            raise
        ending.interrupted = True
    return _weighing_at_least_one(models), record | ending.ending()


def _train_model(
    task: TrainingTask, plan: PlannedReading, links: Array, paths: Runs, dev: Runs | None
) -> LanguageModel:
    """An n-gram is counted in a moment, with no progress to show and no need of a checkpoint."""
    vocabulary = _token_names(plan.reading, links)
    corpus = _corpus(plan.reading.text_of(paths), vocabulary)
    held_out = None if dev is None else _corpus(plan.reading.text_of(dev), vocabulary)
    settings = TrainingSettings(order=plan.order, memory=1, seed=task.settings.seed)
    if not plan.has_memory or task.settings.memory == 1:
        return train_corpus(corpus, held_out, settings, Processes(), None, Progress(False))
    settings = replace(settings, memory=task.settings.memory, rank=RANK, epochs=task.settings.epochs)
    return train_corpus(corpus, held_out, settings, Processes(), task.checkpoint, task.progress)


def _weighing_at_least_one(models: list[ReadingModel]) -> tuple[ReadingModel, ...]:
    """So that the probabilities of an unfinished transducer are not too flat."""
    totals = np.minimum(np.sum([model.reading.weights for model in models], axis=0), 1)
    return tuple(
        ReadingModel(reading._replace(weights=tuple((reading.weights / totals).tolist())), instrument)
        for reading, instrument in models
    )


def _token_names(reading: Reading, links: Array) -> Vocabulary:
    """In a large alphabet, rare tokens share operators by their last two characters. Here those tell the symbol."""
    symbols = np.zeros(reading.tokens.max() + 1, np.int64)
    symbols[reading.tokens] = links[:, :1]
    return Vocabulary(tuple(f"{token}:{symbol % 100:02}" for token, symbol in enumerate(symbols[1:], 1)), "token")


def _corpus(text: Runs, vocabulary: Vocabulary) -> Corpus:
    return Corpus(vocabulary, *text, np.ones(len(text.lengths)))
