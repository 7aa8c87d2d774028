import pickle
import re
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import Factored, Literal
from pattern_oracles import LONGEST, SHAPES, enumerated, expressions, plain, renamed, step
from scipy.stats import chisquare

from bornlm import BornlmError, BornlmWarning
from bornlm.inference import operators, product
from bornlm.instrument import Instrument

shapes = st.sampled_from(SHAPES)
SINGLE = 1e-5  # models hold their operators in single precision


def given_a_match(table, expression):
    matches = {text: mass for text, mass in table.items() if re.fullmatch(expression, text)}
    total = sum(matches.values())
    return {text: mass / total for text, mass in matches.items()}


@settings(max_examples=150)
@given(shapes, expressions())
def test_probabilities_agree_with_enumeration_and_complements_sum_to_one(shape, expression):
    model, table, rest = enumerated(shape)
    pattern = model.compile(expression)
    found = sum(mass for text, mass in table.items() if re.fullmatch(expression, text))
    assert rest < 1e-3
    assert found * (1 - rest - SINGLE) <= model.probability(pattern) <= found * (1 + SINGLE) + rest
    if not pattern.acceptor.universal[0]:
        assert model.probability(pattern) + model.probability(~pattern) == pytest.approx(1, abs=1e-9)


def test_complements_sum_to_one_when_sequences_are_long():
    model = Literal(5, contexts=4, memory=4, scales=[0.03, 1, 1, 0.01]).model(False)
    assert model.expected_counts().mean_length > 1000
    for text in ["(..)*", ".*a{12}.*", ".*ab.", "((a|b)*bb){3}"]:
        pattern = model.compile(text)
        assert 0.01 < model.probability(pattern) < 0.99
        assert model.probability(pattern) + model.probability(~pattern) == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_literal_pattern_is_the_score_given_no_unknown(shape):
    model, _, rest = enumerated(shape)
    shift = np.log(enumerated(shape)[1][""]) - model.logprob([""])[0]
    for text in ["", "a", "abba", "abbab" * 200]:
        assert model.pattern_logprob(text) == pytest.approx(model.logprob([text])[0] + shift, abs=rest, rel=SINGLE)
    assert model.probability(text) == 0  # underflow, which the logarithm escapes
    assert model.sample(1, pattern=text) == [text] == [match.sequence for match in model.best(text, 2)]


@pytest.mark.parametrize("size", [2, 7])
def test_a_ring_of_loops_over_many_contexts(size):
    """Large enough for batched sweeps. The count of a's, modulo the ring, is followed forward in dense matrices."""
    literal = Literal(6, contexts=400, symbols=8, rank=1, memory=2, scales=[2, 2, 1, 1, 1, 1, 1, 1])
    states, expected = np.zeros((size, 400, 2, 2), complex), 0.0
    states[0, literal.start_context] = literal.start
    for _ in range(90):
        operators = literal.kraus[:, :, 0]
        moved = np.einsum("cwji,qcjk,cwkl->wqcil", operators.conj(), states, operators, optimize=True)
        expected += np.einsum("cii->", moved[0, 0]).real
        moved[1], states = np.roll(moved[1], 1, axis=0), np.zeros_like(states)
        for symbol in range(1, 8):
            np.add.at(states, (slice(None), literal.next_context[:, symbol]), moved[symbol])
    model = literal.model()
    pattern = model.compile(f"(([^a]*a){{{size}}})*[^a]*")
    assert model.probability(pattern) == pytest.approx(expected, rel=SINGLE)
    assert model.expected_counts(pattern).mean_length == pytest.approx(
        np.arange(121) @ model.lengths(pattern, max_length=120).probabilities, rel=1e-6
    )


