"""Equations (2), (4) and (6). Words are numbers from 0 to N - 1, and j counts from 0."""

import operator
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
from numpy import ndarray as Array

from bornlm.appendix.stack import Stack, coincide
from bornlm.appendix.unitaries import Unitaries
from bornlm.arrays import finite_array
from bornlm.compute import planes
from bornlm.errors import BornlmError, check_type, finite_number, whole_number, yes_or_no
from bornlm.instrument.gradient import Batch, Sweep


def V(U: Unitaries, w: int) -> Array:
    """Equation (2): the product over j of U_j^alpha_j(w)."""
    w = _word(U, w)
    return reduce(np.matmul, (U.power(j, exponent) for j, exponent in enumerate(U.alpha[w])))


def T(U: Unitaries) -> Array:
    """Every block at once: T(U)[w, w'][i, j] = V(w)[N i + w, N j + w'], so T^(k) = T(U)[w_{k-1}, w_k]."""
    _check_unitaries(U)
    return Stack(U).blocks


def R(U: Unitaries, rho_0: Array, w: int) -> Array:
    """R[i, j] = rho_0[N i + w, N j + w], for the first word w."""
    return _first_block(U, _start_state(U, rho_0), _word(U, w))


def probability(U: Unitaries, rho_0: Array, sequences: Sequence[Sequence[int]]) -> Array:
    """Equation (4), tr(T^H R T) with T = T^(2) ... T^(n), for each sequence."""
    rho_0, sequences = _start_state(U, rho_0), _sequences(U, sequences)
    blocks, identity = T(U), np.eye(U.memory)
    products = (reduce(np.matmul, (blocks[pair] for pair in pairwise(words)), identity) for words in sequences)
    return np.array(
        [np.trace(t.conj().T @ _first_block(U, rho_0, w[0]) @ t).real for t, w in zip(products, sequences, strict=True)]
    )


def C(U: Unitaries, j: int, alpha: float) -> Array:
    """C_j(alpha)[A, B] = (conj(u_A)^alpha - conj(u_B)^alpha) / (conj(u_A) - conj(u_B)), or its limit.

    The limit is taken where the *phases* meet. Where eigenvalues meet across the branch cut, with phases 2 pi apart,
    U^alpha jumps and has no derivative: C grows as one over their distance, unless alpha is a whole number.
    """
    _check_unitaries(U)
    theta, alpha = U.phases[whole_number("`j`", j, 0, len(U.phases) - 1)], finite_number("`alpha`", alpha)
    close, half_gap = coincide(theta), (theta[:, None] - theta) / 2
    ratio = np.where(close, alpha, np.sin(alpha * half_gap) / np.where(close, 1, np.sin(half_gap)))
    return ratio * np.exp(-0.5j * (alpha - 1) * (theta[:, None] + theta))


def gradient(U: Unitaries, rho_0: Array, sequences: Sequence[Sequence[int]], *, log: bool = False) -> Array:
    """Equation (6), summed over the sequences: G, shaped (p, DN, DN), with dP = Re sum_j tr(dU_j^H G_j).

    With `log`, each sequence's term is divided by its probability, without underflow: the gradient of log P.
    It costs O(p) products of DN x DN matrices for the whole batch, and a few D x D ones for each token.
    """
    rho_0, sequences, log = _start_state(U, rho_0), _sequences(U, sequences), yes_or_no("log", log)
    stack, real, words = Stack(U), U.phases.dtype, U.words
    tokens, stops = np.concatenate(sequences), np.cumsum([len(sequence) for sequence in sequences])
    starts = np.append(0, stops[:-1])
    slots = (np.roll(tokens, 1) * words + tokens).astype(np.int32)
    weights = np.ones(len(starts)) if log else probability(U, rho_0, sequences)
    possible = np.flatnonzero(weights > 0)
    first_states = planes.pack(np.array([_first_block(U, rho_0, w) for w in range(words)]), real)

    operators = planes.to_planes(stack.blocks.reshape(-1, 1, U.memory, U.memory), real)
    sweep = Sweep(operators, first_states[0], int((stops - starts).max()), threads=1)
    columns = starts + 1, stops, weights, tokens[starts].astype(np.int64), np.full(len(starts), -1)
    sweep.run(Batch(*(column[possible] for column in columns)), slots, first_states)
    factors = stack.factors(sweep.total(U.memory).reshape(stack.blocks.shape))
    return np.array([stack.gradient(factor) for factor in factors])[::-1]


def _first_block(U: Unitaries, rho_0: Array, w: int) -> Array:
    return rho_0[w :: U.words, w :: U.words]


def _check_unitaries(U: Unitaries) -> None:
    check_type("`U`", U, Unitaries, "a Unitaries, such as a paper model's `unitaries`")


def _word(U: Unitaries, w: int) -> int:
    _check_unitaries(U)
    return whole_number("`w`", w, 0, U.words - 1)


def _start_state(U: Unitaries, rho_0: Array) -> Array:
    _check_unitaries(U)
    rho_0 = finite_array("`rho_0`", rho_0, 2)
    if rho_0.shape != U.eigenvectors.shape[1:]:
        raise BornlmError(f"`rho_0` must be DN x DN, which is {U.eigenvectors.shape[1:]}")
    return rho_0


def _sequences(U: Unitaries, sequences: Sequence[Sequence[int]]) -> list[list[int]]:
    try:
        checked = [list(map(operator.index, words)) for words in sequences]
    except TypeError:
        checked = []
    if not checked or not all(words and min(words) >= 0 and max(words) < U.words for words in checked):
        raise BornlmError(f"give one or more sequences, each of one or more words from 0 to {U.words - 1}")
    return checked
