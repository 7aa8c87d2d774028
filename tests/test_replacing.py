"""Only a file of the same kind is ever replaced, and a file that cannot be read says why."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from optional import needs
from oracles import Literal, toy_words

import bornlm
from bornlm import BornlmError, rewrite

TEXT = "\n".join(toy_words(50))
TRAIN = ["train", "-", "--unit", "char", "--memory", 1, "--epochs", 1, "-q", "-o"]
WRITERS = [
    [*TRAIN, "out"],
    ["rewrite", "train", "pairs", "--family", "paper", "--epochs", 1, "-q", "-o", "out"],
    ["rewrite", "generate", "simple", "-n", 5, "--rest", "out"],
    pytest.param(["circuit", "small", "--steps", 1, "-o", "out"], marks=needs("qiskit")),
    *(
        pytest.param(["plot", "training", "small", "-o", f"out.{format}"], marks=needs("matplotlib"))
        for format in ("png", "svg", "pdf")
    ),
]


@pytest.mark.parametrize("arguments", WRITERS, ids=lambda arguments: f"{arguments[0]} {arguments[-1]}")
def test_a_command_replaces_its_own_kind_and_no_other(command, arguments):
    Path("pairs").write_text("a b\tb a\n")
    bornlm.train(["a b", "b"] * 50, ["a b"], memory=2, rank=1, epochs=2).save("small")
    output = Path(arguments[-1])
    output.write_text(TEXT)
    refused = command(*arguments, stdin=TEXT)
    assert (refused.status, refused.out, refused.err.count("\n")) == (1, "", 1)
    assert "so it is left alone" in refused.err
    assert output.read_text() == TEXT
    output.write_text("")  # as mktemp leaves it
    assert [command(*arguments, stdin=TEXT).status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["model.checkpoint", "model.interrupted"])
def test_the_files_beside_a_model_are_protected_too(command, name):
    command(*TRAIN, "model", stdin=TEXT)
    Path(name).write_text(TEXT)
    assert f"{name} exists and is not" in command(*TRAIN, "model", "--resume", stdin=TEXT).err
    assert Path(name).read_text() == TEXT


def test_the_library_replaces_only_models(tmp_path):
    text, checkpoint = tmp_path / "corpus.txt", tmp_path / "checkpoint"
    text.write_text(TEXT)
    transducer = rewrite.train([("a b", "b a")], family="paper", epochs=1, checkpoint=checkpoint)
    for model in (Literal().model(), transducer):
        for path in (text, checkpoint):
            with pytest.raises(BornlmError, match="is not a bornlm model"):
                model.save(path)
        model.save(tmp_path / "model")
    for path in (text, tmp_path / "model"):
        with pytest.raises(BornlmError, match="is not a bornlm checkpoint"):
            bornlm.train(["a b"], checkpoint=path)
    assert text.read_text() == TEXT


@pytest.mark.parametrize(
    "old", sorted((Path(__file__).parent / "released").glob("*.safetensors")), ids=os.path.basename
)
def test_a_released_or_truncated_model_can_be_replaced(tmp_path, old):
    for size in (None, 200):
        (tmp_path / "model").write_bytes(old.read_bytes()[:size])
        Literal().model().save(tmp_path / "model")


def test_a_save_clears_what_a_killed_one_left_but_not_what_a_live_one_is_writing(tmp_path):
    stalled_save = (
        "import os, sys; from bornlm import storage; os.fsync = lambda _: input('writing\\n');"
        "storage.write(sys.argv[1], 'language model', {}, {})"
    )
    with subprocess.Popen(
        [sys.executable, "-c", stalled_save, tmp_path / "other"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        Literal().model().save(tmp_path / "model")
        assert len(list(tmp_path.glob(".*.partial"))) == 1
        process.kill()
    Literal().model().save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_model_that_cannot_be_read_says_why(tmp_path, monkeypatch):
    def forbidden(*_):
        raise PermissionError(13, "Permission denied")

    Literal().model().save(tmp_path / "model")
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    os.mkfifo(tmp_path / "pipe")
    causes = {"": "folder", "pipe": "pipe", "loop": "symbolic links", "model/x": "Not a dir", "x" * 300: "too long"}
    for name, cause in causes.items():
        with pytest.raises(BornlmError, match=f"cannot read .*: .*{cause}"):
            bornlm.load(tmp_path / name)
    monkeypatch.setattr(Path, "open", forbidden)  # file modes would not stop root
    with pytest.raises(BornlmError, match="Permission denied"):
        bornlm.load(tmp_path / "model")


@pytest.mark.parametrize("name", [None, 3, "", "a\0b"])
def test_what_is_no_name_is_refused(name):
    for call in (bornlm.load, Literal().model().save):
        with pytest.raises(BornlmError):
            call(name)
