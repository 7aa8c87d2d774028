"""What training has done so far, and the file that lets it go on after a kill."""

import time
import warnings
from dataclasses import dataclass, field

import numpy as np

from bornlm import storage
from bornlm.errors import BornlmError, BornlmWarning
from bornlm.replacing import as_path, check_writable

State = dict[str, np.ndarray]

# Within an epoch, the wait between two checkpoints is 50 times as long as writing one, within these limits.
SHORTEST_WAIT, LONGEST_WAIT = 2.0, 40.0  # seconds
WAIT_BETWEEN_EPOCHS = 0.5


@dataclass
class History:
    """Entry i of `dev` and `train` is the perplexity after and during epoch i + 1."""

    train: list[float] = field(default_factory=list)
    dev: list[float] = field(default_factory=list)
    steps: int = 0
    steps_in_epoch: int = 0  # of the epoch that is under way
    logprob_in_epoch: float = 0.0
    best_epoch: int = 0  # 0 is the untrained model
    best_dev: float | None = None
    interrupted: bool = False
    diverged: bool = False  # a NaN ended it early
    ended: bool = False

    def ending(self) -> dict[str, bool]:
        """How a model's `training` records whether it was cut short."""
        return {"interrupted": self.interrupted} | ({"diverged": True} if self.diverged else {})


@dataclass
class Run:
    """One learner's training. A model may take several, such as one that chooses the epochs and then a refit."""

    history: History = field(default_factory=History)
    best: State = field(default_factory=dict)
    latest: State = field(default_factory=dict)  # only in a run that was read from the file


class Checkpoint:
    """Holds every run of one call to `train`, so that none is repeated."""

    def __init__(self, path: storage.PathLike, fingerprint: int, resume: bool, writes: bool = True) -> None:
        """`fingerprint` stands for the data and the settings. Of several processes, only one `writes`."""
        check_writable(path, storage.CHECKPOINT_FILE)
        self.path, self.resume = as_path(path), resume
        self._fingerprint, self._writes = fingerprint, writes
        self._runs: list[Run] = []  # those that have started; the last is under way
        self._resumable: list[Run] = []
        self._written_at, self._wait = time.monotonic(), SHORTEST_WAIT
        self._tried = self._warned = False
        if self.path.exists() and self.path.stat().st_size:
            self._take_over()

    def next_run(self) -> Run:
        self._runs.append(self._resumable.pop(0) if self._resumable else Run())
        self._written_at = time.monotonic()
        return self._runs[-1]

    def is_due(self, between_epochs: bool) -> bool:
        waited = time.monotonic() - self._written_at
        if between_epochs:
            return self._writes and (waited >= WAIT_BETWEEN_EPOCHS or not self._tried)
        return self._writes and waited >= self._wait

    def save(self, latest: State, complete: bool = False) -> None:
        """`latest` is the learner's state, unless that is its best. If the file does not fit, training goes on."""
        began = time.monotonic()
        arrays = {f"{len(self._runs) - 1}.latest.{name}": array for name, array in latest.items()}
        for number, run in enumerate(self._runs):
            arrays |= {f"{number}.best.{name}": array for name, array in run.best.items()}
        histories = [vars(run.history) for run in self._runs]
        header = {"fingerprint": self._fingerprint, "complete": complete, "runs": histories}
        try:
            storage.write(self.path, storage.CHECKPOINT, header, arrays)
        except (BornlmError, MemoryError) as error:
            if not self._warned:
                problem = str(error) or f"there is no memory to write {self.path}"
                warnings.warn(f"{problem}; training goes on, but a kill would lose it", BornlmWarning, stacklevel=2)
            self._warned = True
        self._tried, self._written_at = True, time.monotonic()
        self._wait = min(max(50 * (self._written_at - began), SHORTEST_WAIT), LONGEST_WAIT)

    def complete(self) -> None:
        """Note that the model is ready, so that a new training may replace the file."""
        if self._writes:
            self.save({}, complete=True)

    def of_another_run(self) -> BornlmError:
        return BornlmError(
            f"{self.path} is from a run with other data or settings, or another version of bornlm; "
            "repeat those, or delete it to start afresh"
        )

    def _take_over(self) -> None:
        header, runs = self._read()
        if not self.resume:
            if not header.get("complete"):
                raise would_be_lost(self.path)
        elif runs and header["fingerprint"] == self._fingerprint:
            self._resumable = runs
        else:
            raise self.of_another_run()

    def _read(self) -> tuple[dict, list[Run]]:
        with storage.read(self.path, storage.CHECKPOINT) as (header, arrays):
            runs = [
                Run(History(**history), _named(arrays, f"{number}.best."), _named(arrays, f"{number}.latest."))
                for number, history in enumerate(header.get("runs", ()))
            ]
            return header, runs


def checkpoint_at(
    path: storage.PathLike | None, fingerprint: int, resume: bool, writes: bool = True
) -> Checkpoint | None:
    """The checkpoint that a user asked for, if any. One that cannot be used is refused before training."""
    if path is None and resume:
        raise BornlmError("`resume=True` needs `checkpoint`, the file to go on from")
    return None if path is None else Checkpoint(path, fingerprint, resume, writes)


def would_be_lost(path: storage.PathLike) -> BornlmError:
    return BornlmError(f"{path} holds an unfinished run; go on with `resume=True`, or delete it to start afresh")


def _named(arrays: State, prefix: str) -> State:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
