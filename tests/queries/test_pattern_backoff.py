"""Queries on factored models whose alphabets are wide enough for trees of partial sums."""

from collections import Counter
from functools import cache
from itertools import product

import numba
import numpy as np
import pytest
from pattern_oracles import Rerouted
from scipy.stats import chisquare

from bornlm import BornlmError
from bornlm.inference import sweeps
from bornlm.inference.conditioning import Conditioner
from bornlm.queries import statistics

SINGLE = 1e-5  # models hold their operators in single precision
SYMBOLS = 40
keeps = pytest.mark.parametrize("keep", [0, 0.6, 0.95, 1])


@cache
def wide(keep):
    return Rerouted(1, 30, SYMBOLS, keep)


def spelled(ids):
    return " ".join(f"w{i}" for i in ids)


@keeps
def test_every_query_agrees_with_enumeration(keep):
    literal, firsts, seconds = wide(keep), range(1, 30), range(5, SYMBOLS - 1)
    model, table = literal.model(), {ids: literal.probability((*ids, 0)) for ids in product(firsts, seconds)}
    pattern, total = model.compile(f"[{spelled(firsts)}] [{spelled(seconds)}]"), sum(table.values())
    assert model.probability(pattern) == pytest.approx(total, rel=SINGLE)

    for k in (1, 5, 200):
        expected = [(spelled(ids), pytest.approx(p / total, rel=SINGLE)) for ids, p in Counter(table).most_common(k)]
        assert [(match.sequence, match.share) for match in model.best(pattern, k)] == expected
    second = {f"w{w}": sum(table[v, w] for v in firsts) / total for w in seconds}
    assert model.gaps(pattern)[2] == pytest.approx(second, rel=SINGLE)
    pairs = model.expected_counts(pattern).pairs
    assert [pairs[f"w{v}", f"w{w}"] * total for v, w in table] == pytest.approx(list(table.values()), rel=SINGLE)

    counts = Counter(model.sample(100_000, pattern=pattern, seed=0))
    observed = [counts[spelled(ids)] for ids in table]
    assert chisquare(observed, np.array(list(table.values())) * 100_000 / total).pvalue > 1e-3


@keeps
@pytest.mark.parametrize("allowed", [[7], [3, 4, 30], list(range(2, 31))])
def test_loops_agree_with_a_forward_sum(keep, allowed):
    literal = wide(keep)
    expected = literal.mass(allowed) / literal.mass(list(range(1, SYMBOLS - 1)))
    assert literal.model(False).probability(f"[{spelled(allowed)}]*") == pytest.approx(expected, rel=SINGLE)


@pytest.mark.parametrize("text", [".* w3 w4 .*", "(. [^w1 w2])* w5", "[^w1]* w1 [^w2]* w2"])
def test_a_model_answers_as_its_dense_form_does(text):
    factored, dense = wide(0.6).model(False), wide(0.6).model(False, dense=True)
    assert factored.probability(text) == pytest.approx(dense.probability(text), rel=SINGLE)
    found, expected = (model.lengths(text, max_length=20).probabilities for model in (factored, dense))
    assert found == pytest.approx(expected, rel=SINGLE)
    assert factored.expected_counts(text).pairs == pytest.approx(dense.expected_counts(text).pairs, rel=SINGLE)
    assert factored.best(text, 1)[0].sequence == dense.best(text, 1)[0].sequence


@pytest.mark.parametrize("weight", [1e-60, 0])
def test_a_sum_far_below_the_terms_that_it_replaces(weight):
    def starve(automaton):
        own = (automaton.entry_contexts() == 1) & (automaton.symbols > 0)
        automaton.weights[own] *= weight

    literal = Rerouted(0, 2, SYMBOLS, change=starve)
    starved = [w for w in literal.automaton.symbols[SYMBOLS:] if 0 < w < SYMBOLS - 1]
    model, pattern = literal.model(), f"[{spelled(starved)}] .*"
    expected = {f"w{w}": literal.probability([w]) for w in starved}
    total = sum(expected.values())
    assert len(starved) > 20
    assert total <= 10 * weight
    assert model.probability(pattern) == pytest.approx(total, rel=SINGLE, abs=0)
    if weight:
        pairs = model.expected_counts(pattern).pairs
        assert {w: pairs["<s>", w] * total for w in expected} == pytest.approx(expected, rel=SINGLE, abs=0)


def test_a_graph_grows_with_the_entries_and_not_with_contexts_times_symbols():
    model = Rerouted(2, 200, 300, keep=1).model()
    condition, entries = Conditioner(model.instrument, model.vocabulary), len(model.instrument.automaton.symbols)
    assert len(condition(condition.anything).graph.edges.sources) < 2 * entries < 200 * 300
    assert len(condition(model.compile("w1 w2 w3").acceptor.arc_table).graph) < 20


def test_pairs_are_counted_among_the_commonest_symbols_or_those_asked_for(monkeypatch):
    model = wide(0.6).model(False)
    everything = model.expected_counts()
    monkeypatch.setattr(statistics, "PAIRED", 3)
    commonest = [symbol for symbol, _ in Counter(everything.symbols).most_common(3)]
    for among, symbols in [(None, commonest), (["w9", "w2", "w9"], ["w2", "w9"]), ("w5 w1", ["w1", "w5"]), ([], [])]:
        counts = model.expected_counts(among=among)
        assert counts.symbols == everything.symbols
        wanted = product(["<s>", *symbols], ["</s>", *symbols])
        assert counts.pairs == pytest.approx({pair: everything.pairs[pair] for pair in wanted})
    monkeypatch.setattr(statistics, "MAX_PAIRED", 1)
    with pytest.raises(BornlmError, match="at most 1 symbols"):
        model.expected_counts(among="w1 w2")


def test_results_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr(sweeps, "SHARE", 5)
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        model = wide(0.6).model(False)
        pattern = model.compile(".* w3 . w4")
        results.append(
            (model.probability(pattern), model.best(pattern, 300), model.sample(200, pattern=pattern, seed=0))
        )
    assert results[0] == results[1]
