"""Training the routed family: ever larger models, until one fits the pairs."""

import math
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from bornlm import storage
from bornlm.rewrite.routed.learner import RoutedLearner, Shape
from bornlm.rewrite.routed.model import RoutedTransducer
from bornlm.rewrite.routed.plan import LARGE, Attempt, attempts
from bornlm.rewrite.sentences import Encoded, known_words, padded
from bornlm.rewrite.task import Task, WordPairs, exact_match
from bornlm.training.loop import CHECKPOINT, Checkpoint, Course, History, fit

LONGEST = 100  # words in a sentence
HOPELESS = 0.3  # if routes alone get a smaller share of the pairs right, more routes will not do
_SPLIT, _START, _SHUFFLE = range(3)  # the seed's independent streams


class _Data(NamedTuple):
    shape: Shape
    train: WordPairs
    dev: WordPairs
    encoded_train: Encoded
    encoded_dev: Encoded


class _Outcome(NamedTuple):
    model: RoutedTransducer
    attempt: Attempt
    history: History
    train_match: float
    dev_match: float | None

    @property
    def merit(self) -> tuple[float, float]:
        return self.dev_match or 0.0, self.train_match


def train_routed(task: Task) -> RoutedTransducer:
    task.check_lengths(LONGEST, "the routed family")
    data = _prepare(task)
    patterns = len({(len(source), len(target)) for source, target in data.train})
    planned = attempts(task.settings, data.shape, len(data.train), patterns)
    resumed, fallback = _resumed_attempt(task.checkpoint, len(planned)), planned[-1].size.feedback > 0
    best, tried, interrupted = None, [], False
    for number, attempt in enumerate(planned):
        may_give_up = fallback and not attempt.size.feedback
        if may_give_up and best and best.train_match < HOPELESS:
            continue
        checkpoint = None  # the attempts before the one that is resumed are run again, and come out the same
        if task.checkpoint and number >= resumed:
            path, fingerprint, resume = task.checkpoint
            checkpoint = Checkpoint(path, fingerprint + number, resume and number == resumed)
        try:
            outcome = _attempt(task, data, attempt, number, checkpoint, may_give_up)
        except KeyboardInterrupt:
            if best is None:
                raise
            interrupted = True
            break
        tried.append({**asdict(attempt.size), "train_exact_match": outcome.train_match})
        best = outcome if best is None or outcome.merit > best.merit else best
        if (interrupted := outcome.history.interrupted) or outcome.train_match == 1:
            break
    assert best is not None
    if len(tried) > 1:
        task.progress.note(f"Keeping the model with {_describe(best.attempt)}.")
    record = {
        **asdict(best.attempt.size),
        "attempts": tried,
        "train_perplexities": best.history.train,
        "dev_perplexities": best.history.dev,
        "best_epoch": best.history.best_epoch,
        "train_exact_match": best.train_match,
        "dev_exact_match": best.dev_match,
        "interrupted": interrupted,
    }
    return replace(best.model, training=record)


def _prepare(task: Task) -> _Data:
    source_ids, target_ids = known_words(task.source), known_words(task.target)
    longest_source, longest_target = (max(map(len, side)) for side in zip(*task.pairs, strict=True))
    twins = np.array([0, *(target_ids.get(word, 0) for word in source_ids)])
    train, dev = task.pairs, task.usable_dev(longest_source, longest_target)
    if not dev and len(train) >= LARGE:
        train, dev = _hold_out(train, np.random.default_rng([task.settings.seed, _SPLIT]))
        task.progress.note(f"Holding out {len(dev):,} pairs as the dev set.")

    def encode(pairs: WordPairs) -> Encoded:
        sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
        return Encoded(padded(sources, source_ids, longest_source), padded(targets, target_ids, longest_target + 1))

    shape = Shape(twins, len(target_ids) + 1, longest_source, longest_target + 1)
    return _Data(shape, train, dev, encode(train), encode(dev))


def _hold_out(pairs: WordPairs, random: np.random.Generator) -> tuple[WordPairs, WordPairs]:
    """Up to 3% of the sources, or 500, with all their pairs. One stays if the rest would lack any of its words."""
    sources = list(dict.fromkeys(source for source, _ in pairs))
    count = min(len(sources) * 3 // 100, 500) if len(sources) >= LARGE else 0
    held = {sources[index] for index in random.permutation(len(sources))[:count]}
    for side in (0, 1):
        seen = {word for pair in pairs if pair[0] not in held for word in pair[side]}
        held -= {pair[0] for pair in pairs if pair[0] in held and not seen.issuperset(pair[side])}
    return [pair for pair in pairs if pair[0] not in held], [pair for pair in pairs if pair[0] in held]


def _resumed_attempt(checkpoint: Checkpoint | None, count: int) -> int:
    """An attempt's checkpoint has the run's fingerprint plus the attempt's number."""
    if checkpoint is None or not checkpoint.resume or not checkpoint.path.exists():
        return 0
    with storage.read(checkpoint.path, CHECKPOINT) as (header, _):
        number = header["fingerprint"] - checkpoint.fingerprint
    return number if number in range(count) else 0


def _attempt(
    task: Task, data: _Data, attempt: Attempt, number: int, checkpoint: Checkpoint | None, may_give_up: bool
) -> _Outcome:
    task.progress.note(f"Trying {_describe(attempt)}.")
    seed, pairs = task.settings.seed, len(data.train)
    learner = RoutedLearner(data.shape, attempt.size, attempt.recipe, [seed, _START, number])
    drawn = attempt.steps * min(attempt.batch, pairs)

    def export() -> RoutedTransducer:
        return RoutedTransducer(task.source, task.target, {}, learner.export())

    def batches(epoch: int) -> list[Encoded]:
        random = np.random.default_rng([seed, _SHUFFLE, epoch])
        order = np.concatenate([random.permutation(pairs) for _ in range(-(-drawn // pairs))])[:drawn]
        return [data.encoded_train.take(rows) for rows in np.split(order, attempt.steps)]

    def dev_perplexity() -> float:
        parts = (data.encoded_dev.take(slice(at, at + 256)) for at in range(0, len(data.dev), 256))
        return math.exp(-sum(learner.logprob(part, margin=20.0) for part in parts) / data.encoded_dev.tokens)

    def finished() -> bool:
        """A large corpus needs no more once it is fitted; a small one generalises better after the whole course."""
        if attempt.size.feedback or pairs < LARGE:
            return False
        match = exact_match(export(), data.train)
        return match == 1 or (may_give_up and match < HOPELESS)

    course = Course(
        batches,
        attempt.epochs,
        data.encoded_train.tokens * drawn / pairs,
        dev_perplexity if data.dev else None,
        finished,
        remedy="try another --seed",
    )
    history, model = fit(learner, course, task.progress, checkpoint), export()
    train_match, dev_match = exact_match(model, data.train), exact_match(model, data.dev) if data.dev else None
    on_dev = "" if dev_match is None else f", and {dev_match:.1%} of the dev pairs"
    task.progress.note(f"It rewrites {train_match:.1%} of the training pairs exactly{on_dev}.")
    return _Outcome(model, attempt, history, train_match, dev_match)


def _describe(attempt: Attempt) -> str:
    size = attempt.size
    return f"{size.routes} routes of {size.channels} channels" + f" and feedback {size.feedback} wide" * bool(
        size.feedback
    )
