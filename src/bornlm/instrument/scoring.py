"""The forward recurrence on the CPU."""

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import assign, dot, push
from bornlm.compute.jit import kernel
from bornlm.compute.planes import zeros
from bornlm.compute.threads import in_parallel, share_out, thread_count
from bornlm.instrument.core import Instrument
from bornlm.instrument.routes import Steps

SHARED_DEPTH = 256  # states are kept for this many leading symbols, for the next sequence to reuse


def token_logprobs(instrument: Instrument, symbols: Array, starts: Array, stops: Array) -> Array:
    """log P(symbols[t] | what precedes it) for t in each span `starts[n]:stops[n]`, and 0 outside the spans.

    Each span is read from the start state, and only its last symbol may be the end symbol. Spans are visited in
    sorted order, so that a shared prefix is computed once; the results do not depend on that order.
    """
    logprobs = np.zeros(len(symbols))
    keys = np.empty(len(starts), np.int64)
    _prefix_keys(keys, symbols, starts, stops, instrument.symbols.bit_length())
    steps = instrument.routes.follow(instrument.start_context, symbols, starts, stops)
    order = np.argsort(keys, kind="stable")
    starts, stops = starts[order], stops[order]
    threads = thread_count(min(len(symbols), 500 * len(starts)), least=500)
    bounds = share_out(stops - starts, threads) if threads > 1 else np.array([0, len(starts)])

    def job(i: int) -> None:
        part = slice(bounds[i], bounds[i + 1])
        _forward(instrument, instrument.start, steps, symbols, starts[part], stops[part], logprobs)

    in_parallel(job, threads)
    return logprobs


def advance(instrument: Instrument, context: int, state: Array, symbols: Array) -> tuple[int, Array, float]:
    """The context and packed state after `symbols` (int32), and their log-probability. No state follows the end."""
    logprobs, span = np.zeros(len(symbols)), np.array([0, len(symbols)])
    steps = instrument.routes.follow(context, symbols, span[:1], span[1:])
    states = _forward(instrument, state, steps, symbols, span[:1], span[1:], logprobs)
    if len(symbols):
        context = int(instrument.routes.targets[steps.entries[-1]])
    return context, states[min(len(symbols), SHARED_DEPTH + 1)].copy(), float(logprobs.sum())


def distribution(instrument: Instrument, context: int, state: Array) -> Array:
    """The probability of each next symbol."""
    entries, weights = instrument.routes.row(context)
    model = instrument.effects, instrument.left[context : context + 1], instrument.routes.operators[entries]
    _weigh(weights, *model, state, zeros(2, 2, *state.shape))
    return weights


def next_probabilities(instrument: Instrument, prefix: Array) -> Array:
    """The distribution of the symbol after `prefix`, which holds no end symbol."""
    return distribution(instrument, *advance(instrument, instrument.start_context, instrument.start, prefix)[:2])


def _forward(
    instrument: Instrument, state: Array, steps: Steps, symbols: Array, starts: Array, stops: Array, logprobs: Array
) -> Array:
    """Fill `logprobs`. Returns the last span's states, by depth; the last row serves all deeper."""
    rows = min(SHARED_DEPTH + 1, len(symbols)) + 1
    scratch = zeros(rows + 4, *state.shape)
    states, work = scratch[:rows], scratch[rows:].reshape(2, 2, *state.shape)
    states[0] = state
    model = instrument.bank, instrument.effects, instrument.left, instrument.routes.operators
    _score(*model, *steps, symbols, starts, stops, logprobs, states, work)
    return states


@kernel
def _prefix_keys(keys: Array, symbols: Array, starts: Array, stops: Array, bits: int) -> None:
    """As many leading symbols as fit in an integer."""
    for n in range(len(starts)):
        key = 0
        for t in range(starts[n], starts[n] + 63 // bits):
            key = (key << bits) | (symbols[t] if t < stops[n] else 0)
        keys[n] = key


@kernel
def _weigh(weights: Array, effects: Array, left: Array, operators: Array, state: Array, work: Array) -> None:
    if len(left):
        push(work[1, 1], state, left, work)
        state = work[1, 1]
    for w in range(len(weights)):
        weights[w] *= max(dot(state, effects[operators[w]]), 0.0)


@kernel
def _score(
    bank: Array, effects: Array, left: Array, operators: Array, contexts: Array, entries: Array, weights: Array,
    symbols: Array, starts: Array, stops: Array, logprobs: Array, states: Array, work: Array,
) -> None:  # fmt: skip
    previous, known = 0, 0
    for n in range(len(starts)):
        start, stop = starts[n], stops[n]
        shared = 0
        while shared < min(known, stop - start) and symbols[start + shared] == symbols[previous + shared]:
            logprobs[start + shared] = logprobs[previous + shared]
            shared += 1
        for t in range(start + shared, stop):
            state, after = states[min(t - start, SHARED_DEPTH + 1)], states[min(t - start + 1, SHARED_DEPTH + 1)]
            if len(left):
                push(work[1, 1], state, left[contexts[t] : contexts[t] + 1], work)
                state = work[1, 1]
            if symbols[t] == 0:
                trace = dot(state, effects[operators[entries[t]]])
            else:
                trace = push(work[1, 0], state, bank[operators[entries[t]]], work)
                if trace > 0:
                    assign(after, work[1, 0], 1 / trace)
                else:
                    assign(after, states[0], 1.0)
            logprobs[t] = np.log(max(trace, 0.0) * weights[t])
        previous, known = start, min(stop - start, SHARED_DEPTH)
