"""A beam search for the words of a template whose log-probability is near a reference's.

After t symbols, a prefix of log-probability x ends near the reference if the rest of it scores about as the rest of the
reference does. Taking the rest as normal, with a variance that grows with its length, the beam keeps the prefixes with
the highest x - (x - aim[t])^2 / (2 variance[t]) plus Gumbel noise. So it draws at random among the prefixes that are
both probable and on course. Every word is scored exactly.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.acceptors import DEAD
from bornlm.compute.jit import kernel
from bornlm.instrument import Instrument
from bornlm.instrument.step import (
    InstrumentArrays,
    States,
    begin,
    new_states,
    new_work,
    next_probabilities,
    probability,
    step,
    steps_in_a_call,
)
from bornlm.stimuli.shapes import Template
from bornlm.text import END

WIDEST = 8192  # whole words
NARROWING = 8  # a beam holds this many times fewer prefixes than whole words
TOKEN_VARIANCE = 1.0  # of one token's log-probability about the reference's, in squared nats
_MOST_CELLS = 1 << 21  # in the table of each prefix's next symbols


class Candidates(NamedTuple):
    words: Array  # (words, length)
    logprobs: Array
    complete: bool  # whether they include all the template's words above the floor


class _Layer(NamedTuple):
    """The prefixes of one length, in the slots from `first` on."""

    first: int
    parents: Array  # the slots that they extend
    symbols: Array
    logprobs: Array  # of those symbols


class WordBeam:
    def __init__(self, instrument: Instrument) -> None:
        self._model = model = instrument.arrays
        self.widest = max(64, min(WIDEST, steps_in_a_call(model), _MOST_CELLS // instrument.symbols))
        self._states, self._work = new_states(model, 2 * self.widest), new_work(model)
        self._next, self._entries = np.empty(instrument.symbols), np.empty(instrument.symbols, np.int32)

    def search(
        self, template: Template, aims: Array, width: int, floor: float, random: np.random.Generator
    ) -> Candidates:
        """`aims[t]` is the log-probability wanted after t + 1 symbols. Prefixes under `floor` cannot matter."""
        length, first, complete = len(aims), 0, True
        words, logprobs, nodes = np.zeros((1, length), np.int32), np.zeros(1), np.zeros(1, np.int64)
        for at, (choices, moves) in enumerate(zip(*template, strict=True)):
            table = np.empty((len(words), len(choices)))
            _weigh(self._model, self._states, first, at == 0, choices, table, self._next, self._entries, self._work)
            with np.errstate(divide="ignore"):
                after = (np.log(table) + logprobs[:, None]).ravel()
            targets = moves[nodes].ravel()
            kept = np.flatnonzero((targets != DEAD) & (after > floor))
            room = width if at == length - 1 else width // NARROWING
            if len(kept) > room:
                keys = after[kept] - (after[kept] - aims[at]) ** 2 / (2 * TOKEN_VARIANCE * (length - at))
                keys -= np.log(random.standard_exponential(len(kept)))
                kept, complete = np.sort(kept[np.argpartition(-keys, room)[:room]]), False
            parents, columns = np.divmod(kept, len(choices))
            layer = _Layer(self.widest - first, first + parents, choices[columns], np.empty(len(kept)))
            _extend(self._model, self._states, layer, at == length - 1, self._work)
            words, logprobs, nodes, first = (
                words[parents],
                logprobs[parents] + layer.logprobs,
                targets[kept],
                layer.first,
            )
            words[:, at] = layer.symbols
        return Candidates(words, logprobs, complete)


@kernel
def _weigh(
    model: InstrumentArrays, states: States, first: int, starting: bool, choices: Array, out: Array,
    probabilities: Array, entries: Array, work: Array,
) -> None:  # fmt: skip
    """The probability of each choice after each slot from `first` on."""
    if starting:
        begin(model, states, first, work)
    for row in range(len(out)):
        next_probabilities(model, states, first + row, probabilities, entries)
        for column, symbol in enumerate(choices):
            out[row, column] = probabilities[symbol]


@kernel
def _extend(model: InstrumentArrays, states: States, layer: _Layer, ending: bool, work: Array) -> None:
    """Fill the layer's slots and its log-probabilities, which with `ending` include the end's."""
    for row, parent in enumerate(layer.parents):
        layer.logprobs[row] = np.log(step(model, states, parent, layer.symbols[row], layer.first + row, work))
        if ending:
            layer.logprobs[row] += np.log(probability(model, states, layer.first + row, END))
