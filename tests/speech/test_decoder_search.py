"""With a wide beam, the decoder's texts and scores are those of enumerating all alignments."""

import re
from itertools import product

import numpy as np
import pytest
from ctc_oracles import (
    BIGRAM,
    LETTERS,
    WIDE,
    WORDS,
    acoustic_scores,
    best_of_each,
    labellings,
    model_of,
    only,
    plain,
    random_emissions,
    scores,
    spoken,
)

import bornlm
from bornlm import BornlmError
from bornlm.speech import Decoder, Mixture

PIECES = ["<pad>", "▁a", "b", "▁ab", "▁", "a"]
WEIGHT, BONUS = 0.7, 0.4


def decoded(model, tokens, emissions, call=None, **options):
    decoder = Decoder(model, tokens, weight=WEIGHT, bonus=BONUS, **WIDE, **options)
    transcripts = decoder.nbest(emissions, 2000, **(call or {}))
    assert decoder.decode(emissions, **(call or {})) == transcripts[0]
    assert [each.score for each in transcripts] == sorted((each.score for each in transcripts), reverse=True)
    return {each.text: each.score for each in transcripts}


def assert_same(found, expected):
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("frames", [0, 1, 2, 6])
@pytest.mark.parametrize("model", [None, model_of(" ab", "char")], ids=["none", "characters"])
def test_letters(model, frames):
    emissions = random_emissions(frames, 4)
    assert_same(decoded(model, LETTERS, emissions), scores(model, acoustic_scores(emissions, LETTERS), WEIGHT, BONUS))


@pytest.mark.parametrize("tokens", [LETTERS, PIECES], ids=["letters", "pieces"])
@pytest.mark.parametrize("model", [None, model_of(" ab", "char"), model_of(WORDS)], ids=["none", "characters", "words"])
def test_a_lexicon(model, tokens):
    emissions, lexicon = random_emissions(5, len(tokens), 1), ["a", "aa", "bab", "b"]
    expected = scores(model, only(lexicon, acoustic_scores(emissions, tokens)), WEIGHT, BONUS)
    assert_same(decoded(model, tokens, emissions, lexicon=lexicon), expected)


def test_a_model_counts_for_less_with_a_lexicon_that_it_does_not_expect(tmp_path):
    (tmp_path / "lm.arpa").write_text(BIGRAM.format("ab"))
    model, emissions = bornlm.load(tmp_path / "lm.arpa"), random_emissions(5, 4, 14)
    expected = scores(model, only(["b"], acoustic_scores(emissions, LETTERS)), WEIGHT * (1 / 3) / (1 / 2), BONUS)
    assert_same(decoded(model, LETTERS, emissions, lexicon=["b"]), expected)


def test_an_unknown_word_costs_the_same_wherever_it_is_and_more_if_it_is_long():
    model, emissions = model_of(WORDS), random_emissions(6, 4, 2)
    found = decoded(model, LETTERS, emissions)
    expected = scores(model, acoustic_scores(emissions, LETTERS), WEIGHT, BONUS)
    assert found.keys() == expected.keys()
    costs = {text: found[text] - expected[text] for text in found if " " not in text}
    assert_same({word: costs[word] for word in WORDS}, dict.fromkeys(WORDS, 0))
    assert costs["ababab"] < costs["abab"] < 0
    assert_same(found, {text: score + sum(costs[word] for word in text.split()) for text, score in expected.items()})


def test_a_mixture():
    mixture = Mixture.of(model_of(WORDS[:3]), model_of(WORDS[1:], seed=1), 0.3)
    emissions = random_emissions(6, 4, 3)
    expected = scores(mixture, only(WORDS, acoustic_scores(emissions, LETTERS)), WEIGHT, BONUS)
    assert_same(only(WORDS, decoded(mixture, LETTERS, emissions)), expected)


def test_arpa_files_of_words_and_of_characters(tmp_path):
    emissions, path = random_emissions(5, 4, 4), tmp_path / "lm.arpa"
    acoustic = acoustic_scores(emissions, LETTERS)
    path.write_text(BIGRAM.format("ab"))
    expected = scores(bornlm.load(path), only(["a", "b", "ab"], acoustic), WEIGHT, BONUS)
    assert_same(only(["a", "b", "ab"], decoded(path, LETTERS, emissions)), expected)
    path.write_text(BIGRAM.format("|"))
    assert_same(decoded(path, LETTERS, emissions), scores(bornlm.load(path, unit="char"), acoustic, WEIGHT, BONUS))


