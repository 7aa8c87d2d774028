"""Every query on weighted acceptors, word lists and their combinations, against sums over short sequences."""

import pickle
import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from oracles import Derived, all_sequences, spell
from pattern_oracles import SHAPES, accepts, enumerated, expressions, plain
from scipy.stats import chisquare

from bornlm import BornlmError, BornlmWarning
from bornlm.acceptors.regex import Pattern

SINGLE = 2e-5
TEXTS = ["".join(text) for text in all_sequences("ab", 5)]


def random_acceptor(seed, cyclic, states=4):
    """Arcs and finals. An empty arc leads to a later state, and so does any other unless it is `cyclic`."""
    random, arcs = np.random.default_rng(seed), [(q, q + 1, "ab"[q % 2], 0.3) for q in range(states - 1)]
    for q, r, symbol in zip(
        *random.integers(states, size=(2, 14)).tolist(), random.choice(["a", "b", None], 14), strict=True
    ):
        if q < r or (cyclic and symbol):
            arcs.append((q, r, symbol, random.uniform(0.5 if cyclic else -1, 2)))
    return arcs, {states - 1: 0.2, 1: 1.0}


def weight_of(text, arcs, finals, states=4):
    matrices = {symbol: np.zeros((states, states)) for symbol in ("a", "b", "u", None)}
    for q, r, symbol, cost in arcs:
        matrices[symbol][q, r] += np.exp(-cost)
    vector = (closure := np.linalg.inv(np.eye(states) - matrices[None]))[0]
    for symbol in text:
        vector = vector @ matrices[symbol] @ closure
    return sum(vector[state] * np.exp(-cost) for state, cost in finals.items())


def short_model(shape):
    """A model whose sequences are nearly all short, and their probabilities."""
    if shape != "whole":
        return enumerated(shape, end=15.0)[:2]
    source = Derived(3, 9, scales=[15, 1, 1, 1])
    model, source.kraus = source.model(), source.whole_kraus
    return model, {spell(model, ids): source.probability((*ids, 0)) for ids in all_sequences([1, 2], 7)}


