import json
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from oracles import Factored, Literal, complex_normal
from scipy.linalg import expm
from scipy.stats import chisquare
from view_oracles import chen_state, exact_counts, spelled, transducer

import bornlm
from bornlm import BornlmError, views
from bornlm.circuits.synthesis import cnots_for, synthesise

openqasm3 = pytest.importorskip("openqasm3")
qasm3 = pytest.importorskip("qiskit.qasm3")
Operator = pytest.importorskip("qiskit.quantum_info").Operator

SHOTS = 2000


def by_last_symbol(**shape):
    literal = Literal(contexts=4, symbols=4, **shape)
    literal.next_context[:] = np.arange(4)
    return literal


def outcome_probabilities(probability, names, steps):
    """Every sequence that ends within `steps`, and every prefix that does not."""
    others = range(1, len(names))
    outcomes = [(*ids, 0) for length in range(steps) for ids in product(others, repeat=length)]
    return {tuple(names[i] for i in ids): probability(ids) for ids in [*outcomes, *product(others, repeat=steps)]}


def p_value(counts, probabilities):
    """Pearson's test, with the rarest outcomes pooled until they are expected five times."""
    assert set(counts) <= set(probabilities)
    assert sum(probabilities.values()) == pytest.approx(1, abs=1e-4)
    order = sorted(probabilities, key=probabilities.get)
    observed, expected = np.array([[counts[outcome], probabilities[outcome]] for outcome in order]).T
    expected *= observed.sum() / expected.sum()
    cuts = [0, *range(max(np.searchsorted(expected, 5), np.searchsorted(expected.cumsum(), 5) + 1), len(order))]
    test = chisquare(np.add.reduceat(observed, cuts), np.add.reduceat(expected, cuts))
    print(f"chi-squared {test.statistic:.1f} on {len(cuts) - 1} degrees of freedom, p = {test.pvalue:.3g}")
    return test.pvalue


def reloaded(exported):
    return replace(exported, qiskit=qasm3.loads(exported.qasm()))


