"""From a matrix to one- and two-qubit gates, and what that costs."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.extras import require

MOST_CNOTS = 125_000  # in all of a circuit's gate definitions; about a minute of synthesis
TOLERANCE = 1e-6
ATTEMPTS = 20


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
    left, _, right = np.linalg.svd(isometry, full_matrices=False)
    exact, (rows, columns), random = left @ right, isometry.shape, np.random.default_rng(0)
    probe = random.standard_normal(columns) / np.sqrt(columns)
    state = require("qiskit.quantum_info", "qiskit").Statevector(np.pad(probe, (0, rows - columns)))
    # On matrices with zeros or equal parts, a decomposition can fail, or be wrong. A random basis has neither.
    for attempt in range(ATTEMPTS):
        with suppress(require("qiskit.transpiler", "qiskit").TranspilerError):
            gates = _decomposed(exact, name, random if attempt else None)
            if np.linalg.norm(state.evolve(gates).data - exact @ probe) < TOLERANCE:
                return gates.to_gate()
    raise BornlmError(f"Qiskit finds no right gates for {name}; try another version of Qiskit")


def _decomposed(isometry: Array, name: str, random: np.random.Generator | None) -> Any:
    """With `random`, the isometry is decomposed in a random basis, from which a few more gates lead back."""
    qiskit, library = require("qiskit", "qiskit"), require("qiskit.circuit.library", "qiskit")
    rows, columns = isometry.shape
    whole, back = (qiskit.QuantumCircuit(qubits_for(rows), name=name) for _ in range(2))
    if random:
        for qubit in range(back.num_qubits):
            back.u(*random.uniform(0, 2 * np.pi, 3), qubit)
            if qubit:
                back.cx(qubit - 1, qubit)
                back.u(*random.uniform(0, 2 * np.pi, 3), qubit - 1)
        vector = require("qiskit.quantum_info", "qiskit").Statevector
        isometry = np.transpose([vector(column).evolve(back.inverse()).data for column in isometry.T])
    whole.append(library.UnitaryGate(isometry) if rows == columns else library.Isometry(isometry, 0, 0), whole.qubits)
    return qiskit.transpile(whole.compose(back), basis_gates=["u", "cx"], optimization_level=0)
