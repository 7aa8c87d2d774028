"""Training that is killed, interrupted or ended by a NaN, and what it leaves."""

import errno
import inspect
import os
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from oracles import toy_words

import bornlm
from bornlm import BornlmError, BornlmWarning, rewrite, storage
from bornlm.fitting import checkpoint, loop
from bornlm.fitting.progress import Progress

WORDS = toy_words(400)
LONG = ["".join(toy_words(400, seed=seed)) for seed in range(3)]  # each spans several steps
TRAIN = ["train", "words", "--unit", "char", "--memory", 2, "--epochs", 1, "--batch-tokens", 40, "-o", "model"]


class Killed(BaseException):
    """Nothing catches it, so the disk is left as a kill would leave it."""


def kill():
    raise Killed


def ctrl_c():
    raise KeyboardInterrupt


@contextmanager
def after_step(number, action):
    """Yields the numbers of the steps taken, counted across all of a training's runs."""
    taken, numbers = [], count(1)

    def advance(*_):
        taken.append(next(numbers))
        if taken[-1] == number:
            action()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Progress, "advance", advance)
        yield taken


@contextmanager
def nan_at_step(number):
    start = loop._Loop.__init__

    def start_with_a_failing_learner(self, learner, *others):
        step = learner.step
        learner.step = lambda batch, count, pace: np.nan if count == number else step(batch, count, pace)
        start(self, learner, *others)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop._Loop, "__init__", start_with_a_failing_learner)
        yield


@pytest.fixture
def every_step(monkeypatch):
    """A checkpoint is due after every step."""
    for name in ("SHORTEST_WAIT", "LONGEST_WAIT", "WAIT_BETWEEN_EPOCHS"):
        monkeypatch.setattr(checkpoint, name, 0)


@pytest.fixture
def words(command):
    Path("words").write_text("\n".join(WORDS))


def saved_bytes(model, folder):
    model.save(folder / "model")
    return (folder / "model").read_bytes()


@pytest.mark.parametrize("share", [0.2, 0.8], ids=["in the first run", "in the second"])
@pytest.mark.parametrize(
    ("lines", "options"),
    [(WORDS, {}), (LONG, {}), (LONG, {"backend": "torch"}), (LONG, {"family": "paper", "unitaries": 1})],
    ids=["words", "long", "torch", "paper"],
)
def test_a_kill_within_an_epoch_loses_one_step_and_changes_nothing(every_step, tmp_path, lines, options, share):
    if "backend" in options:
        pytest.importorskip("torch")
    options = {"unit": "char", "memory": 2, "epochs": 1, "batch_tokens": 200, **options}
    with after_step(None, None) as all_steps:
        whole = bornlm.train(lines, **options)
    stop = int(share * len(all_steps))
    with after_step(stop, kill), pytest.raises(Killed):
        bornlm.train(lines, **options, checkpoint=tmp_path / "saved")
    with after_step(None, None) as steps:
        resumed = bornlm.train(lines, **options, checkpoint=tmp_path / "saved", resume=True)
    assert len(steps) == len(all_steps) - stop + 1
    assert saved_bytes(resumed, tmp_path) == saved_bytes(whole, tmp_path)


@pytest.mark.parametrize(("first", "second"), [("numba", "torch"), ("torch", "numba")])
def test_a_run_can_go_on_with_the_other_back_end(every_step, tmp_path, first, second):
    pytest.importorskip("torch")
    options = {"unit": "char", "memory": 3, "epochs": 1, "batch_tokens": 400}
    with after_step(6, kill), pytest.raises(Killed):
        bornlm.train(LONG, LONG, **options, backend=first, checkpoint=tmp_path / "saved")
    resumed = bornlm.train(LONG, LONG, **options, backend=second, checkpoint=tmp_path / "saved", resume=True)
    assert resumed.logprob(LONG) == pytest.approx(bornlm.train(LONG, LONG, **options).logprob(LONG), rel=1e-4)


