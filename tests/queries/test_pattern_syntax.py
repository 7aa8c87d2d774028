import random
import re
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


# Scraps of syntax, of which a random string is as likely to be odd or wrong as to be a sensible pattern.
SCRAPS = [
    *"aabA12 ,{}[]()|*+?.^$-<>",
    *("{1}", "{1,2}", "{,2}", "{1,}", "{,}", "{}", "{1, 2}", "{ 1}", "{1 }", "{٣}", "{2,1}", "(?:", "(?P<x>", "<s>"),
    *(r"\n", r"\t", r"\r", r"\a", r"\b", r"\B", r"\A", r"\Z", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\\"),
    *(r"\0", r"\1", r"\8", r"\11", r"\011", r"\141", r"\400", r"\x61", r"\u0041", r"\N{SPACE}", r"\q", r"\xg"),
    *(r"\]", r"\[", r"\-", r"\^", r"\{", r"\ ", r"\,", "\t", "\n"),
]
EVERY_SCRAP = Vocabulary(tuple("abAs0126٣ ,{}[]()|*+?.^$-<>:Px\\\t\b"), "char")
REFUSED = "back-references|look-around|only groups|another repeat|no symbol .[C-Zc-z]"


def scrappy_pattern(generator):
    def scraps(most):
        return "".join(generator.choices(SCRAPS, k=generator.randint(0, most)))

    middle = generator.choice(["a{}", "{}", "[{}]", "[^{}]", "({})"]).format(scraps(3))
    return generator.choice(["", "", "(?i)", "(?s)", "(?mi)"]) + scraps(1) + middle + scraps(1)


def test_whatever_re_reads_is_read_the_same_way_or_refused_by_name():
    generator, compared = random.Random(0), 0
    singles = ["", *EVERY_SCRAP.symbols]
    texts = {first + second for first in singles for second in singles} | {"aaa", "a{1, 2}", "a{ 1}", "a{1 }", "<s>"}
    for _ in range(2500):
        expression = scrappy_pattern(generator)
        try:
            found = quietly(expression, EVERY_SCRAP)
        except BornlmError as error:
            found = str(error)
        try:
            with warnings.catch_warnings(action="ignore"):
                peer = re.compile(expression)
        except re.error:
            continue
        expected = set(filter(peer.fullmatch, texts))
        if isinstance(found, str):
            assert re.search(REFUSED, found) or ("no sequence" in found and not expected), expression
        else:
            compared += 1
            assert {text for text in texts if accepts(found, text)} == expected, expression
    assert compared > 1000


@pytest.mark.parametrize("expression", [r"[^\n]", r"[^\r\n]+", "[^q,]b", r"[^\b\0]", "(?i)[^Q]", "(?s)."])
def test_leaving_out_what_the_model_lacks_needs_no_note(expression):
    assert language(compile_pattern(expression, LETTERS), 2) == by_re(expression, LETTERS, 2)


def test_braces_with_a_space_are_characters():
    pattern = quietly("a{1, 2}", EVERY_SCRAP)
    assert pattern.acceptor.arc_table.count_paths() == 1
    assert accepts(pattern, "a{1, 2}")


def test_a_letter_and_its_mark_stay_apart_if_the_model_knows_them_only_so():
    vocabulary = Vocabulary(("a", "é", "\u0303"), "char")
    assert language(compile_pattern("a\u0303?|e\u0301", vocabulary), 2) == {"a", "a \u0303", "é"}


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
        ("[aq]", LETTERS, 'no symbol "q", so that part'),
        (r"a\r?", LETTERS, r'no symbol "\r", so that part'),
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
        ("<W>", PHONES, "no class <W>; the classes are .*<V>.*define it with `classes`"),
        ("<unk>", PHONES, "conditioned on its absence"),
        ("[^ S T R AA1 IY0]", PHONES, "no sequence"),
        ("a^b", LETTERS, "no sequence"),
        ("a(?=b)", LETTERS, "position 2: look-around"),
        ("(?<!a)b", LETTERS, "look-around"),
        (r"(a)\1", LETTERS, "back-references"),
        (r"\p{Greek}", LETTERS, "general category"),
        ("[b-a]", LETTERS, "backwards"),
        ("a\\", LETTERS, "position 2"),
        ("a{1, 2}", LETTERS, "position 2: .* a repeat is written without spaces"),
        ("\\N{\ud800}", LETTERS, "names no character"),
        ("[^ AA]", PHONES, 'did you mean "AA1"'),
        ("A", LETTERS, 'did you mean "a"'),
        ("(" * 1000, LETTERS, "nested"),
        (".* S .{40}", PHONES, "more than 10,000 states"),
        ("((S{999}){999}){999}", PHONES, "parts"),
        ("(.?){9000}", PHONES, "steps"),
        (None, PHONES, "a pattern is a string"),
    ],
)
def test_a_bad_pattern_gets_one_line(text, vocabulary, message):
    with pytest.raises(BornlmError, match=message) as caught:
        compile_pattern(text, vocabulary)
    assert "\n" not in str(caught.value)


def test_automata_are_minimal():
    assert len(compile_pattern(".* S T R .*", PHONES).acceptor) == 4
    assert len(compile_pattern(".* S .{5}", PHONES).acceptor) == 2**6
    assert compile_pattern("(S | T)? .{2}", PHONES).acceptor.arc_table.count_paths() == 3 * 25


def test_a_class_file(tmp_path):
    path = tmp_path / "classes.txt"
    path.write_bytes(b"\xef\xbb\xbf# onsets\r\nstop: T\r\n\r\n<C> = S R <stop>\r\nV\tAA1\tIY0")
    assert language(compile_pattern("<C> <V>", PHONES, path), 2) == {f"{c} {v}" for c in "STR" for v in ("AA1", "IY0")}
    for text, message in [("V = S\nV = T", "line 2: .* twice"), ("S,T", "line 1: .* not a class"), ("", "no classes")]:
        path.write_text(text)
        with pytest.raises(BornlmError, match=message):
            compile_pattern("S", PHONES, path)
