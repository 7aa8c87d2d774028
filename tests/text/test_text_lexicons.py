"""One lexicon, as each toolkit writes it."""

import pytest

from bornlm.errors import BornlmError
from bornlm.text import read_rows

PHONES = [["r", "i", "d"], ["r", "e", "d"], ["h", "a", "sh"]]
CMUDICT = ";;; A comment\nREAD  r i d\nREAD(2)  r e d # past tense\n#HASH-MARK  h a sh\n"
KALDI = "read r i d\nread r e d\nhash h a sh\n"
KALDI_PROBABILITIES = "read 1 r i d\nread 0.5 r e d\nhash 1 h a sh\n"
KALDI_CERTAIN = "read 1 r i d\nread 1 r e d\nhash 1 h a sh\n"
KALDI_SILENCES = "read_1 1 0.2 1.1 0.9 r i d #1\nread_2 1e-05 0.2 1 1 r e d\nhash_1 1.0 0.3 2.5 0.7 h a sh\n"
MONTREAL = "read\tr i d\nread\t0.99\t0.25\t1.0\t1.0\tr e d\nhash mark\t0.5\th a sh\n"


@pytest.mark.parametrize("content", [CMUDICT, KALDI, KALDI_PROBABILITIES, KALDI_CERTAIN, KALDI_SILENCES, MONTREAL])
@pytest.mark.parametrize(
    ("name", "flags"),
    [("x.dict", {}), ("x.dict", {"column": 2}), ("x.txt", {"format": "lexicon"}), ("x.txt", {"ids": True})],
)
def test_only_the_phones_are_read(read, content, name, flags):
    assert read(content, name, **flags) == PHONES
    assert read("\ufeff" + content.replace("\n", " \r\n\r\n"), name, **flags) == PHONES


def test_the_word_is_kept_without_the_number_of_its_variant(write):
    (rows,) = read_rows(write(CMUDICT + MONTREAL, "x.dict"))
    assert [word for word, _ in rows.fields] == ["READ", "READ", "#HASH-MARK", "read", "read", "hash mark"]


def test_a_column_of_probabilities_is_not_learned(read):
    with pytest.raises(BornlmError, match='format="lexicon"'):
        read(MONTREAL * 2, "x.txt", column=2)


def test_a_word_needs_phones(read):
    with pytest.raises(BornlmError, match='line 4: "word" is not a word and its phones'):
        read(KALDI + "word\n", "x.dict")


def test_numbers_after_utterance_ids_are_symbols(read):
    assert read("u1 1 5\nu2 1 7 2\n", ids=True) == [["1", "5"], ["1", "7", "2"]]
    assert read(KALDI_CERTAIN, format="kaldi") == [["1", *phones] for phones in PHONES]
