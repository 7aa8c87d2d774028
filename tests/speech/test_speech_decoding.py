import numpy as np
import pytest
from oracles import Literal
from speech_oracles import Backoff, literal_probabilities, with_symbols

from bornlm import BornlmError
from bornlm.speech import Incremental, mix

LITERAL = Literal(symbols=5)
MODEL = with_symbols(LITERAL, " ab")


def test_steps_follow_the_literal_formula():
    stepper = Incremental(MODEL)
    state, ids = stepper.start, [2, 4, 1, 3]
    truth = literal_probabilities(LITERAL, ids)
    for t, symbol in enumerate(["a", "unseen", " ", 3, "</s>"]):
        following = [LITERAL.probability([*ids[:t], w]) / LITERAL.probability(ids[:t]) for w in range(5)]
        assert np.exp(stepper.next_logprobs(state)) == pytest.approx(following, abs=1e-5)
        state, logprob = stepper.step(state, symbol)
        assert logprob == pytest.approx(np.log(truth[t]), abs=1e-5)
    with pytest.raises(BornlmError, match="nothing follows"):
        stepper.step(state, "a")
    with pytest.raises(BornlmError, match="from 0 to 4"):
        stepper.step(stepper.start, 5)
    for index in (1.0, None, -1, b"a"):
        with pytest.raises(BornlmError, match="whole number"):
            stepper.step(stepper.start, index)
    assert stepper.step(stepper.start, np.int32(2))[1] == stepper.step(stepper.start, "a")[1]


def test_a_state_never_changes(tmp_path):
    stepper = Incremental(mix(MODEL, Backoff(["a", "b", "|"]).save(tmp_path / "lm"), weight=0.5))
    state, _ = stepper.step(stepper.start, "a")
    before = stepper.next_logprobs(state)
    for symbol in "ab ":
        stepper.step(stepper.step(state, symbol)[0], "b")
    assert (stepper.next_logprobs(state) == before).all()


def test_a_state_belongs_to_its_model():
    small, large = Incremental(Literal().model()), Incremental(Literal(contexts=50, memory=9).model())
    for state in (large.start, None):
        with pytest.raises(BornlmError, match="not from this model"):
            small.step(state, "a")
        with pytest.raises(BornlmError, match="not from this model"):
            small.next_logprobs(state)
