"""The training loop: epochs, the best model, NaN, Ctrl-C and resuming. It knows nothing of any family."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from bornlm import storage
from bornlm.errors import BornlmError, BornlmWarning
from bornlm.training.progress import Progress

State = dict[str, np.ndarray]
WARM_UP = 10  # steps
CHECKPOINT = "training checkpoint"


class Learner(Protocol):
    def step(self, batch: Any, count: int, pace: float) -> float:
        """Take step number `count` (from 1) at `pace` times the full rate. Returns the batch's log-probability."""

    def state(self) -> State:
        """A copy of all that steps change."""

    def restore(self, state: State) -> None: ...


class Schedule(NamedTuple):
    """What to train on."""

    batches: Callable[[int], Sequence[Any]]  # an epoch's batches; always the same for its number, from 0
    epochs: int
    tokens: float  # what an epoch's log-probability is divided by
    dev_perplexity: Callable[[], float] | None  # of the learner as it stands
    finished: Callable[[], bool] = lambda: False  # asked between epochs
    measure: Callable[[float], float] = math.exp  # from the loss for each token to the figure that is shown
    remedy: str = "try another --seed, or --log-counts for extreme counts"  # for NaN


class Checkpoint(NamedTuple):
    path: Path
    fingerprint: int  # of the data and the settings
    resume: bool
    writes: bool = True  # of several processes, only one does


def checkpoint_at(
    path: storage.PathLike | None, fingerprint: int, resume: bool, writes: bool = True
) -> Checkpoint | None:
    """The checkpoint that a user asked for, if any. One that cannot be written is refused before training."""
    if path is None:
        if resume:
            raise BornlmError("resume=True needs the checkpoint's path")
        return None
    storage.check_writable(path)
    return Checkpoint(Path(path), fingerprint, resume, writes)


def warn_if_interrupted(training: dict[str, Any]) -> None:
    """For a public `train` function, whose caller the warning names."""
    if training["interrupted"]:
        warnings.warn("training was interrupted; this is the best model so far", BornlmWarning, stacklevel=3)


@dataclass
class History:
    """Entry i of `dev` and `train` is the perplexity after and during epoch i + 1."""

    train: list[float] = field(default_factory=list)
    dev: list[float] = field(default_factory=list)
    steps: int = 0
    best_epoch: int = 0  # 0 is the untrained model
    best_dev: float | None = None
    interrupted: bool = False


def fit(
    learner: Learner,
    schedule: Schedule,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
    stop_after: int | None = None,
) -> History:
    """Train, and leave the learner at its best epoch: without a dev set, its last. Ctrl-C ends it early."""
    run = _Run(learner, schedule, progress)
    if checkpoint and checkpoint.resume:
        run.load(checkpoint)
    saved = -math.inf
    try:
        if not run.history.steps:
            run.judge(0)
        for epoch in range(len(run.history.train), schedule.epochs if stop_after is None else stop_after):
            if epoch and schedule.finished():
                break
            began = time.perf_counter()
            run.epoch(epoch)
            if checkpoint and checkpoint.writes and time.perf_counter() - saved > 0.5:
                run.save(checkpoint)
                saved = time.perf_counter()
            progress.epoch(
                epoch + 1,
                schedule.epochs,
                run.history.train[-1],
                run.history.dev[-1:],
                time.perf_counter() - began,
            )
    except KeyboardInterrupt:
        if not run.history.steps:
            raise
        run.history.interrupted = True
        run.judge(len(run.history.train) + 1)
    finally:
        progress.close()
    learner.restore(run.best)
    return run.history


class _Run:
    def __init__(self, learner: Learner, schedule: Schedule, progress: Progress) -> None:
        self.learner, self.schedule, self.progress = learner, schedule, progress
        self.history = History()
        self.best: State = {}

    def epoch(self, epoch: int) -> None:
        """The rate rises for a few steps, holds for 40% of the run, then falls linearly to zero."""
        history, batches, total = self.history, self.schedule.batches(epoch), 0.0
        for index, batch in enumerate(batches):
            done = (epoch + index / len(batches)) / self.schedule.epochs
            pace = min((history.steps + 1) / WARM_UP, 1, (1 - done) / 0.6)
            total += self._finite(
                self.learner.step(batch, history.steps + 1, pace), f"step {index + 1} of epoch {epoch + 1}"
            )
            history.steps += 1
            self.progress.advance(done)
        history.dev += self.judge(epoch + 1)
        history.train.append(self.schedule.measure(-total / self.schedule.tokens))

    def judge(self, epoch: int) -> list[float]:
        """Keep the learner's state if it is the best so far. Returns its dev perplexity, if there is one."""
        history, measure = self.history, self.schedule.dev_perplexity
        dev = self._finite(measure(), f"the dev set after epoch {epoch}") if measure else None
        if dev is None or history.best_dev is None or dev < history.best_dev:
            self.best, history.best_dev, history.best_epoch = self.learner.state(), dev, epoch
        return [] if dev is None else [dev]

    def _finite(self, value: float, where: str) -> float:
        if math.isfinite(value):
            return value
        broken = [name for name, array in self.learner.state().items() if not np.isfinite(array).all()]
        cause = (
            f"the gradient overflowed into the parameters ({', '.join(broken)})"
            if broken
            else "a token's probability came out as zero or undefined, though the parameters are finite"
        )
        raise BornlmError(f"training stopped at {value} on {where}: {cause}; {self.schedule.remedy}")

    def save(self, checkpoint: Checkpoint) -> None:
        arrays = {f"best.{name}": array for name, array in self.best.items()}
        if self.history.best_epoch < len(self.history.train):
            arrays |= {f"last.{name}": array for name, array in self.learner.state().items()}
        header = {"fingerprint": checkpoint.fingerprint, "history": vars(self.history)}
        storage.write(checkpoint.path, CHECKPOINT, header, arrays)

    def load(self, checkpoint: Checkpoint) -> None:
        if not checkpoint.path.exists():
            self.progress.note(f"There is no {checkpoint.path} to resume from, so training starts afresh.")
            return
        with storage.read(checkpoint.path, CHECKPOINT) as (header, arrays):
            if same_run := header["fingerprint"] == checkpoint.fingerprint:
                self.history = History(**header["history"])
                self.best = {name: arrays[f"best.{name}"] for name in self.learner.state()}
                self.learner.restore({name: arrays.get(f"last.{name}", best) for name, best in self.best.items()})
        if not same_run:
            raise BornlmError(
                f"{checkpoint.path} is from a run with other data or settings; repeat those, or leave out --resume"
            )
        self.progress.note(f"Resuming after epoch {len(self.history.train)}.")
