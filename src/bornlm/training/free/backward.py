"""A batch's log-probability and gradient, when each token's `left` is derived on the way.

An n-gram is far too sure of the tokens that it was counted on, and operators trained beside it would learn nothing of
use on new text. So each token is predicted as if it had not been counted: its probability P falls to p, and the other
symbols' rise in proportion. With k = (P - p) / (1 - P), its context's total T becomes (1 + k) T - k X X^H.

With left = L^-1 and L L^H = T, the state rho and the environment E before a token give the gradient for T:

    -L^-H H L^-1,    H = the Hermitian matrix that has the lower triangle of rho E.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute import planes
from bornlm.compute.algebra import add, assign, clear, inverse_cholesky, prefetch_all, pull, push, unpack_turned
from bornlm.compute.jit import helper, kernel
from bornlm.compute.vector import flat, multiply_packed, prefetch, transpose
from bornlm.instrument.contexts import ContextAutomaton, prefetch_context, prefetch_entry
from bornlm.instrument.gradient import Batch, begin_backward, step_back
from bornlm.instrument.totals import Terms, add_total
from bornlm.training.batches import WINDOW
from bornlm.training.free.parameters import Bank, Gradients

MOST_SHIFT = 100  # a larger k would leave (1 + k) T - k X X^H too few digits to stay positive definite


class CountedText(NamedTuple):
    """The n-gram as training sees it, and each token's place in it."""

    automaton: ContextAutomaton
    left_out: Array  # p, for each entry
    terms: Terms  # of the contexts whose totals are stored
    contexts: Array  # for each token, the longest that other tokens have too
    entries: Array  # for each token, its entry there
    places: Array  # for each token, that of the nearest stored total


class Memories(NamedTuple):
    """The packed states that windows start from and leave."""

    start: Array
    before: Array  # for each lane, as the last batch left it
    after: Array
    size: int  # D


class Trail(NamedTuple):
    """One thread's record of the way through a window, and its scratch space."""

    states: Array  # (tokens + 1, 2, P, P): rho, and left^H rho left
    lefts: Array
    traces: Array
    shifts: Array  # k
    triangle: Array  # 1 below the diagonal, and 1/2 on it
    work: Array


def new_trail(size: int) -> Trail:
    triangle = planes.aligned(np.tri(size) - np.eye(size) / 2)
    matrices = (planes.zeros(count, 2, size, size) for count in (WINDOW + 1, WINDOW, 6))
    return Trail(next(matrices), next(matrices), np.zeros(WINDOW), np.zeros(WINDOW), triangle, next(matrices))


@kernel
def run_windows(
    text: CountedText, bank: Bank, totals: Array, batch: Batch, tokens: Array,
    memories: Memories, gradients: Gradients, trail: Trail,
) -> float:  # fmt: skip
    """The windows' weighted log-probability. `tokens` lists their tokens, and `gradients` are one thread's."""
    total, done = 0.0, 0
    for n, start in enumerate(batch.starts):
        length = batch.stops[n] - start
        assign(trail.states[0, 0], memories.start if batch.resumes[n] < 0 else memories.before[batch.resumes[n]], 1.0)
        for t in range(length):
            _look_ahead(text, bank, totals, gradients, tokens[done + t :])
            total += batch.weights[n] * np.log(_forward(text, bank, totals, start + t, t, memories.size, trail))
        done += length
        if batch.leaves[n] >= 0:
            assign(memories.after[batch.leaves[n]], trail.states[length, 0], 1.0)
        begin_backward(batch.weights[n], trail.work)
        for t in range(length - 1, -1, -1):
            _backward(text, bank, start + t, t, gradients, trail)
    return total


@helper
def _look_ahead(text: CountedText, bank: Bank, totals: Array, gradients: Gradients, tokens: Array) -> None:
    """Fetch what the coming tokens will read. Each stage follows numbers that the one before has fetched."""
    if len(tokens) < 6:
        return
    automaton = text.automaton
    prefetch(text.contexts, tokens[5])
    prefetch(text.entries, tokens[5])
    prefetch(text.places, tokens[5])
    prefetch(text.left_out, text.entries[tokens[4]])
    for ahead in range(4, 1, -1):
        context, entry = text.contexts[tokens[ahead]], text.entries[tokens[ahead]]
        for _ in range(4 - ahead):
            context, entry = max(automaton.parents[context], 0), max(automaton.shorter[entry], 0)
        prefetch_context(automaton, context)
        prefetch_entry(automaton, entry)
        prefetch(text.terms.places, context)
    operator = automaton.operators[text.entries[tokens[1]]]
    prefetch_all(bank.operators[operator])
    prefetch_all(bank.effects[operator])
    prefetch_all(gradients.operators[operator])
    prefetch_all(gradients.effects[operator])
    prefetch_all(totals[text.places[tokens[1]]])
    prefetch_all(gradients.totals[text.places[tokens[1]]])


