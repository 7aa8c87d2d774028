"""Chen's model against literal formulas, finite differences and brute force."""

import time
from itertools import permutations

import numpy as np
import pytest
from scipy.linalg import expm

from bornlm import BornlmError, BornlmWarning, rewrite
from bornlm.rewrite import Preparation
from bornlm.rewrite.paper.decoder import decode
from bornlm.rewrite.paper.learner import error, hermitian
from bornlm.rewrite.paper.preparation import Preparer

WORDS = "abcdefgh"
GENERAL = {
    "energies": {"a": 0.3, "b": 2.0, "d": -1.1},
    "phases": {"b": 0.7, "c": -2.0},
    "times": [0.0, 0.5, 1.4, 1.9, 2.2, 3.0, 4.1, 4.5],
    "position_phases": [0.1, 0.0, -0.4, 0.9, 0.0, 0.3, 0.2, 0.0],
}
PREPARATIONS = {
    "plain": Preparation(),
    "diagonal": Preparation(**GENERAL),
    "mixing": Preparation(**GENERAL, mixing=[("a", "b", 0.3, 0.2), ("d", "c", -0.4, 0.0)]),
}


def random_state(random, size):
    state = (random.normal(size=size) + 1j * random.normal(size=size)) * random.random(size)
    return state / np.linalg.norm(state)


def literal_states(preparation, orders):
    """The normalised sum over k of exp(iH't_k) exp(i theta_k) |s_k>, for each row of word numbers."""
    operator = np.diag([complex(preparation.energies.get(word, 1)) for word in WORDS])
    for word, other, real, imaginary in preparation.mixing:
        operator[WORDS.index(word), WORDS.index(other)] = real + 1j * imaginary
        operator[WORDS.index(other), WORDS.index(word)] = real - 1j * imaginary
    own, m = np.array([preparation.phases.get(word, 0) for word in WORDS]), orders.shape[1]
    states = np.zeros((len(orders), len(WORDS)), complex)
    for k in range(m):
        when = preparation.times[k] if preparation.times else k * 2 * np.pi / (m + 2)
        theta = own[orders[:, k]] + (preparation.position_phases[k] if preparation.position_phases else 0)
        states += expm(1j * operator * when).T[orders[:, k]] * np.exp(1j * theta)[:, None]
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def brute_force(state, preparation):
    """Chen's steps 0 to 5, keeping the ten best."""
    found = []
    for chosen in {tuple(np.flatnonzero(np.abs(state) >= step / 100)) for step in range(1, 41)} - {()}:
        orders = np.array(list(permutations(chosen)))
        scores = np.abs(literal_states(preparation, orders).conj() @ state)
        found += [(scores[at], tuple(orders[at])) for at in np.argsort(-scores)[:10]]
    return sorted(found, reverse=True)[:10]


def test_the_default_preparation_is_equation_7_1():
    turn = np.exp(2j * np.pi / 5)
    assert Preparer(Preparation(), "abc").state("cab") == pytest.approx(np.array([turn, turn**2, 1]) / np.sqrt(3))


@pytest.mark.parametrize("name", PREPARATIONS)
def test_preparation_equals_the_matrix_exponential(name):
    expected = literal_states(PREPARATIONS[name], np.array([[3, 0, 1, 3, 2]]))[0]
    assert Preparer(PREPARATIONS[name], WORDS).state("dabdc") == pytest.approx(expected)


@pytest.mark.parametrize("name", PREPARATIONS)
@pytest.mark.parametrize("size", range(1, 9))
def test_the_decoder_equals_brute_force(name, size):
    random, preparer = np.random.default_rng(size), Preparer(PREPARATIONS[name], WORDS)
    for _ in range(3 if size > 6 else 10):
        state = np.pad(random_state(random, size), (0, 8 - size))
        expected = brute_force(state, PREPARATIONS[name])
        for k in (1, 10):
            found = decode(state, preparer, k)
            assert [words for _, words in found] == [words for _, words in expected[:k]]
            assert [score for score, _ in found] == pytest.approx([score for score, _ in expected[:k]])


@pytest.mark.parametrize("mixing", [[], [("0", "1", 0.05, 0)]])
def test_twenty_words_come_back_in_their_order(mixing):
    preparer = Preparer(Preparation(mixing=mixing), list(map(str, range(20))))
    order = np.random.default_rng(0).permutation(20)
    (found,) = decode(preparer.state(list(map(str, order))) * np.exp(2j), preparer)
    assert found.words == tuple(order)
    assert found.score == pytest.approx(1)


