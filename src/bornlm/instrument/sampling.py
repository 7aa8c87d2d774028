"""Drawing sequences on the CPU.

A density matrix is a mixture of pure states, and drawing the Kraus index along with each symbol keeps the state
pure. So a step costs D^2 where `left` is stored, not D^3, and the sequences have exactly the instrument's
distribution.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from bornlm.compute.algebra import assign
from bornlm.compute.jit import helper, kernel
from bornlm.compute.planes import to_planes, zeros
from bornlm.compute.pure import apply, pick, project, stream, uniform
from bornlm.compute.threads import in_parallel, raise_if_cancelled, thread_count
from bornlm.errors import BornlmError
from bornlm.instrument.core import Instrument
from bornlm.instrument.proposals import MOST_TO_SCAN, Proposals, proposals_for, try_symbol
from bornlm.instrument.step import InstrumentArrays, left_of, new_work, steps_in_a_call

MOST_RESTARTS = 100_000
MOST_REFUSALS = 10_000_000

# Called as (seed, first, max_length, out, lengths, cut), it draws until `lengths` or `out` is full,
# and returns the number of whole sequences, and of their symbols.
Job = Callable[[np.uint64, int, int, Array, Array, Array], tuple[int, int]]


class Samples(NamedTuple):
    symbols: Array  # end to end, without end symbols
    lengths: Array
    cut: Array  # whether each was stopped at the maximum length


@dataclass(frozen=True)
class Sampler:
    """Sequence n of a seed is always the same, however the draws are divided among calls and threads."""

    prepare: Callable[[], Job]  # called once by each thread, for a kernel with scratch space of its own

    def draw(self, seed: int, first: int, count: int, max_length: int) -> Samples:
        """Sequences `first` to `first + count` of the stream that a 64-bit seed names."""
        lengths, cut = np.zeros(count, np.int64), np.zeros(count, np.bool_)
        threads = thread_count(count, least=50)

        def job(i: int) -> list[Array]:
            done, stop, parts, room = count * i // threads, count * (i + 1) // threads, [], 1 << 18
            fill = self.prepare()
            while done < stop:
                raise_if_cancelled()
                out = np.empty(room, np.int32)
                drawn, used = fill(np.uint64(seed), first + done, max_length, out, lengths[done:stop], cut[done:stop])
                parts.append(out[:used])
                done, room = done + drawn, room * (4 if used < room // 2 else 1)
            return parts

        parts = [part for parts in in_parallel(job, threads) for part in parts]
        return Samples(np.concatenate([np.empty(0, np.int32), *parts]), lengths, cut)


class Origins(NamedTuple):
    """Where sequences go on from, if something else has drawn their beginnings. Row 0 is for sequence `first`."""

    first: int
    contexts: Array  # or -1 for a sequence that has ended
    vectors: Array  # pure states, as float32 planes


class _Source(NamedTuple):
    """What is drawn from."""

    model: InstrumentArrays
    proposals: Proposals
    starts: Array  # the pure states that the start state is a mixture of
    start_weights: Array
    forbidden: int  # a sequence that draws this symbol is begun again
    origins: Origins  # with no rows, every sequence is drawn from the start


class SampleRequest(NamedTuple):
    """A `Job`'s arguments."""

    seed: np.uint64
    first: int
    max_length: int
    out: Array
    lengths: Array
    cut: Array


class _Scratch(NamedTuple):
    vectors: Array  # (3, 2, P), of which the first is the state of the sequence in hand
    projector: Array
    counter: Array  # (1), of the random numbers
    offered: Array
    work: Array


class _Position(NamedTuple):
    """How far a request has come."""

    drawn: int = 0  # whole sequences
    used: int = 0  # their symbols
    length: int = -1  # of the sequence in hand, or -1 if there is none
    context: int = 0
    restarts: int = 0  # of the sequence in hand
    refusals: int = 0  # tries at its next symbol that have come to nothing
    out_is_full: bool = False


def plain_sampler(instrument: Instrument, forbidden: int = -1) -> Sampler:
    """The distribution is conditioned on the absence of the symbol `forbidden`."""
    return samplers_from(instrument, forbidden)(Origins(0, np.empty(0, np.int32), zeros(0, 2, len(instrument.start))))