@pytest.mark.parametrize(
    ("tokens", "text_of"),
    [
        (PIECES, plain),
        (["[PAD]", "a", "##b", "ab", "##a"], lambda labels: plain([" ".join(labels).replace(" ##", "").lstrip("#")])),
        (["<blk>", "a@@", "b", "ab@@", "a"], lambda labels: " ".join(labels).replace("@@ ", "").replace("@@", "")),
    ],
)
def test_word_pieces(tokens, text_of):
    emissions, characters, pieces = random_emissions(4, len(tokens), 5), model_of(" ab", "char"), model_of(tokens[1:])
    expected = scores(characters, acoustic_scores(emissions, tokens, text_of), WEIGHT, BONUS)
    assert_same(decoded(characters, tokens, emissions), expected)
    sequences = labellings(emissions, tokens)
    totals = np.log(list(sequences.values())) + WEIGHT * pieces.logprob(list(map(" ".join, sequences)))
    pairs = zip(map(text_of, sequences), totals, strict=True)
    assert_same(decoded(pieces, tokens, emissions), best_of_each((t, s + BONUS * len(t.split())) for t, s in pairs))


def test_a_model_of_word_pieces_with_tokens_that_are_letters():
    model, emissions = model_of([*PIECES[1:], "ab"]), random_emissions(5, 4, 6)

    def splits(text):
        if not text:
            yield ()
        for piece in filter(text.startswith, model.vocabulary.symbols):
            yield from ((piece, *rest) for rest in splits(text[len(piece) :]))

    expected = {
        text: score
        + WEIGHT * model.logprob([" ".join(split) for split in splits("".join("▁" + w for w in text.split()))]).max()
        + BONUS * len(text.split())
        for text, score in acoustic_scores(emissions, LETTERS).items()
    }
    assert_same(decoded(model, LETTERS, emissions), expected)


def test_phones():
    tokens, model, emissions = ["<pad>", "AA", "B", "SH"], model_of(["AA", "B", "SH"]), random_emissions(5, 4, 7)
    expected = scores(model, acoustic_scores(emissions, tokens, " ".join), WEIGHT, BONUS)
    assert_same(decoded(model, tokens, emissions), expected)
    matching = {text: score for text, score in expected.items() if re.fullmatch("AA( B)*", text)}
    assert_same(decoded(model, tokens, emissions, {"pattern": "AA B*"}), matching)


def test_a_model_of_segments():
    tokens, model = ["<pad>", "|", "tʰ", "t", "aː"], model_of([" ", "aː", "t", "tʰ"], "segment")
    emissions = random_emissions(4, 5, 13)
    assert_same(decoded(model, tokens, emissions), scores(model, acoustic_scores(emissions, tokens), WEIGHT, BONUS))


def test_tokens_that_mark_no_words():
    tokens, emissions = ["<pad>", "a", "b"], random_emissions(5, 3, 8)
    acoustic, characters, words = acoustic_scores(emissions, tokens), model_of("ab", "char"), model_of(WORDS)
    expected = {text: score + BONUS * len(text) for text, score in scores(characters, acoustic, WEIGHT, 0).items()}
    assert_same(decoded(characters, tokens, emissions), expected)
    texts = (" ".join(sequence) for length in range(6) for sequence in product(WORDS, repeat=length))
    split = {text: acoustic[text.replace(" ", "")] for text in texts if text.replace(" ", "") in acoustic}
    assert_same(decoded(words, tokens, emissions, lexicon=WORDS), scores(words, split, WEIGHT, BONUS))


@pytest.mark.parametrize(
    "model", [model_of(" abA", "char"), model_of(["a", "A", "ab", "Ab"])], ids=["letters", "words"]
)
def test_a_model_of_both_cases_chooses_the_case(model):
    emissions = random_emissions(4, 4, 9)
    cased = {
        "".join(letters): score
        for text, score in acoustic_scores(emissions, LETTERS).items()
        for letters in product(*("aA" if letter == "a" else letter for letter in text))
    }
    found = decoded(model, [token.upper() for token in LETTERS], emissions)
    if model.vocabulary.unit == "token":
        found, cased = only(model.vocabulary.symbols, found), only(model.vocabulary.symbols, cased)
    assert_same(found, scores(model, cased, WEIGHT, BONUS))


