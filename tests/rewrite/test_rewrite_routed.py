"""The routed family against the dense formula, finite differences and enumeration."""

import pickle
from itertools import product

import numpy as np
import pytest

from bornlm import BornlmError, BornlmWarning, rewrite
from bornlm.fitting import checkpoint
from bornlm.rewrite.routed.learner import CorpusShape, Hyperparameters, RoutedLearner, RoutedSize
from bornlm.rewrite.routed.model import RoutedTransducer
from bornlm.rewrite.routed.routes import RouteWeights, committee
from bornlm.rewrite.sentences import EncodedPairs
from bornlm.text import Vocabulary

SHAPE = CorpusShape(np.array([0, 1, 0, 2]), target_words=3, longest_source=3, steps=4)
PAIRS = EncodedPairs(np.int32([[1, 2, 3], [3, 3, 0], [2, 0, 0]]), np.int32([[2, 1, 1, 0], [1, 0, 0, 0], [2, 2, 0, 0]]))
WHOLE = {"source_unit": "token", "target_unit": "token"}
SIZES = [RoutedSize(1, 1), RoutedSize(3, 2), RoutedSize(2, 2, feedback=4)]


def random_learner(size, dropout=0.0, seed=1):
    learner, random = (
        RoutedLearner(SHAPE, size, Hyperparameters(dropout=dropout, word_dropout=dropout), [0]),
        np.random.default_rng(seed),
    )
    for values in learner.values.values():
        values += random.normal(0, 0.3, values.shape)
    return learner


def literal_gains(arrays, source, written):
    if "gate" not in arrays:
        return 1
    embedding, gate, j = arrays["embedding"], arrays["gate"], len(written)
    total = embedding[4 + 3 + j] * gate[-1]
    for k, word in enumerate(source):
        total = total + bool(word) * embedding[word] * (gate[k] + gate[3 + 4 + k - j])
    for i, word in enumerate(written):
        total = total + embedding[4 + word] * gate[2 * 3 + 4 + j - i]
    units = np.maximum(total @ arrays["hidden"] + arrays["hidden_bias"], 0)
    units += np.maximum(units @ arrays["second"], 0)
    return np.exp(units @ arrays["output"] + arrays["output_bias"])


def literal_probability(arrays, source, target):
    """Of a target, which ends in its 0, by the formulas of docs/rewrite.md."""
    arrays = {name: array.astype(float) for name, array in arrays.items()}
    weights = np.exp(arrays["cue"][source].ravel() @ arrays["control"])
    weights /= weights.sum()
    amplitudes = np.einsum("tjak,kaw->tjaw", arrays["position"], arrays["lexicon"][source])
    for j, word in enumerate(target):
        intensity = (amplitudes[:, j] ** 2).sum(1) + arrays["constant"][:, j] ** 2 + 1e-6
        intensity *= literal_gains(arrays, source, target[:j])
        weights *= intensity[:, word] / intensity.sum(1)
    return weights.sum()


def transducer(arrays):
    return RoutedTransducer(Vocabulary(("a", "b", "c"), "token"), Vocabulary(("x", "y"), "token"), {}, arrays)


def literal_logprob(arrays):
    targets = [target[: target.index(0) + 1] for target in PAIRS.targets.tolist()]
    return sum(np.log(literal_probability(arrays, *pair)) for pair in zip(PAIRS.sources, targets, strict=True))


@pytest.mark.parametrize("size", SIZES)
def test_the_kernel_equals_the_formula_and_its_finite_differences(size):
    learner, random = random_learner(size), np.random.default_rng(2)
    arrays = learner.export()
    assert learner.logprob(PAIRS, random, margin=50.0) == pytest.approx(literal_logprob(arrays), rel=1e-5)
    for name, values in arrays.items():
        direction = random.normal(size=values.shape)
        if name == "lexicon":
            direction[0] = 0
        above, below = (literal_logprob(arrays | {name: values + nudge * direction}) for nudge in (1e-6, -1e-6))
        gradient = learner.gradients[name][..., : values.shape[-1]]
        assert (gradient * direction).sum() == pytest.approx((above - below) / 2e-6, rel=1e-3, abs=1e-4), name


def test_the_gradient_passes_through_dropout():
    learner = random_learner(RoutedSize(2, 2, feedback=8), dropout=0.25)

    def logprob():  # always with the same masks
        return learner.logprob(PAIRS, np.random.default_rng(0), margin=50.0)

    logprob()
    values, gradient = learner.values["embedding"], learner.gradients["embedding"].copy()
    values += 1e-4 * np.sign(gradient)
    above = logprob()
    values -= 2e-4 * np.sign(gradient)
    assert np.abs(gradient).sum() == pytest.approx((above - logprob()) / 2e-4, rel=0.01)


@pytest.mark.parametrize("size", SIZES)
def test_the_search_equals_enumeration(size):
    arrays = random_learner(size).export()
    arrays["constant"][:, -1, 0] = 1000  # so that outputs end in time
    targets = [[*words, 0] for length in (1, 2, 3) for words in product((1, 2), repeat=length)]
    scored = [(literal_probability(arrays, np.array([3, 1, 0]), target), target) for target in targets]
    expected = [(" ".join("xy"[w - 1] for w in target[:-1]), p) for p, target in sorted(scored, reverse=True)]
    for k in (1, 14):
        (result,) = transducer(arrays).best(["c a"], k)
        assert [output.text for output in result.outputs] == [text for text, _ in expected[:k]]
        assert [output.confidence for output in result.outputs] == pytest.approx([p for _, p in expected[:k]], 1e-4)


