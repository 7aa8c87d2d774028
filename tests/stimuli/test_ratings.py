"""`score`'s measures against their formulas, and its correlations against scipy's."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from bornlm.model.sketch import CorpusSketch
from bornlm.stimuli import correlate
from bornlm.text import make_corpus

ITEMS = ["a b", "b", "a a b", "b a", "a b b b"]


@pytest.fixture
def model(command, model_of):
    model = model_of("a b")
    model = replace(model, sketch=CorpusSketch.of(make_corpus(["a a a b", "a b"], vocabulary=model.vocabulary), None))
    model.save("model")
    return model


def test_measures(command, model):
    shares = {"a": 4 / 9, "b": 2 / 9, "</s>": 2 / 9}  # and half the smallest count for <unk>
    rows = command("score", "model", "-", "--measures", stdin="\n".join(ITEMS)).rows
    for row, item, surprisals in zip(rows, ITEMS, model.surprisal(ITEMS), strict=True):
        unigram = np.log([shares[symbol] for symbol in [*item.split(), "</s>"]])
        expected = [-surprisals.mean(), -(surprisals + unigram).mean(), -surprisals[:-1].sum()]
        found = [float(row[name]) for name in ("logprob_per_token", "slor", "logprob_without_end")]
        assert found == pytest.approx(expected, abs=1e-6)


def test_correlations_are_over_the_items_mean_ratings(command, model):
    rows = ["item;Rating", "a b;1", "b;2,5", "a a b;2,5", "b a;7", "a b b b;3", "a b;5", "a a;NA", ";"]
    Path("ratings.csv").write_text("\n".join(rows))
    arguments = "score", "model", "ratings.csv", "--column", 1, "--ratings", "rating"
    report, means, logprobs = json.loads(command(*arguments, "--json").out), [3, 2.5, 2.5, 7, 3], model.logprob(ITEMS)
    expected = {"spearman": stats.spearmanr(logprobs, means)[0], "pearson": stats.pearsonr(logprobs, means)[0]}
    assert report["logprob"] == pytest.approx(expected)
    assert (report["items"], report["ratings"], report["unrated"]) == (5, 6, 1)
    result = command(*arguments)
    assert len(result.rows) == 8
    assert f"{expected['spearman']:.4f}" in result.err


@pytest.mark.parametrize(
    ("rows", "message"),
    [("a,1\nb,good", 'line 3: the rating is "good"'), ("a,1\nb,2", "needs 3 rated"), ("", "needs 3 rated")],
)
def test_ratings_that_give_no_correlation(command, model, rows, message):
    Path("ratings.csv").write_text("item,rating\n" + rows)
    result = command("score", "model", "ratings.csv", "--column", "item", "--ratings", "rating")
    assert result.status == 1
    assert message in result.err


def test_an_undefined_correlation_is_nan():
    assert np.isnan(correlate([1, 1, 1], [1, 2, 3])[:2]).all()
    assert correlate([-np.inf, 1, 2, np.nan], [1, 2, 3, 4])[::2] == (pytest.approx(1), 3)
