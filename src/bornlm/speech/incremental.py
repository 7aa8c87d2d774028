"""Scoring one symbol at a time, as a beam search does."""

from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.instrument import scoring
from bornlm.model import LanguageModel
from bornlm.speech.mixture import Mixture
from bornlm.text import END


@dataclass(frozen=True, eq=False, slots=True)
class State:
    """All that a model remembers of a prefix. It never changes, so any number of hypotheses can extend it."""

    context: int
    memory: Array | None  # read-only; None after the end symbol
    history: Any = None  # the n-gram's, in a mixture


class Incremental:
    """A model or a mixture, with a state going in and a state coming out. Logarithms are natural."""

    def __init__(self, model: LanguageModel | Mixture) -> None:
        self.vocabulary = model.vocabulary
        self._mixture = model if isinstance(model, Mixture) else None
        self._instrument = instrument = (model.model if isinstance(model, Mixture) else model).instrument
        self._ids = {name: index for index, name in enumerate(self.vocabulary.names)}
        self._symbols = np.arange(len(self.vocabulary), dtype=np.int32)
        history = self._mixture.ngram.start() if self._mixture else None
        self.start = State(instrument.start_context, _read_only(instrument.start.copy()), history)

    def index(self, symbol: str) -> int:
        """The symbol's place in `vocabulary.names`, which is that of "<unk>" if the model lacks it."""
        return self._ids.get(normalize("NFC", symbol), self.vocabulary.unknown)

    def step(self, state: State, symbol: str | int) -> tuple[State, float]:
        """The state after a symbol, given by name or index, and its log-probability. "</s>" ends the sequence."""
        index = self.index(symbol) if isinstance(symbol, str) else symbol
        if not 0 <= index < len(self._symbols):
            raise BornlmError(f"a symbol's index is from 0 to {len(self._symbols) - 1}, not {index}")
        context, memory, logprob = scoring.advance(
            self._instrument, state.context, _memory(state), self._symbols[index : index + 1]
        )
        history = None
        if self._mixture:
            history, other = self._mixture.ngram.step(state.history, index)
            logprob = float(self._mixture.interpolate(logprob, other))
        return State(context, None if index == END else _read_only(memory), history), logprob

    def next_logprobs(self, state: State) -> Array:
        """The log-probability of each of `vocabulary.names`, as the next symbol."""
        with np.errstate(divide="ignore"):
            logprobs = np.log(scoring.distribution(self._instrument, state.context, _memory(state)))
        if self._mixture:
            return self._mixture.interpolate(logprobs, self._mixture.ngram.logprobs(state.history))
        return logprobs


def _memory(state: State) -> Array:
    if state.memory is None:
        raise BornlmError('nothing follows "</s>"; begin the next sequence from the start state')
    return state.memory


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
