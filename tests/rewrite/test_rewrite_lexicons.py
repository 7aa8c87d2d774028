"""Pairs of spellings and sounds: their units, their variants, and sources unlike any in training."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from bornlm import BornlmError, rewrite
from bornlm.rewrite.routed.lengths import length_evidence
from bornlm.rewrite.sentences import EncodedPairs

SYLLABLES = list(map("".join, product("bdg", "eo")))


def words(count, syllables, seed=0):
    every = list(map("".join, product(SYLLABLES, repeat=syllables)))
    return [every[index] for index in np.random.default_rng(seed).permutation(len(every))[:count]]


def spaced(word):
    return " ".join(word)


WORDS = words(6, 1) + words(20, 2) + words(20, 3)
NEW = words(30, 3)[20:]


def test_a_list_of_spellings_needs_its_unit(command):
    Path("lexicon.tsv").write_text("".join(f"{word}\t{spaced(word.upper())}\n" for word in WORDS))
    status, _, err = command("rewrite", "train", "lexicon.tsv", "-o", "model")
    assert (status, err.count("\n")) == (1, 1)
    assert "--source-unit char" in err
    assert command("rewrite", "train", "lexicon.tsv", "-o", "model", "--source-unit", "char").status == 0
    outputs = command("rewrite", "apply", "model", "-", stdin="\n".join(NEW)).out.splitlines()
    assert outputs == [spaced(word.upper()) for word in NEW]

    Path("variants.tsv").write_text("bedo\tB E D O\nbedo\tB E D\ngo\tG\ngo\tG O\nde\tD\n")
    summary = json.loads(command("rewrite", "eval", "model", "variants.tsv", "--json").out)
    assert (summary["exact_match"], summary["sources"], summary["exact_match_by_source"]) == (2 / 5, 3, 2 / 3)


def test_unspaced_targets_need_their_unit():
    pairs = [(spaced(word), word.upper()) for word in WORDS]
    with pytest.raises(BornlmError, match='`target_unit="char"`'):
        rewrite.train(pairs)
    model = rewrite.train(pairs, family="routed", target_unit="char")
    assert model.apply(map(spaced, NEW)) == [word.upper() for word in NEW]
    assert model.training["train_exact_match"] == model.evaluate(pairs).exact_match == 1


def test_the_paper_family_reads_characters_both_ways():
    pairs = [("ab", "x y"), ("ba", "y x"), ("a", "x")]
    model = rewrite.train(pairs, family="paper", source_unit="char", extra_states=0)
    assert (model.apply(["ba"]), model.reversed().apply(["y x"])) == (["y x"], ["ba"])


def test_labels_and_stated_units_are_taken_as_they_are():
    assert rewrite.train([(spaced(word), f"starts-{word[0]}") for word in WORDS]).apply(["g o b e"]) == ["starts-g"]
    whole = rewrite.train([(word, word.upper()) for word in WORDS[:9]], source_unit="token", target_unit="token")
    assert whole.apply(WORDS[:1]) == [WORDS[0].upper()]


@pytest.mark.parametrize("doubled", [words(6, 1), words(6, 1) + words(6, 2)], ids=["one length", "two lengths"])
def test_an_output_longer_than_any_in_training_is_not_trusted(doubled):
    pairs = [(spaced(word) + " once", spaced(word)) for word in WORDS]
    model = rewrite.train(pairs + [(spaced(word) + " double", spaced(2 * word)) for word in doubled])
    for result in model.best([spaced(word) + " double" for word in NEW]):
        assert result.refusal or result.outputs[0].confidence < 0.2
    for word, result in zip(NEW, model.best([spaced(word) + " once" for word in NEW]), strict=True):
        assert (result.text, result.outputs[0].confidence > 0.5) == (spaced(word), True)


def test_a_source_of_a_usual_length_is_refused_if_its_words_add_up_to_too_much():
    sources = [word for word in words(6, 1) + words(36, 2) + words(90, 3) if word.count("g") < 2]
    model = rewrite.train(
        [(spaced(word), spaced(word.replace("g", "ks"))) for word in sources], family="routed", epochs=1
    )
    assert "runs past 7 words" in model.best(["g o g e g o"])[0].refusal


def test_familiarity_is_the_chance_of_a_words_range_of_lengths():
    """Word 1 is only in the four sources of length 1 or 2, of sixteen. No source has length 3."""
    short = [[1, 0, 0, 0], [1, 1, 0, 0], [1, 2, 0, 0], [3, 1, 0, 0]]
    sources = np.array(short + list(product((2, 3), repeat=4))[:12])
    familiarity = length_evidence(EncodedPairs(sources, sources), 4).familiarity
    assert familiarity[1] == pytest.approx([1, 1, 10 * 0.25**4, 10 * 0.25**4])
    assert familiarity[2] == pytest.approx([1, 1, 1 / 17, 1])
