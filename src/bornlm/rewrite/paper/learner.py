"""Training H by conjugate gradient, with the exact gradient of the matrix exponential."""

import numpy as np
from numpy import ndarray as Array

from bornlm.fitting.loop import State

ITERATIONS = 25  # of conjugate gradient, in a step
START = 0.01  # the scale of the random start
STALLED = 1e-5  # a step that lowers the mean error by less is the last


def hermitian(parameters: Array) -> Array:
    """H from a real square matrix, whose symmetric part is Re H and whose antisymmetric part is Im H."""
    return (parameters + parameters.T) / 2 + 0.5j * (parameters - parameters.T)


def error(parameters: Array, inputs: Array, targets: Array) -> tuple[float, Array]:
    """The sum over pairs of 1 - |<target|o>|^2 / <o|o>, o being the measured part of U|input>; and its gradient.

    States are rows. With H = V diag(e) V^H, a change dH moves U by V (F * (V^H dH V)) V^H, where F[a, b] is the
    divided difference of exp(-ie) between e[a] and e[b]. Written with sinc, it is finite at equal eigenvalues.
    """
    energies, vectors = np.linalg.eigh(hermitian(parameters))
    measured, half = vectors[: inputs.shape[1]], np.exp(-0.5j * energies)
    outputs = inputs @ ((measured * half**2) @ measured.conj().T).T
    norms = np.maximum((np.abs(outputs) ** 2).sum(1, keepdims=True), 1e-30)
    overlaps = (targets.conj() * outputs).sum(1, keepdims=True)
    fidelities = np.abs(overlaps) ** 2 / norms
    slope = (2 * (fidelities * outputs - overlaps * targets) / norms).T @ inputs.conj()
    differences = -1j * np.outer(half, half) * np.sinc((energies[:, None] - energies) / (2 * np.pi))
    pull = vectors @ (differences.conj() * (measured.conj().T @ slope @ measured)) @ vectors.conj().T
    gradient = (pull.real + pull.real.T + pull.imag - pull.imag.T) / 2
    return float((1 - fidelities).sum()), gradient


class HamiltonianLearner:
    def __init__(self, inputs: Array, targets: Array, dimension: int, random: np.random.Generator) -> None:
        self._inputs, self._targets = inputs, targets
        self.parameters = random.normal(0, START, (dimension, dimension))
        self._errors = np.array([2.0, 1.0])  # the mean error after each of the last two steps

    @property
    def converged(self) -> bool:
        return bool(self._errors[0] - self._errors[1] < STALLED)

    def step(self, batch: None, count: int, pace: float) -> float:
        """A run of Polak-Ribiere iterations on all the pairs. Returns minus their error."""
        from scipy.optimize import minimize

        def objective(flat: Array) -> tuple[float, Array]:
            value, gradient = error(flat.reshape(self.parameters.shape), self._inputs, self._targets)
            return value, gradient.ravel()

        found = minimize(objective, self.parameters.ravel(), jac=True, method="CG", options={"maxiter": ITERATIONS})
        self.parameters = found.x.reshape(self.parameters.shape)
        self._errors = np.array([self._errors[1], found.fun / len(self._inputs)])
        return -float(found.fun)

    def state(self) -> State:
        return {"hamiltonian": self.parameters.copy(), "errors": self._errors}

    def restore(self, state: State) -> None:
        self.parameters, self._errors = state["hamiltonian"].copy(), state["errors"]