def samplers_from(instrument: Instrument, forbidden: int = -1) -> Callable[[Origins], Sampler]:
    """A function that makes samplers for the rest of some sequences, at no further cost."""
    model, size, proposals = instrument.arrays, len(instrument.start), proposals_for(instrument)
    starts = pure_states(instrument.start_state, np.eye(instrument.memory), np.float32)

    def prepare(source: _Source) -> Job:
        offered = np.zeros(min(instrument.symbols, MOST_TO_SCAN), np.uint64)
        scratch = _Scratch(zeros(3, 2, size), zeros(size, size), np.zeros(1, np.uint64), offered, new_work(model))
        return lambda *request: _fill(source, SampleRequest(*request), scratch)

    return lambda origins: Sampler(partial(prepare, _Source(model, proposals, *starts, forbidden, origins)))


def pure_states(state: Array, environment: Array, dtype: Any) -> tuple[Array, Array]:
    """The eigenvectors v of a density matrix, as planes, and their shares of lambda v^H E v."""
    values, vectors = np.linalg.eigh(state)
    weights = values.clip(0) * np.vecdot(vectors.T, (environment @ vectors).T).real.clip(0)
    kept = np.flatnonzero(weights)
    return np.ascontiguousarray(to_planes(vectors.T, dtype).swapaxes(0, 1)[kept]), weights[kept] / weights.sum()


def _fill(source: _Source, request: SampleRequest, scratch: _Scratch) -> tuple[int, int]:
    position = _Position()
    scratch.offered[:] = 0
    while position.drawn < len(request.lengths) and not position.out_is_full:
        raise_if_cancelled()
        position = _Position(*_draw(source, request, scratch, position, steps_in_a_call(source.model)))
        if position.restarts > MOST_RESTARTS or position.refusals > MOST_REFUSALS:
            raise BornlmError("this model gives almost no sequence without <unk>, so there is nothing to sample")
    return position.drawn, position.used


@kernel
def _draw(
    source: _Source, request: SampleRequest, scratch: _Scratch, position: _Position, budget: int
) -> tuple[int, int, int, int, int, int, bool]:
    """Go on from `position` for at most `budget` tries, and return the fields of the new one.

    numba would build a named tuple by calling Python, and crash if a waiting Ctrl-C were raised in that call.
    """
    model, automaton = source.model, source.model.automaton
    drawn, used, length, context, restarts, refusals, out_is_full = position
    counter = scratch.counter[0]
    while drawn < len(request.lengths) and budget > 0 and not out_is_full:
        if length < 0:
            counter, draw = uniform(counter if restarts else stream(request.seed, request.first + drawn))
            vector, context = source.starts[pick(source.start_weights, draw)], model.start_context
            if len(source.origins.contexts):
                row = request.first + drawn - source.origins.first
                vector, context = source.origins.vectors[row], source.origins.contexts[row]
                if context < 0:
                    request.lengths[drawn], drawn = 0, drawn + 1
                    continue
            assign(scratch.vectors[0], vector, 1.0)
            length = 0
        if refusals == 0:
            _enter(model, context, scratch)
        counter, entry, rest = try_symbol(model, source.proposals, context, scratch.projector, counter, scratch.offered)
        budget, refusals = budget - 1, refusals + 1 if entry < 0 else 0
        if entry < 0:
            continue
        symbol = automaton.symbols[entry]
        if symbol == source.forbidden:
            restarts, length = restarts + 1, -1
        elif symbol == 0 or length == request.max_length:
            request.lengths[drawn], request.cut[drawn] = length, symbol != 0
            drawn, used, length, restarts = drawn + 1, used + length, -1, 0
        elif used + length == len(request.out):
            out_is_full = True
        else:
            request.out[used + length] = symbol
            _collapse(scratch.vectors, model.bank[automaton.operators[entry]], rest)
            length, context = length + 1, automaton.targets[entry]
    scratch.counter[0] = counter
    return drawn, used, length, context, restarts, refusals, out_is_full


@helper
def _enter(model: InstrumentArrays, context: int, scratch: _Scratch) -> None:
    """Multiply the state by the context's `left`, and make its projector."""
    vector, moved = scratch.vectors[0], scratch.vectors[1]
    if len(model.left):
        apply(moved, left_of(model, context, scratch.work)[0][0], vector)
        assign(vector, moved, 1.0)
    project(scratch.projector, vector)


@helper
def _collapse(vectors: Array, operators: Array, draw: float) -> None:
    """Move the state by one of a symbol's Kraus operators. `draw` is uniform below the sum of their squared norms."""
    for a in range(len(operators)):
        norm = apply(vectors[1], operators[a], vectors[0])
        if norm > 0:
            assign(vectors[2], vectors[1], 1 / np.sqrt(norm))
        if draw < norm:
            break
        draw -= norm
    assign(vectors[0], vectors[2], 1.0)
