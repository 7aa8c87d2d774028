"""Training the paper family."""

import warnings
from dataclasses import replace

import numpy as np

from bornlm.errors import BornlmError, BornlmWarning
from bornlm.fitting.loop import Schedule, fit
from bornlm.interrupts import despite_ctrl_c
from bornlm.rewrite.paper.learner import HamiltonianLearner, error, hermitian
from bornlm.rewrite.paper.model import PaperTransducer, basis_of
from bornlm.rewrite.paper.preparation import Preparation, Preparer
from bornlm.rewrite.task import TrainingTask, WordPairs, exact_match

EPOCHS = 20
SLOW = 400  # states
MOST_STATES = 2000  # an iteration diagonalises a matrix of this size


def train_paper(task: TrainingTask) -> PaperTransducer:
    settings, basis = task.settings, basis_of(task.source, task.target)
    preparation = settings.preparation or Preparation()
    extra_states = 1 if settings.extra_states is None else settings.extra_states
    if (dimension := len(basis) * (1 + extra_states)) > MOST_STATES:
        problem = f"{len(basis):,} words need {dimension:,} states, and the paper family handles up to {MOST_STATES:,}"
        raise BornlmError(f"{problem}; use `family='routed'`")
    task.check_lengths(preparation.longest, "the preparation")
    if repeating := sum(len(set(target)) < len(target) for _, target in task.pairs):
        problem = f"{repeating:,} of the {len(task.pairs):,} targets repeat a word, which this family cannot output"
        warnings.warn(problem, BornlmWarning, stacklevel=3)
    if dimension > SLOW:
        task.progress.note(f"An epoch diagonalises dozens of matrices of size {dimension:,}; routed is far quicker.")
    preparer = Preparer(preparation, basis)

    def states(pairs: WordPairs) -> list[np.ndarray]:
        return [np.array([preparer.state(words) for words in side]) for side in zip(*pairs, strict=True)]

    inputs, targets = states(task.pairs)
    learner = HamiltonianLearner(inputs, targets, dimension, np.random.default_rng(settings.seed))
    dev = states(task.usable_dev(lambda source, target: max(source, target) <= preparation.longest))
    schedule = Schedule(
        batches=lambda epoch: [None],
        epochs=settings.epochs or EPOCHS,
        tokens=len(task.pairs),
        dev_perplexity=(lambda: error(learner.parameters, *dev)[0] / len(dev[0])) if dev else None,
        finished=lambda: learner.converged,
        measure=float,
        remedy="try another `seed`",
    )
    history = fit(learner, schedule, task.progress, task.checkpoint)
    model = PaperTransducer(task.source, task.target, {}, hermitian(learner.parameters), preparation)
    train_match, told_to_stop = despite_ctrl_c(lambda: exact_match(model, task.pairs, 200))
    history.interrupted |= told_to_stop
    record = {
        "extra_states": extra_states,
        "train_errors": history.train,
        "dev_errors": history.dev,
        "best_epoch": history.best_epoch,
        "train_exact_match": train_match,
        **history.ending(),
    }
    task.progress.note(f"It rewrites {record['train_exact_match']:.1%} of the training pairs exactly.")
    return replace(model, training=record)
