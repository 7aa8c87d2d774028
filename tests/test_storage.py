import os
import zlib

import numpy as np
import pytest
import safetensors.numpy
from oracles import Factored, Literal

import bornlm
from bornlm import BornlmError, storage
from bornlm.model.file import KIND


@pytest.fixture
def path(tmp_path):
    Factored().model().save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    with storage.read(path, KIND) as contents:
        change(*contents)
    storage.write(path, KIND, *contents)


@pytest.mark.parametrize("memory", [1, 3, 16])
@pytest.mark.parametrize("kind", [Literal, Factored])
def test_a_model_comes_back_whole(path, memory, kind):
    model = kind(memory=memory).model()
    model.save(path)
    loaded = bornlm.load(path)
    assert loaded.vocabulary == model.vocabulary
    assert loaded.logprob(["abba", "", "z"]).tolist() == model.logprob(["abba", "", "z"]).tolist()


def test_the_file_holds_the_documented_arrays(path):
    arrays, literal = safetensors.numpy.load_file(path), Factored()
    for name, wanted in {"bank": literal.bank, "left": literal.left}.items():
        np.testing.assert_allclose(arrays[name][..., 0, :, :] + 1j * arrays[name][..., 1, :, :], wanted, atol=1e-6)
    np.testing.assert_allclose(arrays["start"], literal.start.real + literal.start.imag, atol=1e-6)


def test_safetensors_reads_every_array_that_is_written(path):
    values = np.arange(30).reshape(2, 3, 5)
    arrays = {dtype: values.astype(dtype) for dtype in ("int8", "float64", "bool", "uint16", "complex64", "float32")}
    arrays |= {"strided": values.T[::2], "empty": values[:0]}
    storage.write(path, KIND, {"text": 'é "\\ \n'}, arrays)
    for found in (safetensors.numpy.load_file(path), storage.read_any(path).arrays):
        assert found.keys() == arrays.keys()
        for name, array in arrays.items():
            np.testing.assert_array_equal(found[name], array, strict=True)


def test_a_file_of_format_1_opens(tmp_path):
    """Written here as the format's description says, and not by the library."""
    text = (
        '{"format_version": 1, "kind": "language model", "start_context": 0, "training": {}, '
        '"vocabulary": {"symbols": ["a"], "unit": "token", "saw_unknown": false}}'
    )
    arrays = {
        "bank": np.array([[1, 0], [0, 1]], np.float32).reshape(2, 1, 2, 1, 1),
        "left": np.array([0.1, 0], np.float32).reshape(1, 2, 1, 1),
        "routes.backoffs": np.zeros(1),
        "routes.operators": np.array([0, 1, 0], np.int32),
        "routes.parents": np.array([-1], np.int32),
        "routes.rows": np.array([0, 3], np.int32),
        "routes.symbols": np.array([0, 1, 2], np.int32),
        "routes.targets": np.zeros(3, np.int32),
        "routes.weights": np.array([36.0, 64, 0]),
        "start_state": np.array([1.0, 0]).reshape(2, 1, 1),
    }
    checksum = zlib.crc32(text.encode() + b"".join(array.tobytes() for array in arrays.values()))
    safetensors.numpy.save_file(arrays, tmp_path / "old", {"bornlm": f"{checksum:08x} {text}"})
    assert np.exp(bornlm.load(tmp_path / "old").logprob(["a a"])) == pytest.approx([0.64**2 * 0.36])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "truncated"),
        (lambda data: b"", "not a bornlm model"),
        (lambda data: b"some text\n" * 9, "not a bornlm model"),
        (lambda data: safetensors.numpy.save({"x": np.zeros(2)}), "not a bornlm model"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
    ],
)
def test_damaged_and_foreign_files(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(BornlmError, match=message):
        bornlm.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, arrays: header.update(format_version=99), "upgrade bornlm"),
        (lambda header, arrays: header.update(kind="teapot"), "holds a teapot"),
        (lambda header, arrays: header.update(start_context=5), "context that does not exist"),
        (lambda header, arrays: header["vocabulary"]["symbols"].pop(), "vocabulary does not fit"),
        (lambda header, arrays: arrays.pop("left"), "lacks 'left'"),
        (lambda header, arrays: arrays.update(bank=arrays["bank"] * 1.01), "do not satisfy"),
        (lambda header, arrays: arrays.update(bank=arrays["bank"] * np.nan), "do not satisfy"),
        (lambda header, arrays: arrays.update(left=arrays["left"][:2]), "shapes"),
        (lambda header, arrays: arrays.update(bank=arrays["bank"][:2]), "operator that does not exist"),
        (lambda header, arrays: arrays["parents"].fill(2), "back off in order"),
        (lambda header, arrays: arrays.update(start=arrays["start"] * 2), "density matrix"),
        (lambda header, arrays: arrays.update(start=arrays["start"][:0]), "is damaged"),
        (lambda header, arrays: arrays.update(bank=np.zeros((1, 1, 2, 0, 10**6), np.float32)), "shapes"),
        (lambda header, arrays: arrays.update(targets=arrays["targets"] + 0.5), "targets holds float64"),
        (lambda header, arrays: arrays["weights"].fill(np.inf), "infinite"),
        (lambda header, arrays: header.update(left="right"), "kind of left"),
        (lambda header, arrays: header.update(start_context=float("inf")), "whole number"),
        (lambda header, arrays: header.update(training=[]), "record of training"),
        (lambda header, arrays: header["vocabulary"].update(symbols=["a", 7]), "is damaged"),
        (lambda header, arrays: header["vocabulary"].update(symbols=["a", "bc"]), "not one char"),
    ],
)
def test_contents_are_checked(path, change, message):
    rewrite(path, change)
    with pytest.raises(BornlmError, match=message):
        bornlm.load(path)


def test_a_full_disk_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BornlmError, match="No space left"):
        Literal(1).model().save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_a_link_and_the_permissions(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o600)
    Literal(memory=2).model().save(link)
    assert bornlm.load(path).instrument.memory == 2
    assert path.stat().st_mode & 0o777 == 0o600
