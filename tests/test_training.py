import numpy as np
import pytest
from optional import needs
from oracles import Literal, toy_words

import bornlm
from bornlm import BornlmError, BornlmWarning
from bornlm.training import capacity, free
from bornlm.training.free.cpu_learner import CpuLearner

WORDS, HELD_OUT = toy_words(1500), toy_words(300, seed=1)


def train(words=WORDS, **options):
    return bornlm.train(words, **{"unit": "char", "memory": 4, **options})


def same(first, second):
    return np.array_equal(first.instrument.bank, second.instrument.bank)


def before_step(monkeypatch, number, action):
    step = CpuLearner.step

    def patched(self, batch, count, pace):
        if count == number:
            action(self)
        return step(self, batch, count, pace)

    monkeypatch.setattr(CpuLearner, "step", patched)


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("backend", ["numba", pytest.param("torch", marks=needs("torch"))])
def test_the_memory_learns_what_a_bigram_cannot(backend):
    model = train(dev=HELD_OUT, backend=backend, epochs=3)
    after = model.next_probabilities("pat")
    assert sum(after[vowel] for vowel in "aou") > 0.93  # a bigram says a half
    assert sum(after.values()) == pytest.approx(1, abs=1e-5)


def test_a_hidden_quantum_markov_source_is_recovered():
    source = Literal(5, contexts=1, symbols=5, rank=1, memory=3, scales=[0.25, 1, 1, 1, 0]).model(False)
    lines, test = source.sample(5000, seed=0), source.sample(2000, seed=1)
    truth = source.evaluate(test, keep_empty=True).bits_per_token

    def excess(**shape):
        return train(lines, keep_empty=True, **shape).evaluate(test, keep_empty=True).bits_per_token - truth

    assert abs(excess(contexts=1, memory=4)) < 0.01
    assert excess(memory=1, order=2) > 0.05


def test_a_seed_repeats_exactly():
    assert same(train(seed=1), train(seed=1))
    assert not same(train(seed=1), train(seed=2))


def test_fifty_words_need_no_flags():
    model = bornlm.train([list(word) for word in WORDS[:50]])
    assert model.perplexity([list(word) for word in HELD_OUT]) < 8  # 13 symbols; the source has 4.6


@pytest.mark.parametrize("words", [["a"], ["a", "b"], ["ab"] * 500])
def test_the_smallest_corpora(words):
    model = train(words)
    assert (model.logprob(words[:2]) > model.logprob(["aaaaa"])).all()


def test_the_vocabulary_comes_from_the_whole_file():
    letters = [chr(0x3B1 + i) for i in range(24)]
    assert train(letters).vocabulary.symbols == tuple(letters)


def test_the_best_epoch_is_kept():
    dev = [word[:-1] + "aeaeae"[i % 6] for i, word in enumerate(HELD_OUT)]  # breaks the harmony
    model = train(dev=dev, order=2)
    assert model.training["best_epoch"] < model.training["epochs"]
    assert model.perplexity(dev) == pytest.approx(model.training["dev_perplexity"], rel=1e-5)
    assert model.training["dev_perplexity"] <= min(model.training["dev_perplexities"])


def test_counts_set_the_probabilities():
    model = train(["ab", "ba", "bb", "aa"], weights=[9000, 900, 100, 0])
    assert np.exp(model.logprob(["ab", "ba", "bb"])) == pytest.approx([0.9, 0.09, 0.01], abs=0.005)


def test_an_unseen_symbol_has_a_small_share():
    model = train()
    assert 0 < model.next_probabilities("pa")["<unk>"] < 1e-3
    assert sum(model.next_probabilities("paZ").values()) == pytest.approx(1, abs=1e-5)
    assert model.evaluate(["paZa"]).oov == 1


def test_a_literal_unknown_is_learned():
    model = bornlm.train(["a <unk>", "b a"] * 100, memory=2)
    assert model.next_probabilities("a")["<unk>"] > 0.9


def test_one_long_sequence_has_no_false_ends():
    model = train(["aab" * 10_000], memory=2)
    after = model.next_probabilities("aab" * 200 + "aa")
    assert after["b"] > 0.95
    assert max(model.next_probabilities(("aab" * 100)[:n])["</s>"] for n in (255, 256, 257)) < 5e-4


def test_ctrl_c_keeps_the_best_model_and_resume_finishes_the_same_run(monkeypatch, tmp_path):
    whole, path = train(order=2), tmp_path / "checkpoint"
    with monkeypatch.context() as patch, pytest.warns(BornlmWarning, match="interrupted"):
        before_step(patch, 200, interrupt)
        partial = train(order=2, checkpoint=path)
    assert partial.training["interrupted"]
    assert partial.training["dev_perplexity"] <= min(whole.training["dev_perplexities"][:2])
    with pytest.raises(BornlmError, match="other data or settings"):
        train(WORDS[1:], checkpoint=path, resume=True)
    resumed = train(order=2, checkpoint=path, resume=True)
    assert same(resumed, whole)
    assert resumed.training == whole.training


def test_ctrl_c_before_any_step_gives_no_model(monkeypatch):
    before_step(monkeypatch, 1, interrupt)
    with pytest.raises(KeyboardInterrupt):
        train()


def test_the_first_nan_stops_training(monkeypatch):
    before_step(monkeypatch, 7, lambda learner: learner.parameters.values[0].fill(np.inf))
    with pytest.raises(BornlmError, match=r"nan on step 8 of epoch 1: the gradient overflowed"):
        train()


def test_a_rival_that_does_not_fit_leaves_the_first_model(monkeypatch):
    def refuse_the_rival(settings, *_):
        if settings.order == 2:
            raise BornlmError("no room")

    monkeypatch.setattr(free, "check_fits", refuse_the_rival)
    assert "order" not in train(epochs=1).training


def test_a_shape_too_large_is_refused_with_options_that_fit(monkeypatch):
    monkeypatch.setattr(capacity, "available_memory", lambda: 10**9)
    with pytest.raises(BornlmError, match=r"GB, and 1\.0 GB is free; it would fit with `memory=64`"):
        train(memory=100_000)
    monkeypatch.setattr(capacity, "available_memory", lambda: 10**6)
    with pytest.raises(BornlmError, match=r"n-grams would need.*a lower `order`"):
        train(memory=1, order=16)
    monkeypatch.setattr(capacity, "available_memory", lambda: 1000)
    with pytest.raises(BornlmError, match="train on a part of the corpus"):
        train()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": 0}, "`memory` must be a whole number"),
        ({"rank": 1.5}, "`rank` must be a whole number"),
        ({"seed": -1}, "`seed` must be"),
        ({"unitaries": 2}, '`unitaries` is an option of `family="paper"`'),
        ({"family": "paper", "rank": 2}, '`rank` is an option of `family="free"`'),
        pytest.param({"distributed": True}, "torchrun", marks=needs("torch")),
        ({"family": "other"}, "`family` is free or paper"),
        pytest.param({"device": "cuda:99"}, "no device cuda:99", marks=needs("torch")),
        ({"dev": []}, "dev set"),
        ({"words": []}, "training set"),
        ({"resume": True}, "checkpoint"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(BornlmError, match=message):
        train(**options)


@pytest.mark.parametrize("options", [{"memory": 1, "order": 3}, {"family": "paper"}])
def test_samples_are_about_as_long_as_one_long_sequence(options):
    genome = "".join(np.random.default_rng(0).choice(list("ACGT"), 5000))
    model = train([genome], **options)
    assert 2500 < np.mean([len(line) for line in model.sample(100, seed=0)]) < 7500
    assert model.instrument.is_ngram == ("order" in options)
