"""Rounding, and the encodings that make a model file small. A file always gives back the very model that was saved."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from oracles import LETTERS, Derived, Factored, Literal, complex_normal, random_kraus, toy_words

import bornlm
from bornlm import BornlmError, LanguageModel, storage
from bornlm.compute import planes
from bornlm.instrument import Instrument
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.instrument.rounding import rounded
from bornlm.model import stored_automaton
from bornlm.model.file import KIND
from bornlm.model.stored_numbers import decode_bank, decode_weights, encode_bank, encode_weights
from bornlm.text import Vocabulary

LINES = ["abba", "", "z", "cabcab", "aaaa"]


def history_automaton(random, alphabet, operators, longest=3, kept=0.6):
    """Random histories, whose parents and targets are found by trying their suffixes.

    Only the empty history lists the last symbol, and nothing else has the last operator.
    """
    histories, listed = [()], {(): dict(enumerate(random.integers(operators - 1, size=alphabet)))}
    listed[()][alphabet - 1] = operators - 1

    def longest_suffix(history):
        return next(history[first:] for first in range(len(history) + 1) if history[first:] in listed)

    for history in histories:
        for symbol in listed[history]:
            longer = (*history, symbol)
            if longer == (0,) or (0 < symbol < alphabet - 1 and len(longer) <= longest and random.random() < kept):
                histories.append(longer)
                listed[longer] = {
                    w: operator if random.random() < 0.9 else random.integers(operators - 1)
                    for w, operator in listed[longest_suffix(longer[1:])].items()
                    if w < alphabet - 1 and random.random() < kept
                }
    numbers = {history: number for number, history in enumerate(histories)}
    entries = [(w, numbers[longest_suffix((*h, w))], operator) for h in histories for w, operator in listed[h].items()]
    rows = np.cumsum([0, *(len(listed[history]) for history in histories)])
    parents = [-1, *(numbers[longest_suffix(history[1:])] for history in histories[1:])]
    backoffs, weights = random.uniform(0.1, 1, len(parents)), np.exp(random.uniform(-9, -1, len(entries)))
    return ContextAutomaton.checked(rows, parents, backoffs, *zip(*entries, strict=True), weights)


def history_instrument(seed=0, alphabet=7, operators=9, memory=3, **shape):
    random = np.random.default_rng(seed)
    bank = complex_normal(random, operators, 2, memory, memory) * np.exp(random.normal(size=(operators, 1, 1, 1)))
    bank[-1] = 0
    aside, start = random_kraus(random, 1, 1, 2, memory)[0, 0], planes.pack(np.eye(memory) / memory)
    automaton = history_automaton(random, alphabet, operators, **shape)
    return Instrument(planes.to_planes(bank), None, automaton, 1, start, memory, planes.to_planes(aside))


def ngram():
    """Its weights are random, so it is far from normalised."""
    automaton = history_automaton(np.random.default_rng(0), 7, 2)
    bank, one = planes.to_planes(np.array([1.0, 0]).reshape(2, 1, 1, 1)), planes.pack(np.eye(1))
    return Instrument(bank, planes.zeros(0, *bank.shape[2:]), automaton, 1, one, 1, bank[0])


def large_instrument():
    return history_instrument(alphabet=40, operators=300, memory=8, kept=0.5)


def model_of(instrument):
    return LanguageModel(Vocabulary(tuple(LETTERS[: instrument.symbols - 2]), "char"), instrument)


def assert_same(found, wanted):
    assert (found.start_context, found.memory) == (wanted.start_context, wanted.memory)
    for name in ("bank", "left", "start", "unknown_operators"):
        np.testing.assert_array_equal(getattr(found, name), getattr(wanted, name), strict=True)
    for array, original in zip(found.automaton, wanted.automaton, strict=True):
        np.testing.assert_array_equal(array, original, strict=True)


def saved_arrays(model, path):
    """The file's arrays, once it has proved to give the model back."""
    model.save(path)
    loaded = bornlm.load(path)
    assert_same(loaded.instrument, model.instrument)
    assert loaded.logprob(LINES).tolist() == model.logprob(LINES).tolist()
    return safetensors.numpy.load_file(path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize("prepare", [lambda instrument: instrument, rounded], ids=["exact", "rounded"])
@pytest.mark.parametrize(
    ("make", "as_histories"),
    [
        (history_instrument, True),
        (lambda: history_instrument(1, memory=1), True),
        (lambda: history_instrument(2, memory=9, operators=120), True),
        (lambda: history_instrument(3, alphabet=400, operators=20_000, longest=1, kept=0.02), True),
        (ngram, True),
        (lambda: Derived().instrument(), False),
        (lambda: Factored().instrument(), False),
        (lambda: Literal(memory=1).instrument(), False),
    ],
)
def test_a_file_gives_back_the_very_instrument(path, make, as_histories, prepare):
    assert ("histories" in saved_arrays(model_of(prepare(make())), path)) == as_histories


def test_a_trained_model_and_its_file_agree(path):
    for shape in ({"memory": 1}, {"memory": 2, "order": 5}, {"contexts": 50}):
        assert "histories" in saved_arrays(bornlm.train(toy_words(200), unit="char", epochs=1, **shape), path)


def test_kernels_go_on_where_they_stopped(path, monkeypatch):
    model = model_of(history_instrument())
    whole = saved_arrays(model, path)["histories"]
    monkeypatch.setattr(stored_automaton, "_BYTES_IN_A_CALL", 1)
    assert saved_arrays(model, path)["histories"].tolist() == whole.tolist()


def test_an_automaton_that_is_nearly_histories_comes_back_too():
    random = np.random.default_rng(0)
    automaton = history_automaton(random, 6, 4)
    for entry in range(len(automaton.targets)):
        for target in (0, 1, automaton.targets[entry - 1], random.integers(len(automaton.parents))):
            changed = automaton._replace(targets=automaton.targets.copy())
            changed.targets[entry] = target
            found = stored_automaton.decode_automaton(dict(stored_automaton.encode_automaton(changed)))
            assert [array.tolist() for array in found] == [array.tolist() for array in changed]


def test_a_rounded_model_takes_a_few_bytes_an_entry(path):
    instrument = rounded(large_instrument())
    arrays = saved_arrays(model_of(instrument), path)
    assert [arrays[name].dtype for name in ("bank", "weights", "backoffs")] == [np.int8, np.uint16, np.uint16]
    automaton = sum(arrays[name].nbytes for name in ("histories", "weights", "backoffs"))
    assert automaton < 3.5 * len(instrument.automaton.symbols) + 3 * instrument.contexts


def test_rounding_is_slight_and_happens_once():
    exact = large_instrument()
    exact.automaton.weights[50] = exact.automaton.backoffs[0] = 0
    once = rounded(exact)
    assert_same(rounded(once), once)
    steps = np.abs(exact.bank).max(axis=(1, 2, 3, 4), keepdims=True) / 127
    assert (np.abs(once.bank - exact.bank) <= 0.501 * steps).all()
    np.testing.assert_allclose(once.automaton.weights, exact.automaton.weights, rtol=2**-13)
    np.testing.assert_allclose(once.automaton.backoffs, exact.automaton.backoffs, rtol=2**-13)
    assert sum(model_of(once).next_probabilities("abc").values()) == pytest.approx(1, abs=1e-5)


def test_what_rounding_leaves_exact():
    for instrument in (Literal().instrument(), Factored().instrument(), Factored(memory=1).instrument()):
        assert rounded(instrument) is instrument
    small = history_instrument()
    np.testing.assert_array_equal(rounded(small).bank, small.bank)
    exact = ngram()
    assert rounded(exact).automaton.weights.tolist() == exact.automaton.weights.astype(np.float32).tolist()


def test_rounding_covers_any_range():
    instrument = large_instrument()
    instrument.automaton.weights[:5] = -0.0, 5e-324, 1e-300, 1e-30, 1e300
    instrument.bank[:3] *= np.float32([1e-44, 1e-38, 1e30]).reshape(3, 1, 1, 1, 1)
    once = rounded(instrument)
    assert_same(rounded(once), once)
    assert (once.automaton.weights > 0).tolist() == (instrument.automaton.weights > 0).tolist()
    np.testing.assert_allclose(once.automaton.weights[2:], instrument.automaton.weights[2:], rtol=2**-6)
    assert encode_weights("weights", once.automaton.weights)["weights"].dtype == np.uint16
    arrays = dict(encode_bank(once.bank, 8))
    assert arrays["bank"].dtype == np.int8
    np.testing.assert_array_equal(decode_bank(arrays, 8), once.bank)


@pytest.mark.parametrize(
    ("values", "width"),
    [
        ([0, 0], 1),
        ([1, 1], 1),
        ([0, 0.5, 3], 1),
        ([5e-324, 0], 1),
        (np.float32([1e-44, 0.1, 0, 3e38]), 4),
        ([0.1, 3], 8),
    ],
)
def test_weights_take_the_fewest_bytes_that_are_exact(values, width):
    values = np.array(values, np.float64)
    arrays = dict(encode_weights("weights", values))
    assert arrays["weights"].itemsize == width
    assert decode_weights("weights", arrays).tolist() == values.tolist()


def test_an_ngram_need_not_be_normalised_but_must_be_finite(path):
    instrument = ngram()
    with pytest.raises(BornlmError, match="do not satisfy"):
        instrument.check()
    saved_arrays(model_of(instrument), path)
    model_of(replace(instrument, unknown_operators=instrument.bank[0] * np.nan)).save(path)
    with pytest.raises(BornlmError, match=r"is damaged: .* not a number"):
        bornlm.load(path)


def test_the_documented_example_opens(path):
    """Written here as the format's description says, and not by the library."""
    vocabulary = {"symbols": ["a"], "unit": "token", "saw_unknown": False}
    arrays = {
        "bank": np.int8([64, 0]).reshape(1, 1, 2, 1, 1),
        "bank.scales": np.float32([1 / 64]),
        "start": np.float32([[1]]),
        "histories": np.uint8([3, 1, 1, 0, 1, 4, 1, 0]),
        "weights": np.uint8([3, 3, 0, 4, 1]),
        "weights.grid": np.uint64([2041, 51]),
        "backoffs": np.array([0, 0.5, 1.5]),
    }
    storage.write(
        path, KIND, {"vocabulary": vocabulary, "start_context": 1, "left": "identity", "training": {}}, arrays
    )
    assert np.exp(bornlm.load(path).logprob(["", "a", "a a"])) == pytest.approx([1 / 4, 3 / 16, 9 / 64])


def test_any_stream_is_refused_or_gives_a_valid_automaton():
    random, refused = np.random.default_rng(0), 0
    original = stored_automaton.encode_automaton(history_automaton(random, 7, 200))
    for _ in range(3000):
        stream = original["histories"].tolist()
        place = random.integers(len(stream))
        replacements = (
            [],
            [random.integers(256)],
            [stream[place] ^ 1 << random.integers(8)],
            [255] * 4 + [127],
            [255] * 9,
        )
        stream[place : place + random.choice([0, 1, 1, 1, len(stream)])] = replacements[random.integers(5)]
        try:
            automaton = stored_automaton.decode_automaton({**original, "histories": np.uint8(stream)})
        except BornlmError:
            refused += 1
        else:
            assert ContextAutomaton.checked(*automaton[:-1]).shorter.tolist() == automaton.shorter.tolist()
    assert 2000 < refused < 3000


@pytest.mark.parametrize("make", [lambda: rounded(history_instrument(operators=2000)), lambda: Factored().instrument()])
def test_a_file_with_any_array_changed_is_damaged_or_works(path, make):
    model_of(make()).save(path)
    header, arrays = storage.read_any(path)
    for name, array in arrays.items():
        noise = np.random.default_rng(0).integers(256, size=array.nbytes, dtype=np.uint8)
        others = (
            array[:0],
            array[1:],
            array[None],
            np.ones_like(array, np.int64),
            noise.view(array.dtype).reshape(array.shape),
        )
        for change in ({}, *({name: other} for other in others)):
            storage.write(path, KIND, header, {key: arrays[key] for key in arrays if key != name} | change)
            try:
                bornlm.load(path).logprob(LINES)
            except BornlmError as error:
                assert "is damaged" in str(error)
