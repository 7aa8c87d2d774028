"""Scoring one symbol at a time, as a beam search does."""

import math
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.errors import BornlmError, check_type, whole_number
from bornlm.instrument import Instrument, scoring
from bornlm.instrument.step import InstrumentArrays, States, copy_state, step
from bornlm.model.kenlm_binary import KenlmBinary
from bornlm.model.language_model import LanguageModel
from bornlm.model.mixture import Mixture
from bornlm.text import END


@dataclass(frozen=True, eq=False, slots=True)
class State:
    """All that a model remembers of a prefix. It never changes, so any number of hypotheses can extend it."""

    model: LanguageModel | Mixture = field(repr=False)
    memory: Any = field(repr=False)  # None after the end symbol


class Incremental:
    """A model or a mixture, with a state going in and a state coming out. Logarithms are natural."""

    def __init__(self, model: LanguageModel | Mixture) -> None:
        check_type("`model`", model, LanguageModel | Mixture, "a language model or a mixture")
        self.vocabulary, self._model = model.vocabulary, model
        self._stepper = _MixtureStepper(model) if isinstance(model, Mixture) else _InstrumentStepper(model.instrument)
        self._ids = {name: index for index, name in enumerate(self.vocabulary.names)}
        self._last = self.vocabulary.unknown
        self.start = State(model, self._stepper.start)

    def index(self, symbol: str) -> int:
        """The symbol's place in `vocabulary.names`, which is that of "<unk>" if the model lacks it."""
        check_type("`symbol`", symbol, str, "a string")
        return self._ids.get(normalize("NFC", symbol), self._last)

    def step(self, state: State, symbol: str | int) -> tuple[State, float]:
        """The state after a symbol, given by name or index, and its log-probability. "</s>" ends the sequence."""
        index = self.index(symbol) if isinstance(symbol, str) else symbol
        if type(index) is not int or not 0 <= index <= self._last:
            index = whole_number("a symbol's index", index, 0, self._last)
        memory, probability = self._stepper.step(self._memory(state), index)
        logprob = math.log(probability) if probability > 0 else -math.inf
        return State(self._model, None if index == END else memory), logprob

    def next_logprobs(self, state: State) -> Array:
        """The log-probability of each of `vocabulary.names`, as the next symbol."""
        with np.errstate(divide="ignore"):
            return np.log(self._stepper.distribution(self._memory(state)))

    def _memory(self, state: State) -> Any:
        if not isinstance(state, State) or state.model is not self._model:
            raise BornlmError("this state is not from this model; begin from its own `start`")
        if state.memory is None:
            raise BornlmError('nothing follows "</s>"; begin the next sequence from the start state')
        return state.memory


class _InstrumentStepper:
    """A state is a pool with one slot."""

    def __init__(self, instrument: Instrument) -> None:
        self._instrument = instrument
        self.start = scoring.start_state(instrument)
        self._work_shape = (3, 2, *instrument.start.shape)

    def step(self, state: States, symbol: int) -> tuple[States, float]:
        # Unlike `new_states` and `new_work`, these neither clear nor align, which would take longer than the step.
        after = States(np.empty(1, np.int32), np.empty_like(state.matrices), np.empty(1))
        work = np.zeros(self._work_shape, np.float32)
        return after, _step(self._instrument.arrays, state, symbol, after, work)

    def distribution(self, state: States) -> Array:
        return scoring.distribution(self._instrument, state)


class _MixtureStepper:
    """A state is a pair, with one for each side."""

    def __init__(self, mixture: Mixture) -> None:
        sides = mixture.first, mixture.second
        self._steppers = [
            side.model if isinstance(side.model, KenlmBinary) else _InstrumentStepper(side.model.instrument)
            for side in sides
        ]
        self._symbols = [side.symbols for side in sides]
        self._factors = mixture.weight * sides[0].factors, (1 - mixture.weight) * sides[1].factors
        self.start = tuple(stepper.start for stepper in self._steppers)

    def step(self, state: tuple[Any, ...], symbol: int) -> tuple[tuple[Any, ...], float]:
        first, p = self._steppers[0].step(state[0], self._symbols[0].item(symbol))
        second, q = self._steppers[1].step(state[1], self._symbols[1].item(symbol))
        return (first, second), p * self._factors[0].item(symbol) + q * self._factors[1].item(symbol)

    def distribution(self, state: tuple[Any, ...]) -> Array:
        first, second = (self._steppers[i].distribution(state[i])[self._symbols[i]] * self._factors[i] for i in (0, 1))
        return first + second


@kernel
def _step(model: InstrumentArrays, before: States, symbol: int, after: States, work: Array) -> float:
    copy_state(after, 0, before, 0)
    return step(model, after, 0, symbol, 0, work)
