"""The generated corpora, and files of pairs."""

import pytest

from bornlm import BornlmError
from bornlm.rewrite import generate, read_pairs, split

PAIRS = [("a b , c", "c b a"), ("für dich", "for you")]


@pytest.mark.parametrize(
    ("corpus", "count", "source", "target"),
    [
        ("simple", 125, "diane kill helen", "helen is kill by diane"),
        ("simple-distinct", 100, "john hug chris", "chris is hug by john"),
        ("conjugated", 240, "john kills diane and michael", "diane and michael are killed by john"),
        ("conjugated", 240, "helen and john hit diane", "diane is hit by helen and john"),
        ("syllogisms", 120, "all poets are mortals and all greeks are poets", "all greeks are mortals"),
        ("english-german", 216, "the man invites the dog", "der mann lädt den hund ein"),
        ("english-german", 216, "you see the woman", "du siehst die frau"),
    ],
)
def test_the_grammars(corpus, count, source, target):
    pairs = generate(corpus)
    assert len(pairs) == len(dict(pairs)) == count
    assert dict(pairs)[source] == target


def test_a_split_is_a_seeded_partition():
    pairs = generate("simple")
    train, test = split(pairs, 40, 3)
    assert len(train) == 40
    assert sorted(train + test) == sorted(pairs)
    assert split(pairs, 40, 3)[0] == train != split(pairs, 40, 4)[0]


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("p.txt", "a b , c\tc b a\nfür dich\tfor you", {}),
        ("p.tsv", "\ufeffa b , c \t c b a\t\r\n\t\t\r\n\r\nfu\u0308r dich\tfor you\t\r\n", {}),
        ("p.csv", '"a b , c",c b a\nfür dich,for you\n', {}),
        ("p.txt", "a b , c;c b a\nfür dich;for you\n", {"format": "csv"}),
        ("p.tsv", "My pairs\n\nsource\ttarget\na b , c\tc b a\nfür dich\tfor you\n", {"header": True}),
        ("p.tsv", "a b , c\tc b a\tCC BY\nfür dich\tfor you\tCC BY\n", {"columns": (1, 2)}),
        ("p.tsv", "id\tOut\tIn\n1\tc b a\ta b , c\n2\tfor you\tfür dich\n", {"columns": ("in", "out")}),
    ],
)
def test_files_as_they_are_saved(name, text, options, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert read_pairs(tmp_path / name, **options) == PAIRS


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n\n", {}, "holds no pairs"),
        ("a\tb\n\nc d\n", {}, 'line 3: "c d" is not a pair'),
        ("a\tb\n\tc\n", {}, 'line 2: "c" is not a pair'),
        ("a b;b a\n", {}, "separated by semicolons, not tabs"),
        ("a b\nb a\n", {}, 'line 1: "a b" is not a pair'),
        ("a\tb\nc\td\te\n", {}, "line 2: .* `columns`"),
        ("Source text\tTarget text\na b\tb a\n", {}, "line 1: .* looks like a header"),
        ("English\tGerman\n" + "a b\tb a\n" * 5, {}, "line 1: .* looks like a header"),
        ("a\tb\n", {"columns": (1, 3)}, "asks for column .3."),
        ("a\tb\n", {"columns": (1,)}, "two names or numbers"),
    ],
)
def test_files_that_are_refused(text, options, message, tmp_path):
    (tmp_path / "pairs.tsv").write_text(text)
    with pytest.raises(BornlmError, match=message):
        read_pairs(tmp_path / "pairs.tsv", **options)
