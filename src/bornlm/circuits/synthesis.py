"""From a matrix to one- and two-qubit gates, and what that costs."""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.extras import require

MOST_CNOTS = 125_000  # in all of a circuit's gate definitions; about a minute of synthesis
TOLERANCE = 1e-6


def qubits_for(states: int) -> int:
    return (states - 1).bit_length()


def cnots_for(inputs: int, outputs: int) -> int:
    """About how many CNOTs an isometry takes, from its numbers of qubits."""
    return 22 * 4**outputs // 48 if inputs == outputs else 2 ** (inputs + outputs)


def check_cost(what: str, qubits: int, cnots: int, remedy: str) -> None:
    if cnots > MOST_CNOTS:
        raise BornlmError(
            f"{what} would take {qubits} qubits and about {cnots:,} CNOTs, and the limit is {MOST_CNOTS:,}; {remedy}"
        )


def padded(matrix: Array, rows: int, columns: int) -> Array:
    """An isometry made larger. The new basis states, which nothing else reaches, stay as they are."""
    result = np.eye(rows, columns, dtype=complex)
    result[: len(matrix), : matrix.shape[1]] = matrix
    return result


def synthesise(isometry: Array, name: str) -> Any:
    """A gate of U and CNOT that takes basis state j to column j. Qubit 0 is the least significant.

    The columns need be orthonormal only to single precision: the nearest exact isometry is used.
    """
    qiskit, library, info = (require(f"qiskit{part}", "qiskit") for part in ("", ".circuit.library", ".quantum_info"))
    left, _, right = np.linalg.svd(isometry, full_matrices=False)
    exact, (rows, columns) = left @ right, isometry.shape
    whole = qiskit.QuantumCircuit(qubits_for(rows), name=name)
    whole.append(library.UnitaryGate(exact) if rows == columns else library.Isometry(exact, 0, 0), whole.qubits)
    gates = qiskit.transpile(whole, basis_gates=["u", "cx"], optimization_level=0)

    # Decompositions can lose accuracy on nearly degenerate matrices, and say nothing.
    probe = np.random.default_rng(0).standard_normal(columns) / np.sqrt(columns)
    found = info.Statevector(np.pad(probe, (0, rows - columns))).evolve(gates).data
    if not (error := np.linalg.norm(found - exact @ probe)) < TOLERANCE:
        raise BornlmError(f"Qiskit's gates for {name} are off by {error:.2g}; try another version of Qiskit")
    return gates.to_gate()
