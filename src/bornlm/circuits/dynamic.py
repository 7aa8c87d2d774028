"""An instrument as a dynamic circuit.

A step in context c is the isometry |psi> -> sum over w, a of K[c,w,a]^H |psi> |w> |a>, on the memory, symbol and
environment qubits. Measuring the symbol and resetting the environment leaves sum_a K^H rho K.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy import ndarray as Array

from bornlm.circuits.synthesis import MOST_CNOTS, check_cost, cnots_for, padded, qubits_for, synthesise
from bornlm.errors import BornlmError
from bornlm.extras import require
from bornlm.instrument import Instrument
from bornlm.text import END

MOST_BRANCHES = 100_000  # `if` statements


def dynamic_circuit(instrument: Instrument, steps: int) -> Any:
    """Register `step<t>` receives the id of symbol t. Once that is the end, no gate runs, and the rest read 0."""
    _check_size(instrument)
    builder = _DynamicCircuitBuilder(instrument, steps)
    builder.prepare()
    for step in range(steps):
        builder.step(step)
    return builder.circuit


def step_isometry(kraus: Array) -> Array:
    """From one context's (symbols, rank, D, D). A row's index is environment, symbol, memory, from high bits to low."""
    symbols, rank, memory, _ = kraus.shape
    environments, outcomes, states = (1 << qubits_for(size) for size in (rank, symbols, memory))
    blocks = np.zeros((environments, outcomes, states, memory), complex)
    blocks[:rank, :symbols, :memory] = kraus.conj().transpose(1, 0, 3, 2)
    return padded(blocks.reshape(-1, memory), blocks.size // memory, states)


def _check_size(instrument: Instrument) -> None:
    contexts, symbols, rank, memory = instrument.contexts, instrument.symbols, instrument.rank, instrument.memory
    outputs = qubits_for(symbols) + qubits_for(rank)

    def cnots(memory: int, contexts: int) -> int:
        return contexts * cnots_for(qubits_for(memory), qubits_for(memory) + outputs)

    shapes = [(size, contexts, "") for size in (64, 32, 16, 8, 4, 2)]
    shapes += [(size, symbols, " and `order=2`") for size in (16, 8, 4, 2)]
    shapes += [(size, 1, " and `contexts=1`") for size in (16, 8, 4, 2)]
    fitting = (f"`memory={size}`{more}" for size, count, more in shapes if cnots(size, count) <= MOST_CNOTS)
    shape = f"{contexts:,} context{'s' * (contexts > 1)}, {symbols - 2:,} symbols, memory {memory} and rank {rank}"
    remedy = f"train one with {next(fitting, 'fewer symbols')}"
    check_cost(f"a model of {shape}", qubits_for(memory) + outputs, cnots(memory, contexts), remedy)


class _DynamicCircuitBuilder:
    """Where the last symbol decides the context, a step branches on that. Otherwise the `context` register holds the
    context's number plus one, or 0 after the end; the `successor` qubits serve only to write it.

    The next context depends on both the context and the symbol. Hardware allows no `if` inside an `if`, so both are
    also measured into the `transition` register, the symbol in its low bits, and one `if` tests the two together.
    """

    def __init__(self, instrument: Instrument, steps: int) -> None:
        qiskit = require("qiskit", "qiskit")
        self.instrument = instrument
        self.successors = np.array([instrument.successors(context) for context in range(instrument.contexts)])
        self.tracked = bool((self.successors != self.successors[0])[:, END + 1 :].any())
        if steps * (each := self.successors.size if self.tracked else instrument.symbols) > MOST_BRANCHES:
            raise BornlmError(
                f"{steps:,} steps would take {steps * each:,} branches, and the limit is {MOST_BRANCHES:,}; "
                f"this model allows `steps={MOST_BRANCHES // each}`"
            )
        tracking = qubits_for(instrument.contexts + 1) if self.tracked else 0
        self.memory = qiskit.QuantumRegister(qubits_for(instrument.memory), "memory")
        self.symbol = qiskit.QuantumRegister(qubits_for(instrument.symbols), "symbol")
        self.environment = qiskit.QuantumRegister(qubits_for(instrument.rank), "environment")
        self.successor = qiskit.QuantumRegister(tracking, "successor")
        self.records = [qiskit.ClassicalRegister(len(self.symbol), f"step{step + 1}") for step in range(steps)]
        self.start = qiskit.ClassicalRegister(len(self.memory), "start")
        self.context = qiskit.ClassicalRegister(tracking, "context")
        self.transition = qiskit.ClassicalRegister(len(self.symbol) + tracking if self.tracked else 0, "transition")
        quantum = self.memory, self.symbol, self.environment, self.successor
        classical = *self.records, self.start, self.context, self.transition
        self.circuit = qiskit.QuantumCircuit(*filter(len, quantum + classical), name="bornlm")
        self.gate = cache(lambda context: synthesise(step_isometry(instrument.kraus(context)), f"context_{context}"))

    def prepare(self) -> None:
        """A mixed state needs no more qubits: a measurement draws an eigenvalue, and a gate gives its eigenvector."""
        self.circuit.reset(self.circuit.qubits)
        if len(self.memory):
            values, vectors = np.linalg.eigh(self.instrument.start_state)
            states = 1 << len(self.memory)
            self.circuit.append(synthesise(padded(np.sqrt(values.clip(0))[:, None], states, 1), "weights"), self.memory)
            self.circuit.measure(self.memory, self.start)
            self.circuit.append(synthesise(padded(vectors, states, states), "eigenvectors"), self.memory)

    def step(self, step: int) -> None:
        for context in self._branches(step):
            self.circuit.append(self.gate(context), [*self.memory, *self.symbol, *self.environment])
        self.circuit.measure(self.symbol, self.records[step])
        if self.tracked and step + 1 < len(self.records):
            self._track(step)
        self.circuit.reset([*self.symbol, *self.environment])

    def _branches(self, step: int) -> Iterator[int]:
        """Each context that the step may be in. Until the next is asked for, the circuit is inside its branch."""
        if step == 0:
            yield self.instrument.start_context
        elif self.tracked:
            for context in self._later_contexts():
                with self.circuit.if_test((self.context, context + 1)):
                    yield context
        elif len(set(following := self.successors[0, END + 1 :].tolist())) == 1:
            with self.circuit.if_test((self.records[step - 1], END)) as otherwise:
                self.circuit.id(self.symbol[0])
            with otherwise:
                yield following[0]
        else:
            for symbol, context in enumerate(following, END + 1):
                with self.circuit.if_test((self.records[step - 1], symbol)):
                    yield context

    def _track(self, step: int) -> None:
        """Write the context that follows this step."""
        symbol_bits = len(self.symbol)
        self.circuit.measure(self.symbol, self.transition[:symbol_bits])
        for context in self._later_contexts() if step else [self.instrument.start_context]:
            for symbol, successor in enumerate(self.successors[context, END + 1 :].tolist(), END + 1):
                both = (context + 1) << symbol_bits | symbol
                with self.circuit.if_test((self.transition, both) if step else (self.records[0], symbol)):
                    self.circuit.x([qubit for bit, qubit in enumerate(self.successor) if (successor + 1) >> bit & 1])
        self.circuit.measure(self.successor, self.context)
        self.circuit.measure(self.successor, self.transition[symbol_bits:])
        self.circuit.reset(self.successor)

    def _later_contexts(self) -> list[int]:
        """Those that a step after the first may be in."""
        return np.unique(self.successors[:, END + 1 :]).tolist()
