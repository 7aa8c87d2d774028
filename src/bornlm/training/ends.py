"""Making a model of a few very long sequences end as often as they do.

One genome has one end among millions of tokens, which is too little for smoothing or a gradient to find its rate.
"""

from dataclasses import replace

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.instrument import Instrument
from bornlm.instrument.arpa.ngram import normalised
from bornlm.instrument.sampling import plain_sampler
from bornlm.instrument.step import (
    InstrumentArrays,
    States,
    begin,
    new_states,
    new_work,
    probability,
    step,
    steps_in_a_call,
)
from bornlm.text import END
from bornlm.training.batches import Spans

MOST_SEQUENCES = 100
LEAST_LENGTH = 1000  # on average
SAMPLED_TOKENS = 300_000


def with_calibrated_ends(instrument: Instrument, whole: Spans) -> Instrument:
    """With every weight of the end symbol scaled, so that the model's own samples end at the corpus's rate."""
    rate = whole.weights.sum() / whole.mass
    if len(whole.starts) > MOST_SEQUENCES or rate > 1 / LEAST_LENGTH:
        return instrument
    automaton = instrument.automaton
    factors = np.where(automaton.symbols == END, rate / _ending_rate(instrument), 1)
    automaton = automaton._replace(weights=automaton.weights * factors)
    if instrument.is_ngram:
        return replace(instrument, automaton=normalised(automaton))
    return replace(instrument, left=None, automaton=automaton)


def _ending_rate(instrument: Instrument) -> float:
    """The mean probability of the end along samples, which varies far less than the number of ends in them."""
    model, sampler = instrument.arrays, plain_sampler(instrument)
    states, work, most = new_states(model, 1), new_work(model), steps_in_a_call(model)
    total, tokens, drawn = 0.0, 0, 0
    while tokens < SAMPLED_TOKENS:
        symbols = np.append(sampler.draw(0, drawn, 1, SAMPLED_TOKENS).symbols, np.int32(END))
        for first in range(0, len(symbols), most):
            total += _sum_end_probabilities(model, symbols[first : first + most], first == 0, states, work)
        tokens, drawn = tokens + len(symbols), drawn + 1
    return total / tokens


@kernel
def _sum_end_probabilities(
    model: InstrumentArrays, symbols: Array, is_start: bool, states: States, work: Array
) -> float:
    total = 0.0
    if is_start:
        begin(model, states, 0, work)
    for symbol in symbols:
        total += probability(model, states, 0, END)
        step(model, states, 0, symbol, 0, work)
    return total
