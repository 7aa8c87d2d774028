from collections import Counter

import numpy as np
import pytest
from oracles import Literal, all_sequences, spell
from scipy.stats import chisquare

from bornlm import BornlmError, BornlmWarning, generation


@pytest.mark.parametrize(("memory", "rank"), [(1, 1), (2, 1), (3, 2), (9, 3)])
@pytest.mark.parametrize("saw_unknown", [True, False])
def test_frequencies_match_probabilities(memory, rank, saw_unknown):
    literal = Literal(1, memory=memory, rank=rank, scales=[1.5, 1, 1, 1])
    model, allowed = literal.model(saw_unknown), [1, 2, 3] if saw_unknown else [1, 2]
    sequences = all_sequences(allowed, 3)
    total = 1 if saw_unknown else sum(literal.probability((*ids, 0)) for ids in all_sequences(allowed, 10))
    expected = np.array([literal.probability((*ids, 0)) for ids in sequences]) / total * 100_000
    counts = Counter(model.sample(100_000, seed=0))
    observed = [counts[spell(model, ids)] for ids in sequences]
    assert chisquare([*observed, 100_000 - sum(observed)], [*expected, 100_000 - expected.sum()]).pvalue > 1e-3
    assert any("<unk>" in line for line in counts) == saw_unknown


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