@pytest.mark.parametrize(("kind", "scale"), [(Literal, 0.1), (Factored, 0.2)])
def test_a_probability_near_1e_60_is_right(kind, scale):
    literal, needle = kind(2, scales=[1, 1, scale, 1]), "abbbabbabbbbaabbabbbbabbbabbabbbbab"
    layer, expected = {("", literal.start_context): literal.start}, 0.0
    for _ in range(200):  # forward, in sums of positive terms; a key holds the part of the needle just read
        following = defaultdict(float)
        for (read, context), state in layer.items():
            for symbol, letter in enumerate("abu", 1):
                after, moved = step(literal, context, state, symbol)
                longer = read + letter
                while not needle.startswith(longer):
                    longer = longer[1:]
                if longer == needle:
                    expected += np.trace(moved).real
                else:
                    following[longer, after] += moved
        layer = following
    model = literal.model()
    assert 1e-70 < expected < 1e-55
    assert model.probability(f".*{needle}.*") / expected == pytest.approx(1, abs=1e-5)
    assert all(needle in line for line in model.sample(200, pattern=f".*{needle}.*", seed=0))
    assert needle in model.best(f".*{needle}.*", 1)[0].sequence


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("expression", [".*ab.*", "..?.?b", "(a|bb)+.?"])
def test_samples_follow_the_conditional_distribution(shape, expression):
    model, table, _ = enumerated(shape)
    counts = Counter(map(plain, model.sample(20_000, pattern=expression, seed=1)))
    assert all(re.fullmatch(expression, text) for text in counts)
    expected = {text: 20_000 * share for text, share in given_a_match(table, expression).items() if share > 1e-3}
    observed = np.array([counts[text] for text in expected])
    scaled = np.array(list(expected.values())) * observed.sum() / sum(expected.values())
    assert observed.sum() == pytest.approx(sum(expected.values()), rel=0.02)
    assert chisquare(observed, scaled).pvalue > 1e-3


def test_seeds_unique_and_exclude_work_under_a_pattern():
    model = enumerated(SHAPES[3])[0]
    pattern = model.compile("a.{,2}")
    assert model.sample(500, pattern=pattern, seed=2)[:9] == model.sample(9, pattern="a.{,2}", seed=2)
    new = model.sample(5, pattern=pattern, unique=True, exclude=["a", "ab"], seed=0)
    assert sorted(new) == ["aa", "aaa", "aab", "aba", "abb"]
    with pytest.raises(BornlmError, match="only 7 matches"):
        model.sample(8, pattern=pattern, unique=True)


@given(shapes, expressions(), st.integers(1, 40))
def test_best_agrees_with_enumeration(shape, expression, k):
    model, table, rest = enumerated(shape)
    matches = model.best(f"({expression})|b", k)
    short = [match for match in matches if len(plain(match.sequence)) <= LONGEST]
    ranked = sorted((mass for text, mass in table.items() if re.fullmatch(f"({expression})|b", text)), reverse=True)
    assert len({match.sequence for match in matches}) == len(matches) >= min(k, len(ranked))
    assert all(match.proven for match in matches)
    for match, mass in zip(short, ranked, strict=False):
        assert table[plain(match.sequence)] == pytest.approx(mass, rel=SINGLE)
        assert match.logprob == pytest.approx(np.log(mass), abs=rest + SINGLE)


def test_best_says_when_its_budget_is_too_small():
    model = Literal(4, symbols=8, memory=4).model()
    with pytest.warns(BornlmWarning, match="proven for 0 of 3"):
        matches = model.best(".{30}", 3, budget=1000)
    assert [(len(plain(match.sequence)), match.proven) for match in matches] == [(30, False)] * 3
    with pytest.raises(BornlmError, match="no match within its budget"):
        model.best(".{30}", 3, budget=5)


