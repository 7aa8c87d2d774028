"""Equations (2), (4) and (6). Words are numbers from 0 to N - 1, and j counts from 0."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
from numpy import ndarray as Array

from bornlm.appendix.stack import Stack, coincide
from bornlm.appendix.unitaries import Unitaries
from bornlm.compute import planes
from bornlm.errors import BornlmError
from bornlm.instrument.gradient import Batch, Sweep


def V(U: Unitaries, w: int) -> Array:
    """Equation (2): the product over j of U_j^alpha_j(w)."""
    return reduce(np.matmul, (U.power(j, exponent) for j, exponent in enumerate(U.alpha[w])))


def T(U: Unitaries) -> Array:
    """Every block at once: T(U)[w, w'][i, j] = V(w)[N i + w, N j + w'], so T^(k) = T(U)[w_{k-1}, w_k]."""
    return Stack(U).blocks


def R(U: Unitaries, rho_0: Array, w: int) -> Array:
    """R[i, j] = rho_0[N i + w, N j + w], for the first word w."""
    return rho_0[w :: U.words, w :: U.words]


def probability(U: Unitaries, rho_0: Array, sequences: Sequence[Sequence[int]]) -> Array:
    """Equation (4), tr(T^H R T) with T = T^(2) ... T^(n), for each sequence."""
    _check(U, rho_0, sequences)
    blocks, identity = T(U), np.eye(U.memory)
    products = (reduce(np.matmul, (blocks[pair] for pair in pairwise(words)), identity) for words in sequences)
    return np.array(
        [np.trace(t.conj().T @ R(U, rho_0, w[0]) @ t).real for t, w in zip(products, sequences, strict=True)]
    )


def C(U: Unitaries, j: int, alpha: float) -> Array:
    """C_j(alpha)[A, B] = (conj(u_A)^alpha - conj(u_B)^alpha) / (conj(u_A) - conj(u_B)), or its limit.

    The limit is taken where the *phases* meet. Where eigenvalues meet across the branch cut, with phases 2 pi apart,
    U^alpha jumps and has no derivative: C grows as one over their distance, unless alpha is a whole number.
    """
    theta = U.phases[j]
    close, half_gap = coincide(theta), (theta[:, None] - theta) / 2
    ratio = np.where(close, alpha, np.sin(alpha * half_gap) / np.where(close, 1, np.sin(half_gap)))
    return ratio * np.exp(-0.5j * (alpha - 1) * (theta[:, None] + theta))


def gradient(U: Unitaries, rho_0: Array, sequences: Sequence[Sequence[int]], *, log: bool = False) -> Array:
    """Equation (6), summed over the sequences: G, shaped (p, DN, DN), with dP = Re sum_j tr(dU_j^H G_j).

    With `log`, each sequence's term is divided by its probability, without underflow: the gradient of log P.
    It costs O(p) products of DN x DN matrices for the whole batch, and a few D x D ones for each token.
    """
    _check(U, rho_0, sequences)
    stack, real, words = Stack(U), U.phases.dtype, U.words
    tokens, stops = np.concatenate(sequences), np.cumsum([len(sequence) for sequence in sequences])
    starts = np.append(0, stops[:-1])
    slots = (np.roll(tokens, 1) * words + tokens).astype(np.int32)
    weights = np.ones(len(starts)) if log else probability(U, rho_0, sequences)
    possible = np.flatnonzero(weights > 0)
    first_states = planes.pack(np.array([R(U, rho_0, w) for w in range(words)]), real)

    operators = planes.to_planes(stack.blocks.reshape(-1, 1, U.memory, U.memory), real)
    sweep = Sweep(operators, slots, first_states[0], int((stops - starts).max()), threads=1)
    columns = starts + 1, stops, weights, tokens[starts].astype(np.int64), np.full(len(starts), -1)
    sweep.run(Batch(*(column[possible] for column in columns)), first_states)
    factors = stack.factors(sweep.total(U.memory).reshape(stack.blocks.shape))
    return np.array([stack.gradient(factor) for factor in factors])[::-1]


def _check(U: Unitaries, rho_0: Array, sequences: Sequence[Sequence[int]]) -> None:
    if rho_0.shape != U.eigenvectors.shape[1:]:
        raise BornlmError(f"rho_0 must be DN x DN, which is {U.eigenvectors.shape[1:]}")
    if not len(sequences) or not all(len(w) and min(w) >= 0 and max(w) < U.words for w in sequences):
        raise BornlmError(f"give one or more sequences, each of one or more words from 0 to {U.words - 1}")
