"""Training the routed family: ever larger models, until one fits the pairs."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from bornlm.errors import BornlmWarning
from bornlm.fitting.checkpoint import History
from bornlm.fitting.loop import DivergenceError, Schedule, fit
from bornlm.rewrite.routed.data import PreparedPairs, prepare
from bornlm.rewrite.routed.learner import RoutedLearner, RoutedSize
from bornlm.rewrite.routed.lengths import length_evidence
from bornlm.rewrite.routed.model import RoutedTransducer
from bornlm.rewrite.routed.plan import LARGE, Attempt, attempts
from bornlm.rewrite.routed.routes import committee
from bornlm.rewrite.sentences import EncodedPairs
from bornlm.rewrite.task import TrainingTask, exact_match

LONGEST = 100  # words in a sentence
HOPELESS = 0.3  # if routes alone get a smaller share of the pairs right, more routes will not do
_START, _SHUFFLE = 1, 2  # the seed's independent streams


class _Outcome(NamedTuple):
    model: RoutedTransducer
    attempt: Attempt
    history: History
    train_match: float
    dev_match: float | None
    members: int = 1

    @property
    def merit(self) -> tuple[float, float, bool]:
        return self.dev_match or 0.0, self.train_match, self.members == self.attempt.members


def train_routed(task: TrainingTask) -> RoutedTransducer:
    task.check_lengths(LONGEST, "the routed family")
    best, tried, interrupted, diverged = None, [], False, False
    data = prepare(task)
    evidence = length_evidence(data.encoded_train, len(data.shape.twins))
    try:
        for outcome in _outcomes(task, data):
            tried.append({**asdict(outcome.attempt.size), "train_exact_match": outcome.train_match})
            best = outcome if best is None or outcome.merit > best.merit else best
            if interrupted := outcome.history.interrupted:
                break
    except KeyboardInterrupt:
        if best is None:
            raise
        interrupted = True
    except DivergenceError as error:
        if best is None:
            raise
        warnings.warn(f"{error}. The best model before that is kept", BornlmWarning, stacklevel=3)
        diverged = True
    assert best is not None
    if len(tried) > 1:
        kept = "the model" if best.members == 1 else f"a committee of {best.members} models"
        task.progress.note(f"Keeping {kept} with {_describe(best.attempt.size)}.")
    record = {
        **asdict(best.attempt.size),
        "members": best.members,
        "attempts": tried,
        "train_perplexities": best.history.train,
        "dev_perplexities": best.history.dev,
        "best_epoch": best.history.best_epoch,
        "train_exact_match": best.train_match,
        "dev_exact_match": best.dev_match,
        **History(interrupted=interrupted, diverged=diverged or best.history.diverged).ending(),
    }
    return replace(best.model, training=record, arrays=best.model.arrays | evidence._asdict())


def _outcomes(task: TrainingTask, data: PreparedPairs) -> Iterator[_Outcome]:
    """One for each run, until a size has fitted often enough. The run that completes a committee yields that."""
    patterns = len({(len(source), len(target)) for source, target in data.train})
    planned = attempts(task.settings, data.shape, len(data.train), patterns)
    run_numbers, hopeless = count(), False
    for attempt in planned:
        may_give_up = planned[-1].size.feedback > 0 and not attempt.size.feedback
        fitted, failures = [], 0
        while failures < attempt.failures and not (may_give_up and hopeless):
            outcome = _run(task, data, attempt, next(run_numbers), may_give_up)
            if outcome.train_match < 1:
                failures, hopeless = failures + 1, outcome.train_match < HOPELESS
            else:
                fitted.append(outcome.model.routes)
            if len(fitted) == attempt.members > 1:
                model = replace(outcome.model, arrays=committee(fitted)._asdict())
                outcome = _Outcome(model, attempt, outcome.history, *_matches(model, data), len(fitted))
            yield outcome
            if len(fitted) == attempt.members:
                return


def _run(task: TrainingTask, data: PreparedPairs, attempt: Attempt, number: int, may_give_up: bool) -> _Outcome:
    task.progress.note(f"Trying {_describe(attempt.size)}.")
    seed, pairs = task.settings.seed, len(data.train)
    learner = RoutedLearner(data.shape, attempt.size, attempt.hyperparameters, [seed, _START, number])
    drawn = attempt.steps * min(attempt.batch, pairs)

    def export() -> RoutedTransducer:
        return RoutedTransducer(task.source, task.target, {}, learner.export())

    def batches(epoch: int) -> list[EncodedPairs]:
        random = np.random.default_rng([seed, _SHUFFLE, epoch])
        order = np.concatenate([random.permutation(pairs) for _ in range(-(-drawn // pairs))])[:drawn]
        return [data.encoded_train.take(rows) for rows in np.split(order, attempt.steps)]

    def dev_perplexity() -> float:
        parts = (data.encoded_dev.take(slice(at, at + 256)) for at in range(0, len(data.dev), 256))
        return math.exp(-sum(learner.logprob(part, margin=20.0) for part in parts) / data.encoded_dev.tokens)

    def finished() -> bool:
        """A large corpus needs no more once it is fitted; a small one generalises better after the whole schedule."""
        if attempt.size.feedback or pairs < LARGE:
            return False
        match = exact_match(export(), data.train)
        return match == 1 or (may_give_up and match < HOPELESS)

    schedule = Schedule(
        batches,
        attempt.epochs,
        data.encoded_train.tokens * drawn / pairs,
        dev_perplexity if data.dev else None,
        finished,
        remedy="try another `seed`",
    )
    history, model = fit(learner, schedule, task.progress, task.checkpoint), export()
    try:
        train_match, dev_match = _matches(model, data, history.interrupted)
    except KeyboardInterrupt:
        history.interrupted = True
        train_match, dev_match = _matches(model, data, in_a_hurry=True)
    on_dev = "" if dev_match is None else f", and {dev_match:.1%} of the dev pairs"
    task.progress.note(f"It rewrites {train_match:.1%} of the training pairs exactly{on_dev}.")
    return _Outcome(model, attempt, history, train_match, dev_match)


def _matches(model: RoutedTransducer, data: PreparedPairs, in_a_hurry: bool = False) -> tuple[float, float | None]:
    most = 100 if in_a_hurry else 2000
    return exact_match(model, data.train, most), exact_match(model, data.dev, most) if data.dev else None


def _describe(size: RoutedSize) -> str:
    feedback = f" and feedback {size.feedback} wide" if size.feedback else ""
    return f"{size.routes} routes of {size.channels} channels{feedback}"
