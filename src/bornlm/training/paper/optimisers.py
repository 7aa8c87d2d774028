"""Ways to climb, each for one unitary at a time. They update the named arrays of `state` in place."""

import numpy as np
from numpy import ndarray as Array

from bornlm.appendix import Unitaries
from bornlm.appendix.stack import Factor, Stack
from bornlm.fitting.adam import adam_direction
from bornlm.fitting.loop import State

CUT_MARGIN = 0.05  # how near to -1 a Cayley step may bring an eigenvalue, in radians


def cayley(generator: Array, matrix: Array) -> Array:
    """(I - A/2)^-1 (I + A/2) M, which is unitary if M is and A is skew-Hermitian."""
    return 2 * np.linalg.solve(np.eye(len(generator), dtype=generator.dtype) - generator / 2, matrix) - matrix


def _adam(state: State, name: str, j: int, gradient: Array, count: int, one_size: bool = False) -> Array:
    return adam_direction(gradient, state[f"{name}_momenta"][j], state[f"{name}_powers"][j], count, one_size)


def step_adam(state: State, stack: Stack, factor: Factor, count: int, pace: float) -> None:
    """Adam on the eigenvectors and the phases, which needs no eigendecomposition and has no branch cut.

    For S -> S (I + A), the gradient with respect to A is the skew part of the numerator of (6), negated.
    """
    j, unitaries = factor.j, stack.unitaries
    direction = _adam(state, "eigenvectors", j, factor.numerator - factor.numerator.conj().T, count)
    turned = cayley(direction * (pace * 0.25 / len(direction) ** 0.5), unitaries.eigenvectors[j].conj().T)
    state["eigenvectors"][j] = turned.conj().T
    state["phases"][j] += pace * 0.1 * _adam(state, "phases", j, unitaries.alpha[:, j] @ factor.turning, count)


def step_cayley(state: State, stack: Stack, factor: Factor, count: int, pace: float) -> None:
    """A Cayley step on U_j along equation (6), with momentum, and then a new eigendecomposition.

    The loss would jump if an eigenvalue crossed -1, so each is followed from where it was, and held short of that.
    """
    j, old = factor.j, stack.unitaries
    unitary = old.power(j, 1.0)
    skew = stack.gradient(factor) @ unitary.conj().T
    direction = _adam(state, "eigenvectors", j, skew - skew.conj().T, count, one_size=True)
    moved = cayley(direction * (pace * 0.3 / len(skew) ** 0.5), unitary)
    new = Unitaries.from_matrices(moved[None], old.alpha[:, j, None])
    expected = old.phases[j] @ np.abs(old.eigenvectors[j].conj().T @ new.eigenvectors[0]) ** 2
    followed = new.phases[0] + 2 * np.pi * np.round((expected - new.phases[0]) / (2 * np.pi))
    state["eigenvectors"][j] = new.eigenvectors[0]
    state["phases"][j] = followed.clip(CUT_MARGIN - np.pi, np.pi - CUT_MARGIN)


def step_alpha(state: State, stack: Stack, factor: Factor, count: int, pace: float) -> None:
    slope = factor.turning @ stack.unitaries.phases[factor.j]
    state["alpha"][:, factor.j] += pace * 0.06 * _adam(state, "alpha", factor.j, slope, count)