MODELS = {
    "last symbol": by_last_symbol(memory=2),
    "one context, padded": Literal(contexts=1, symbols=3, rank=3, memory=3),
    "any automaton": Literal(contexts=3, symbols=4, rank=1, memory=2),
    "factored": Factored(contexts=3, symbols=3, rank=1, memory=2),
    "no memory": by_last_symbol(rank=1, memory=1),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_qasm_text_gives_exactly_the_models_probabilities(name):
    """A few thousand shots are too few to tell K from its conjugate; this does."""
    literal = MODELS[name]
    exported = reloaded(views.circuit(literal.model(), steps=3))
    expected = outcome_probabilities(literal.probability, exported.names, 3)
    assert dict(exported.read(exact_counts(exported.qiskit))) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_a_branch_holds_only_gates(name):
    """Hardware allows no branch, measurement or reset inside a branch."""
    program = views.circuit(MODELS[name].model(), steps=4).qiskit
    blocks = [block for step in program.data if step.name == "if_else" for block in step.operation.blocks]
    assert blocks
    assert not {step.name for block in blocks for step in block.data} & {"if_else", "measure", "reset"}


@pytest.mark.parametrize("name", ["last symbol", "any automaton"])
def test_aer_samples_the_model(name):
    literal, other = MODELS[name], by_last_symbol(seed=1, memory=2)
    exported = views.circuit(literal.model(), steps=3)
    counts = exported.run(SHOTS, seed=1)
    assert p_value(counts, outcome_probabilities(literal.probability, exported.names, 3)) > 0.01
    assert p_value(counts, outcome_probabilities(other.probability, exported.names, 3)) < 1e-6


@pytest.mark.parametrize("family", ["free", "paper"])
def test_a_trained_model_is_sampled_with_its_own_probabilities(family):
    model = bornlm.train(["ab", "aab", "b", "bba", "a"] * 20, unit="char", family=family, memory=2, epochs=2)
    names = model.vocabulary.names

    def probability(ids):
        return np.exp(-model.surprisal([[names[i] for i in ids if i]])[0][: len(ids)].sum())

    assert (
        p_value(views.circuit(model, steps=4).run(SHOTS, seed=1), outcome_probabilities(probability, names, 4)) > 0.01
    )


def test_neighbouring_seeds_share_no_more_shots_than_chance():
    exported = views.circuit(MODELS["no memory"].model(), steps=4)
    assert (exported.run(300, seed=1) - exported.run(300, seed=2)).total() > 10


def test_the_transducer_circuit_is_u():
    model = transducer()
    expected = np.eye(8, dtype=complex)
    expected[:6, :6] = expm(-1j * model.hamiltonian)
    exported = views.circuit(model)
    assert np.allclose(Operator(exported.qiskit).data, expected)
    assert Operator(qasm3.loads(exported.qasm())).equiv(expected)
    with pytest.raises(BornlmError, match="measures nothing"):
        exported.run()


def test_the_transducer_circuit_measures_the_evolved_source():
    model = transducer()
    weights = np.abs(expm(-1j * model.hamiltonian) @ chen_state(model, "c a")) ** 2
    expected = {("a",): weights[0], ("b",): weights[1], ("c",): weights[2], ("<extra>",): weights[3:].sum()}
    assert p_value(reloaded(views.circuit(model, source="c a")).run(SHOTS, seed=1), expected) > 0.01


def test_a_transducer_of_one_word_has_one_qubit():
    assert views.circuit(transducer(["a"], 1), source="a").run(5) == {("a",): 5}


def test_symbols_stay_in_their_comments():
    symbols = ["*/x", "ʃ", 'a"\\', "\rreset\u2028symbol;", "\x85"]
    text = views.circuit(spelled(symbols, contexts=1, rank=1, memory=1), steps=1).qasm()
    plain = views.circuit(spelled("abcde", contexts=1, rank=1, memory=1), steps=1).qasm()
    assert openqasm3.dumps(openqasm3.parse(text)) == openqasm3.dumps(openqasm3.parse(plain))
    listed = [json.loads(match[1]) for line in text.splitlines() if (match := re.fullmatch(r"// \d+: (.*)", line))]
    assert listed == ["</s>", *symbols, "<unk>"]
    assert '"ʃ"' in text


def test_each_gate_is_defined_once_however_many_steps():
    text = views.circuit(MODELS["last symbol"].model(), steps=6).qasm()
    assert re.findall(r"^gate (\w+)", text, re.M) == ["weights", "eigenvectors", "context_3", "context_1", "context_2"]


def test_counts_from_elsewhere_are_read():
    exported = views.circuit(Literal(contexts=1, symbols=3, rank=1, memory=2).model(), steps=2)
    counts = {"1 00 01": 3, "00001": 4, "0 01 00": 1, "0 11 10": 2}
    assert exported.read(counts) == {("a", "</s>"): 7, ("</s>",): 1, ("<unk>", "<invalid>"): 2}
    with pytest.raises(BornlmError, match="5 bits"):
        exported.read({"0x3": 1})


@pytest.mark.parametrize(("inputs", "outputs"), [(2, 5), (5, 5)])
def test_the_estimate_of_the_size_is_close(inputs, outputs):
    isometry = np.linalg.qr(complex_normal(np.random.default_rng(0), 2**outputs, 2**inputs))[0]
    assert synthesise(isometry, "g").definition.count_ops()["cx"] == pytest.approx(cnots_for(inputs, outputs), rel=0.15)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (
            spelled("abcdefghijklmnopqrstuvwxyz", contexts=28, memory=16),
            {},
            r"28 contexts, 26 symbols, memory 16 and rank 2 would take 10 qubits and about 458,752 CNOTs.*`memory=8`$",
        ),
        (spelled("abcdef", contexts=2000, memory=2), {}, "`memory=16` and `order=2`$"),
        (transducer(states=513), {}, "513 states would take 10 qubits"),
        (Literal(contexts=30).model(), {"steps": 1000}, "120,000 branches.*`steps=833`"),
        (Literal().model(), {"steps": 0}, "`steps` must be"),
        (Literal().model(), {"source": "a"}, "this is a language model"),
        (transducer(), {"steps": 2}, "this is a paper transducer"),
        (transducer(), {"source": "z"}, "never saw"),
        ("model.bornlm", {}, "not a str"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(BornlmError, match=message):
        views.circuit(model, **options)


@pytest.mark.parametrize("memory", [2, 3])
def test_a_model_with_nearly_equal_operators_is_synthesised(memory):
    """Qiskit's first decomposition of these raises an error."""
    model = bornlm.train(["a b c"], memory=memory, order=2)
    counts = views.circuit(model, steps=2).run(500, 0)
    expected = model.next_probabilities()["a"] * model.next_probabilities("a")["b"]
    assert counts["a", "b"] / 500 == pytest.approx(expected, abs=0.07)