def test_a_lexicon_may_spell_its_words_and_spell_two_alike():
    model, emissions = model_of(["one", "won", "two"]), random_emissions(5, 4, 10)
    lexicon, meanings = ["one a b |", ("won", "a", "b"), "two B |"], {"ab": ["one", "won"], "b": ["two"]}
    acoustic = only(meanings, acoustic_scores(emissions, LETTERS))
    texts = {" ".join(words): s for text, s in acoustic.items() for words in product(*map(meanings.get, text.split()))}
    assert_same(decoded(model, LETTERS, emissions, lexicon=lexicon), scores(model, texts, WEIGHT, BONUS))


@pytest.mark.parametrize("model", [model_of(" ab", "char"), model_of(WORDS)], ids=["characters", "words"])
def test_hotwords_earn_their_bonus_each_time_they_are_whole_words(model):
    emissions, phrases = random_emissions(7, 4, 11), ["a", "A  b", "b a b", "bab"]
    without, found = (decoded(model, LETTERS, emissions, {"hotwords": h}, hotword_bonus=3) for h in (None, phrases))

    def bonus(text):
        gains = {"a": 1 / 6, "a b": 2 / 6, "b a b": 3 / 6, "bab": 3 / 6}
        common = 0.25 if model.vocabulary.unit == "token" else 0.5
        return (
            3 * common * sum(gain * len(re.findall(f"(?= {phrase} )", f" {text} ")) for phrase, gain in gains.items())
        )

    assert_same(found, {text: score + bonus(text) for text, score in without.items()})


@pytest.mark.parametrize("lexicon", [None, ["a", "b"]])
def test_a_hotword_that_the_model_has_never_seen_can_win(lexicon):
    decoder, emissions = Decoder(model_of(WORDS), LETTERS, lexicon=lexicon), spoken(LETTERS, "a|b_babab_ba", 0.9)
    assert "bbababba" not in decoder.decode(emissions).text
    assert decoder.decode(emissions, hotwords=["BBABABBA"]).text == "a bbababba"
    assert decoder.decode(emissions, hotwords=["bbababba"], pattern="a? bbababba").text == "a bbababba"


@pytest.mark.parametrize(
    ("model", "tokens", "pattern", "expression"),
    [
        (model_of(WORDS), LETTERS, "(a|ab)+ b?", "(a|ab)( a| ab)*( b)?"),
        (model_of(WORDS), PIECES, ". aa", "(a|ab|aa|bab|b) aa"),
        (model_of(" ab", "char"), LETTERS, "a+( b.)?", "a+( b.)?"),
        (None, PIECES, "(ab? )*b", "(ab? )*b"),
        (model_of(PIECES[1:]), PIECES, "a b*", "a b*"),
        (model_of(PIECES[1:]), LETTERS, "b a*b", "b a*b"),
    ],
)
def test_a_pattern_keeps_just_the_texts_that_match(model, tokens, pattern, expression):
    emissions = random_emissions(5 if tokens is LETTERS else 4, len(tokens), 12)
    expected = {text: s for text, s in decoded(model, tokens, emissions).items() if re.fullmatch(expression, text)}
    assert_same(decoded(model, tokens, emissions, {"pattern": pattern}), expected)


@pytest.mark.parametrize("model", [model_of(" ab", "char"), model_of(WORDS)], ids=["characters", "words"])
def test_the_narrowest_beam_ends_in_a_match_though_none_was_spoken(model):
    decoder, emissions = Decoder(model, LETTERS, beam=1, margin=1), spoken(LETTERS, "__ab|" + "_" * 20, 1 - 1e-9)
    assert decoder.decode(emissions, pattern="ab aa bab").text == "ab aa bab"
    assert decoder.decode(emissions, pattern=model.compile("b b")).text == "b b"
    assert Decoder(model, LETTERS, beam=1, margin=1, lexicon=["abab"]).decode(emissions).text in ("", "abab")
    with pytest.raises(BornlmError, match="no text that matches `pattern` fits in the 3 frames"):
        decoder.decode(emissions[:3], pattern="ab aa bab")


@pytest.mark.parametrize("model", [None, model_of(" ab", "char"), model_of(WORDS)])
def test_repeated_letters_and_silence(model):
    decoder = Decoder(model, LETTERS, weight=0.1)
    for frames, text in {"aa": "a", "a_a": "aa", "|a|_|a_a|": "a aa", "____": "", "|_|": "", "": ""}.items():
        assert decoder.decode(spoken(LETTERS, frames, 0.9999)).text == text
    assert decoder.decode(np.zeros((0, 4))).words == ()
