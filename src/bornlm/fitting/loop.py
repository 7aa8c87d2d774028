"""The training loop: epochs, the best model, NaN, Ctrl-C and resuming. It knows nothing of any family."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np

from bornlm.errors import BornlmError, BornlmWarning
from bornlm.fitting.checkpoint import Checkpoint, History, Run
from bornlm.fitting.checkpoint import State as State
from bornlm.fitting.progress import Progress
from bornlm.interrupts import despite_ctrl_c, work_to_save

WARM_UP = 10  # steps
FALLBACK_STEPS = 20  # the fewest between two copies of the state in the first epoch


class DivergenceError(BornlmError):
    """A loss or a parameter is no longer a finite number."""


class Learner(Protocol):
    def step(self, batch: Any, count: int, pace: float) -> float:
        """Take step number `count` (from 1) at `pace` times the full rate. Returns the batch's log-probability."""

    def state(self) -> State:
        """A copy of all that steps change, including whatever one batch leaves for the next."""

    def restore(self, state: State) -> None: ...


class Schedule(NamedTuple):
    """What to train on."""

    batches: Callable[[int], Sequence[Any]]  # an epoch's batches; always the same for its number, from 0
    epochs: int
    tokens: float  # what an epoch's log-probability is divided by
    dev_perplexity: Callable[[], float] | None  # of the learner as it stands
    finished: Callable[[], bool] = lambda: False  # asked between epochs
    measure: Callable[[float], float] = math.exp  # from the loss for each token to the figure that is shown
    remedy: str = "try another `seed`, or `log_counts=True` for extreme counts"  # for NaN
    untrained_handicap: float = 1.0  # the untrained model is kept only if its dev perplexity is better by this ratio


def conclude(training: dict[str, Any], checkpoint: Checkpoint | None) -> None:
    """The last act of a public `train` function, whose caller the warning names."""
    if training["interrupted"]:
        warnings.warn("training was interrupted; this is the best model so far", BornlmWarning, stacklevel=3)
    elif checkpoint:
        despite_ctrl_c(checkpoint.complete)


def fit(
    learner: Learner,
    schedule: Schedule,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
    stop_after: int | None = None,
) -> History:
    """Train, and leave the learner at its best epoch: without a dev set, its last. Ctrl-C or a NaN ends it early."""
    loop = _Loop(learner, schedule, progress, checkpoint)
    history = loop.run.history
    try:
        try:
            loop.train(schedule.epochs if stop_after is None else stop_after)
        except DivergenceError as error:
            loop.recover_from(error)
    except KeyboardInterrupt:
        if not history.steps:
            raise
        history.interrupted = True
        if not history.ended:
            with suppress(DivergenceError, KeyboardInterrupt):
                loop.judge(len(history.train) + 1)
    finally:
        progress.close()
    _, told_to_stop = despite_ctrl_c(lambda: learner.restore(loop.run.best))
    history.interrupted |= told_to_stop
    return history