@helper
def _forward(text: CountedText, bank: Bank, totals: Array, token: int, t: int, memory: int, trail: Trail) -> float:
    entry, work = text.entries[token], trail.work
    operator, counted, left_out = text.automaton.operators[entry], text.automaton.weights[entry], text.left_out[entry]
    shift = trail.shifts[t] = (counted - left_out) / max(1 - counted, 1e-12)
    total = work[1, 0]
    assign(total, bank.effects[operator], -shift)
    add_total(total, 1 + shift, text.automaton, text.contexts[token], bank.effects, text.terms.places, totals, False)
    inverse_cholesky(trail.lefts[t], total, memory)
    push(trail.states[t, 1], trail.states[t, 0], trail.lefts[t : t + 1], work)
    trace = trail.traces[t] = push(work[1, 0], trail.states[t, 1], bank.operators[operator], work)
    assign(trail.states[t + 1, 0], work[1, 0], 1 / trace)
    return left_out * trace


@helper
def _backward(text: CountedText, bank: Bank, token: int, t: int, gradients: Gradients, trail: Trail) -> None:
    operator, left, work = text.automaton.operators[text.entries[token]], trail.lefts[t : t + 1], trail.work
    environment, spare, by_total = work[0, 0], work[4:], work[0, 1]
    touched, gradient = gradients.touched[operator], gradients.operators[operator]
    step_back(gradient, touched, trail.states[t, 1], bank.operators[operator], trail.traces[t], work)
    gradients.touched[operator] = True
    pull(environment, environment, left, spare)

    unpack_turned(spare[0], environment, 1.0)
    multiply_packed(spare[1], trail.states[t, 0], spare[0], False)  # 2 rho E
    real, imaginary, triangle = flat(spare[1, 0]), flat(spare[1, 1]), flat(trail.triangle)
    for i in range(len(triangle)):
        real[i], imaginary[i] = triangle[i] * (real[i] + imaginary[i]), triangle[i] * (real[i] - imaginary[i])
    transpose(spare[0, 0], spare[1, 1])
    add(spare[1, 0], spare[0, 0], 1.0)  # 2 H, packed
    push(by_total, spare[1, 0], left, spare)

    context, shift, places = text.contexts[token], trail.shifts[t], text.terms.places
    add(gradients.effects[operator], by_total, shift / 2)
    add_total(by_total, -(1 + shift) / 2, text.automaton, context, gradients.effects, places, gradients.totals, True)


@kernel
def mark_places(marked: Array, text: CountedText, batch: Batch) -> None:
    """The stored totals that a batch needs, with their ancestors."""
    for n, start in enumerate(batch.starts):
        for place in text.places[start : batch.stops[n]]:
            while place >= 0 and not marked[place]:
                marked[place], place = True, text.terms.parents[place]


@kernel
def hand_up(by_total: Array, terms: Terms, places: Array) -> None:
    """Sum the threads' gradients for these totals into the first thread's, and pass each on to its parent."""
    for i in range(len(places) - 1, -1, -1):
        place = places[i]
        for thread in range(1, len(by_total)):
            add(by_total[0, place], by_total[thread, place], 1.0)
            clear(by_total[thread, place])
        if terms.parents[place] >= 0:
            add(by_total[0, terms.parents[place]], by_total[0, place], terms.backoffs[place])


@kernel
def hand_out(by_effect: Array, by_total: Array, terms: Terms, places: Array) -> None:
    """From the gradients for these totals, which are cleared, to those for the effects in their own terms."""
    for place in places:
        for term in range(terms.rows[place], terms.rows[place + 1]):
            add(by_effect[terms.operators[term]], by_total[place], terms.coefficients[term])
        clear(by_total[place])
