import random

import pytest

from bornlm.errors import BornlmError
from bornlm.text import Layout, Vocabulary, make_corpus, read_chunks

_random = random.Random(0)
WORDS = ["".join(_random.choices("ptkaiu", k=_random.randint(4, 7))) for _ in range(40)]
PHONES = [" ".join(word) for word in WORDS]
UTTERANCES = [f"spk1-{index:03} {phones}" for index, phones in enumerate(PHONES)]
LEXICON = [f"{word} {phones}" for word, phones in zip(WORDS, PHONES, strict=True)]
TOKENS = Vocabulary(tuple("aikptu"), "token")
CHARS = Vocabulary(tuple("aikptu"), "char")


@pytest.mark.parametrize(
    ("lines", "flags", "remedy", "overruled"),
    [
        (WORDS, {}, "--unit char", {"unit": "token"}),
        (PHONES, {"unit": "char"}, "--unit token", {"unit": "char", "format": "text"}),
        (UTTERANCES, {}, "--ids", {"format": "text"}),
        ([f"utt{index} 12 {index + 7} 5" for index in range(9)], {}, "--ids", {"format": "text"}),
        (LEXICON, {}, "--ids", {"format": "text"}),
        ([line.replace(" ", "\t", 1) for line in LEXICON], {}, "--column", {"format": "text"}),
        ([line.replace(" ", ",", 1) for line in LEXICON], {}, "--format csv", {"format": "text"}),
        (PHONES, {"ids": True}, "--ids would drop", {"format": "kaldi"}),
        (WORDS, {"ids": True}, "--ids leaves nothing", {"format": "kaldi"}),
        ([";;; a comment", *LEXICON], {"ids": True}, "comments", {"format": "kaldi"}),
        ([">a", "MKV", ">b", "MAA"], {"unit": "char"}, "--format fasta", {"unit": "char", "format": "text"}),
        (["3 2", "2 0 1", "0", "1 1"], {}, "--format pautomac", {"format": "text"}),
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
        ([line.replace(" ", "\t") for line in PHONES], {}),
        ([f"<s> {line} </s>" for line in PHONES], {}),
        ([f"{first.title()} {last.upper()}" for first, last in zip(WORDS, WORDS[:5] * len(WORDS), strict=False)], {}),
        ([f"{index} {index + 100} {index + 200}" for index in range(30)], {}),
        (["AH0 B AW1 T", "AE1 K T", "IY2 T"], {}),
        (sorted(LEXICON * 3), {"ids": True}),
        ([f"{index} {index} {index + 1}" for index in range(30)], {"ids": True}),
    ],
)
def test_no_false_alarm(read, lines, flags):
    assert len(read("\n".join(lines), **flags)) == len(lines)


@pytest.mark.parametrize(
    ("lines", "layout", "vocabulary", "message"),
    [
        (UTTERANCES[:2], Layout(), TOKENS, "use --ids"),
        (LEXICON[:3], Layout(), TOKENS, "with --ids"),
        (PHONES[:3], Layout(ids=True), TOKENS, "leave it out"),
        (["u1\xa0p\xa0a"], Layout(ids=True), TOKENS, "line 1: .* invisible character"),
        (WORDS, Layout(), TOKENS, f'40 of 40 symbols are unknown .* "{WORDS[0]}".* --unit char'),
        (PHONES, Layout(), CHARS, "remove the spaces"),
        ([word.upper() for word in WORDS], Layout(), CHARS, "letter case"),
        ([">a", "pat"], Layout(format="fasta"), TOKENS, "--unit char"),
    ],
)
def test_scoring_is_refused_before_the_first_chunk(write, lines, layout, vocabulary, message):
    with pytest.raises(BornlmError, match=message):
        next(read_chunks(write("\n".join(lines)), layout, vocabulary, every_row=True))


def test_unknown_symbols_add_up_over_a_stream(write):
    chunks = read_chunks(write("pata\n" * 40_000 + "xyzw\n" * 80_000), Layout(), CHARS, every_row=False)
    assert next(chunks).corpus.unseen.count == 0
    with pytest.raises(BornlmError, match='unknown to the model, such as "x", "y"'):
        list(chunks)


def test_one_odd_word_and_literal_unknowns_can_be_scored():
    assert make_corpus(["xylyl"], vocabulary=CHARS).symbols.tolist() == [7] * 5 + [0]
    assert make_corpus(["<unk> <unk> p"] * 30, vocabulary=TOKENS).unseen.count == 0