def test_a_committee_is_the_even_mixture_of_its_members():
    members = [random_learner(SIZES[1], seed=seed).export() for seed in range(3)]
    for arrays in members:
        arrays["constant"][:, -1, 0] = 1000
    (result,) = transducer(committee([RouteWeights(**arrays) for arrays in members])._asdict()).best(["c a"], 14)
    assert len(result.outputs) == 14
    for text, confidence in result.outputs:
        target = [*(" xy".index(word) for word in text.split()), 0]
        expected = np.mean([literal_probability(arrays, np.array([3, 1, 0]), target) for arrays in members])
        assert confidence == pytest.approx(expected, rel=1e-4)


def test_an_output_that_does_not_end_is_refused():
    arrays = random_learner(SIZES[1]).export()
    arrays["constant"][:, :, 1] = 1000
    assert "runs past 3 words" in transducer(arrays).best(["a"])[0].refusal


@pytest.mark.parametrize(
    ("corpus", "size"), [("simple", 40), ("conjugated", 56), ("syllogisms", 40), ("english-german", 120)]
)
def test_it_learns_the_grammars_with_no_settings(corpus, size):
    train, test = rewrite.split(rewrite.generate(corpus), size, 1)
    model = rewrite.train(train)
    assert model.evaluate(test).exact_match >= 0.99
    assert pickle.loads(pickle.dumps(model)).best([test[0][0]], 3) == model.best([test[0][0]], 3)


def test_feedback_learns_agreement_and_is_saved(tmp_path):
    train, test = rewrite.split(rewrite.generate("english-german"), 120, 1)
    rewrite.train(train, routes=2, feedback=32).save(tmp_path / "model")
    assert rewrite.load(tmp_path / "model").evaluate(test).exact_match >= 0.99


def reversals(count):
    """Digits, reversed and spelled as letters: other words on each side, many repeats, and three lengths."""
    random = np.random.default_rng(0)
    rows = [random.integers(8, size=random.integers(4, 7)) for _ in range(count)]
    return [(list(map(str, row)), ["abcdefgh"[digit] for digit in row[::-1]]) for row in rows]


def test_a_large_corpus_gets_a_dev_set_and_stops_once_fitted():
    pairs = reversals(1500)
    model = rewrite.train(pairs[:1300], epochs=50)
    assert model.evaluate(pairs[1300:]).exact_match == model.training["dev_exact_match"] == 1
    assert len(model.training["dev_perplexities"]) < 10


def test_a_large_lexicon_updates_only_the_rows_in_use(monkeypatch):
    monkeypatch.setattr("bornlm.rewrite.routed.learner.DENSE", 0)
    train, test = rewrite.split(rewrite.generate("conjugated"), 56)
    assert rewrite.train(train).evaluate(test).exact_match >= 0.99


def test_a_source_with_two_targets_gets_both_with_their_frequencies():
    model = rewrite.train([("a b", "x y")] * 3 + [("a b", "y x")], routes=4)
    first, second = model.best(["a b"], 2)[0].outputs
    assert (first.text, second.text) == ("x y", "y x")
    assert (first.confidence, second.confidence) == pytest.approx((0.75, 0.25), abs=0.03)


@pytest.mark.parametrize("stop", [150, 350])
def test_an_interrupted_run_resumes_to_the_same_model(stop, tmp_path, monkeypatch):
    """No run can fit, so there are six of 200 steps. Neither a finished run nor a saved epoch is repeated."""
    monkeypatch.setattr(checkpoint, "WAIT_BETWEEN_EPOCHS", 0)
    monkeypatch.setattr(checkpoint, "SHORTEST_WAIT", 1e9)
    monkeypatch.setattr(checkpoint, "LONGEST_WAIT", 1e9)
    pairs, options = rewrite.generate("conjugated")[::5], {"routes": 1, "channels": 1, "feedback": 0, "epochs": 2}
    whole, step, calls = rewrite.train(pairs, **options), RoutedLearner.step, iter(range(10**6))

    def interrupted(*arguments):
        if next(calls) == stop:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(RoutedLearner, "step", interrupted)
    with pytest.warns(BornlmWarning, match="interrupted"):
        assert rewrite.train(pairs, **options, checkpoint=tmp_path / "saved").training["interrupted"]
    with pytest.raises(BornlmError, match="other data or settings"):
        rewrite.train(pairs[1:], **options, checkpoint=tmp_path / "saved", resume=True)
    before = next(calls)
    resumed = rewrite.train(pairs, **options, checkpoint=tmp_path / "saved", resume=True)
    assert next(calls) - before - 1 == 1200 - (stop - 50)
    assert resumed.training == whole.training
    assert all(np.array_equal(resumed.arrays[name], array) for name, array in whole.arrays.items())


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        ([], {}, "no pairs"),
        (["ab"], {}, "pair 1 is not"),
        ([("a", "b"), ("a", " ")], {}, "pair 2 has an empty target"),
        ([([1], "b")], {}, "a str or a list of str"),
        ([("a </s> b", "b")], {}, "reserved"),
        ([("a " * 101, "b")], {"family": "routed"}, "101 words, and the routed family handles up to 100"),
        ([(f"a{i}", f"b{i}") for i in range(8000)], WHOLE, "the limit is 100,000,000"),
        ([(f"a{i}", f"b{i}") for i in range(501)], WHOLE | {"family": "paper"}, "handles up to 2,000"),
        ([("a", "b")], {"dev": [("c", "b")]}, "every dev pair"),
        ([("a", "b")], {"extra_states": 0}, '`extra_states` is an option of `family="paper"`'),
        ([("a", "b")], {"routes": 0}, "`routes` must be"),
        ([("a", "b")], {"family": "free"}, "`family` is joint or routed or paper"),
    ],
)
def test_bad_training_input(pairs, options, message):
    with pytest.raises(BornlmError, match=message):
        rewrite.train(pairs, **options)
