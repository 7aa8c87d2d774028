import tracemalloc
from importlib import import_module
from itertools import groupby, product

import numpy as np
import pytest
from oracles import Literal
from speech_oracles import Backoff, literal_probabilities, with_symbols

from bornlm import BornlmError
from bornlm.speech import mix

flashlight = pytest.importorskip("flashlight.lib.text.decoder")
ctc = import_module("bornlm.speech.ctc")

LITERAL = Literal(symbols=5)
MODEL = with_symbols(LITERAL, " ab")
TOKENS = ["-", "|", "a", "b"]
CTC = flashlight.CriterionType.CTC


def literal_logprob(text):
    return np.log(LITERAL.probability([*(" ab".index(char) + 1 for char in text), 0]))


def random_emissions(seed, frames, tokens):
    return np.log(np.random.default_rng(seed).dirichlet([1] * tokens, frames)).astype(np.float32)


def spell(path, tokens=TOKENS):
    return " ".join("".join(tokens[i] for i, _ in groupby(path) if i).replace("|", " ").split())


def lexicon_free(lm, weight=0.7):
    options = flashlight.LexiconFreeDecoderOptions(5000, 10, 1000, weight, 0.0, False, CTC)
    return flashlight.LexiconFreeDecoder(options, lm, 1, 0, [])


@pytest.mark.parametrize("kind", ["whole distributions", "single steps", "mixture"])
def test_the_real_decoder_finds_the_best_score_of_every_text(kind, tmp_path, monkeypatch):
    model, logprob = MODEL, literal_logprob
    if kind == "single steps":
        monkeypatch.setattr(ctc, "SMALL_VOCABULARY", 0)
    if kind == "mixture":
        ngram = Backoff(["a", "b", "▁", "<unk>"])
        model = mix(MODEL, ngram.save(tmp_path / "lm"), weight=0.5)

        def logprob(text):
            ours = literal_probabilities(LITERAL, [" ab".index(char) + 1 for char in text])
            return np.log((ours + ngram.probabilities(text.replace(" ", "▁"))) / 2).sum()

    lm = ctc.FlashlightLM(model, TOKENS)
    decoder = lexicon_free(lm)
    for seed in range(2):  # one decoder serves one utterance after another
        emissions, acoustic = random_emissions(seed, 5, 4), {}
        for path in product(range(4), repeat=5):
            acoustic[spell(path)] = max(acoustic.get(spell(path), -np.inf), emissions[range(5), path].sum())
        results = decoder.decode(emissions.ctypes.data, *emissions.shape)
        assert len(results) == len(acoustic)
        truth = {text: score + 0.7 * logprob(text) for text, score in acoustic.items()}
        assert {spell(result.tokens): result.score for result in results} == pytest.approx(truth, abs=1e-3)


def test_a_phone_model_skips_the_separator():
    tokens = ["<pad>", "|", "a", "b", "</s>"]
    lm = ctc.FlashlightLM(with_symbols(LITERAL, "abc", "token"), tokens)
    emissions = random_emissions(0, 4, 5)
    results = lexicon_free(lm).decode(emissions.ctypes.data, *emissions.shape)
    assert len(results) > 20
    for result in results:
        ids = [{2: 1, 3: 2, 4: 4}[token] for token, _ in groupby(result.tokens) if token > 1]
        assert result.lmScore == pytest.approx(np.log(LITERAL.probability([*ids, 0])), abs=1e-4)


def test_a_word_model_serves_the_lexicon_decoder():
    words = ["a", "ab", "ba", "<unk>"]
    lm = ctc.FlashlightLM(with_symbols(LITERAL, words[:3], "token"), words)
    trie, start = flashlight.Trie(4, 1), lm.start(False)
    for index, word in enumerate(words[:3]):
        trie.insert([TOKENS.index(char) for char in word + "|"], index, lm.score(start, index)[1])
    trie.smear(flashlight.SmearingMode.MAX)
    options = flashlight.LexiconDecoderOptions(500, 4, 1000, 1.0, 0.0, -np.inf, 0.0, False, CTC)
    emissions = random_emissions(0, 7, 4)
    results = flashlight.LexiconDecoder(options, trie, lm, 1, 0, 3, [], False).decode(emissions.ctypes.data, 7, 4)
    assert len(results) > 5
    for result in results:
        ids = [word + 1 for word in result.words if word >= 0]
        assert result.lmScore == pytest.approx(np.log(LITERAL.probability([*ids, 0])), abs=1e-4)


def test_misuse_is_named():
    with pytest.raises(BornlmError, match="letter case"):
        ctc.FlashlightLM(MODEL, ["<pad>", "|", "A", "B", "C"])
    lm = ctc.FlashlightLM(MODEL, TOKENS)
    old = lm.start(False)
    lm.start(False)
    with pytest.raises(BornlmError, match="its own adapter"):
        lm.score(old, 2)
    root = lm.start()
    for state, token in [(root, 4), (root, -1), (root, "a"), (root, []), (None, 2), ([], 2)]:
        with pytest.raises(BornlmError, match=r"from 0 to 3|`state` must"):
            lm.score(state, token)


