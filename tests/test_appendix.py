"""Basile and Tamburini's appendix, against its formulae written out literally, in double precision."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from oracles import complex_normal
from scipy.linalg import fractional_matrix_power
from scipy.stats import unitary_group

from bornlm import BornlmError, appendix
from bornlm.appendix import Unitaries

SEQUENCES = [[0, 2, 1, 1], [1], [2, 0], [1, 2, 2, 0, 1]]


def example(D=2, p=3, spectrum="generic", N=3):
    random = np.random.default_rng(D + p)
    matrices = np.array([unitary_group.rvs(D * N, random_state=random) for _ in range(p)])
    if spectrum == "identity":
        matrices[p // 2] = np.eye(D * N)
    U = Unitaries.from_matrices(matrices, random.normal(size=(N, p)))
    if isinstance(spectrum, float):
        U.phases[:, 1] = U.phases[:, 0] + spectrum
    root = complex_normal(random, D * N, D * N)
    return U, root @ root.conj().T / np.sum(np.abs(root) ** 2)


def factors(matrices, alpha):
    return [fractional_matrix_power(u, a) for u, a in zip(matrices, alpha, strict=True)]


def equation_3(matrices, alpha, rho, words):
    for k, w in enumerate(words):
        if k:
            V = reduce(np.matmul, factors(matrices, alpha[words[k - 1]]))
            rho = V.conj().T @ rho @ V
        projector = np.kron(np.eye(len(rho) // len(alpha)), np.diag(np.eye(len(alpha))[w]))
        rho = projector @ rho @ projector
    return np.trace(rho).real


def equation_6(U, rho, words, j):
    size, S = len(rho), U.eigenvectors[j]
    Q = [np.eye(size)[w :: U.words] for w in words]
    T = [Q[k] @ appendix.V(U, words[k]) @ Q[k + 1].T for k in range(len(words) - 1)]

    def product(matrices, size=U.memory):
        return reduce(np.matmul, matrices, np.eye(size))

    total = np.zeros((size, size), complex)
    for k, w in enumerate(words[:-1]):
        powers = [U.power(i, a) for i, a in enumerate(U.alpha[w])]
        middle = product(T[:k]).conj().T @ (Q[0] @ rho @ Q[0].T) @ product(T) @ product(T[k + 1 :]).conj().T
        inner = (
            product(powers[:j], size).conj().T @ Q[k].T @ middle @ Q[k + 1] @ product(powers[j + 1 :], size).conj().T
        )
        total += (S.conj().T @ inner @ S) * appendix.C(U, j, U.alpha[w, j])
    return 2 * S @ total @ S.conj().T


@pytest.mark.parametrize(("D", "p"), [(1, 1), (2, 3), (3, 2)])
def test_equation_4_equals_the_dense_trace(D, p):
    U, rho = example(D, p)
    np.testing.assert_allclose(appendix.V(U, 1), reduce(np.matmul, factors(U.matrices, U.alpha[1])), atol=1e-12)
    literal = [equation_3(U.matrices, U.alpha, rho, words) for words in SEQUENCES]
    assert appendix.probability(U, rho, SEQUENCES) == pytest.approx(literal, rel=1e-11)


def test_c_is_the_quotient_or_its_limit():
    U, _ = example()
    u = np.exp(-1j * U.phases[0])
    with np.errstate(invalid="ignore"):
        expected = (u[:, None] ** 0.7 - u**0.7) / (u[:, None] - u)
    np.fill_diagonal(expected, 0.7 * u**-0.3)
    np.testing.assert_allclose(appendix.C(U, 0, 0.7), expected, atol=1e-12)


@pytest.mark.parametrize("spectrum", ["generic", "identity", 0.0, 1e-12, 1e-8, 5e-6, 7e-6, 1e-4])
@pytest.mark.parametrize(("D", "p"), [(1, 2), (2, 3)])
def test_equation_6_equals_the_fast_form_and_finite_differences(D, p, spectrum):
    U, rho = example(D, p, spectrum)
    fast = appendix.gradient(U, rho, SEQUENCES)
    literal = np.array([[equation_6(U, rho, words, j) for j in range(p)] for words in SEQUENCES])
    np.testing.assert_allclose(fast, literal.sum(0), atol=1e-9)
    divided = np.tensordot(1 / appendix.probability(U, rho, SEQUENCES), literal, 1)
    np.testing.assert_allclose(appendix.gradient(U, rho, SEQUENCES, log=True), divided, atol=1e-7 * abs(divided).max())

    Z = complex_normal(np.random.default_rng(0), *fast.shape)  # not along the unitary group
    up, down = (sum(equation_3(U.matrices + t * Z, U.alpha, rho, w) for w in SEQUENCES) for t in (1e-6, -1e-6))
    assert np.vdot(Z, fast).real == pytest.approx((up - down) / 2e-6, rel=1e-6)


def test_at_the_branch_cut_c_grows_unless_alpha_is_whole():
    U, _ = example()
    U.phases[0, :2] = np.pi - 1e-6, 1e-6 - np.pi
    assert abs(appendix.C(U, 0, 0.5)[0, 1]) == pytest.approx(1e6, rel=1e-3)
    assert abs(appendix.C(U, 0, 2.0)[0, 1]) == pytest.approx(2, rel=1e-3)


def test_the_phases_choose_the_branch():
    U, _ = example()
    other = replace(U, phases=U.phases + 2 * np.pi * (np.arange(6) == 0))
    np.testing.assert_allclose(other.matrices, U.matrices, atol=1e-12)
    assert np.abs(appendix.V(other, 0) - appendix.V(U, 0)).max() > 0.01


def test_bad_arguments():
    U, rho = example()
    for sequences in ([], [[]], [[3]]):
        with pytest.raises(BornlmError, match="words from 0 to 2"):
            appendix.gradient(U, rho, sequences)
    with pytest.raises(BornlmError, match="not unitary"):
        Unitaries.from_matrices(2 * U.matrices, U.alpha)