@pytest.mark.parametrize("shape", SHAPES)
def test_fillings_agree_with_enumeration(shape):
    model, table, rest = enumerated(shape)
    shares, gaps = given_a_match(table, "a.b.{2}(a|b)"), model.fill("a.b.{2}(a|b)").gaps
    assert list(gaps) == [2, 4, 5, 6]
    for position, distribution in gaps.items():
        expected = Counter()
        for text, share in shares.items():
            expected[text[position - 1]] += share
        assert {plain(symbol): p for symbol, p in distribution.items()} == pytest.approx(dict(expected), rel=SINGLE)

    fillings, top = model.fill("a.*b", 4), Counter(given_a_match(table, "a.*b")).most_common(4)
    assert not fillings.gaps
    assert [match.share for match in fillings.matches] == pytest.approx([share for _, share in top], rel=0.01)
    assert fillings.remaining == pytest.approx(1 - sum(share for _, share in top), abs=rest / table["ab"] + SINGLE)
    with pytest.raises(BornlmError, match="no gap"):
        model.fill("ab")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("expression", [None, ".*a.*", "(a|bb)*.?", "a.{,3}", ""])
def test_lengths_and_counts_agree_with_enumeration(shape, expression):
    model, table, _ = enumerated(shape, end=15.0)
    lengths, symbols, pairs = np.zeros(LONGEST + 1), Counter(), Counter()
    for text, share in given_a_match(table, ".*" if expression is None else expression).items():
        lengths[len(text)] += share
        for first, second in pairwise(["<s>", *text, "</s>"]):
            pairs[first, second] += share
            symbols[second] += share
    found, counts = model.lengths(expression, max_length=2), model.expected_counts(expression)
    assert [*found.probabilities, found.remaining] == pytest.approx([*lengths[:3], lengths[3:].sum()], abs=SINGLE)
    assert model.lengths(expression).probabilities.sum() == pytest.approx(1, abs=1e-6)
    assert counts.symbols == pytest.approx({symbol: symbols[plain(symbol)] for symbol in counts.symbols}, abs=SINGLE)
    assert counts.pairs == pytest.approx({pair: pairs[tuple(map(plain, pair))] for pair in counts.pairs}, abs=SINGLE)
    assert sum(counts.pairs.values()) == pytest.approx(counts.mean_length + 1)


def test_what_a_model_can_never_produce():
    """A memory that alternates between two orthogonal states, so that only (ab)* can occur."""
    kraus = np.zeros((1, 4, 1, 2, 2), complex)
    kraus[0, 0, 0, 0, 0], kraus[0, 1, 0, 0, 1], kraus[0, 2, 0, 1, 0] = 0.6, 0.8, 1
    instrument = Instrument.from_kraus(kraus, np.zeros((1, 4)), 0, np.diag([1.0, 0]))
    model = type(Literal().model())(Literal().model(False).vocabulary, instrument)
    assert model.probability(".*ba.*") == pytest.approx(0.64**2, rel=SINGLE)
    assert model.probability(".*aa.*") == 0
    assert set(model.sample(20, pattern=".{3,5}")) == {"abab"}
    assert [match.sequence for match in model.best(".+", 2)] == ["ab", "abab"]
    assert model.expected_counts().symbols["a"] == pytest.approx(0.64 / 0.36, rel=SINGLE)
    with pytest.raises(BornlmError, match="probability 0"):
        model.sample(1, pattern=".*aa.*")


def test_a_compiled_pattern_serves_any_model_of_its_vocabulary():
    first, second = Literal(0).model(), Literal(1).model()
    pattern = first.compile(".*ab")
    assert first.probability(pattern) != second.probability(pattern) == second.probability(".*ab")
    model, copy = pickle.loads(pickle.dumps((first, pattern)))
    assert model.probability(copy) == first.probability(pattern)
    with pytest.raises(BornlmError, match="another vocabulary"):
        renamed(first, "x", "y").probability(pattern)


def test_work_past_the_limits_is_refused(monkeypatch):
    monkeypatch.setattr(product, "MAX_PRODUCTS", 100)
    with pytest.raises(BornlmError, match="100 matrix products"):
        Literal().model().probability(".{50}")
    monkeypatch.setattr(product, "MAX_BYTES", 10_000)
    with pytest.raises(BornlmError, match=r"GiB; allow.*size=.small"):
        Factored().model().probability(".{50}")
    monkeypatch.setattr(operators, "MAX_BYTES", 1000)
    with pytest.raises(BornlmError, match="too large for exact queries"):
        Literal().model().probability("a")
