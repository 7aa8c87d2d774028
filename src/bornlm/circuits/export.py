"""A model as a Qiskit circuit and as OpenQASM 3, and the meaning of what it measures."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bornlm.circuits.dynamic import dynamic_circuit
from bornlm.circuits.synthesis import check_cost, cnots_for, padded, qubits_for, synthesise
from bornlm.errors import BornlmError, check_type, whole_number
from bornlm.extras import require
from bornlm.model import LanguageModel
from bornlm.model_kinds import Model, wrong_kind
from bornlm.rewrite import PaperTransducer
from bornlm.rewrite.sentences import Sentence, text_of, words_of
from bornlm.text import END

STEPS = 8
MOST_STEPS = 1000
MOST_SHOTS = 10_000_000
EXTRA = "<extra>"


@dataclass(frozen=True, eq=False, repr=False)
class ExportedCircuit:
    qiskit: Any  # the QuantumCircuit
    names: tuple[str, ...]  # the symbol or word that each value of a register stands for
    readings: int  # how many of the first classical registers hold such a value
    end: int | None  # the value after which a shot's other readings mean nothing
    description: str

    def __repr__(self) -> str:
        return f"<circuit on {self.qiskit.num_qubits} qubits, with {self.readings} readings>"

    def qasm(self) -> str:
        """OpenQASM 3, with the names in comments as JSON strings."""
        version, program = require("qiskit.qasm3", "qiskit").dumps(self.qiskit).split("\n", 1)
        comments = [*self.description.split("\n"), *(f"{i}: {_literal(name)}" for i, name in enumerate(self.names))]
        return "".join([f"{version}\n", *(f"// {comment}\n" for comment in comments), program])

    def read(self, counts: Mapping[str, int]) -> Counter[tuple[str, ...]]:
        """From Qiskit's counts, whose keys are all the bits, to counts of symbols or words.

        A sequence that ended has "</s>" last. A value with no name, which only noise can give, reads as "<invalid>".
        """
        check_type("`counts`", counts, Mapping, "a mapping from strings of bits to counts")
        outcomes: Counter[tuple[str, ...]] = Counter()
        width, bits = self._width(), self.qiskit.num_clbits
        for key, count in counts.items():
            digits = str(key).replace(" ", "")
            if len(digits) != bits or digits.strip("01"):
                raise BornlmError(f"a key of the counts must be the circuit's {bits} bits, not {key!r:.60}")
            check_type(f"the count of {digits:.60}", count, Real, "a number")
            values = [int(digits, 2) >> width * reading & (1 << width) - 1 for reading in range(self.readings)]
            values = values[: values.index(self.end) + 1] if self.end in values else values
            outcomes[tuple(self.names[value] if value < len(self.names) else "<invalid>" for value in values)] += count
        return outcomes

    def run(self, shots: int = 1000, seed: int | None = None) -> Counter[tuple[str, ...]]:
        """Simulate the gates on Qiskit Aer, with no noise, and `read` the counts."""
        self._width()
        shots = whole_number("`shots`", shots, 1, MOST_SHOTS)
        # Aer seeds shot i with seed + i, so neighbouring seeds would share nearly all their shots.
        spread = int(np.random.default_rng(None if seed is None else whole_number("`seed`", seed, 0)).integers(2**31))
        simulator = require("qiskit_aer", "qiskit").AerSimulator(method="statevector")
        gates = require("qiskit", "qiskit").transpile(self.qiskit, simulator, optimization_level=0)
        return self.read(simulator.run(gates, shots=shots, seed_simulator=spread).result().get_counts())

    def _width(self) -> int:
        if not self.readings:
            raise BornlmError("this circuit is U alone, and measures nothing; give a `source` sentence")
        return len(self.qiskit.cregs[0])


def circuit(model: Model, *, steps: int | None = None, source: Sentence | None = None) -> ExportedCircuit:
    """A language model's first `steps` symbols (8 by default), or a `paper` transducer's U.

    With a `source` sentence, the transducer's circuit also prepares that, and measures the result.
    """
    if isinstance(model, LanguageModel):
        if source is not None:
            raise wrong_kind(model, "`source` needs a paper transducer")
        return _language_model(model, whole_number("`steps`", STEPS if steps is None else steps, 1, MOST_STEPS))
    if not isinstance(model, PaperTransducer):
        raise wrong_kind(model, "a circuit needs a language model or a paper transducer")
    if steps is not None:
        raise wrong_kind(model, "`steps` needs a language model")
    return _transducer(model, source)


def _language_model(model: LanguageModel, steps: int) -> ExportedCircuit:
    description = (
        "A bornlm language model. A gate context_c applies the Kraus operators K[c,w,a]^H to the memory.\n"
        f"Registers step1 to step{steps} receive a sequence's symbols, by these values (bit 0 is the lowest):"
    )
    return ExportedCircuit(dynamic_circuit(model.instrument, steps), model.vocabulary.names, steps, END, description)


def _transducer(model: PaperTransducer, source: Sentence | None) -> ExportedCircuit:
    states, words = len(model.hamiltonian), len(model.basis)
    qubits = max(1, qubits_for(states))
    remedy = "train one on fewer words" + ", or with `extra_states=0`" * (states > words)
    check_cost(f"a transducer of {words:,} words and {states:,} states", qubits, cnots_for(qubits, qubits), remedy)
    qiskit = require("qiskit", "qiskit")
    word = qiskit.QuantumRegister(qubits, "word")
    result = qiskit.QuantumCircuit(word, name="bornlm")
    description = "A bornlm paper transducer. The gate evolve is its U, up to a global phase.\n"
    if source is not None:
        if not (state := model.prepare(source)).any():
            raise BornlmError("the source's amplitudes cancel, and leave no state to prepare")
        result.reset(word)
        result.append(synthesise(padded(state[:, None], 1 << qubits, 1), "prepare"), word)
        text = text_of(words_of(source, model.source.unit), model.source.unit)
        description += f"The gate prepare makes the state of {_literal(text)}.\n"
    result.append(synthesise(padded(model.unitary, 1 << qubits, 1 << qubits), "evolve"), word)
    if source is not None:
        result.add_register(qiskit.ClassicalRegister(qubits, "reading"))
        result.measure(word, result.clbits)
    description += "The basis states are these words (qubit 0 is the lowest bit):"
    return ExportedCircuit(
        result, (*model.basis, *[EXTRA] * (states - words)), int(source is not None), None, description
    )


def _literal(text: str) -> str:
    """On one line, with nothing invisible, so that it cannot end a comment."""
    return json.dumps(text, ensure_ascii=not text.isprintable())
