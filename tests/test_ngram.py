"""The n-gram half of a trained model, against counting by hand."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import toy_words

import bornlm
from bornlm.instrument.contexts import ContextAutomaton
from bornlm.text import make_corpus
from bornlm.training.batches import Spans
from bornlm.training.ngram import Ngram, tuning
from bornlm.training.ngram.histories import Reach, count_entries, find_histories
from bornlm.training.ngram.pruning import best_contexts, context_gains, prune
from bornlm.training.ngram.smoothing import usual_smoothing

LINES = st.lists(st.text("abc", min_size=1, max_size=8), min_size=1, max_size=25)


def counted(lines, reach):
    corpus = make_corpus(lines, unit="char")
    histories, entries = find_histories(corpus.symbols, Spans.of(corpus), len(corpus.vocabulary), reach)
    counts = count_entries(entries, Spans.of(corpus), len(histories.automaton.symbols))
    return corpus, Ngram(histories, counts, usual_smoothing(histories, counts)), entries


def looked_up(ngram, corpus, heaviness=1.0):
    """This also checks the automaton, and the shortcuts that it was built with."""
    automaton = ngram.weighted(heaviness)
    checked = ContextAutomaton.checked(*automaton._replace(operators=0 * automaton.symbols)[:-1])
    assert checked.shorter.tolist() == automaton.shorter.tolist()
    return checked.follow(ngram.histories.start_context, corpus.symbols, corpus.offsets[:-1], corpus.offsets[1:])


def tokens_of(lines):
    return [(f"^{line}"[: i + 1], f"{line}$"[i]) for line in lines for i in range(len(line) + 1)]


@given(LINES, st.integers(0, 6), st.integers(0, 3), st.integers(0, 2))
def test_the_context_is_the_longest_history_within_reach(lines, longest, least, rare_lengths):
    corpus, ngram, entries = counted(lines, Reach(longest, least, rare_lengths))
    pasts = [past for past, _ in tokens_of(lines)]
    counts = Counter(past[-n:] for past in pasts for n in range(1, min(longest, len(past)) + 1))
    kept = {h for h in counts if len(h) <= rare_lengths or counts[h[rare_lengths:]] >= least}
    found = looked_up(ngram, corpus)
    assert len(ngram.histories.lengths) == len(kept) + 1
    assert ngram.histories.lengths[found.contexts].tolist() == [
        max([0, *(len(h) for h in kept if past.endswith(h))]) for past in pasts
    ]
    assert found.entries.tolist() == entries.tolist()


def kneser_ney(tokens, longest, smoothing, heaviness, alphabet):
    """The formula in `smoothing`'s docstring, on (history, symbol) pairs."""
    counts = Counter((past[-longest:], symbol) for past, symbol in tokens)
    for length in range(longest, 0, -1):
        counts.update([(past[1:], symbol) for past, symbol in counts if len(past) == length])

    @cache
    def probability(past, symbol):
        *discounts, extra, strength = smoothing[len(past)]
        row = {w: n for (h, w), n in counts.items() if h == past}
        kept = {w: n - discounts[min(n, 3) - 1] for w, n in row.items()}
        spare = (strength + sum(row.values()) - sum(kept.values()) + extra * len(row)) * (heaviness if past else 1)
        shorter = probability(past[1:], symbol) if past else 1 / alphabet
        return (kept.get(symbol, 0) + spare * shorter) / (sum(kept.values()) + spare)

    return lambda past, symbol: probability(past[-longest:], symbol)


@given(LINES, st.integers(1, 4), st.sampled_from([1.0, 3.0]))
def test_probabilities_follow_the_formula_with_and_without_each_token(lines, longest, heaviness):
    corpus, ngram, entries = counted(lines, Reach(longest, 0, 0))
    tokens, constants = tokens_of(lines), (longest, ngram.smoothing, heaviness, len(corpus.vocabulary))
    whole, left_out = kneser_ney(tokens, *constants), np.empty(len(ngram.own_counts))
    automaton = ngram.weighted(heaviness, left_out)
    assert automaton.weights[entries] == pytest.approx([whole(*token) for token in tokens])
    for t in range(0, len(tokens), 5):
        assert left_out[entries[t]] == pytest.approx(kneser_ney(tokens[:t] + tokens[t + 1 :], *constants)(*tokens[t]))
    sums = [automaton.row(context)[1].sum() for context in range(len(automaton.parents))]
    assert sums == pytest.approx([1] * len(sums))


@given(LINES, st.integers(1, 60))
def test_pruning_leaves_a_whole_automaton_with_every_token_counted(lines, most):
    corpus, ngram, entries = counted(lines, Reach(5, 0, 0))
    smaller, moved = prune(ngram, best_contexts(context_gains(ngram), most))
    histories = smaller.histories
    assert len(histories.lengths) == min(most, len(ngram.histories.lengths))
    assert looked_up(smaller, corpus).entries.tolist() == moved[entries].tolist()
    assert smaller.own_counts.tolist() == np.bincount(moved[entries], minlength=len(smaller.own_counts)).tolist()
    assert histories.automaton.targets[histories.creators[1:]].tolist() == list(range(1, len(histories.lengths)))