def test_the_wait_between_checkpoints_stays_under_a_minute(monkeypatch, tmp_path):
    """On a clock by which a step takes ten seconds, and writing takes three."""
    now, written, write = [0], [0], storage.write

    def slowly(*arguments):
        write(*arguments)
        now[0] += 3
        written.append(now[0])

    monkeypatch.setattr(checkpoint.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(Progress, "advance", lambda *_: now.__setitem__(0, now[0] + 10))
    monkeypatch.setattr(storage, "write", slowly)
    bornlm.train(WORDS, WORDS, unit="char", memory=2, epochs=1, batch_tokens=40, checkpoint=tmp_path / "saved")
    assert 5 < len(written) < now[0] / 30
    assert np.diff(written).max() <= 60


@pytest.mark.parametrize(
    "arguments",
    [TRAIN, ["rewrite", "train", "pairs", "--routes", 2, "--epochs", 1, "-o", "model"]],
    ids=["lm", "pairs"],
)
def test_forgetting_to_resume_never_loses_the_checkpoint(command, words, every_step, capsys, arguments):
    Path("pairs").write_text("a b\tb a\nb a\ta b\n")
    with after_step(5, kill), pytest.raises(Killed):
        command(*arguments)
    capsys.readouterr()
    kept = Path("model.checkpoint").read_bytes()
    result = command(*arguments)
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "go on with --resume, or delete it" in result.err
    assert "other data or settings" in command(*arguments, "--resume", "--seed", 1).err
    assert Path("model.checkpoint").read_bytes() == kept
    assert "Resuming after epoch 0 and 4 steps" in command(*arguments, "--resume").err
    assert not Path("model.checkpoint").exists()


def test_the_library_replaces_only_the_checkpoint_of_a_finished_run(every_step, tmp_path):
    options = {"unit": "char", "memory": 2, "epochs": 1, "checkpoint": tmp_path / "saved"}
    bornlm.train(WORDS, **options)
    with after_step(3, ctrl_c), pytest.warns(BornlmWarning, match="interrupted"):
        bornlm.train(WORDS, **options, seed=1)
    with pytest.raises(BornlmError, match="holds an unfinished run"):
        bornlm.train(WORDS, **options, seed=1)


def test_a_checkpoint_that_does_not_fit_does_not_stop_training(command, words, every_step, monkeypatch):
    def sync(descriptor):
        if b"training checkpoint" in next(Path().glob(".*.partial")).read_bytes():
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    result = command(*TRAIN)
    assert (result.status, result.err.count("No space left on device; training goes on")) == (0, 1)
    assert sorted(path.name for path in Path().iterdir()) == ["model", "words"]


@pytest.mark.parametrize("fits_alone", [True, False])
def test_on_a_full_disk_the_model_or_else_the_checkpoint_is_left(command, words, monkeypatch, fits_alone):
    def sync(descriptor):
        is_model = b"language model" in next(Path().glob(".*.partial")).read_bytes()
        if is_model and (Path("model.checkpoint").exists() or not fits_alone):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        assert command(*TRAIN).status == (0 if fits_alone else 1)
    assert (Path("model").exists(), Path("model.checkpoint").exists()) == (fits_alone, not fits_alone)
    with after_step(None, None) as steps:
        assert fits_alone or command(*TRAIN, "--resume").status == 0
    assert not steps


@pytest.mark.parametrize(("epochs", "step"), [(1, 45), (3, 70)], ids=["in the only epoch", "in the second"])
def test_a_late_nan_keeps_the_best_model(epochs, step):
    options = {"unit": "char", "memory": 4, "epochs": epochs, "batch_tokens": 40, "contexts": 1}
    held_out = toy_words(50, seed=1)
    with nan_at_step(step), pytest.warns(BornlmWarning, match="stopped at nan.*best model before that is kept"):
        model = bornlm.train(WORDS, held_out, **options)
    assert (model.training["diverged"], model.training["best_epoch"]) == (True, 1)
    assert model.perplexity(held_out) == pytest.approx(model.training["dev_perplexity"], rel=1e-4)


def test_a_late_nan_saves_beside_an_older_model_and_fails(command, words):
    command(*TRAIN)
    older = Path("model").read_bytes()
    with nan_at_step(30):
        assert command(*TRAIN).status == 1
    assert Path("model").read_bytes() == older
    assert bornlm.load("model.interrupted").training["diverged"]


def test_a_late_nan_keeps_the_best_transducer():
    with nan_at_step(3), pytest.warns(BornlmWarning, match="best model before that is kept"):
        model = rewrite.train(rewrite.generate("simple-distinct")[::3], family="paper")
    assert (model.training["diverged"], model.training["best_epoch"]) == (True, 2)


def test_the_settings_show_in_the_signature_and_the_docstring():
    assert inspect.signature(bornlm.train).parameters["seed"].default == 0
    assert "memory: The dimension of the quantum memory." in bornlm.train.__doc__
    assert "extra_states" in inspect.signature(rewrite.train).parameters
