import re
import time
import warnings
from itertools import product

import pytest
from hypothesis import given, settings
from pattern_oracles import accepts, expressions

from bornlm import BornlmError, BornlmWarning
from bornlm.acceptors.regex import compile_pattern
from bornlm.text import Vocabulary

LETTERS = Vocabulary(("a", "b", " "), "char")
WIDE = Vocabulary(tuple("abAÉé3٣ _-.]\\\t"), "char")
TAGS = Vocabulary(("$", "''", "'s", ",", "-LRB-", ".", "AA1", "NN", "PRP$", "U.S.", "t", "t͡ʃ", "<sil>"), "token")
PHONES = Vocabulary(("S", "T", "R", "AA1", "IY0"), "token")


def language(pattern, longest):
    sequences = (s for n in range(longest + 1) for s in product(pattern.vocabulary.symbols, repeat=n))
    return {" ".join(sequence) for sequence in sequences if accepts(pattern, sequence)}


def by_re(expression, vocabulary, longest):
    sequences = (s for n in range(longest + 1) for s in product(vocabulary.symbols, repeat=n))
    return {" ".join(sequence) for sequence in sequences if re.fullmatch(expression, "".join(sequence))}


def quietly(*arguments):
    with warnings.catch_warnings(action="ignore"):
        return compile_pattern(*arguments)


@settings(max_examples=200)
@given(expressions(" ", "^", "$", r"\b", r"\w", r"\A", r"\Z"))
def test_character_patterns_match_what_re_matches(expression):
    expected = by_re(expression, LETTERS, 4)
    try:
        pattern = compile_pattern(expression, LETTERS)
    except BornlmError as error:
        assert "no sequence" in str(error)
        assert not expected
        return
    assert language(pattern, 4) == expected
    if not pattern.acceptor.universal[0]:
        assert language(~pattern, 4) == by_re(".*", LETTERS, 4) - expected


@pytest.mark.parametrize(
    "expression",
    [
        *(r"\d\D", r"\w\W?", r"\s|\S\S", r"[\d_-]", r"[^\W\d]+", r"[]a]", r"[a-b\]]", r"\.\\", r"\t|\x61|\u00e9"),
        *(r"\N{DIGIT THREE}", "(?i)é[a-b]?", "(?:a|b)(?P<x>3)", r".\B.", "[.]", "]", "a{0}b", ""),
    ],
)
def test_escapes_and_sets_match_what_re_matches(expression):
    assert language(quietly(expression, WIDE), 2) == by_re(expression, WIDE, 2)


def test_unicode_categories_and_decomposed_letters():
    assert language(quietly(r"\p{Lu}", WIDE), 1) == {"A", "É"}
    assert language(quietly(r"[^\P{N}3]", WIDE), 1) == {"٣"}
    assert language(quietly("e\u0301", WIDE), 1) == {"é"}
    assert language(quietly("<V>", WIDE, {"V": "aé"}), 1) == {"a", "é"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("PRP$ -LRB-? '.'", {"PRP$ .", "PRP$ -LRB- ."}),
        ("(t͡ʃ|t)AA1", {"t͡ʃ AA1", "t AA1"}),
        ("('s|''|\"''\" 'U.S.')", {"'s", "''", "'' U.S."}),
        ("[. , $] NN {1, 2}", {f"{x} {y}" for x in ".,$" for y in ("NN", "NN NN")}),
        ("[^ $ '' 's , -LRB- '.' <N> U.S. t t͡ʃ]", {"AA1", "<sil>"}),
        ("<N><sil>", {"NN <sil>", "PRP$ <sil>"}),
    ],
)
def test_an_atom_is_a_whole_symbol(text, expected):
    assert language(quietly(text, TAGS, {"N": ["NN", "PRP$"]}), 3) == expected


@pytest.mark.parametrize(
    ("text", "vocabulary", "note"),
    [
        ("NN .", TAGS, "any one symbol; for the symbol, write '.'"),
        ("NN $", TAGS, "as the symbol, not as an anchor"),
        ("a.", WIDE, "for the symbol, write \\."),
        ("<V>", PHONES, 'without the symbols that the model lacks: "OW1"'),
    ],
)
def test_a_note_says_how_an_ambiguous_part_was_read(text, vocabulary, note):
    with pytest.warns(BornlmWarning, match=re.escape(note)):
        compile_pattern(text, vocabulary, {"V": "AA1 OW1"})


@pytest.mark.parametrize(
    ("text", "vocabulary", "message"),
    [
        ("S AA", PHONES, 'position 3: the model has no symbol "AA"; did you mean "AA1"'),
        ("STR .*", PHONES, "put spaces between symbols"),
        ("^S", PHONES, "needs no anchors"),
        ("U.S.", TAGS, "write 'U.S.'"),
        ("S (T", PHONES, r'position 3: this "\(" is never closed'),
        ("S T)", PHONES, "position 4: .* closes nothing"),
        ("[S T", PHONES, "position 1: .* never closed"),
        ("* S", PHONES, "position 1: .* nothing to repeat"),
        ("S{3,2}", PHONES, "position 2: .* larger number first"),
        ("S{x}", PHONES, "position 2: a repeat is"),
        ("S**", PHONES, "position 3: .* another repeat"),
        ("<V>", PHONES, "no class <V>; define it with --classes"),
        ("<unk>", PHONES, "conditioned on its absence"),
        ("[^ S T R AA1 IY0]", PHONES, "no sequence"),
        ("a^b", LETTERS, "no sequence"),
        ("a(?=b)", LETTERS, "position 2: look-around"),
        ("(?<!a)b", LETTERS, "look-around"),
        (r"(a)\1", LETTERS, "back-references"),
        (r"\p{Greek}", LETTERS, "general category"),
        ("[b-a]", LETTERS, "backwards"),
        ("a\\", LETTERS, "position 2"),
        ("A", LETTERS, 'did you mean "a"'),
        ("(" * 1000, LETTERS, "nested"),
        (".* S .{40}", PHONES, "more than 10,000 states"),
        ("((S{999}){999}){999}", PHONES, "parts"),
        ("(.?){9000}", PHONES, "steps"),
        (None, PHONES, "a pattern is a string"),
    ],
)
def test_a_bad_pattern_gets_one_quick_line(text, vocabulary, message):
    began = time.process_time()
    with pytest.raises(BornlmError, match=message) as caught:
        compile_pattern(text, vocabulary)
    assert "\n" not in str(caught.value)
    assert time.process_time() - began < 10


def test_automata_are_minimal():
    assert len(compile_pattern(".* S T R .*", PHONES).acceptor) == 4
    assert len(compile_pattern(".* S .{5}", PHONES).acceptor) == 2**6
    assert compile_pattern("(S | T)? .{2}", PHONES).acceptor.count_matches() == 3 * 25


def test_a_class_file(tmp_path):
    path = tmp_path / "classes.txt"
    path.write_bytes(b"\xef\xbb\xbf# onsets\r\nstop: T\r\n\r\n<C> = S R <stop>\r\nV\tAA1\tIY0")
    assert language(compile_pattern("<C> <V>", PHONES, path), 2) == {f"{c} {v}" for c in "STR" for v in ("AA1", "IY0")}
    for text, message in [("V = S\nV = T", "line 2: .* twice"), ("S,T", "line 1: .* not a class"), ("", "no classes")]:
        path.write_text(text)
        with pytest.raises(BornlmError, match=message):
            compile_pattern("S", PHONES, path)
