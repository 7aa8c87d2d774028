"""The parts that beam searches share."""

import numpy as np
import pytest
from oracles import Derived

from bornlm.inference import beam
from bornlm.inference.beam_histories import FULL, START, extend_once, new_histories, single_term, tidied
from bornlm.inference.beam_tree import path_to


def test_the_cutoff_is_that_of_sorting():
    random = np.random.default_rng(0)
    for _ in range(300):
        scores = random.integers(random.integers(1, 30), size=random.integers(1, 40)).astype(float)
        width = random.integers(1, 45)
        expected = np.sort(scores)[-width] if width <= len(scores) else -np.inf
        assert beam.cutoff.py_func(scores, len(scores), width) == expected


@pytest.mark.parametrize("keep_ancestors", [False, True])
def test_histories_score_as_the_formula_does_however_little_room_they_have(keep_ancestors):
    oracle, random = Derived(), np.random.default_rng(0)
    histories = new_histories(single_term(oracle.instrument().arrays), capacity=2, states=1)
    live, texts = np.array([START] * 5), [()] * 5
    for _ in range(200):
        source, target, symbol = random.integers(5), random.integers(5), int(random.integers(1, 4))
        if len(texts[source]) > 8:
            live[source], texts[source] = START, ()
        while (longer := extend_once(histories, int(live[source]), symbol)) == FULL:
            histories, live = tidied(histories, live, keep_ancestors=keep_ancestors)
        before, text = texts[source], (*texts[source], symbol)
        expected = np.log(oracle.probability(text) / oracle.probability(before))
        assert histories.logprobs[longer] == pytest.approx(expected, abs=1e-4)
        assert extend_once(histories, int(live[source]), symbol) in (longer, FULL)
        live[target], texts[target] = longer, text
        if keep_ancestors:
            assert tuple(histories.tree.labels[path_to(histories.tree, longer)]) == text
    assert len(histories.slots) <= (128 if keep_ancestors else 32)