class _Loop:
    def __init__(self, learner: Learner, schedule: Schedule, progress: Progress, checkpoint: Checkpoint | None) -> None:
        self.learner, self.schedule, self.progress, self.checkpoint = learner, schedule, progress, checkpoint
        self.run = checkpoint.next_run() if checkpoint else Run()
        history = self.run.history
        self._fallback: State = {}  # what a NaN falls back on, until there is a whole epoch
        if checkpoint and history.steps:
            state, self.run.latest = self.run.latest or self.run.best, {}
            if _shapes(state) != _shapes(learner.state()):
                raise checkpoint.of_another_run()
            learner.restore(state)
            self._fallback = {} if history.train else state
            work_to_save.set()
            more = f" and {history.steps_in_epoch:,} steps of the next" if history.steps_in_epoch else ""
            progress.note(f"Resuming after epoch {len(history.train)}{more}.")
        elif checkpoint and checkpoint.resume and not checkpoint.path.exists():
            progress.note(f"There is no {checkpoint.path} to resume from, so training starts afresh.")

    def train(self, epochs: int) -> None:
        history = self.run.history
        if not history.steps:
            self.judge(0)
        for epoch in range(len(history.train), epochs):
            if history.ended or (epoch and not history.steps_in_epoch and self.schedule.finished()):
                break
            began = time.perf_counter()
            self._epoch(epoch)
            if epoch + 1 < epochs:  # after the last, the next run's checkpoint or the complete one is soon to come
                self._save_if_due()
            seconds = time.perf_counter() - began
            self.progress.epoch(epoch + 1, self.schedule.epochs, history.train[-1], history.dev[-1:], seconds)
        history.ended = True

    def judge(self, epoch: int) -> list[float]:
        """Keep the learner's state if it is the best so far. Returns its dev perplexity, if there is one."""
        history, measure = self.run.history, self.schedule.dev_perplexity
        dev = self._finite(measure(), f"the dev set after epoch {epoch}") if measure else None
        handicap = self.schedule.untrained_handicap if history.best_epoch == 0 else 1.0
        if dev is None or history.best_dev is None or dev < history.best_dev * handicap:
            self.run.best, history.best_dev, history.best_epoch = self._finite_state(), dev, epoch
        return [] if dev is None else [dev]

    def recover_from(self, error: DivergenceError) -> None:
        """Settle for the best epoch, or for a late state of the first. With neither, there is no model."""
        history = self.run.history
        if self._fallback:
            self.learner.restore(self._fallback)
            with suppress(DivergenceError):
                self.judge(1)
        elif not history.train:
            raise error
        history.diverged = history.ended = True
        warnings.warn(f"{error}. The best model before that is kept", BornlmWarning, stacklevel=2)

    def _epoch(self, epoch: int) -> None:
        """The rate rises for a few steps, holds for 40% of the run, then falls linearly to zero."""
        history, batches = self.run.history, self.schedule.batches(epoch)
        for index in range(history.steps_in_epoch, len(batches)):
            done = (epoch + index / len(batches)) / self.schedule.epochs
            pace = min((history.steps + 1) / WARM_UP, 1, (1 - done) / 0.6)
            logprob = self.learner.step(batches[index], history.steps + 1, pace)
            history.logprob_in_epoch += self._finite(logprob, f"step {index + 1} of epoch {epoch + 1}")
            history.steps += 1
            history.steps_in_epoch += 1
            work_to_save.set()
            self.progress.advance(done)
            self._save_if_due()
            if epoch == 0 and history.steps % max(len(batches) // 10, FALLBACK_STEPS) == 0:
                self._fallback = self._finite_state()
        history.dev += self.judge(epoch + 1)
        self._fallback = {}
        history.train.append(self.schedule.measure(-history.logprob_in_epoch / self.schedule.tokens))
        history.steps_in_epoch, history.logprob_in_epoch = 0, 0.0

    def _save_if_due(self) -> None:
        history = self.run.history
        between_epochs = not history.steps_in_epoch
        if self.checkpoint and self.checkpoint.is_due(between_epochs):
            at_its_best = between_epochs and history.best_epoch == len(history.train)
            latest = {} if at_its_best else self.learner.state()
            if not _overflowed(latest):  # the next step will report it, in every process at once
                self.checkpoint.save(latest)

    def _finite_state(self) -> State:
        state = self.learner.state()
        if _overflowed(state):
            raise self._divergence(math.nan, f"step {self.run.history.steps}")
        return state

    def _finite(self, value: float, where: str) -> float:
        if not math.isfinite(value):
            raise self._divergence(value, where)
        return value

    def _divergence(self, value: float, where: str) -> DivergenceError:
        broken = _overflowed(self.learner.state())
        cause = (
            f"the gradient overflowed into the parameters ({', '.join(broken)})"
            if broken
            else "a token's probability came out as zero or undefined, though the parameters are finite"
        )
        return DivergenceError(f"training stopped at {value} on {where}: {cause}; {self.schedule.remedy}")


def _shapes(state: State) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in state.items()}


def _overflowed(state: State) -> list[str]:
    """The names of the arrays that hold a NaN or an infinity."""
    return [name for name, array in state.items() if not np.isfinite(array).all()]
