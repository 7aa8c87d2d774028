"""Matches against enumeration, and neighbourhoods against the textbook edit distance."""

import re
from dataclasses import replace
from functools import cache
from inspect import signature
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from oracles import toy_words

import bornlm
from bornlm import BornlmError, BornlmWarning
from bornlm.model.sketch import CorpusSketch
from bornlm.stimuli import neighbourhoods
from bornlm.text import make_corpus

VOWELS, CONSONANTS = "aeiou", "kmnpst"
REAL = ["pata", "kimi", "pat", "sone", "ta"]


@pytest.fixture(scope="module")
def model(model_of):
    return model_of(list(VOWELS + CONSONANTS), "char")


def nearest(model, reference, k, allowed=lambda word: True, real=REAL):
    every = map("".join, product(*(VOWELS if letter in VOWELS else CONSONANTS for letter in reference)))
    words = [word for word in every if word not in [reference, *real] and allowed(word)]
    gaps = np.abs(model.logprob(words) - model.logprob([reference]))
    return [(words[index], pytest.approx(gaps[index], abs=1e-6)) for index in np.argsort(gaps)[:k]]


def shared(first, second):
    return sum(a == b for a, b in zip(first, second, strict=True))


@cache
def edit_distance(a, b):
    if not a or not b:
        return len(a + b)
    return min(edit_distance(a[1:], b) + 1, edit_distance(a, b[1:]) + 1, edit_distance(a[1:], b[1:]) + (a[0] != b[0]))


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({}, lambda word: True),
        ({"max_shared": 0}, lambda word: shared(word, "pata") == 0),
        ({"min_shared": 2, "max_shared": 2}, lambda word: shared(word, "pata") == 2),
        ({"pattern": "[^k]*m.", "min_shared": 1}, lambda word: re.fullmatch("[^k]*m.", word) and shared(word, "pata")),
        ({"classes": {"stop": "ptk", "V": "aei"}}, lambda word: re.fullmatch("([ptk][aei])*", word)),
        ({"classes": {"V": VOWELS}}, lambda word: re.fullmatch("p.t.", word)),
    ],
)
def test_matches_are_the_nearest_of_all(model, options, allowed):
    rows = bornlm.match(model, ["pata"], 5, exclude=REAL, **options)
    assert [(row.sequence, row.gap) for row in rows] == nearest(model, "pata", 5, allowed)
    assert [row.logprob for row in rows] == pytest.approx(model.logprob([row.sequence for row in rows]), abs=1e-9)
    assert [row.shared for row in rows] == [shared(row.sequence, "pata") for row in rows]


