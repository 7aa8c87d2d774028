import gzip
import json
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from optional import needs
from oracles import Literal
from scipy.optimize import minimize_scalar
from speech_oracles import Backoff, literal_probabilities, texts_over, with_symbols, write

import bornlm
from bornlm import BornlmError, BornlmWarning
from bornlm.model.mixture import best_weight
from bornlm.speech import Incremental, mix

LITERAL = Literal(symbols=5)
MODEL = with_symbols(LITERAL, "abc")
# KenLM's `build_binary trie` of Backoff(["a", "b", "c", "x", "<unk>"]).
BINARY = Path(__file__).with_name("backoff.klm")
TEXTS = ["abcab", "", "c", "bb?acc", "?", "cabbac"]


def parts(text, ngram):
    """Each token's probability under the two oracles."""
    ours = literal_probabilities(LITERAL, ["abc?".index(char) + 1 for char in text])
    return ours, ngram.probabilities(["<unk>" if char == "?" else char for char in text])


def expected(texts, ngram, weight):
    return np.array([np.log(weight * p + (1 - weight) * q).sum() for p, q in (parts(t, ngram) for t in texts)])


@pytest.mark.parametrize("weight", [0, 0.3, 1])
@pytest.mark.parametrize("order", [1, 2, 4])
def test_each_token_is_interpolated(tmp_path, weight, order):
    ngram = Backoff(order=order)
    mixture = mix(MODEL, ngram.save(tmp_path / "lm"), weight=weight)
    assert mixture.logprob(TEXTS) == pytest.approx(expected(TEXTS, ngram, weight), abs=1e-4)


@pytest.mark.parametrize(
    ("words", "scale"),
    [("a b c <unk>", 1), ("a b c", 1), ("a b c", 0.998), ("a b <unk>", 1), ("a b c x <unk>", 1), ("a b x", 1)],
)
def test_the_mixture_is_a_distribution_whatever_the_vocabulary(tmp_path, words, scale):
    ngram = Backoff(words.split(), order=4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BornlmWarning)
        mixture = mix(MODEL, ngram.save(tmp_path / "lm", scale), weight=0.25)
    assert ['"c"' in str(warning.message) for warning in caught] == [True] * ("c" not in words)
    stepper = Incremental(mixture)
    for text in [*texts_over("ac?", 3), "abab?b?"]:
        state, total = stepper.start, 0.0
        for symbol in [*text, "</s>"]:
            logprobs = stepper.next_logprobs(state)
            assert np.exp(logprobs).sum() == pytest.approx(1, abs=1e-5)
            state, logprob = stepper.step(state, symbol)
            assert logprob == pytest.approx(logprobs[stepper.index(symbol)], abs=1e-4)
            total += logprob
        assert mixture.logprob([text]) == pytest.approx([total], abs=1e-4)
    assert mixture.logprob(["abba"]) == pytest.approx(expected(["abba"], ngram, 0.25), abs=1e-4 + 5 * (1 - scale))


@pytest.mark.parametrize(("word", "given"), [("▁", None), ("|", None), ("<space>", None), ("SP", "SP")])
def test_the_space_is_spelled_as_the_ngram_does(tmp_path, word, given):
    ngram = Backoff(["a", word, "e\u0301", "<unk>"])
    mixture = mix(with_symbols(LITERAL, " aé"), ngram.save(tmp_path / "lm"), weight=0, space=given)
    truth = ngram.probabilities(["a", word, word, "e\u0301"])
    assert mixture.logprob(["a  é"]) == pytest.approx([np.log(truth).sum()], abs=1e-4)


@pytest.mark.parametrize(
    ("symbols", "words", "scale", "space", "message"),
    [
        (" ab", "a b <unk>", 1, None, "no word for the model's space"),
        (" a_", "a _ <unk>", 1, None, "no word for the model's space"),
        (" ab", "a b | _", 1, None, "choose with `space`"),
        (" ab", "a b |", 1, "a", "also one of the model's symbols"),
        ("abc", "a b c", 1, "|", "this one does not"),
        ("abc", "A B C <unk>", 1, None, 'other symbols: it lacks the model\'s "a"'),
        ("abc", "a b c ab ba cab abba baa cc bac", 1, None, "are not characters"),
        ("abc", "a b c", 1.1, None, "sum to 1.100"),
    ],
)
def test_an_ngram_that_cannot_be_mixed_is_refused(tmp_path, symbols, words, scale, space, message):
    path = Backoff(words.split()).save(tmp_path / "lm", scale)
    with pytest.raises(BornlmError, match=message):
        mix(with_symbols(LITERAL, symbols), path, weight=0.5, space=space)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("lm", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
        ("lm", lambda text: ("Made by some toolkit\n\n" + text.replace("\t", "  ").replace("\n\n", "\n")).encode()),
        ("lm.gz", lambda text: gzip.compress(text.encode())),
    ],
)
def test_arpa_files_as_other_tools_write_them(tmp_path, name, change):
    (tmp_path / name).write_bytes(change(Backoff().text()))
    assert mix(MODEL, tmp_path / name, weight=0).logprob(TEXTS) == pytest.approx(
        expected(TEXTS, Backoff(), 0), abs=1e-4
    )


