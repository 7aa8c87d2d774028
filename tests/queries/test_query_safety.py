"""Wrong arguments, models that no query suits, and work that has to stop."""

import threading
import warnings
from contextlib import suppress
from fractions import Fraction

import numba
import numpy as np
import pytest
from oracles import Literal
from pattern_oracles import Rerouted

import bornlm
from bornlm import BornlmError, BornlmWarning
from bornlm.inference import operators, product, sweeps
from bornlm.queries import sampling

JUNK = [
    *(None, True, -1, 0, 2**70, 1.5, float("nan"), Fraction(1, 2), np.int8(2), np.array(3), np.eye(2), object(), len),
    *("", "\0", "\ud800", "w1 (", b"a", [], [None], [["w1"]], {}, {1: 2}, {"V": None}, {"V": np.array(3)}),
    Literal().model().compile("a."),  # of another vocabulary
]
CALLS = {
    "compile": ["pattern", "classes"],
    "probability": ["pattern"],
    "pattern_logprob": ["pattern"],
    "best": ["pattern", "k", "budget"],
    "fill": ["pattern", "k", "budget"],
    "gaps": ["pattern"],
    "lengths": ["pattern", "max_length"],
    "expected_counts": ["pattern", "among"],
    "sample": ["pattern", "n", "seed", "max_length", "exclude"],
}


def chain(probabilities, next_context):
    """A Markov chain over the end, a, b and <unk>."""
    kraus = np.sqrt(probabilities)[:, :, None, None, None]
    return bornlm.from_operators(kraus, ["</s>", "a", "b", "<unk>"], "paper", "char", next_context)


@pytest.mark.parametrize(("call", "argument"), [(call, name) for call, names in CALLS.items() for name in names])
def test_a_wrong_argument_raises_nothing_but_bornlm_error(call, argument):
    query = getattr(Rerouted(1, 5, 6).model(False), call)
    for value in JUNK:
        with suppress(BornlmError), warnings.catch_warnings(action="ignore", category=BornlmWarning):
            query(**{"pattern": "w1 .", argument: value})


@pytest.mark.parametrize("call", CALLS)
def test_a_pattern_of_another_vocabulary_is_refused(call):
    with pytest.raises(BornlmError, match="another vocabulary"):
        getattr(Rerouted(1, 5, 6).model(False), call)(pattern=JUNK[-1])


@pytest.mark.parametrize("call", sorted(CALLS.keys() - {"compile"}))
def test_a_model_whose_sequences_all_hold_unk_is_refused(call):
    model = chain([[0, 0.5, 0.4, 0.1], [0.5, 0.3, 0.2, 0]], [[0, 0, 0, 1], [1, 1, 1, 1]])
    with pytest.raises(BornlmError, match="every sequence of this model holds <unk>"):
        getattr(model, call)(pattern="a.*")


def test_sampling_is_exact_when_nearly_every_sequence_holds_unk():
    model = chain([[1e-12, 1e-12, 0, 1 - 2e-12], [1, 0, 0, 0]], [[0, 1, 0, 1], [1, 1, 1, 1]])
    assert model.sample(2000, pattern=".*", seed=0).count("a") == pytest.approx(1000, abs=100)


def test_a_huge_repeat_that_occurs_no_times_is_never_written_out():
    assert list(Literal().model().gaps("(a{99999999999}){0}b.")) == [2]


def test_results_do_not_depend_on_how_often_kernels_return(monkeypatch):
    def answers():
        model = Rerouted(1, 30, 40).model(False)
        pattern = model.compile(".* w3 . w4")
        lengths, counts = model.lengths(pattern, max_length=6), model.expected_counts(pattern)
        samples = model.sample(100, pattern=pattern, seed=0)
        return model.probability(pattern), model.best(pattern, 200), samples, lengths.probabilities.tolist(), counts

    expected = answers()
    monkeypatch.setattr(operators, "WORK_PER_CALL", 1)
    monkeypatch.setattr(product, "EDGES_PER_CALL", 1)
    assert answers() == expected


def test_a_sweep_returns_after_its_allowance(monkeypatch):
    sweep, sizes = sweeps._sweep, []
    monkeypatch.setattr(operators, "WORK_PER_CALL", 1)
    monkeypatch.setattr(sweeps, "_sweep", lambda *arguments: sizes.append(sweep(*arguments)) or sizes[-1])
    Rerouted(1, 30, 40).model().probability("w1 . w2")
    assert max(sizes) <= 3 < len(sizes)


def test_ctrl_c_stops_every_thread_in_the_middle_of_an_endless_sample(monkeypatch):
    model, draw, started = chain([[1e-9, 0.5, 0.5 - 1e-9, 0]], [[0] * 4]), sampling._draw, threading.Event()

    def interrupted(*arguments):
        assert not draw(*arguments)
        if threading.current_thread() is not threading.main_thread():
            started.set()
            arguments[2].place[2] = 0  # forget the length, so that this sequence never ends
        elif started.wait(60):
            raise KeyboardInterrupt
        return False

    monkeypatch.setattr(operators, "WORK_PER_CALL", 1)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    monkeypatch.setattr(sampling, "_draw", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.sample(200, pattern="a.*", seed=0, max_length=1000)
