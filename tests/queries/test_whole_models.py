"""Queries on models whose known symbols make a whole instrument, so that the environment of "anything" is I."""

import re
from collections import Counter
from copy import copy
from functools import cache

import numpy as np
import pytest
from oracles import Derived, Literal, all_sequences, spell
from scipy.stats import chisquare

import bornlm
from bornlm import BornlmWarning, views
from bornlm.errors import TooLargeError
from bornlm.inference import conditioning, forward, operators, solver
from bornlm.queries import statistics

SINGLE = 1e-5
PATTERNS = [".*", "a.*", ".*ab.*", "..b.*", "(a|bc).*|c", ".*b"]
# Its probabilities do not sum to one in any context.
ARPA = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-99 <s> -0.1
-0.3 </s>
-1.0 <unk>
-0.7 a -0.2
-0.9 b

\\2-grams:
-0.2 <s> a
-0.4 a b
-1.5 a a

\\end\\
"""


@cache
def derived(memory, end=3.0):
    """A model, and a dense one with the operators of its known symbols."""
    source = Derived(2, contexts=14, symbols=5, memory=memory, scales=[end, 1, 1, 1, 1])
    whole = copy(source)
    whole.kraus = source.whole_kraus
    return source.model(), whole


@pytest.fixture(params=["stored", "derived when needed"])
def lefts(request, monkeypatch):
    if request.param != "stored":
        monkeypatch.setattr(operators, "FEW_BYTES", 0)
        monkeypatch.setattr(operators, "STORED_BYTES", 0)


@pytest.mark.parametrize("memory", [1, 3])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_every_query_agrees_with_enumeration(memory, pattern, lefts):
    model, whole = derived(memory, end=12.0)
    model = bornlm.LanguageModel(model.vocabulary, model.instrument)
    table = {spell(model, ids): whole.probability((*ids, 0)) for ids in all_sequences([1, 2, 3], 5)}
    rest, table = 1 - sum(table.values()), {text: p for text, p in table.items() if re.fullmatch(pattern, text)}
    total = model.probability(pattern)
    assert sum(table.values()) * (1 - SINGLE) <= total <= sum(table.values()) + rest + SINGLE
    expected = [(text, pytest.approx(np.log(p), abs=SINGLE), True) for text, p in Counter(table).most_common(6)]
    assert [(match.sequence, match.logprob, match.proven) for match in model.best(pattern, 6)] == expected
    lengths = np.bincount(list(map(len, table)), list(table.values())) / total
    assert model.lengths(pattern, max_length=5).probabilities == pytest.approx(lengths, rel=SINGLE)


@pytest.mark.parametrize("memory", [1, 3])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_samples_go_on_with_the_right_state_once_anything_may_follow(memory, pattern):
    model, whole = derived(memory)
    drawn, total = Counter(model.sample(20_000, pattern=pattern, seed=0)), model.probability(pattern)
    shares = {spell(model, ids): whole.probability((*ids, 0)) / total for ids in all_sequences([1, 2, 3], 4)}
    expected = {text: 20_000 * p for text, p in shares.items() if p > 5e-4 and re.fullmatch(pattern, text)}
    observed = [drawn[text] for text in expected]
    assert all(re.fullmatch(pattern, text) for text in drawn)
    assert (
        chisquare([*observed, 20_000 - sum(observed)], [*expected.values(), 20_000 - sum(expected.values())])[1] > 1e-3
    )


def test_a_sample_is_cut_wherever_it_reaches_its_limit():
    model = derived(3, end=0.5)[0]
    with pytest.warns(BornlmWarning, match="were cut"):
        short = model.sample(300, pattern=".*ab.*", seed=0, max_length=6)
    assert short == [line[:6] for line in model.sample(300, pattern=".*ab.*", seed=0)]


def test_nothing_is_solved_beyond_what_the_pattern_reaches():
    model = Derived(1, contexts=300, symbols=30).model()
    assert model.probability(".*") == pytest.approx(1, abs=1e-12)
    assert len(model._given(".*").graph) == 2
    assert len(model._given("abc.*").graph) == 5


def test_counts_are_those_of_the_dense_model_of_the_known_symbols():
    model, whole = derived(3)
    dense = bornlm.LanguageModel(model.vocabulary, Literal.instrument(whole))
    for pattern in (None, ".*ab.*"):
        assert model.expected_counts(pattern).pairs == pytest.approx(dense.expected_counts(pattern).pairs, rel=SINGLE)


def test_an_arpa_file_is_normalised_context_by_context(tmp_path):
    (path := tmp_path / "lm.arpa").write_text(ARPA)
    model = bornlm.load(path, unit="token")

    def given(history, word):
        shares = model.next_probabilities(history)
        return shares[word] / (sum(shares.values()) - shares["<unk>"])

    assert model.probability("a b") == pytest.approx(
        given("", "a") * given("a", "b") * given("a b", "</s>"), rel=SINGLE
    )
    assert model.probability("a a .*") == pytest.approx(given("", "a") * given("a", "a"), rel=SINGLE)
    assert model.probability("(. .)*") + model.probability(". (. .)*") == pytest.approx(1, abs=1e-9)
    assert model._given("a b").environments.matrices.shape[1:] == (1, 1)


def test_large_systems_are_solved_to_single_precision(monkeypatch):
    model = derived(3, end=0.5)[0]
    expected = model.probability(".*abca.*"), model.expected_counts().symbols
    monkeypatch.setattr(solver, "LARGE", 0)
    assert model.probability(".*abca.*") == pytest.approx(expected[0], rel=2e-6)
    assert model.expected_counts().symbols == pytest.approx(expected[1], rel=2e-6)


@pytest.mark.parametrize("pattern", [None, "(..)*", "(.{5})*"])
def test_the_far_tail_of_the_lengths_is_the_same_without_extrapolation(pattern, monkeypatch):
    model = derived(3, end=0.3)[0]
    found = model.lengths(pattern, max_length=400).probabilities
    monkeypatch.setattr(forward, "STEADY", 0)
    assert found == pytest.approx(model.lengths(pattern, max_length=400).probabilities, rel=1e-6, abs=0)


@pytest.mark.parametrize("pattern", [None, "ab.*"])
def test_a_model_that_is_too_large_to_sweep_gets_estimates_and_no_spectrum(pattern, monkeypatch):
    model = derived(3)[0]
    lengths, counts = model.lengths(pattern, max_length=4), model.expected_counts(pattern)
    monkeypatch.setattr(conditioning, "SWEEPABLE", 10)
    monkeypatch.setattr(statistics, "SAMPLED", 200_000)
    with pytest.warns(BornlmWarning, match="estimated from"):
        estimates = model.lengths(pattern, max_length=4), model.expected_counts(pattern)
    assert [*estimates[0].probabilities, estimates[0].remaining] == pytest.approx(
        [*lengths.probabilities, lengths.remaining], abs=0.01
    )
    assert estimates[1].symbols == pytest.approx(counts.symbols, abs=0.02)
    assert estimates[1].pairs == pytest.approx(counts.pairs, abs=0.02)
    assert views.inspect(model)["spectrum"] is None
    with pytest.raises(TooLargeError, match="too many for a spectrum"):
        views.memory_spectrum(model)
