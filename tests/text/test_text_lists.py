import pickle
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornlm.errors import BornlmError
from bornlm.text import END, Unseen, Vocabulary, make_corpus
from bornlm.training.inventory import describe_inventory


@pytest.mark.parametrize("unit", ["token", "char"])
@given(lines=st.lists(st.text("ab e\u0301ʃ\t😀\xa0"), max_size=6))
def test_agrees_with_a_plain_loop(spell, unit, lines):
    normal = [unicodedata.normalize("NFC", line) for line in lines]
    tokens = [[token for token in line.replace("\t", " ").split(" ") if token] for line in normal]
    expected = tokens if unit == "token" else [list(line) for line in normal]
    corpus = make_corpus(lines, unit=unit, keep_empty=True)
    vocabulary = pickle.loads(pickle.dumps(corpus.vocabulary))
    assert spell(corpus) == expected
    assert vocabulary.symbols == tuple(sorted({symbol for symbols in expected for symbol in symbols}))
    assert np.array_equal(make_corpus(expected, vocabulary=vocabulary).symbols, corpus.symbols)
    decoded = vocabulary.decode(corpus.symbols[corpus.symbols != END], corpus.offsets - np.arange(len(lines) + 1))
    assert decoded == [(" " if unit == "token" else "").join(symbols) for symbols in expected]


def test_dropped_lines_take_their_weights_and_groups_along(spell):
    sequences = iter(["\ufeffa b\r\n", "\n", [], np.array(["b"])])
    corpus = make_corpus(sequences, weights=[1, 2, 3, 4], groups=["x", "y", "z", "x"])
    assert spell(corpus) == [["a", "b"], [], ["b"]]
    assert corpus.weights.tolist() == [1, 3, 4]
    assert corpus.groups.tolist() == [0, 1, 0]


@pytest.mark.parametrize(("unit", "line"), [("token", "<s> a <unk> </s>"), ("char", "<s>a<unk></s>")])
def test_reserved_symbols(unit, line):
    corpus = make_corpus([line, ["<s>", "<unk>", "</s>"]], unit=unit)
    assert corpus.vocabulary == Vocabulary(("a",), unit, saw_unknown=True)
    assert corpus.symbols.tolist() == [1, 2, 0, 2, 0]


def test_a_list_keeps_a_letter_apart_from_its_accent(spell):
    sequences = [["a", "\u0303"], "a\u0303", ["a\u0303"]]
    assert spell(make_corpus(sequences, unit="char")) == [["a", "\u0303"], ["ã"], ["ã"]]


@given(st.lists(st.sampled_from(["a", "é", "ɑ", "\u0303", "\u0323", "\u1100", "\u1161"]), max_size=5))
def test_a_character_model_can_read_whatever_it_writes(symbols):
    line = "".join(symbols)
    corpus = make_corpus([line], vocabulary=Vocabulary(tuple(sorted(set(symbols))), "char"), keep_empty=True)
    assert corpus.unseen.count == 0
    assert unicodedata.normalize("NFD", corpus.lines()[0]) == unicodedata.normalize("NFD", line)


def test_a_marker_inside_a_token_is_ordinary(spell):
    assert spell(make_corpus(["a x<s> b"])) == [["a", "x<s>", "b"]]


def test_unseen_symbols_are_counted_apart_from_literal_ones():
    corpus = make_corpus(["a😀<unk>"], vocabulary=Vocabulary(("a",), "char"))
    assert corpus.symbols.tolist() == [1, 2, 2, 0]
    assert corpus.unseen == Unseen(1, ("😀",), among=3)


@pytest.mark.parametrize(
    ("sequences", "options", "message"),
    [
        ("a b", {}, r"write \[line\]"),
        (["a b", None], {}, r"sequences\[1\] is None"),
        ([[1, 2]], {}, "is not a str"),
        ([[["a"]]], {}, "is not a str"),
        ([["a"], ["a b", ""]], {}, r"sequences\[1\]: the symbol 'a b'"),
        ([["ab"]], {"unit": "char"}, "not one code point"),
        (["a\nb"], {}, "one line of text"),
        (["a \ud800"], {}, "one line of text"),
        (["", "a <s> b"], {}, r"sequences\[1\]: <s>"),
        (["a b"], {"weights": [1, 2]}, "2 weights for 1"),
        (["a b"], {"weights": [np.nan]}, r"weights\[0\] is nan"),
        (["a b"], {"weights": ["x"]}, "must be numbers"),
        (["a b"], {"groups": []}, "0 groups for 1"),
        (["a b"], {"unit": "word"}, "not 'word'"),
        (["a b"], {"unit": "char", "vocabulary": Vocabulary(("a",), "token")}, "unit of the model is token"),
    ],
)
def test_bad_input(sequences, options, message):
    with pytest.raises(BornlmError, match=message):
        make_corpus(sequences, **options)


def test_inventory_shows_invisible_symbols():
    assert describe_inventory(make_corpus(["xx x\u0303\t", "x "], unit="char")).splitlines() == [
        "2 sequences, 10 tokens with their ends, 4 symbols (unit: char)",
        "  x 4  <space> 2  <U+0009> 1  ◌\u0303 1",
    ]


def test_inventory_is_bounded():
    text = describe_inventory(make_corpus([[f"w{index}" for index in range(5000)]]))
    assert "4,920 more" in text
    assert len(text.splitlines()) < 12