def union_probabilities(ngram, text, lacking):
    """An n-gram's, where it shares its <unk> equally among the symbols that it is `lacking`."""
    shares = [1 / len(lacking) if char in lacking else 1 for char in [*text, "</s>"]]
    return ngram.probabilities(["<unk>" if char in lacking else char for char in text]) * shares


@pytest.mark.filterwarnings("ignore:.*they share its <unk>")
@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("as_model_file", [False, True])
def test_any_two_models_mix_over_the_union_of_their_symbols(command, swapped, as_model_file):
    MODEL.save("model")
    ngram, texts = Backoff(["a", "b", "x", "y", "<unk>"]), ["axcyb", "x?c", ""]
    ngram.save("lm")
    if as_model_file:
        bornlm.load("lm", unit="char").save("lm.bornlm")
    first, second = ["model", "lm.bornlm" if as_model_file else "lm"][:: -1 if swapped else 1]
    weight, truth = 0.7 if swapped else 0.3, []
    for text in texts:
        ours = literal_probabilities(LITERAL, ["abc".find(char) % 4 + 1 for char in text])
        ours[:-1] /= [1 if char in "abc" else 3 for char in text]
        truth.append(np.log(0.3 * ours + 0.7 * union_probabilities(ngram, text, ["c", "?"])).sum())
    mixture = bornlm.mix(first, second, weight=weight)
    assert sorted(mixture.vocabulary.symbols) == list("abcxy")
    assert mixture.logprob(texts) == pytest.approx(truth, abs=1e-4)
    rows = command("score", first, "-", "--ngram", second, "--mix", weight, stdin="\n".join(texts) + "\n").rows
    assert [float(row["logprob"]) for row in rows] == pytest.approx(truth, abs=1e-4)


def test_kernels_get_both_sides_as_arrays(tmp_path):
    first, second, weight = mix(MODEL, Backoff(["a", "b", "c", "x", "<unk>"]).save(tmp_path / "lm"), weight=0.3).arrays
    assert first.model is MODEL.instrument.arrays and weight == 0.3
    assert (first.symbols.tolist(), first.factors.tolist()) == ([0, 1, 2, 3, 4, 4], [1, 1, 1, 1, 0.5, 0.5])
    assert (second.symbols.tolist(), second.factors.tolist()) == ([0, 1, 2, 3, 4, 5], [1] * 6)


def test_a_small_model_mixes_with_a_much_larger_one(tmp_path):
    large = Backoff(["a", "b", "c", *(f"w{n}" for n in range(60)), "<unk>"], order=2).save(tmp_path / "lm")
    small = with_symbols(LITERAL, "abc", "token")
    write(tmp_path / "dev", "a b\nc a <unk>\n")
    mixture = mix(small, large, dev=bornlm.read_corpus(tmp_path / "dev", bornlm.Layout(), vocabulary=small.vocabulary))
    assert (
        len(mixture.vocabulary.symbols) == 63 and mixture.weight == mix(small, large, dev=["a b", "c a <unk>"]).weight
    )


def test_models_of_different_units_do_not_mix():
    with pytest.raises(BornlmError, match="same `unit`"):
        mix(MODEL, with_symbols(LITERAL, "abc", "token"), weight=0.5)


def test_a_mixture_reaches_a_worker_after_its_file_is_gone(tmp_path):
    path = write(tmp_path / "lm", "Made by some toolkit\n" + Backoff().text().replace("\t", " "))
    mixture = mix(MODEL, path, weight=0.4)
    path.unlink()
    code = "import pickle, sys; mixture, texts = pickle.load(sys.stdin.buffer); print(*mixture.logprob(texts))"
    worker = subprocess.run([sys.executable, "-c", code], input=pickle.dumps((mixture, TEXTS)), capture_output=True)
    assert list(map(float, worker.stdout.split())) == pytest.approx(expected(TEXTS, Backoff(), 0.4), abs=1e-4)