def test_the_beam_reaches_the_likeliest_and_unlikeliest_words_of_a_large_shape(model):
    words = list(map("".join, product(*[CONSONANTS, VOWELS] * 3)))
    ranked = [words[index] for index in np.argsort(model.logprob(words))]
    for reference in (ranked[-1], ranked[len(ranked) // 2], ranked[5]):
        gaps = [row.gap for row in bornlm.match(model, [reference], exclude=REAL)]
        assert max(gaps) <= max(0.05, nearest(model, reference, 3)[-1][1].expected + 0.05)


def test_a_seed_repeats_and_no_match_is_used_twice(model):
    references = ["patakimi", "patakimi", "ka", "ka"]
    first, again, other = (bornlm.match(model, references, exclude=REAL, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert len({row.sequence for row in first}) == 12
    assert len({row.sequence for row in bornlm.match(model, ["ka", "ka"], exclude=REAL, reuse=True)}) == 3


@pytest.mark.parametrize(
    ("reference", "options", "count", "note"),
    [
        ("", {}, 0, "the reference is empty"),
        ("paxa", {}, 0, "the model does not know symbol 3"),
        ("pa" * 51, {}, 0, "more than 100 symbols"),
        ("pat", {"pattern": ".*a"}, 0, "no word of this shape fits the pattern"),
        ("pat", {"min_shared": 4}, 0, "shares that many symbols"),
        ("pat", {"max_gap": 0}, 0, "or over 0 nats away"),
        ("a", {"exclude": ["e", "I "]}, 2, "only 2 of 3 matches: every other word of this shape is real"),
    ],
)
def test_a_word_with_too_few_matches_gets_a_row_that_says_why(model, reference, options, count, note):
    *matches, last = bornlm.match(model, [reference], **{"exclude": REAL} | options)
    assert (len(matches), last.reference, last.sequence) == (count, reference, None)
    assert note in last.note


def test_a_saved_model_keeps_its_training_words_out(model, tmp_path):
    real = [word for word, _ in nearest(model, "pata", 300)]
    with pytest.warns(BornlmWarning, match="no record of its training words"):
        assert bornlm.match(model, ["pata"])[0].sequence in real
    corpus, dev = (make_corpus(part, vocabulary=model.vocabulary) for part in (real[1:], real[:1]))
    replace(model, sketch=CorpusSketch.of(corpus, dev)).save(tmp_path / "model")
    rows = bornlm.match(bornlm.load(tmp_path / "model"), ["pata"])
    assert [(row.sequence, row.gap) for row in rows] == nearest(model, "pata", 3, real=real)


def test_the_filter_holds_every_word_and_few_others():
    words = np.unique(np.random.default_rng(0).integers(1, 12, (40_000, 6)), axis=0)
    corpus = make_corpus([["abcdefghijk"[i - 1] for i in word] for word in words[::2].tolist()] + ["a " * 500])
    sketch = CorpusSketch.of(corpus, None)
    assert sketch.may_hold(words[::2]).all()
    assert sketch.may_hold(words[1::2]).mean() < 0.012


def test_training_leaves_a_sketch():
    model = bornlm.train(["ab", "b", "abb"], unit="char", weights=[1, 2, 3], memory=1, epochs=1)
    assert model.sketch.frequencies == pytest.approx(np.array([6, 4, 9, 2]) / 21)
    assert model.sketch.may_hold(np.array([[1, 2], [2, 1]])).tolist() == [True, False]


def test_neighbourhoods():
    lexicon = [word[:5] for word in toy_words(60)] + ["pat", "pat", "pa", "pata", "kat"]
    words = ["pat", "sumo", "z", ""]
    distances = [sorted(edit_distance(word, real) for real in set(lexicon) - {word}) for word in words]
    for unit, spell in (("char", str), ("token", lambda word: " ".join(letter * 2 for letter in word))):
        found = neighbourhoods(list(map(spell, words)), list(map(spell, lexicon)), unit=unit)
        assert found.neighbours.tolist() == [row.count(1) for row in distances]
        assert found.old20 == pytest.approx([np.mean(row[:20]) for row in distances])


def test_the_command(command, model):
    model.save("model")
    Path("words.csv").write_text("gloss;ipa\npaw;Pata \nodd;paxa\n")
    Path("real.txt").write_text("\n".join(REAL))
    Path("more.csv").write_text("form\nkata\n")
    result = command("match", "model", "words.csv", "--column", "ipa", "-k", 2, "--exclude", "real.txt")
    assert [row["sequence"] for row in result.rows] == [word for word, _ in nearest(model, "pata", 2)] + [""]
    first = result.rows[0]
    assert (first["gloss"], first["reference"], first["reference_neighbours"]) == ("paw", "Pata ", "1")
    assert first["old20"] == f"{np.mean([edit_distance(first['sequence'], word) for word in REAL]):.2f}"
    assert "V = a e i o u\n" in result.err
    assert '("x")' in result.err
    assert "--exclude-column" in command("match", "model", "words.csv", "--column", "ipa", "--exclude", "more.csv").err


def test_symbols_that_are_no_sounds_need_classes(model_of):
    model = model_of("the cat sat down")
    with pytest.raises(BornlmError, match="give `classes`"):
        bornlm.match(model, ["the cat"], exclude=["cat"])
    assert len(bornlm.match(model, ["the cat"], 15, exclude=["cat"], classes="any")) == 15


def test_best_and_sample_leave_out_real_words(command, model):
    model.save("model")
    words = list(map("".join, product(CONSONANTS, VOWELS, CONSONANTS)))
    ranked = [words[index] for index in np.argsort(-model.logprob(words))]
    Path("real.txt").write_text("\n".join(ranked[:50] + ranked[51:60]))
    rows = command("best", "model", "<C><V><C>", "-k", 3, "--exclude", "real.txt").rows
    assert [(row["sequence"], row["proven"]) for row in rows] == [(ranked[i], "yes") for i in (50, 60, 61)]
    assert "every match" in command("best", "model", ranked[0], "--exclude", "real.txt").err
    rows = command("sample", "model", "--scores", "--seed", 1).rows
    assert [row["sequence"] for row in rows] == model.sample(10, seed=1)
    assert [float(row["logprob"]) for row in rows] == pytest.approx(model.logprob(model.sample(10, seed=1)), abs=1e-6)


def test_a_wrong_argument_raises_only_bornlm_error(model):
    names = signature(bornlm.match).parameters
    for name, wrong in product(names, [-1, np.nan, 1j, "?", b"a", object(), [None], np.zeros(3), {"u": 1}]):
        if (name, type(wrong)) not in [("words", dict), ("exclude", dict)]:  # whose keys are words
            with pytest.raises(BornlmError):
                bornlm.match(**{"model": model, "words": ["pa"], "exclude": REAL, name: wrong})