@pytest.mark.parametrize(
    ("tokens", "separator"),
    [
        (["<pad>", "▁", "▁ab", "ba", "▁b"], "|"),
        (["<pad>", "|", "ab|", "a", "bb"], "|"),
        (["<pad>", " ", "a", "b", "ab"], "|"),
        (["<pad>", "<space>", "a", "b", "ab"], "<space>"),
        (["<pad>", "</w>", "a</w>", "b", "ab"], "</w>"),
    ],
)
def test_word_pieces_score_as_their_text(tokens, separator):
    lm, emissions = ctc.FlashlightLM(MODEL, tokens, separator), random_emissions(0, 4, 5)
    results = lexicon_free(lm).decode(emissions.ctypes.data, *emissions.shape)
    assert len(results) > 20
    for result in results:
        text = "".join(tokens[i] for i, _ in groupby(result.tokens) if i).replace(separator, " ").replace("▁", " ")
        assert result.lmScore == pytest.approx(literal_logprob(" ".join(text.split())), abs=1e-4)


@pytest.mark.parametrize(
    ("symbols", "unit", "tokens", "separator", "message"),
    [
        (" ab", "char", ["<pad>", "<space>", "a", "b"], "|", "give `separator='<space>'`"),
        (" ab", "char", ["<pad>", "|", "a", "b"], "_", r"give `separator='\|'`"),
        (" ab", "char", ["<pad>", "a", "b"], "|", "is not in `tokens`"),
        ("abc", "token", ["<pad>", "SIL", "a", "b"], "|", "give `separator='SIL'`"),
        (" ab", "char", ["<pad>", "|", "a", "##b"], "|", "marks where a word goes on"),
        (" aA", "char", ["<pad>", "|", "A"], "|", 'has "a" where `tokens` has only "A"'),
        (" aA", "char", ["<pad>", "|", "a"], "|", 'has "A" where `tokens` has only "a"'),
        (["an", "AN", "I"], "token", ["AN", "<unk>"], "|", "letter case"),
        (["a", "ab", "ba"], "token", ["<pad>", "|", "a", "b"], "|", "holds letters"),
        (" ab", "char", ["|", "x", "y", "z"], "|", "3 of 4 tokens are unknown"),
        (" ab", "char", {"|": 1, "a": 0}, "|", "order of their indices"),
        (" ab", "char", ["|", 1], "|", "must be a str"),
        (" ab", "char", None, "|", "must be a list"),
        (" ab", "char", ["|", "a"], 0, "must be a str or None"),
    ],
)
def test_tokens_that_would_score_wrongly_are_refused(symbols, unit, tokens, separator, message):
    with pytest.raises(BornlmError, match=message):
        ctc.FlashlightLM(with_symbols(LITERAL, symbols, unit), tokens, separator)


def test_an_acoustic_model_may_have_no_separator():
    lm = ctc.FlashlightLM(MODEL, ["<pad>", "a", "b"], separator=None)
    state, logprob = lm.score(lm.start(), 2)
    assert logprob + lm.finish(state)[1] == pytest.approx(literal_logprob("b"), abs=1e-4)


def test_a_state_that_left_the_cache_scores_as_before(monkeypatch):
    monkeypatch.setattr(ctc, "CACHE_SPAN", 3)
    monkeypatch.setattr(ctc, "LONGEST_CHAIN", 4)
    lm, random = ctc.FlashlightLM(MODEL, TOKENS), np.random.default_rng(0)
    hypotheses = [(lm.start(), "", 0.0)]
    for _ in range(300):
        (state, text, total), token = hypotheses[random.integers(len(hypotheses))], random.integers(1, 4)
        state, logprob = lm.score(state, token)
        hypotheses.append((state, text + " ab"[token - 1], total + logprob))
    assert max(len(text) for _, text, _ in hypotheses) > 8
    for state, text, total in hypotheses:
        assert total + lm.finish(state)[1] == pytest.approx(literal_logprob(" ".join(text.split())), abs=1e-4)


def test_memory_is_flat_when_streaming(monkeypatch):
    monkeypatch.setattr(ctc, "CACHE_SPAN", 200)
    lm = ctc.FlashlightLM(MODEL, TOKENS)
    options = flashlight.LexiconFreeDecoderOptions(10, 4, 1000, 0.7, 0.0, False, CTC)
    decoder, peaks = flashlight.LexiconFreeDecoder(options, lm, 1, 0, []), []
    lm.finish(lm.score(lm.start(), 2)[0])  # loads the kernels
    decoder.decode_begin()
    tracemalloc.start()
    for seed in range(8):
        emissions = random_emissions(seed, 100, 4)
        decoder.decode_step(emissions.ctypes.data, *emissions.shape)
        decoder.prune(0)
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peaks[-1] < 1.5 * peaks[1]
