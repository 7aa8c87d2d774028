"""Files that are plainly read in the wrong way, and ordinary ones that only look so."""

import random

import pytest

from bornlm.errors import BornlmError, BornlmWarning
from bornlm.text import Layout, Vocabulary, make_corpus, read_chunks

_random = random.Random(0)
WORDS = ["".join(_random.choices("ptkaiu", k=_random.randint(4, 7))) for _ in range(40)]
PHONES = [" ".join(word) for word in WORDS]
UTTERANCES = [f"spk1-{index:03} {phones}" for index, phones in enumerate(PHONES)]
LEXICON = [f"{word} {phones}" for word, phones in zip(WORDS, PHONES, strict=True)]
TOKENS = Vocabulary(tuple("aikptu"), "token")
CHARS = Vocabulary(tuple("aikptu"), "char")

NOT_PLAIN_TEXT = [
    (UTTERANCES, "ids=True"),
    ([f"utt{index} 12 {index + 7} 5" for index in range(9)], "ids=True"),
    (LEXICON, 'format="lexicon"'),
    ([line.replace(" ", "\t", 1) for line in LEXICON], "table with tabs"),
    ([line.replace(" ", ",", 1) for line in LEXICON], 'format="csv"'),
    ([f"{word} {index}" for index, word in enumerate(WORDS)], "counts=2"),
    ([">a", "MKV", ">b", "MAA"], 'format="fasta"'),
    (["3 2", "2 0 1", "0", "1 1"], 'format="pautomac"'),
]


@pytest.mark.parametrize(("lines", "remedy"), NOT_PLAIN_TEXT)
def test_a_guess_refuses_only_when_nothing_is_stated(read, spell, lines, remedy):
    content, tokens = "\n".join(lines), [line.split() for line in lines]
    with pytest.raises(BornlmError, match=remedy):
        read(content)
    with pytest.warns(BornlmWarning, match=remedy):
        assert read(content, unit="token") == tokens
    assert read(content, unit="token", format="text") == tokens
    assert spell(make_corpus(lines)) == tokens


@pytest.mark.parametrize(
    ("lines", "flags", "remedy", "overruled"),
    [
        (WORDS, {}, 'unit="char"', {"unit": "token"}),
        (PHONES, {"ids": True}, "would drop", {"format": "kaldi"}),
        ([*LEXICON, "rome p a # place, italian"], {"ids": True}, "comment", {"format": "lexicon"}),
        ([*LEXICON, "two words\tt a"], {"ids": True}, "holds a tab", {"format": "lexicon"}),
    ],
)
def test_wrong_flags_in_training(read, lines, flags, remedy, overruled):
    with pytest.raises(BornlmError, match=remedy):
        read("\n".join(lines), **flags)
    assert len(read("\n".join(lines), **overruled)) == len(lines)


@pytest.mark.parametrize(
    ("lines", "flags"),
    [
        (PHONES, {}),
        (PHONES, {"unit": "char"}),
        ([line.replace(" ", "\t") for line in PHONES], {}),
        ([f"<s> {line} </s>" for line in PHONES], {}),
        ([f"{first.title()} {last.upper()}" for first, last in zip(WORDS, WORDS[::-1], strict=True)], {}),
        ([f"{index} {index + 100} {index + 200}" for index in range(30)], {}),
        (["AH0 B AW1 T", "AE1 K T", "IY2 T"], {}),
        ([f"{7 * index + 3} {word.title()} Road" for index, word in enumerate(WORDS)], {"unit": "char"}),
        ([f"{index + 1},{index + 10}" for index in range(30)], {"unit": "char"}),
        ([f"{word.title()}, {other}" for word, other in zip(WORDS, WORDS[::-1], strict=True)], {"unit": "char"}),
        ([f"{1900 + index} was a {word} year" for index, word in enumerate(WORDS)], {}),
        ([f"2020-01-{index + 1:02} it was {word} again" for index, word in enumerate(WORDS[:28])], {}),
        (sorted(LEXICON * 3), {"ids": True}),
        ([f"{index} {index} {index + 1}" for index in range(30)], {"ids": True}),
    ],
)
def test_no_false_alarm(read, lines, flags):
    assert len(read("\n".join(lines), **flags)) == len(lines)


@pytest.mark.parametrize(
    ("lines", "layout", "vocabulary", "message"),
    [
        (UTTERANCES[:3], Layout(), TOKENS, "ids=True"),
        (LEXICON[:3], Layout(), TOKENS, 'format="lexicon"'),
        (PHONES[:3], Layout(ids=True), TOKENS, "leave it out"),
        (["u1\xa0p\xa0a"], Layout(ids=True), TOKENS, "line 1: .* invisible character"),
        (WORDS, Layout(), TOKENS, f'40 of 40 symbols are unknown .*"{WORDS[0]}".*unit="char"'),
        (PHONES, Layout(), CHARS, "remove the spaces"),
        ([word.upper() for word in WORDS], Layout(), CHARS, "letter case"),
        ([">a", "pat"], Layout(format="fasta"), TOKENS, 'unit="char"'),
    ],
)
def test_scoring_is_refused_before_the_first_chunk(write, lines, layout, vocabulary, message):
    with pytest.raises(BornlmError, match=message):
        next(read_chunks(write("\n".join(lines)), layout, vocabulary, every_row=True))


def test_unknown_symbols_add_up_over_a_stream(write):
    path, message = write("pata\n" * 40_000 + "xyzw\n" * 80_000), r'320,000 of 480,000 .* \("x", "y", "z", "w"\)'
    with pytest.raises(BornlmError, match=message):
        list(read_chunks(path, Layout(), CHARS, every_row=False))
    with pytest.warns(BornlmWarning, match=message) as caught:
        assert sum(len(chunk.corpus) for chunk in read_chunks(path, Layout(), CHARS, every_row=True)) == 120_000
    assert len(caught) == 1


def test_one_odd_word_and_literal_unknowns_can_be_scored():
    assert make_corpus(["xylyl"], vocabulary=CHARS).symbols.tolist() == [7] * 5 + [0]
    assert make_corpus(["<unk> <unk> p"] * 30, vocabulary=TOKENS).unseen.count == 0
