"""The one step that scoring and every search take, as helpers that any kernel can call.

A kernel holds the model as `InstrumentArrays`, its hypotheses in a pool of `States`, and scratch space from `new_work`.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import assign, clear, dot, inverse_cholesky, prefetch_all, push
from bornlm.compute.jit import helper
from bornlm.compute.planes import zeros
from bornlm.instrument.contexts import ContextAutomaton, find_entry, list_row, prefetch_entry
from bornlm.instrument.totals import add_total


class InstrumentArrays(NamedTuple):
    """An `Instrument` as kernels read it."""

    automaton: ContextAutomaton
    bank: Array
    effects: Array  # sum_a X_a X_a^H, packed, for each X in the bank
    places: Array  # for each context, its row in the next three arrays, or -1 if its `left` is derived when needed
    left: Array  # with no rows, every context's `left` is the identity
    totals: Array
    unknown_shares: Array  # the probability that is set aside for the unknown symbol before `left` normalises the rest
    unknown: int  # that symbol, or -1 if it is like any other
    unknown_operators: Array
    start_context: int
    start: Array
    memory: int


class States(NamedTuple):
    """A pool of slots, each of which holds all that the model remembers of one prefix."""

    contexts: Array
    matrices: Array  # (slots, 2, P, P), packed: the memory rho, and then left^H rho left, which all next symbols share
    known_shares: Array  # the probability that the next symbol is not one that is set aside


def new_states(model: InstrumentArrays, slots: int) -> States:
    return States(np.zeros(slots, np.int32), zeros(slots, 2, *model.start.shape), np.zeros(slots))


def new_work(model: InstrumentArrays) -> Array:
    """Scratch space for one thread."""
    return zeros(3, 2, *model.start.shape)


def steps_in_a_call(model: InstrumentArrays) -> int:
    """So many steps take about a tenth of a second, after which a kernel returns to Python to hear Ctrl-C."""
    return max(1, (1 << 28) // (len(model.start) ** 3 * (model.bank.shape[1] + 2)))


@helper
def begin(model: InstrumentArrays, states: States, slot: int, work: Array) -> None:
    """Put the state of the empty prefix in a slot."""
    assign(states.matrices[slot, 0], model.start, 1.0)
    _enter(model, states, slot, model.start_context, work)


@helper
def copy_state(targets: States, target: int, sources: States, source: int) -> None:
    targets.contexts[target], targets.known_shares[target] = sources.contexts[source], sources.known_shares[source]
    assign(targets.matrices[target], sources.matrices[source], 1.0)


@helper
def step(model: InstrumentArrays, states: States, source: int, symbol: int, target: int, work: Array) -> float:
    """The probability of `symbol` after the slot `source`. The state that follows goes in `target`, which may be it.

    No state follows the end symbol. After an impossible symbol, the memory is that of the start.
    """
    entry, weight = _look_up(model, states, source, symbol)
    operator, memory, aside = model.automaton.operators[entry], states.matrices[target, 0], symbol == model.unknown
    if symbol == 0:
        return weight * trace_after(model, states, source, operator)
    if model.memory == 1:
        trace = 1.0 if aside else trace_after(model, states, source, operator)
        memory[0, 0] = 1.0
    else:
        before = states.matrices[source, 0 if aside else _after_left(model)]
        trace = push(work[1, 0], before, model.unknown_operators if aside else model.bank[operator], work)
        assign(memory, work[1, 0] if trace > 0 else model.start, 1 / trace if trace > 0 else 1.0)
    _enter(model, states, target, model.automaton.targets[entry], work)
    return weight if aside else weight * max(trace, 0.0)


@helper
def probability(model: InstrumentArrays, states: States, slot: int, symbol: int) -> float:
    """What `step` returns, at the cost of D^2 and not D^3, since no state is made."""
    entry, weight = _look_up(model, states, slot, symbol)
    if symbol == model.unknown:
        return weight
    return weight * trace_after(model, states, slot, model.automaton.operators[entry])


@helper
def next_probabilities(model: InstrumentArrays, states: States, slot: int, out: Array, entries: Array) -> None:
    """`probability` for every symbol. `entries` is int32 scratch space, as long as `out`."""
    list_row(model.automaton, states.contexts[slot], entries, out)
    for symbol, entry in enumerate(entries):
        if symbol != model.unknown:
            trace = trace_after(model, states, slot, model.automaton.operators[entry])
            out[symbol] *= states.known_shares[slot] * trace


@helper
def left_of(model: InstrumentArrays, context: int, work: Array) -> tuple[Array, float]:
    """A context's `left`, shaped (1, 2, P, P), and its unknown share. It may lie in `work[1]`, until the next call."""
    place = model.places[context]
    if place >= 0:
        return model.left[place : place + 1], model.unknown_shares[place]
    total = work[2, 0]
    clear(total)
    place, backoff = add_total(total, 1.0, model.automaton, context, model.effects, model.places, model.totals, False)
    inverse_cholesky(work[1], total, model.memory)
    return work[1:2], backoff * model.unknown_shares[place]


@helper
def look_ahead(model: InstrumentArrays, context: int, symbols: Array, contexts: Array) -> None:
    """Start to fetch the matrices that a few coming steps will read, so that the waits for memory overlap.

    `contexts` is scratch space, with a place for each symbol.
    """
    automaton = model.automaton
    for t, symbol in enumerate(symbols):
        entry = find_entry(automaton, context, symbol)[0]
        contexts[t] = context = automaton.targets[entry]
        prefetch_all(model.bank[automaton.operators[entry]])
        prefetch_entry(automaton, automaton.rows[context])
    for context in contexts[: len(symbols) * (len(model.left) > 0)]:
        if model.places[context] >= 0:
            prefetch_all(model.left[model.places[context]])
            continue
        while model.places[context] < 0:
            for entry in range(automaton.rows[context], automaton.rows[context + 1]):
                prefetch_all(model.effects[automaton.operators[entry]])
                prefetch_entry(automaton, automaton.shorter[entry])
            context = automaton.parents[context]
        prefetch_all(model.totals[model.places[context]])


@helper
def _enter(model: InstrumentArrays, states: States, slot: int, context: int, work: Array) -> None:
    """Complete a slot whose memory has just been written."""
    unknown_share = 0.0
    if len(model.left):
        left, unknown_share = left_of(model, context, work)
        push(states.matrices[slot, 1], states.matrices[slot, 0], left, work)
    states.contexts[slot], states.known_shares[slot] = context, 1 - unknown_share


@helper
def _look_up(model: InstrumentArrays, states: States, slot: int, symbol: int) -> tuple[int, float]:
    entry, backoff = find_entry(model.automaton, states.contexts[slot], symbol)
    share = 1.0 if symbol == model.unknown else states.known_shares[slot]
    return entry, share * backoff * model.automaton.weights[entry]


@helper
def _after_left(model: InstrumentArrays) -> int:
    """Which of a slot's matrices is left^H rho left."""
    return 1 if len(model.left) else 0


@helper
def trace_after(model: InstrumentArrays, states: States, slot: int, operator: int) -> float:
    """The trace that a row of the bank would leave."""
    state, effect = states.matrices[slot, _after_left(model)], model.effects[operator]
    return max(state[0, 0] * effect[0, 0] if model.memory == 1 else dot(state, effect), 0.0)
