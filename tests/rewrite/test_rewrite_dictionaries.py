"""Pronouncing dictionaries: their formats in and out, their error rates, and the choice of a family."""

import json
from pathlib import Path

import pytest
from spelling_rules import NEW, PAIRS, WORDS, pronounce, small_model

from bornlm import BornlmError, rewrite
from bornlm.rewrite.choice import choose_family
from bornlm.rewrite.evaluation import tally
from bornlm.rewrite.sentences import vocabulary_of, word_pairs
from bornlm.rewrite.task import TrainingTask

ENTRIES = [("read", "R IY1 D"), ("read", "R EH1 D"), ("it's", "IH1 T S")]


@pytest.mark.parametrize(
    ("name", "text", "format"),
    [
        ("wikipron.tsv", "read\tR IY1 D\nread\tR EH1 D\nit's\tIH1 T S\n", None),
        ("cmudict-0.7b", ";;; # CMUdict\nread  R IY1 D\nread(1)  R EH1 D\nit's  IH1 T S\n", None),
        ("cmudict.dict", "read R IY1 D\nread(2) R EH1 D # past\nit's IH1 T S\n", None),
        ("lexicon.txt", "read R IY1 D\nread R EH1 D\nit's IH1 T S\n", None),
        ("lexiconp.txt", "read 1 R IY1 D\nread 0.25 R EH1 D\nit's 1.0\tIH1 T S\n", None),
        ("mfa.dict", "read\t0.99\t0.1\t1.0\t1.0\tR IY1 D\nread\t0.5\tR EH1 D\nit's\tIH1 T S\n", None),
        ("words.txt", "read R IY1 D\r\n\r\nread R EH1 D\r\nit's IH1 T S", "lexicon"),
    ],
)
def test_lexicons_as_they_are_published(name, text, format, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert rewrite.read_pairs(tmp_path / name, format=format) == ENTRIES
    assert rewrite.read_pairs(tmp_path / name, format=format, columns=(2, 1)) == [entry[::-1] for entry in ENTRIES]


@pytest.mark.parametrize("text", ["read R IY1 D\n", "read\t0.5\tR IY1 D\n"])
def test_a_lexicon_under_another_name_is_told_its_format(text, tmp_path):
    (tmp_path / "words.txt").write_text(text)
    with pytest.raises(BornlmError, match=r'line 1: .*`format="lexicon"`'):
        rewrite.read_pairs(tmp_path / "words.txt")
    with pytest.raises(BornlmError, match="no header"):
        rewrite.read_pairs(tmp_path / "words.txt", format="lexicon", header=True)


def test_from_a_lexicon_to_a_lexicon(command):
    Path("known.dict").write_text("".join(f"{word} {phones}\n" for word, phones in PAIRS))
    status, _, err = command("rewrite", "train", "known.dict", "-o", "model", "--memory", 1, "--family", "joint")
    assert status == 0
    words = ["cita", "", "bato cita", "cita", "<s>", "b4"]
    status, out, err = command("rewrite", "apply", "model", "-", "-k", 3, "--lexicon", stdin="\n".join(words))
    rows = [line.split("\t") for line in out.splitlines()]
    assert [row[0] for row in rows] == ["cita"] * 3 + ["bato_cita"] * 3
    assert rows[0] == ["cita", "1.000000", "S I T A"]
    assert all(0.01 <= float(row[1]) <= 1 and "e" not in row[1] for row in rows)
    assert status == 1
    assert all(
        part in err for part in ("line 3: training never saw", "bato_cita", "error: standard input, line 5", "line 6")
    )
    Path("new.dict").write_text(out)
    assert rewrite.read_pairs("new.dict") == [(row[0], row[2]) for row in rows]
    assert command("rewrite", "apply", "model", "known.dict").out.splitlines()[0] == " ".join(PAIRS[0])


def test_both_ways_from_the_command_line(command):
    small_model().save("model")
    assert command("rewrite", "apply", "model", "-", "--backwards", stdin="B A Q O\n") == (0, "bacho\n", "")
    status, out, err = command("rewrite", "apply", "model", "-", stdin="Bato\n")
    assert (status, out, 'line 1: training never saw some of its characters, so "B"' in err) == (0, "B A T O\n", True)
    Path("test.tsv").write_text("".join(f"{word}\t{pronounce(word)}\n" for word in NEW))
    summary = json.loads(command("rewrite", "eval", "model", "test.tsv", "--json").out)
    assert (summary["word_error_rate"], summary["symbol_error_rate"]) == (0, 0)
    assert json.loads(command("rewrite", "eval", "model", "test.tsv", "--json", "--backwards").out)["exact_match"] > 0.5


def test_error_rates_count_each_source_once_against_its_nearest_target():
    pairs = [("ab", "A B"), ("ab", "A P"), ("cd", "K D D D"), ("cd", "S D E"), ("ef", "E F")]
    report = tally(word_pairs(pairs, "char", "token"), ["A P", "A P", "S D", "S D", None], [True] * 5, 0, "token")
    assert report.word_error_rate == pytest.approx(2 / 3)
    assert report.symbol_error_rate == pytest.approx((0 + 1 + 2) / (2 + 3 + 2))


def family_for(pairs, source_unit="token", target_unit="token"):
    pairs, units = word_pairs(pairs, source_unit, target_unit), (source_unit, target_unit)
    vocabularies = map(vocabulary_of, zip(*pairs, strict=True), units)
    return choose_family(TrainingTask(pairs, None, *vocabularies, None, None, None))[0]


def test_the_family_is_chosen_by_what_the_pairs_need():
    assert family_for(PAIRS, "char") == family_for(PAIRS[:8], "char") == "joint"
    assert family_for([(" ".join(word), phones) for word, phones in PAIRS]) == "joint"
    assert family_for([(phones, word) for word, phones in PAIRS], "token", "char") == "joint"
    assert family_for([("word " * 101, "mot " * 101)]) == "joint"
    assert family_for([(word, word[::-1]) for word in WORDS], "char", "char") == "routed"
    assert family_for([(" ".join(word), " ".join(word[1:] + word[0])) for word in WORDS]) == "routed"
    assert family_for([(word, 2 * word) for word in WORDS], "char", "char") == "routed"
    for name in ("simple", "conjugated", "syllogisms", "english-german"):
        assert family_for(rewrite.generate(name)) == "routed"


def test_training_says_which_family_it_chose_and_an_option_settles_it(capsys):
    rewrite.train(PAIRS[:20], source_unit="char", epochs=1, progress=True)
    assert "Chose the joint family" in capsys.readouterr().err
    assert rewrite.train(PAIRS[:20], source_unit="char", epochs=1, routes=1, feedback=0).family == "routed"
    with pytest.raises(BornlmError, match="is an option of"):
        rewrite.train(PAIRS, source_unit="char", memory=1, routes=1)
