from collections import Counter

import numpy as np
import pytest
from oracles import Derived, Factored, Literal, all_sequences, spell
from scipy.stats import chisquare

from bornlm import BornlmError, BornlmWarning, from_operators
from bornlm.instrument import proposals
from bornlm.model import generation


@pytest.mark.parametrize(("memory", "rank"), [(1, 1), (2, 1), (3, 2), (9, 3)])
@pytest.mark.parametrize("saw_unknown", [True, False])
@pytest.mark.parametrize("kind", [Literal, Factored])
@pytest.mark.parametrize("most_to_scan", [0, 200])
def test_frequencies_match_probabilities(memory, rank, saw_unknown, kind, most_to_scan, monkeypatch):
    monkeypatch.setattr(proposals, "MOST_TO_SCAN", most_to_scan)
    literal = kind(1, memory=memory, rank=rank, scales=[2, 1, 1, 1])
    model, allowed = literal.model(saw_unknown), [1, 2, 3] if saw_unknown else [1, 2]
    sequences = all_sequences(allowed, 3)
    total = literal.mass(allowed)
    expected = np.array([literal.probability((*ids, 0)) for ids in sequences]) / total * 100_000
    counts = Counter(model.sample(100_000, seed=0))
    observed = [counts[spell(model, ids)] for ids in sequences]
    assert chisquare([*observed, 100_000 - sum(observed)], [*expected, 100_000 - expected.sum()]).pvalue > 1e-3
    assert any("<unk>" in line for line in counts) == saw_unknown


@pytest.mark.parametrize("symbols", [20, 300])
def test_the_share_that_is_set_aside_goes_back_to_the_known_symbols(symbols):
    literal = Derived(2, contexts=12, symbols=symbols, scales=[6] + [1] * (symbols - 1))
    model, literal.kraus = literal.model(), literal.whole_kraus
    sequences = all_sequences(range(1, symbols - 1), 1) + all_sequences(range(1, 15), 2)[15:]
    expected = {spell(model, ids): 200_000 * literal.probability((*ids, 0)) for ids in sequences}
    expected = {line: count for line, count in expected.items() if count > 5}
    counts = Counter(model.sample(200_000, seed=0, max_length=10_000))
    observed, wanted = [counts[line] for line in expected], list(expected.values())
    assert len(expected) > 50
    assert chisquare([*observed, 200_000 - sum(observed)], [*wanted, 200_000 - sum(wanted)]).pvalue > 1e-3


def test_a_model_whose_sequences_all_hold_the_unknown_symbol_is_refused():
    kraus = np.zeros((2, 3, 1, 1, 1))
    kraus[0, 2], kraus[1, :2] = 1, np.sqrt(0.5)
    model = from_operators(kraus, ["</s>", "a", "<unk>"], "paper", next_context=np.ones((2, 3), int))
    with pytest.raises(BornlmError, match="almost no sequence without <unk>"):
        model.sample(200)


def test_a_seed_names_one_stream():
    model = Literal().model()
    assert model.sample(5000, seed=3)[:7] == model.sample(7, seed=3)
    assert model.sample(50, seed=3) != model.sample(50, seed=4)
    assert model.sample(50) != model.sample(50)
    assert model.sample(0) == []


def test_unique_and_exclude_filter_that_stream():
    model, known = Literal().model(False), ["a", "b", "ab"]
    stream = [line for line in model.sample(5000, seed=0) if line not in known]
    assert model.sample(40, seed=0, exclude=known) == stream[:40]
    assert model.sample(40, seed=0, exclude=known, unique=True) == list(dict.fromkeys(stream))[:40]


def test_too_few_different_sequences_end_in_a_message(monkeypatch):
    monkeypatch.setattr(generation, "PATIENCE", 1000)
    with pytest.raises(BornlmError, match="only 3 of the 10"):
        Literal().model(False).sample(10, seed=0, unique=True, max_length=1)


def test_cuts_are_counted():
    model = Literal(scales=[1, 1, 1, 0]).model()
    whole = model.sample(200, seed=0)
    with pytest.warns(BornlmWarning, match=f"{sum(len(line) > 2 for line in whole)} of 200 samples were cut at 2"):
        assert model.sample(200, seed=0, max_length=2) == [line[:2] for line in whole]


def test_a_sample_can_outgrow_the_buffer():
    with pytest.warns(BornlmWarning):
        (line,) = Literal(scales=[0, 1, 1, 0]).model().sample(1, seed=0, max_length=600_000)
    assert len(line) == 600_000
