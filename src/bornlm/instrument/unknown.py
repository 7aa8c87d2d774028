"""Giving an instrument a symbol for everything that training did not see."""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.instrument.core import Instrument


def with_unknown(instrument: Instrument, probability: float, unigram: Array) -> Instrument:
    """The instrument with one more symbol, which always has this probability and leaves the memory as it is.

    Where contexts tell symbols apart, it leads to a new context, which predicts by `unigram`.
    """
    contexts, symbols, *block = instrument.operators.shape
    extra = int(contexts > 1)
    identity = planes.pad(np.eye(instrument.memory))
    operators = planes.zeros(contexts + extra, symbols + 1, *block)
    np.multiply(instrument.operators, np.float32(np.sqrt(1 - probability)), out=operators[:contexts, :symbols])
    operators[contexts:, :symbols, 0, 0] = np.sqrt((1 - probability) * unigram)[:, None, None] * identity
    operators[:, symbols, 0, 0] = np.sqrt(probability) * identity
    next_context = np.full(operators.shape[:2], contexts * extra, np.int32)
    next_context[:contexts, :symbols] = instrument.next_context
    next_context[contexts:, :symbols] = instrument.next_context[instrument.start_context]
    return Instrument(operators, next_context, instrument.start_context, instrument.start, instrument.memory)
