import json
from math import inf, log

import numpy as np
import pytest
from oracles import Factored, Literal
from view_oracles import one_context, transducer

from bornlm import BornlmError, views
from bornlm.queries.arnoldi import leading_eigenvalues


def dense_moduli(literal, symbols):
    """Of the transfer matrix written out with Kronecker products, on the contexts that can be reached."""
    contexts, size = len(literal.kraus), len(literal.start) ** 2
    matrix, reached = np.zeros((contexts, size, contexts, size), complex), [literal.start_context]
    for c in reached:
        for w in symbols:
            following = literal.next_context[c, w]
            matrix[following, :, c] += sum(np.kron(k.conj().T, k.T) for k in literal.kraus[c, w])
            reached += [following] * (following not in reached)
    return np.sort(np.abs(np.linalg.eigvals(matrix.reshape(contexts * size, -1))))[::-1]


@pytest.mark.parametrize("kind", [Literal, Factored])
@pytest.mark.parametrize(("contexts", "rank", "memory"), [(1, 1, 2), (4, 1, 1), (5, 2, 3), (8, 2, 5), (2, 1, 9)])
@pytest.mark.parametrize("saw_unknown", [True, False])
def test_the_spectrum_is_that_of_the_dense_matrix(kind, contexts, rank, memory, saw_unknown):
    literal = kind(seed=1, contexts=contexts, symbols=5, rank=rank, memory=memory)
    largest, second = dense_moduli(literal, range(1, 4 + saw_unknown))[:2]
    found = views.memory_spectrum(literal.model(saw_unknown))
    assert found.converged
    assert found[:3] == pytest.approx((largest, second, -1 / log(second / largest)), rel=1e-3)


def test_the_quick_settings_for_large_models_agree(monkeypatch):
    monkeypatch.setattr("bornlm.queries.spectrum.SMALL", 0)
    monkeypatch.setattr("bornlm.queries.spectrum.BASIS", 0)
    literal = Factored(contexts=8, symbols=5, memory=5)
    assert views.memory_spectrum(literal.model())[:2] == pytest.approx(dense_moduli(literal, range(1, 5))[:2], rel=0.02)


def test_a_bit_that_flips_at_a_known_rate():
    """It is read at each step and then flipped with probability 0.1, so its correlation falls by 0.8."""
    moves = [np.sqrt(0.9 if i == j else 0.1) * np.outer(np.eye(2)[i], np.eye(2)[j]) for i in (0, 1) for j in (0, 1)]
    assert views.memory_spectrum(one_context(*moves, end=0.3))[:3] == pytest.approx((0.7, 0.56, -1 / log(0.8)))


@pytest.mark.parametrize(
    "operators",
    [(np.diag([1, 0]), np.diag([0, 1])), (np.diag(np.exp(1j * np.arange(9) ** 2)),), (np.eye(3),)],
    ids=["a conserved bit", "a unitary", "the identity"],
)
def test_a_memory_that_never_fades(operators):
    assert views.memory_spectrum(one_context(*operators)).length == inf
    assert views.inspect(one_context(*operators))["spectrum"]["length"] is None


def test_no_memory():
    assert views.memory_spectrum(one_context(np.eye(1)))[:3] == pytest.approx((0.8, 0, 0))


def test_running_out_of_steps_is_reported():
    scales = np.linspace(0, 1, 500)
    values, converged = leading_eigenvalues(lambda vector: scales * vector, np.ones((1, 500)), 12, 30, 1e-6)
    assert not converged
    assert values == pytest.approx([1, 1], abs=0.05)


def test_a_language_models_report():
    literal = Literal(contexts=3, symbols=4, rank=2, memory=3)
    literal.kraus *= 1.0001
    report = views.inspect(literal.model())
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    assert report["shape"] == {"memory": 3, "rank": 2, "contexts": 3, "factored": False, "stored_matrices": 24}
    assert report["inventory"] == {"unit": "char", "saw_unknown": True, "symbols": ["a", "b"]}
    assert report["constraint_error"] == pytest.approx(2e-4, rel=0.01)
    assert "spectrum" not in views.inspect(literal.model(), spectrum=False)


def test_a_transducers_report():
    report = views.inspect(transducer())
    assert report["shape"] == {"words": 3, "states": 6, "longest_source": 200}
    assert report["inventory"]["target_words"] == ["a", "b", "c"]
    assert report["constraint_error"] < 1e-12
    with pytest.raises(BornlmError, match="needs a language model"):
        views.memory_spectrum(transducer())