def test_the_gradient_of_the_dev_likelihood_matches_finite_differences():
    corpus, ngram, _ = counted(toy_words(100), Reach(4, 0, 0))
    dev = make_corpus(toy_words(30, seed=1), vocabulary=corpus.vocabulary)
    direction, gradient = np.random.default_rng(0).normal(size=ngram.smoothing.shape), np.zeros_like(ngram.smoothing)
    direction[0] = 0

    def logprob(step):
        return np.log(looked_up(ngram._replace(smoothing=ngram.smoothing + step * direction), dev).weights).sum()

    found = tuning._likelihood(tuning._evidence(ngram, dev), ngram.smoothing, gradient, np.empty((3, 6)))
    assert found == pytest.approx(logprob(0))
    assert np.vdot(gradient, direction) == pytest.approx((logprob(1e-6) - logprob(-1e-6)) / 2e-6, rel=1e-4)


def test_contexts_are_kept_by_what_they_gain():
    random = np.random.default_rng(0)
    noise = ["".join(random.choice(list("abcdef"), random.geometric(0.1))) for _ in range(4000)]
    assert bornlm.train(noise, unit="char", memory=1).instrument.contexts < 20
    with_a_rare_word = [line + "xyzzyx" * (i % 10 == 0) for i, line in enumerate(noise)]
    model = bornlm.train(with_a_rare_word, unit="char", memory=1, contexts=30)
    assert min(model.next_probabilities("xy")["z"], model.next_probabilities("xyzzy")["x"]) > 0.8


def test_repeating_every_line_does_not_make_the_model_too_sure():
    words, test = toy_words(50), toy_words(500, seed=1)
    once, often = (bornlm.train(lines, unit="char").perplexity(test) for lines in (words, words * 20))
    assert often < 1.1 * once


@pytest.mark.parametrize("seed", range(3))
def test_repeated_lines_are_smoothed_as_their_counts_are(seed):
    words, test = sorted(set(toy_words(70, seed=seed))), toy_words(500, seed=9)
    repeated = bornlm.train(words * 20, unit="char", memory=1, order=4)
    counted = bornlm.train(words, weights=[20] * len(words), unit="char", memory=1, order=4)
    assert repeated.perplexity(test) == pytest.approx(counted.perplexity(test), rel=1e-3)


@pytest.mark.parametrize("total", [1, 100, 1e6])
def test_relative_weights_give_about_the_model_that_counts_give(total):
    rows = {"m": 950, "n": 820, "b": 640, "d": 410, "b l": 230, "d r": 120, "z b": 85, "z d r": 31, "z b l": 3}
    lines, counts = list(rows), np.array(list(rows.values()))
    by_counts, by_shares = (bornlm.train(lines, weights=w) for w in (counts, counts * total / counts.sum()))
    assert by_shares.logprob(lines) == pytest.approx(by_counts.logprob(lines), abs=1)
    assert by_shares.logprob(["z b l"]) > by_shares.logprob(["r m"]) + 2


@pytest.mark.parametrize("memory", [1, 2])
def test_one_long_sequence_sets_the_mean_length(memory):
    genome = "".join(np.random.default_rng(0).choice(list("acgt"), 20_000))
    model = bornlm.train([genome], unit="char", memory=memory, epochs=1)
    assert np.mean([len(line) for line in model.sample(100, seed=0, max_length=10**6)]) == pytest.approx(20_000, 0.3)


def test_a_parity_is_found_though_long_contexts_half_explain_it():
    random = np.random.default_rng(0)

    def even(lengths):
        lines = ["".join(random.choice(list("01"), n)) for n in lengths]
        return [line + str(line.count("1") % 2) for line in lines]

    model, good = bornlm.train(even(random.integers(0, 20, 4000)), unit="char"), even([60] * 100)
    bad = [str(1 - int(line[0])) + line[1:] for line in good]
    assert np.mean(model.logprob(good) > model.logprob(bad)) > 0.9


def test_rare_words_share_operators_and_every_distribution_sums_to_one():
    words = toy_words(3000)
    lines = [f"the {word} are here" if i % 2 else f"a {word} is here" for i, word in enumerate(words)]
    model = bornlm.train(lines)
    assert len(model.instrument.bank) < 150 < 2000 < len(model.vocabulary)
    for prefix in ("", "the", f"a {words[0]}", "the unheard-of", "here here"):
        assert sum(model.next_probabilities(prefix).values()) == pytest.approx(1, abs=1e-4)
    assert model.next_probabilities("the unheard-of")["are"] > 2 * model.next_probabilities("a unheard-of")["are"]
