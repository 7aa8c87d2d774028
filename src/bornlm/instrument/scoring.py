"""The forward recurrence on the CPU."""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import assign, dot, push
from bornlm.compute.jit import kernel
from bornlm.compute.planes import zeros
from bornlm.compute.threads import in_parallel, share_out, thread_count
from bornlm.instrument.core import Instrument

SHARED_DEPTH = 256  # states are kept for this many leading symbols, for the next sequence to reuse


def token_logprobs(instrument: Instrument, symbols: Array, starts: Array, stops: Array) -> Array:
    """log P(symbols[t] | what precedes it) for t in each span `starts[n]:stops[n]`, and 0 outside the spans.

    Each span is read from the start state, and only its last symbol may be the end symbol. Spans are visited in
    sorted order, so that a shared prefix is computed once; the results do not depend on that order.
    """
    logprobs = np.zeros(len(symbols))
    keys = np.empty(len(starts), np.int64)
    _prefix_keys(keys, symbols, starts, stops, instrument.symbols.bit_length())
    order = np.argsort(keys, kind="stable")
    starts, stops = starts[order], stops[order]
    threads = thread_count(min(len(symbols), 500 * len(starts)), least=500)
    bounds = share_out(stops - starts, threads) if threads > 1 else np.array([0, len(starts)])

    def job(i: int) -> None:
        part = slice(bounds[i], bounds[i + 1])
        _forward(instrument, instrument.start_context, instrument.start, symbols, starts[part], stops[part], logprobs)

    in_parallel(job, threads)
    return logprobs


def advance(instrument: Instrument, context: int, state: Array, symbols: Array) -> tuple[int, Array, float]:
    """The context and packed state after `symbols` (int32), and their log-probability. No state follows the end."""
    logprobs, span = np.zeros(len(symbols)), np.array([0, len(symbols)])
    contexts, states = _forward(instrument, context, state, symbols, span[:1], span[1:], logprobs)
    depth = min(len(symbols), SHARED_DEPTH + 1)
    return int(contexts[depth]), states[depth].copy(), float(logprobs.sum())


def distribution(instrument: Instrument, context: int, state: Array) -> Array:
    """The probability of each next symbol."""
    return np.einsum("wij,ij->w", instrument.effects[context], state, dtype=np.float64).clip(0)


def next_probabilities(instrument: Instrument, prefix: Array) -> Array:
    """The distribution of the symbol after `prefix`, which holds no end symbol."""
    return distribution(instrument, *advance(instrument, instrument.start_context, instrument.start, prefix)[:2])


def _forward(
    instrument: Instrument, context: int, state: Array, symbols: Array, starts: Array, stops: Array, logprobs: Array
) -> tuple[Array, Array]:
    """Fill `logprobs`. Returns the last span's contexts and states, by depth; the last row serves all deeper."""
    rows = min(SHARED_DEPTH + 1, len(symbols)) + 1
    contexts, scratch = np.zeros(rows, np.int32), zeros(rows + 4, *state.shape)
    states, work = scratch[:rows], scratch[rows:].reshape(2, 2, *state.shape)
    contexts[0], states[0] = context, state
    model = instrument.operators, instrument.end_effects, instrument.next_context
    _score(*model, symbols, starts, stops, logprobs, contexts, states, work)
    return contexts, states


@kernel
def _prefix_keys(keys: Array, symbols: Array, starts: Array, stops: Array, bits: int) -> None:
    """As many leading symbols as fit in an integer."""
    for n in range(len(starts)):
        key = 0
        for t in range(starts[n], starts[n] + 63 // bits):
            key = (key << bits) | (symbols[t] if t < stops[n] else 0)
        keys[n] = key


@kernel
def _score(
    operators: Array, end_effects: Array, next_context: Array, symbols: Array, starts: Array, stops: Array,
    logprobs: Array, contexts: Array, states: Array, work: Array,
) -> None:  # fmt: skip
    previous, known = 0, 0
    for n in range(len(starts)):
        start, length = starts[n], stops[n] - starts[n]
        shared = 0
        while shared < min(known, length) and symbols[start + shared] == symbols[previous + shared]:
            logprobs[start + shared] = logprobs[previous + shared]
            shared += 1
        for t in range(shared, length):
            here, there = min(t, SHARED_DEPTH + 1), min(t + 1, SHARED_DEPTH + 1)
            context, symbol = contexts[here], symbols[start + t]
            if symbol == 0:
                probability = dot(states[here], end_effects[context])
            else:
                probability = push(work[1, 0], states[here], operators[context, symbol], work)
                contexts[there] = next_context[context, symbol]
                if probability > 0:
                    assign(states[there], work[1, 0], 1 / probability)
                else:
                    assign(states[there], states[0], 1.0)
            logprobs[start + t] = np.log(max(probability, 0.0))
        previous, known = start, min(length, SHARED_DEPTH)