def test_twenty_symbols_take_under_50_ms():
    random, preparer, times = np.random.default_rng(0), Preparer(Preparation(), list(map(str, range(20)))), []
    for _ in range(9):
        state, began = random_state(random, 20), time.process_time()
        decode(state, preparer)
        times.append(time.process_time() - began)
    assert np.median(times) < 0.05


@pytest.mark.parametrize(("dimension", "scale"), [(4, 1.0), (8, 1.0), (8, 0.0)])
def test_the_error_and_its_gradient(dimension, scale):
    """At scale 0, all the eigenvalues are equal."""
    random = np.random.default_rng(0)
    inputs, targets = (np.array([random_state(random, 4) for _ in range(5)]) for _ in range(2))

    def literal(parameters):
        outputs = inputs @ expm(-1j * hermitian(parameters))[:4, :4].T
        return sum(1 - abs(np.vdot(t, o / np.linalg.norm(o))) ** 2 for t, o in zip(targets, outputs, strict=True))

    parameters = scale * random.normal(size=(dimension, dimension))
    value, gradient = error(parameters, inputs, targets)
    nudges = 1e-6 * np.eye(dimension**2).reshape(-1, dimension, dimension)
    slopes = [(literal(parameters + nudge) - literal(parameters - nudge)) / 2e-6 for nudge in nudges]
    assert value == pytest.approx(literal(parameters))
    assert gradient.ravel() == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize(("corpus", "size"), [("simple-distinct", 40), ("conjugated", 56)])
def test_it_learns_chens_grammars(corpus, size):
    train, test = rewrite.split(rewrite.generate(corpus), size, 1)
    assert rewrite.train(train, family="paper").evaluate(test).exact_match >= 0.95


@pytest.mark.parametrize("extra_states", [0, 1])
def test_the_operator_is_unitary_and_runs_backwards(extra_states):
    model = rewrite.train(rewrite.generate("simple-distinct"), family="paper", extra_states=extra_states, epochs=2)
    assert model.unitary.shape == (12 * (1 + extra_states),) * 2
    assert model.unitary == pytest.approx(expm(-1j * model.hamiltonian))
    state = model.prepare("diane kill helen")
    returned = model.reversed().unitary @ (model.unitary @ state)
    assert returned == pytest.approx(state)
    assert model.read_out(returned).text == "diane kill helen"
    assert model.read_out(model.unitary @ state).text == model.apply(["diane kill helen"])[0]


def test_a_general_preparation_is_trained_with_and_saved(tmp_path):
    preparation = Preparation(energies={"is": 1.2}, phases={"by": 0.5}, mixing=[("love", "hug", 0.02, 0.01)])
    pairs = rewrite.generate("simple-distinct")
    model = rewrite.train(pairs[::3], pairs[1::9], family="paper", preparation=preparation, epochs=3)
    model.save(tmp_path / "model")
    loaded = rewrite.load(tmp_path / "model")
    assert loaded.preparation == preparation
    assert np.array_equal(loaded.hamiltonian, model.hamiltonian)
    assert loaded.apply([pairs[2][0]]) == [pairs[2][1]]


def test_repeated_words_are_counted_as_inexpressible():
    pairs = rewrite.generate("simple")
    with pytest.warns(BornlmWarning, match="25 of the 125 targets repeat a word"):
        evaluation = rewrite.train(pairs, family="paper").evaluate(pairs)
    assert (evaluation.inexpressible, evaluation.exact_match, evaluation.exact_match_expressible) == (25, 0.8, 1)


def test_words_that_cancel_are_refused():
    model = rewrite.train([("a b", "b a")], family="paper", preparation=Preparation(times=[0, np.pi]), epochs=1)
    cancelled, long = model.best(["a a", "a b a"])
    assert "cancel" in cancelled.refusal
    assert "3 words, and this model handles up to 2" in long.refusal


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"energies": [1, 2]}, "mapping from words"),
        ({"times": [0, float("nan")]}, "finite numbers"),
        ({"mixing": [("a", "b", 1)]}, "imaginary part"),
        ({"mixing": [("a", "a", 1, 0)]}, "with itself"),
        ({"phases": {"z": 1}}, 'the word "z"'),
        ({"times": [0]}, "handles up to 1"),
    ],
)
def test_bad_preparations(fields, message):
    with pytest.raises(BornlmError, match=message):
        rewrite.train([("a b", "b a")], family="paper", preparation=Preparation(**fields))
