"""The forward recurrence on the CPU, for Python to call."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.jit import kernel
from bornlm.compute.threads import in_parallel, raise_if_cancelled, share_out, thread_count
from bornlm.instrument.core import Instrument
from bornlm.instrument.step import (
    InstrumentArrays,
    States,
    begin,
    copy_state,
    look_ahead,
    new_states,
    new_work,
    next_probabilities,
    step,
    steps_in_a_call,
)

SHARED_DEPTH = 256  # states are kept for this many leading symbols, for the next sequence to reuse
LOOK_AHEAD = 16  # symbols whose matrices are fetched together


class _Text(NamedTuple):
    symbols: Array
    starts: Array
    stops: Array
    logprobs: Array  # of each symbol


def token_logprobs(instrument: Instrument, symbols: Array, starts: Array, stops: Array) -> Array:
    """log P(symbols[t] | what precedes it) for t in each span `starts[n]:stops[n]`, and 0 outside the spans.

    Each span is read from the start state, and only its last symbol may be the end symbol. Spans are visited in
    sorted order, so that a shared prefix is computed once; the results do not depend on that order.
    """
    model, logprobs, keys = instrument.arrays, np.zeros(len(symbols)), np.empty(len(starts), np.int64)
    _prefix_keys(keys, _Text(symbols, starts, stops, logprobs), instrument.symbols.bit_length())
    order = np.argsort(keys, kind="stable")
    starts, stops = starts[order], stops[order]
    threads = thread_count(min(len(symbols), 500 * len(starts)), least=500)
    bounds = share_out(stops - starts, threads) if threads > 1 else np.array([0, len(starts)])

    def job(i: int) -> None:
        text = _Text(symbols, starts[bounds[i] : bounds[i + 1]], stops[bounds[i] : bounds[i + 1]], logprobs)
        states, work = new_states(model, min(SHARED_DEPTH + 1, len(symbols)) + 1), new_work(model)
        coming, span, done = np.empty(LOOK_AHEAD, np.int32), 0, 0
        while span < len(text.starts):
            raise_if_cancelled()
            span, done = _score(model, text, span, done, steps_in_a_call(model), states, work, coming)

    in_parallel(job, threads)
    return logprobs


def start_state(instrument: Instrument) -> States:
    """A pool with one slot, which holds the state of the empty prefix."""
    model = instrument.arrays
    state = new_states(model, 1)
    _begin(model, state, new_work(model))
    return state


def advance(instrument: Instrument, state: States, symbols: Array) -> tuple[States, Array]:
    """The state after `symbols` (int32), and the log-probability of each. No state follows the end symbol."""
    model = instrument.arrays
    after, logprobs, work, most = new_states(model, 1), np.empty(len(symbols)), new_work(model), steps_in_a_call(model)
    for first in range(0, max(1, len(symbols)), most):
        _advance(model, state, symbols[first : first + most], after, logprobs[first : first + most], work)
        state = after
    return after, logprobs


def distribution(instrument: Instrument, state: States) -> Array:
    """The probability of each next symbol."""
    probabilities = np.empty(instrument.symbols)
    _distribution(instrument.arrays, state, probabilities, np.empty(instrument.symbols, np.int32))
    return probabilities


@kernel
def _begin(model: InstrumentArrays, state: States, work: Array) -> None:
    begin(model, state, 0, work)


@kernel
def _advance(
    model: InstrumentArrays, before: States, symbols: Array, after: States, logprobs: Array, work: Array
) -> None:
    copy_state(after, 0, before, 0)
    for t, symbol in enumerate(symbols):
        logprobs[t] = np.log(step(model, after, 0, symbol, 0, work))


@kernel
def _distribution(model: InstrumentArrays, state: States, out: Array, entries: Array) -> None:
    next_probabilities(model, state, 0, out, entries)


@kernel
def _prefix_keys(keys: Array, text: _Text, bits: int) -> None:
    """As many leading symbols as fit in an integer."""
    for n, start in enumerate(text.starts):
        key = 0
        for t in range(start, start + 63 // bits):
            key = (key << bits) | (text.symbols[t] if t < text.stops[n] else 0)
        keys[n] = key


@kernel
def _score(
    model: InstrumentArrays, text: _Text, span: int, done: int, budget: int,
    states: States, work: Array, coming: Array,
) -> tuple[int, int]:  # fmt: skip
    """Goes on after `done` tokens of span number `span`, and returns those two numbers for the next call.

    Slot d of `states` holds the state after d symbols of the latest span, and the last slot serves all deeper ones.
    """
    symbols, logprobs = text.symbols, text.logprobs
    if span == 0 and done == 0:
        begin(model, states, 0, work)
    for n in range(span, len(text.starts)):
        start, stop = text.starts[n], text.stops[n]
        if n > 0 and done == 0:
            previous = text.starts[n - 1]
            most = min(text.stops[n - 1] - previous, stop - start, SHARED_DEPTH)
            while done < most and symbols[start + done] == symbols[previous + done]:
                logprobs[start + done] = logprobs[previous + done]
                done += 1
        for depth in range(done, stop - start):
            if budget == 0:
                return n, depth
            source, target = min(depth, SHARED_DEPTH + 1), min(depth + 1, SHARED_DEPTH + 1)
            if model.memory > 1 and (depth - done) % len(coming) == 0:
                last = min(start + depth + len(coming), stop - 1)
                look_ahead(model, states.contexts[source], symbols[start + depth : last], coming)
            logprobs[start + depth] = np.log(step(model, states, source, symbols[start + depth], target, work))
            budget -= 1
        done = 0
    return len(text.starts), 0
