"""Models for the views' tests, and an exact simulator of dynamic circuits."""

from collections import defaultdict

import numpy as np
from oracles import Literal, complex_normal

from bornlm import LanguageModel
from bornlm.instrument import Instrument
from bornlm.rewrite import PaperTransducer, Preparation
from bornlm.text import Vocabulary


def spelled(symbols, unit="token", **shape):
    """A random model over these symbols."""
    instrument = Literal(symbols=len(symbols) + 2, **shape).instrument()
    return LanguageModel(Vocabulary(tuple(symbols), unit, True), instrument)


def one_context(*operators, end=0.2):
    """Each operator is a symbol's, and they are scaled to leave this probability for the end."""
    identity = np.eye(len(operators[0]))
    kraus = np.array([end**0.5 * identity, *((1 - end) ** 0.5 * np.array(operators)), 0 * identity], complex)
    start = identity / len(identity)
    instrument = Instrument.from_kraus(kraus[None, :, None], np.zeros((1, len(kraus)), int), 0, start)
    return LanguageModel(Vocabulary(tuple("abcdefgh"[: len(operators)]), "char"), instrument)


def transducer(words=("a", "b", "c"), states=6, scale=0.3):
    """With a random Hamiltonian."""
    raw, vocabulary = complex_normal(np.random.default_rng(0), states, states), Vocabulary(tuple(words), "token")
    return PaperTransducer(vocabulary, vocabulary, {}, scale * (raw + raw.conj().T), Preparation())


def chen_state(model, sentence):
    """Equation (7.1)."""
    state, words = np.zeros(len(model.hamiltonian), complex), sentence.split()
    for k, word in enumerate(words):
        state[model.basis.index(word)] += np.exp(2j * np.pi * k / (len(words) + 2))
    return state / np.linalg.norm(state)


def exact_counts(circuit):
    """The probability of each string of bits, from one density matrix for each value of the classical bits."""
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import Operator

    size, matrices = 2**circuit.num_qubits, {}
    indices = np.arange(size)

    def matrix(gate, qubits):
        if (key := (gate.name, *qubits)) not in matrices:
            alone = QuantumCircuit(circuit.num_qubits)
            alone.append(gate, qubits)
            matrices[key] = Operator(alone).data
        return matrices[key]

    def execute(block, branches):
        for instruction in block.data:
            operation, after = instruction.operation, defaultdict(int)
            qubits = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
            if operation.name == "if_else":
                register, value = operation.condition
                low, mask = circuit.find_bit(register[0]).index, 2 ** len(register) - 1
                taken = {bits: state for bits, state in branches.items() if bits >> low & mask == value}
                others = {bits: state for bits, state in branches.items() if bits not in taken}
                after |= execute(operation.blocks[0], taken) if taken else {}
                after |= execute(operation.blocks[1], others) if len(operation.blocks) > 1 else others
            elif operation.name in ("measure", "reset"):
                for (bits, state), found in ((branch, found) for branch in branches.items() for found in (0, 1)):
                    kept = indices >> qubits[0] & 1 == found
                    state = state * np.outer(kept, kept)
                    if operation.name == "measure":
                        place = circuit.find_bit(instruction.clbits[0]).index
                        bits = bits & ~(1 << place) | found << place
                    else:
                        state = state[np.ix_(*[indices ^ found << qubits[0]] * 2)]
                    if np.trace(state).real > 1e-12:
                        after[bits] += state
            else:
                gate = matrix(operation, qubits)
                after |= {bits: gate @ state @ gate.conj().T for bits, state in branches.items()}
            branches = after
        return branches

    final = execute(circuit, {0: np.diag(indices == 0).astype(complex)})
    return {f"{bits:0{circuit.num_clbits}b}": np.trace(state).real for bits, state in final.items()}
