from itertools import groupby, product

import numpy as np
import pytest
from flashlight.lib.text import decoder as flashlight
from oracles import Literal
from speech_oracles import Backoff, literal_probabilities, with_symbols

from bornlm import BornlmError
from bornlm.speech import Incremental, ctc, mix
from bornlm.speech.ctc import FlashlightLM

LITERAL = Literal(symbols=5)
MODEL = with_symbols(LITERAL, " ab")
TOKENS = ["-", "|", "a", "b"]
CTC = flashlight.CriterionType.CTC


def literal_logprob(text):
    return np.log(LITERAL.probability([*(" ab".index(char) + 1 for char in text), 0]))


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


def test_a_state_never_changes(tmp_path):
    stepper = Incremental(mix(MODEL, Backoff(["a", "b", "|"]).save(tmp_path / "lm"), weight=0.5))
    state, _ = stepper.step(stepper.start, "a")
    before = stepper.next_logprobs(state)
    for symbol in "ab ":
        stepper.step(stepper.step(state, symbol)[0], "b")
    assert (stepper.next_logprobs(state) == before).all()
    with pytest.raises(ValueError, match="read-only"):
        state.memory[0, 0] = 1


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

    lm = FlashlightLM(model, TOKENS)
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
    lm = FlashlightLM(with_symbols(LITERAL, "abc", "token"), tokens)
    emissions = random_emissions(0, 4, 5)
    results = lexicon_free(lm).decode(emissions.ctypes.data, *emissions.shape)
    assert len(results) > 20
    for result in results:
        ids = [{2: 1, 3: 2, 4: 4}[token] for token, _ in groupby(result.tokens) if token > 1]
        assert result.lmScore == pytest.approx(np.log(LITERAL.probability([*ids, 0])), abs=1e-4)


def test_a_word_model_serves_the_lexicon_decoder():
    words = ["a", "ab", "ba", "<unk>"]
    lm = FlashlightLM(with_symbols(LITERAL, words[:3], "token"), words)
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
        FlashlightLM(MODEL, ["<pad>", "|", "A", "B", "C"])
    lm = FlashlightLM(MODEL, TOKENS)
    old = lm.start(False)
    lm.start(False)
    with pytest.raises(BornlmError, match="its own adapter"):
        lm.score(old, 2)
