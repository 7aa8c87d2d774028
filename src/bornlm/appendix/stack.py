"""All the blocks T, and the way back from them, in O(p) products of DN x DN matrices.

Only the D rows of V(w) that belong to w are ever used. Stacked over all w they form one DN x DN matrix, and in U_j's
eigenbasis the factor U_j^alpha_j(w) only multiplies entry (A, B) by a phase, that of row A's word and eigenvalue B.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.appendix.unitaries import Unitaries


class Factor(NamedTuple):
    """What the gradients need of one U_j, in its eigenbasis. Arrays are (D, N, DN): ancilla, word, eigenvalue."""

    j: int
    before: Array  # the stacked rows of V^{<j} S
    after: Array  # those of V^{<j} U^alpha S
    pulled: Array  # the gradient with respect to `after`
    numerator: Array  # (DN, DN): the sum over words of L_w R_w times the numerator of C_j(alpha_j(w))

    @property
    def turning(self) -> Array:
        """The gradient with respect to each angle alpha_j(w) theta_B: (N, DN)."""
        return (self.after.conj() * self.pulled).imag.sum(0)


class Stack:
    def __init__(self, unitaries: Unitaries) -> None:
        self.unitaries, vectors = unitaries, unitaries.eigenvectors
        self._shape = unitaries.memory, unitaries.words, -1
        angles = unitaries.alpha.T[:, :, None] * unitaries.phases[:, None, :]
        self._turns = np.cos(angles) + 1j * np.sin(angles)
        self._changes = [first.conj().T @ second for first, second in pairwise(vectors)]
        self._changes.append(vectors[-1].conj().T)
        self._before, self._after, rows = [], [], vectors[0]
        for turn, change in zip(self._turns, self._changes, strict=True):
            self._before.append(rows.reshape(self._shape))
            self._after.append(self._before[-1] * turn)
            rows = _square(self._after[-1]) @ change
        # blocks[w, w', i, j] = V(w)[N i + w, N j + w']
        self.blocks = rows.reshape(2 * self._shape[:2]).transpose(1, 3, 0, 2)

    def factors(self, block_gradient: Array) -> Iterator[Factor]:
        """From the last unitary to the first, given the gradient with respect to `blocks`."""
        back = block_gradient.transpose(2, 0, 3, 1).reshape(self._shape)
        for j in reversed(range(len(self._turns))):
            pulled = (_square(back) @ self._changes[j].conj().T).reshape(self._shape)
            back = pulled * self._turns[j].conj()
            before, after = self._before[j], self._after[j]
            numerator = _square(after).conj().T @ _square(pulled)
            numerator -= _square(before).conj().T @ _square(back)
            yield Factor(j, before, after, pulled, numerator)

    def gradient(self, factor: Factor) -> Array:
        """Equation (6): the gradient with respect to U_j, with no constraint."""
        theta, alpha = self.unitaries.phases[factor.j], self.unitaries.alpha[:, factor.j, None]
        vectors = self.unitaries.eigenvectors[factor.j]
        conjugates = np.exp(-1j * theta)
        close = coincide(theta)
        inner = factor.numerator / np.where(close, 1, conjugates[:, None] - conjugates)
        # Where eigenvalues meet, C is alpha conj(u_A)^((alpha - 1) / 2) conj(u_B)^((alpha - 1) / 2), to second order.
        half = np.exp(-0.5j * (alpha - 1) * theta)
        left, right = _square(factor.before.conj() * (alpha * half)), _square(factor.pulled * half)
        np.fill_diagonal(inner, np.einsum("ra,ra->a", left, right))
        if len(crowded := np.flatnonzero(close.sum(0) > 1)):
            part = np.ix_(crowded, crowded)
            inner[part] = np.where(close[part], left[:, crowded].T @ right[:, crowded], inner[part])
        return vectors @ inner @ vectors.conj().T


def coincide(theta: Array) -> Array:
    """The pairs of phases so close that C's limit is more accurate than its quotient: within 6e-6 in double."""
    return np.abs(theta[:, None] - theta) < np.cbrt(np.finfo(theta.dtype).eps)


def _square(rows: Array) -> Array:
    return rows.reshape(-1, rows.shape[-1])