@needs("kenlm")
def test_a_kenlm_binary_mixes_as_its_arpa_file_does(tmp_path):
    texts = ["abxc", "?xa", ""]
    text_form = mix(MODEL, Backoff(["a", "b", "c", "x", "<unk>"]).save(tmp_path / "lm"), weight=0.3)
    binary = pickle.loads(pickle.dumps(mix(MODEL, BINARY, weight=0.3)))
    assert binary.vocabulary == text_form.vocabulary
    assert binary.logprob(texts) == pytest.approx(text_form.logprob(texts), abs=1e-4)
    ours, theirs = Incremental(text_form), Incremental(binary)
    (our_state, our_score), (their_state, their_score) = ours.step(ours.start, "x"), theirs.step(theirs.start, "x")
    assert their_score == pytest.approx(our_score, abs=1e-5)
    assert theirs.next_logprobs(their_state) == pytest.approx(ours.next_logprobs(our_state), abs=1e-5)
    (tmp_path / "cut").write_bytes(BINARY.read_bytes()[:150])
    with pytest.raises(BornlmError, match="as a KenLM binary"):
        mix(MODEL, tmp_path / "cut", weight=0.3)


def test_only_a_binary_needs_the_kenlm_extra(command, files, monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    assert command("score", "model", "text", "--ids", "--ngram", "lm", "--mix", 0.5).status == 0
    result = command("score", "model", "text", "--ids", "--ngram", BINARY, "--mix", 0.5)
    assert result.status == 1 and result.err.count("\n") == 1
    assert 'pip install ".[kenlm]"' in result.err


def test_the_fitted_weight_is_the_best_one():
    random = np.random.default_rng(0)
    p, q, counts = random.random((3, 200)) ** 2
    best = minimize_scalar(lambda w: -counts @ np.log(w * p + (1 - w) * q), bounds=(0, 1)).x
    assert best_weight(np.log(p), np.log(q), counts) == pytest.approx(best, abs=2e-4)
    assert 0 < best_weight(np.log(p / 2), np.log(p), counts) < 1e-3


@pytest.fixture
def files(command):
    MODEL.save("model")
    Backoff().save("lm")
    write("text", "".join(f"u{i} {text}\n" for i, text in enumerate(TEXTS)))


def test_eval_reports_both_parts_and_the_mixture(command, files):
    result = command("eval", "model", "text", "--ids", "--ngram", "lm", "--mix-dev", "text", "--json")
    summary, tokens = json.loads(result.out), sum(map(len, TEXTS)) + len(TEXTS)
    best = minimize_scalar(lambda w: -expected(TEXTS, Backoff(), w).sum(), bounds=(0, 1)).x
    assert summary["mix"] == pytest.approx(best, abs=1e-3)
    assert f"--mix {summary['mix']}" in result.err
    for name, weight in (("perplexity", best), ("model_perplexity", 1), ("ngram_perplexity", 0)):
        assert summary[name] == pytest.approx(np.exp(-expected(TEXTS, Backoff(), weight).sum() / tokens), rel=1e-4)
    assert (summary["tokens"], summary["oov"]) == (tokens, 2)


def test_score_uses_the_mixture(command, files):
    rows = command("score", "model", "text", "--ids", "--ngram", "lm", "--mix", 0.2).rows
    assert [float(row["logprob"]) for row in rows] == pytest.approx(expected(TEXTS, Backoff(), 0.2), abs=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ngram lm", "--mix-dev"),
        ("--ngram lm --mix 0.5 --mix-dev text", "either"),
        ("--mix 0.5", "needs --ngram"),
        ("--ngram lm --mix 2", "--mix"),
        ("--ngram lm --mix nan", "--mix"),
        ("--ngram absent --mix 0.5", "cannot read absent"),
        ("--ngram text --mix 0.5", "neither a KenLM binary nor an ARPA"),
        ("--ngram cut --mix 0.5", "cut short"),
    ],
)
def test_mistakes_get_one_line(command, files, flags, message):
    write("cut", Backoff().text().split("\\3-grams")[0])
    result = command("eval", "model", "text", "--ids", *flags.split())
    assert result.status and not result.out
    assert message in result.err and result.err.count("\n") == 1


def test_imports_are_lazy():
    code = """
import sys, bornlm.cli
assert "bornlm.speech" not in sys.modules
import bornlm.speech
assert not {"torch", "kenlm", "jiwer", "flashlight"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
