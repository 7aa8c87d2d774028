import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import toy_words

from bornlm.text import make_corpus
from bornlm.training.batches import WINDOW, Spans, deal, spread
from bornlm.training.split import find_copies, hold_out


def sides(lines, seed=0, **options):
    """Each side as (ids, weight) pairs."""
    corpus = make_corpus(lines, unit="char", **options)
    spans = Spans(corpus.offsets[:-1], corpus.offsets[1:], corpus.weights)
    train, dev = hold_out(corpus, spans, find_copies(corpus), np.random.default_rng(seed))

    def rows(symbols, starts, stops, weights):
        return [
            ("".join(corpus.vocabulary.names[i] for i in symbols[a:b]), w)
            for a, b, w in zip(starts, stops, weights, strict=True)
        ]

    return rows(corpus.symbols, *train), dev and rows(dev.symbols, dev.offsets[:-1], dev.offsets[1:], dev.weights)


@pytest.mark.parametrize("copies", [1, 3, 25])
def test_copies_of_a_rare_sequence_stay_on_one_side(copies):
    train, dev = sides(toy_words(100) * copies)
    assert not dict(train).keys() & dict(dev).keys()
    held = sum(weight for _, weight in dev)
    assert len(train) + held == 100 * copies
    assert 0.05 < held / (100 * copies) < 0.15
    assert len(dev) == len(dict(dev))


@pytest.mark.parametrize("as_counts", [False, True])
def test_a_common_sequence_is_on_both_sides_in_proportion(as_counts):
    words = toy_words(200)
    train, dev = sides(["yes", *words], weights=[300] + [1] * 200) if as_counts else sides(["yes"] * 300 + words)
    assert sum(weight for text, weight in train if text == "yes</s>") == pytest.approx(270)
    assert dict(dev)["yes</s>"] == pytest.approx(30)


@given(st.integers(0, 1000))
def test_groups_stay_whole_even_through_shared_copies(seed):
    lines = [f"{i // 4}:{i}" for i in range(200)] + ["0:0", "2:8"]
    train, dev = sides(lines, seed, groups=[i // 4 for i in range(200)] + [1, 3])
    keys = [{text.split(":")[0] for text, _ in side} for side in (train, dev)]
    assert keys[1]
    assert not keys[0] & keys[1]
    assert ("0" in keys[1], "2" in keys[1]) == ("1" in keys[1], "3" in keys[1])


def test_of_two_large_groups_the_smaller_is_held_out():
    train, dev = sides(toy_words(100), groups=[0] * 70 + [1] * 30)
    assert (len(train), len(dev)) == (70, 30)


def test_one_group_or_one_word_leaves_no_dev_set():
    assert sides(toy_words(100), groups=[0] * 100)[1] is None
    assert sides(["word"]) == ([("word</s>", 1)], None)


def test_a_genome_is_split_without_a_false_end():
    genome = "".join(toy_words(500))
    train, dev = sides([genome])
    assert "".join(held + kept for (held, _), (kept, _) in zip(dev, train, strict=True)) == genome + "</s>"
    assert [len(held) for held, _ in dev] == [(len(genome) + 1) // 30] * 3


def test_a_genomes_dev_set_is_not_just_its_masked_start():
    _, dev = sides(["N" * 6000 + "".join(toy_words(200)) * 100])
    assert sum(held.count("N") for held, _ in dev) < 0.1 * sum(len(held) for held, _ in dev)


@given(st.lists(st.integers(1, 2000), min_size=1, max_size=20), st.integers(1, 30))
def test_batches_cover_each_token_once_and_carry_the_state(lengths, steps):
    offsets = np.cumsum([0, *lengths])
    visits, left_at, cold = np.zeros(offsets[-1]), {}, 0
    for batch in deal(Spans(offsets[:-1], offsets[1:], np.ones(len(lengths))), steps, np.random.default_rng(0)):
        for start, stop, lane in zip(batch.starts, batch.stops, batch.resumes, strict=True):
            assert 0 < stop - start <= WINDOW
            assert lane < 0 or left_at[lane] == start
            visits[start:stop] += 1
            cold += lane < 0 and start not in offsets
        left_at |= dict(zip(batch.leaves, batch.stops, strict=True))
    assert (visits == 1).all()
    assert cold < offsets[-1] / (steps * WINDOW)


def test_counts_are_not_expanded_into_copies():
    weights = np.array([1e12, 3e11, 1.0])
    spans = spread(Spans(np.array([0, 5, 10]), np.array([5, 10, 15]), weights))
    totals = np.bincount(spans.starts // 5, spans.weights)
    assert spans.tokens < 21_000
    assert totals / totals[0] == pytest.approx(weights / weights[0])
