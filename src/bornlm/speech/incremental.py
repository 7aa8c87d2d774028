"""Scoring one symbol at a time, as a beam search does."""

from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy import ndarray as Array

from bornlm.errors import BornlmError
from bornlm.instrument import Instrument, scoring
from bornlm.instrument.step import States
from bornlm.model import LanguageModel
from bornlm.speech.mixture import Mixture
from bornlm.text import END


@dataclass(frozen=True, eq=False, slots=True)
class State:
    """All that a model remembers of a prefix. It never changes, so any number of hypotheses can extend it."""

    instrument: Instrument = field(repr=False)
    slot: States | None  # None after the end symbol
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
        self.start = State(instrument, scoring.start_state(instrument), history)

    def index(self, symbol: str) -> int:
        """The symbol's place in `vocabulary.names`, which is that of "<unk>" if the model lacks it."""
        return self._ids.get(normalize("NFC", symbol), self.vocabulary.unknown)

    def step(self, state: State, symbol: str | int) -> tuple[State, float]:
        """The state after a symbol, given by name or index, and its log-probability. "</s>" ends the sequence."""
        index = self.index(symbol) if isinstance(symbol, str) else symbol
        if not 0 <= index < len(self._symbols):
            raise BornlmError(f"a symbol's index is from 0 to {len(self._symbols) - 1}, not {index}")
        slot, logprobs = scoring.advance(self._instrument, self._slot(state), self._symbols[index : index + 1])
        history, logprob = None, float(logprobs[0])
        if self._mixture:
            history, other = self._mixture.ngram.step(state.history, index)
            logprob = float(self._mixture.interpolate(logprob, other))
        return State(self._instrument, None if index == END else slot, history), logprob

    def next_logprobs(self, state: State) -> Array:
        """The log-probability of each of `vocabulary.names`, as the next symbol."""
        with np.errstate(divide="ignore"):
            logprobs = np.log(scoring.distribution(self._instrument, self._slot(state)))
        if self._mixture:
            return self._mixture.interpolate(logprobs, self._mixture.ngram.logprobs(state.history))
        return logprobs

    def _slot(self, state: State) -> States:
        if not isinstance(state, State) or state.instrument is not self._instrument:
            raise BornlmError("this state is not from this model; begin from its own `start`")
        if state.slot is None:
            raise BornlmError('nothing follows "</s>"; begin the next sequence from the start state')
        return state.slot
