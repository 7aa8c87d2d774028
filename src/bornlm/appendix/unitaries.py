"""The model's parameters: p unitaries, held by their spectra, and the embedding alpha."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from bornlm.arrays import finite_array
from bornlm.errors import BornlmError, finite_number, whole_number


@dataclass(frozen=True, eq=False)
class Unitaries:
    """U_j = S_j exp(i theta_j) S_j^H on the space of D ancilla states and N words, with index A = N i + w.

    U_j^alpha means S_j exp(i alpha theta_j) S_j^H. The phases are not wrapped, so they choose the branch of each
    power, and U_j alone does not determine the model.
    """

    eigenvectors: Array  # S: (p, DN, DN), complex
    phases: Array  # theta: (p, DN)
    alpha: Array  # (N, p)

    def __post_init__(self) -> None:
        for name, axes in (("eigenvectors", 3), ("phases", 2), ("alpha", 2)):
            array = finite_array(f"`{name}`", getattr(self, name), axes, real=name != "eigenvectors")
            object.__setattr__(self, name, array)
        count, size = self.phases.shape
        if self.eigenvectors.shape != (count, size, size) or self.alpha.shape[1:] != (count,) or size % self.words:
            raise BornlmError("the shapes must be (p, DN, DN) for the unitaries and (N, p) for alpha")

    @classmethod
    def from_matrices(cls, matrices: Array, alpha: Array) -> "Unitaries":
        """On the principal branch, -pi < theta <= pi. A Schur form keeps S unitary at repeated eigenvalues."""
        from scipy.linalg import schur

        matrices, alpha = finite_array("`matrices`", matrices, 3), finite_array("`alpha`", alpha, 2, real=True)
        if matrices.shape[1] != matrices.shape[2]:
            raise BornlmError(f"`matrices` must be shaped (p, DN, DN), not {matrices.shape}")
        triangles, eigenvectors = map(np.array, zip(*(schur(u, output="complex") for u in matrices), strict=True))
        eigenvalues = triangles.diagonal(axis1=1, axis2=2)
        if max(np.abs(np.triu(triangles, 1)).max(), np.abs(np.abs(eigenvalues) - 1).max()) > 1e-3:
            raise BornlmError("the matrices are not unitary")
        return cls(eigenvectors, np.angle(eigenvalues), np.asarray(alpha, eigenvalues.real.dtype))

    @property
    def words(self) -> int:
        return len(self.alpha)

    @property
    def memory(self) -> int:
        return self.phases.shape[1] // self.words

    @property
    def matrices(self) -> Array:
        """U, shaped (p, DN, DN)."""
        return np.array([self.power(j, 1.0) for j in range(len(self.phases))])

    def power(self, j: int, exponent: float) -> Array:
        j, exponent = whole_number("`j`", j, 0, len(self.phases) - 1), finite_number("`exponent`", exponent)
        vectors = self.eigenvectors[j]
        return (vectors * np.exp(1j * exponent * self.phases[j])) @ vectors.conj().T