@pytest.mark.parametrize("shape", [SHAPES[2], SHAPES[3], SHAPES[6], "whole"])
@pytest.mark.parametrize("cyclic", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_every_query_agrees_with_enumeration(shape, cyclic, seed):
    (model, table), (arcs, finals) = short_model(shape), random_acceptor(seed, cyclic)
    acceptor = model.acceptor(arcs, finals)
    masses = +Counter({text: p * weight_of(text, arcs, finals) for text, p in table.items() if "u" not in text})
    total = masses.total()
    assert model.probability(acceptor) == pytest.approx(total, rel=SINGLE)
    expected = [(text, pytest.approx(np.log(mass), abs=SINGLE), True) for text, mass in masses.most_common(5)]
    assert [(match.sequence, match.logprob, match.proven) for match in model.best(acceptor, 5)] == expected

    lengths, pairs = np.zeros(8), Counter()
    for text, mass in masses.items():
        lengths[len(text)] += mass / total
        for pair in pairwise(["<s>", *text, "</s>"]):
            pairs[pair] += mass / total
    assert model.lengths(acceptor, max_length=7).probabilities == pytest.approx(lengths, abs=SINGLE)
    found = model.expected_counts(acceptor).pairs
    assert found == pytest.approx({pair: pairs[pair] for pair in found}, abs=SINGLE)

    drawn = Counter(model.sample(5000, pattern=acceptor, seed=0))
    common = {text: 5000 * mass / total for text, mass in masses.items() if mass > 0.003 * total}
    observed, scale = [drawn[text] for text in common], sum(drawn[text] for text in common) / sum(common.values())
    assert scale == pytest.approx(1, abs=0.01)
    assert len(common) == 1 or chisquare(observed, scale * np.array(list(common.values()))).pvalue > 1e-3


@given(expressions(), expressions())
def test_intersections_and_differences_of_patterns_are_patterns(first, second):
    model = enumerated(SHAPES[3])[0]
    for combine, wanted in ((Pattern.__and__, True), (Pattern.__sub__, False)):
        expected = [text for text in TEXTS if re.fullmatch(first, text) and bool(re.fullmatch(second, text)) == wanted]
        try:
            pattern = combine(model.compile(first), model.compile(second))
        except BornlmError:
            assert not expected
        else:
            assert [text for text in TEXTS if accepts(pattern, text)] == expected


@pytest.mark.parametrize("shape", [SHAPES[2], "whole"])
def test_weights_multiply_and_sets_can_be_taken_away(shape):
    (model, table), first, second = short_model(shape), random_acceptor(0, True), random_acceptor(4, True)
    one, other, words = model.acceptor(*first), model.acceptor(*second), model.word_list(["a", "ab", "ab", "", "bab"])
    listed = {"a", "ab", "", "bab"}
    for acceptor, weight in [
        (one & other, lambda text: weight_of(text, *first) * weight_of(text, *second)),
        (one - model.compile(".*b"), lambda text: weight_of(text, *first) * (not text.endswith("b"))),
        (model.compile(".*b") & one, lambda text: weight_of(text, *first) * text.endswith("b")),
        (one - words, lambda text: weight_of(text, *first) * (text not in listed)),
        (words, listed.__contains__),
        (~words, lambda text: text not in listed),
        (model.compile("a.*") - words, lambda text: text.startswith("a") and text not in listed),
        (
            model.word_list(["a", "b", "a"], [1, -2, 3]),
            lambda text: {"a": np.exp(-1) + np.exp(-3), "b": np.exp(2)}.get(text, 0),
        ),
    ]:
        masses = Counter({text: p * weight(text) for text, p in table.items()})
        assert model.probability(acceptor) == pytest.approx(masses.total(), rel=1e-4)
        assert [plain(match.sequence) for match in model.best(acceptor, 2)] == [
            text for text, _ in masses.most_common(2)
        ]
    assert model.probability(pickle.loads(pickle.dumps(one))) == model.probability(one)


def test_a_word_list_of_one_length_has_gaps_and_leaves_out_what_cannot_be_spelled():
    model, table = short_model("whole")
    with pytest.warns(BornlmWarning, match="unknown to the model"):
        words = model.word_list(["aab", "ABB", "axb"])
    total = table["aab"] + table["abb"]
    assert model.fill(words).gaps == {
        2: pytest.approx({"a": table["aab"] / total, "b": table["abb"] / total}, rel=SINGLE)
    }
    assert sorted(model.sample(2, pattern=words, unique=True)) == ["aab", "abb"]
    assert model.gaps(model.word_list(["a", "ab"])) == {}


def test_acceptors_that_make_no_sense_are_refused():
    model = short_model("whole")[0]
    for call, message in [
        (lambda: model.acceptor([(0, 1, "x")], [1]), 'no symbol "x"'),
        (lambda: model.acceptor([(0, 1, "a")], [2]), "no path from"),
        (lambda: model.acceptor([(0, 1, None), (1, 0, None)], [1]), "cycle of arcs that read nothing"),
        (lambda: model.acceptor([(0, 1, "a", float("nan"))], [1]), "a cost must be a finite number"),
        (lambda: model.acceptor([([], 1, "a")], [1]), "a state is named"),
        (lambda: model.probability(model.acceptor([(0, 0, "a", -9)], [0])), "sum to infinity"),
        (lambda: model.word_list(["a"], [1, 2]), "1 words, and 2"),
        (lambda: model.word_list([]), "no word"),
        (lambda: model.compile("a") & model.compile("b"), "accepted by both"),
        (lambda: model.compile("a") - model.word_list(["a"], [1]), "only a set"),
        (lambda: model.compile("a") & "a", "must be an acceptor"),
        (lambda: model.compile("a") & enumerated(SHAPES[0])[0].compile("a"), "different vocabularies"),
    ]:
        with pytest.raises(BornlmError, match=message):
            call()


def test_the_commands_narrow_a_pattern_down(command, tmp_path):
    model, table = short_model("whole")
    model.save("model")
    (tmp_path / "words").write_text("ab\nabb\naab\nb\n")
    options = "--and", ".*b", "--and-not", ".*bb", "--within", "words"
    assert [row["sequence"] for row in command("best", "model", "a.*", *options).rows] == ["ab", "aab"]
    assert float(command("prob", "model", "a.*", *options).out.split()[1]) == pytest.approx(
        table["ab"] + table["aab"], rel=1e-4
    )
    assert set(command("sample", "model", "-n", 3, "--unique", *options).out.split()) == {"ab", "aab", "b"}
    assert len(command("stats", "model", "--within", "words").rows) == 4
